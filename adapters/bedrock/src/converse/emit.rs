//! Writes the client's stream: one message, whose blocks are numbered without gaps.
//!
//! A block gets its number with its first content, since clients would send an empty one back.

use std::collections::BTreeMap;
use std::mem::{replace, take};

use pleat_adapter_sdk::json::{Json, Splice, quote};
use pleat_adapter_sdk::types::Completion;
use pleat_adapter_sdk::{sse, usage};

use super::message::{INDEX, MESSAGE_START, block_delta, block_stop};
use crate::event_stream;

#[derive(Default)]
pub struct Emitter {
    started: bool,
    blocks_written: u32,
    wrote_call: bool,
    /// The client's index for each of the upstream's blocks that it has open.
    open: BTreeMap<u32, u32>,
    /// The upstream's index of the open block that holds text.
    text_block: Option<u32>,
}

impl Emitter {
    pub fn text(&mut self, text: &str, frame: &str, out: &mut String) {
        if text.is_empty() {
            return;
        }
        let passed = sse::read(frame, |event| {
            let mut splice = self.renumbered(event, out);
            self.text_block = Some(event.get(INDEX).count());
            splice.replace_text(event.get("delta").get("text"), text);
            out.push_str(&sse::spliced(frame, &splice));
        });
        let open = self
            .text_block
            .and_then(|upstream| self.open.get(&upstream));
        match (passed, open) {
            (Some(()), _) => {}
            (None, Some(&index)) => out.push_str(&block_delta(index, "text", &quote(text))),
            (None, None) if text.trim().is_empty() => {}
            (None, None) => {
                let index = self.next_index(out);
                out.extend([block_delta(index, "text", &quote(text)), block_stop(index)]);
            }
        }
    }

    pub fn call(&mut self, frame: &str, out: &mut String) {
        self.wrote_call = true;
        self.pass(frame, out);
    }

    pub fn pass(&mut self, frame: &str, out: &mut String) {
        sse::read(frame, |event| {
            let upstream = event.get(INDEX).count();
            let is_open = self.open.contains_key(&upstream);
            let is_empty = event.get("delta").get("text").is("")
                || (event.get("start").exists() && event.get("start").is_empty());
            match event_stream::name(frame) {
                "messageStart" if replace(&mut self.started, true) => {}
                _ if !event.get(INDEX).is_set() => out.push_str(frame),
                name if !is_open && (is_empty || name == "contentBlockStop") => {}
                name => {
                    let splice = self.renumbered(event, out);
                    out.push_str(&sse::spliced(frame, &splice));
                    if name == "contentBlockStop" {
                        self.open.remove(&upstream);
                        self.text_block.take_if(|text| *text == upstream);
                    }
                }
            }
        });
    }

    /// Opens the event's block for the client, if need be.
    fn renumbered<'a>(&mut self, event: Json<'a>, out: &mut String) -> Splice<'a> {
        let upstream = event.get(INDEX).count();
        let index = (self.open.get(&upstream).copied()).unwrap_or_else(|| self.next_index(out));
        self.open.insert(upstream, index);
        let mut splice = Splice::new(event);
        splice.set(event, INDEX, index.to_string());
        splice
    }

    fn next_index(&mut self, out: &mut String) -> u32 {
        self.start_message(out);
        let next = self.blocks_written.saturating_add(1);
        replace(&mut self.blocks_written, next)
    }

    fn start_message(&mut self, out: &mut String) {
        if !replace(&mut self.started, true) {
            out.push_str(MESSAGE_START);
        }
    }

    /// Takes on the upstream's number for the block that `frame` is in.
    pub fn follow(&mut self, frame: &str) {
        if let Some(upstream) = sse::read(frame, |event| event.get(INDEX).u32()).flatten() {
            self.open.entry(upstream).and_modify(|it| *it = upstream);
            self.blocks_written = upstream.saturating_add(1);
        }
    }

    pub fn close_all(&mut self, out: &mut String) {
        self.text_block = None;
        out.extend(take(&mut self.open).into_values().map(block_stop));
    }

    pub fn complete(&mut self, ending: &[String], completion: Completion, out: &mut String) {
        self.start_message(out);
        self.close_all(out);
        if ending.is_empty() {
            out.push_str(&sse::frame("messageStop", r#"{"stopReason":"end_turn"}"#));
        }
        for frame in ending {
            out.push_str(&sse::edit(frame, |event, splice| {
                let reason = event.get("stopReason");
                if reason.is("tool_use") && !self.wrote_call {
                    splice.replace_text(reason, "end_turn");
                }
                let counts = ["outputTokens", "totalTokens"].map(|key| event.get("usage").get(key));
                usage::raise(splice, counts, completion.earlier_output_tokens);
            }));
        }
    }
}
