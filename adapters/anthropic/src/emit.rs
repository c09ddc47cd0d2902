//! Writes the client's stream: one message, whose blocks are numbered without gaps.
//!
//! A text block starts only when it has text, since clients would send an empty one back. It stops
//! only when something else follows, so that text which the host held back can still join it.

use std::collections::BTreeMap;
use std::mem::take;

use pleat_adapter_sdk::json::{Json, Splice, quote};
use pleat_adapter_sdk::types::{Completion, Failure};
use pleat_adapter_sdk::{errors, sse};

use crate::message::{
    MESSAGE_STOP, block_delta, block_start, block_stop, message_delta, message_start,
};
use crate::stream::Ending;

pub const PING: &str = "event: ping\ndata: {\"type\": \"ping\"}\n\n";

const EMPTY_TEXT: &str = r#"{"type":"text","text":""}"#;
const EMPTY_MESSAGE: &str = r#"{"id":"msg_pleat","type":"message","role":"assistant","model":"","content":[],"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":0,"output_tokens":0}}"#;

#[derive(Default)]
pub struct Emitter {
    started: bool,
    blocks_written: u32,
    wrote_call: bool,
    /// The client's index for each of the upstream's blocks that it has open.
    open: BTreeMap<u32, u32>,
    /// The client's index for the text block that can take more text.
    text_block: Option<u32>,
    /// The frame that stops that block, once the upstream has sent it.
    text_stop: Option<String>,
    /// The upstream's index and the frames of a text block that has had no text yet.
    unstarted: Option<(u32, Vec<String>)>,
    /// Text that arrived while a block of another type was open.
    waiting_text: String,
}

impl Emitter {
    pub fn begin_round(&mut self, out: &mut String) {
        self.unstarted = None;
        self.close_all(out);
    }

    pub fn text(&mut self, text: &str, frame: &str, out: &mut String) {
        // A block stands apart without a gap before it, and a blank one would be refused later.
        if text.is_empty() || (frame.is_empty() && text.trim().is_empty()) {
            return;
        }
        let passed = sse::read(frame, |event| {
            let upstream = event.get("index").count();
            if self
                .unstarted
                .as_ref()
                .is_some_and(|(index, _)| *index == upstream)
            {
                self.start_text(out);
            }
            let index = *self.open.get(&upstream)?;
            let mut splice = renumbered(event, index);
            splice.replace_text(event.get("delta").get("text"), text);
            out.push_str(&sse::spliced(frame, &splice));
            Some(())
        });
        if passed.flatten().is_none() {
            self.loose_text(text, out);
        }
    }

    fn loose_text(&mut self, text: &str, out: &mut String) {
        if self.unstarted.is_some() {
            self.start_text(out);
        } else if self.text_block.is_none() && !self.open.is_empty() {
            return self.waiting_text.push_str(text);
        }
        let index = self.text_block.unwrap_or_else(|| {
            let index = self.next_index(out);
            out.push_str(&block_start(index, EMPTY_TEXT));
            (self.text_block, self.text_stop) = (Some(index), Some(block_stop(index)));
            index
        });
        out.push_str(&block_delta(index, "text_delta", "text", &quote(text)));
    }

    fn start_text(&mut self, out: &mut String) {
        let Some((upstream, frames)) = self.unstarted.take() else {
            return;
        };
        let index = self.next_index(out);
        self.open.insert(upstream, index);
        self.text_block = Some(index);
        for frame in frames {
            out.push_str(&sse::edit(&frame, |event, splice| {
                *splice = renumbered(event, index)
            }));
        }
    }

    pub fn pass(&mut self, frame: &str, out: &mut String) {
        sse::read(frame, |event| self.pass_event(event, frame, out));
    }

    fn pass_event(&mut self, event: Json, frame: &str, out: &mut String) {
        let upstream = event.get("index").count();
        let at = |index| sse::spliced(frame, &renumbered(event, index));
        let block_type = event.get("content_block").get("type");
        match (&*event.get("type").str(), self.open.get(&upstream).copied()) {
            ("message_start", _) if self.started => {}
            ("message_start", _) => {
                self.started = true;
                out.push_str(frame);
            }
            ("content_block_start", _) if block_type.is("text") => {
                self.unstarted = Some((upstream, vec![frame.to_owned()]))
            }
            ("content_block_start", _) => {
                let index = self.next_index(out);
                self.open.insert(upstream, index);
                self.wrote_call |= block_type.is("tool_use");
                out.push_str(&at(index));
            }
            ("content_block_delta", Some(index)) => out.push_str(&at(index)),
            ("content_block_stop", Some(index)) => {
                self.open.remove(&upstream);
                if self.text_block == Some(index) {
                    self.text_stop = Some(at(index).into_owned());
                } else {
                    out.push_str(&at(index));
                    self.write_waiting_text(out);
                }
            }
            ("content_block_stop", None) => self.unstarted = None,
            (kind, _) => match &mut self.unstarted {
                Some((_, frames)) => frames.push(frame.to_owned()),
                None if kind == "content_block_delta" => {}
                None => {
                    self.stop_text(out);
                    out.push_str(frame);
                }
            },
        }
    }

    /// Takes on the upstream's number for the block that `frame` is in.
    pub fn follow(&mut self, frame: &str) {
        if let Some(upstream) = sse::read(frame, |event| event.get("index").u32()).flatten()
            && let Some(index) = self.open.get_mut(&upstream)
        {
            self.text_block = self
                .text_block
                .map(|text| if text == *index { upstream } else { text });
            (*index, self.blocks_written) = (upstream, upstream.saturating_add(1));
        }
    }

    pub fn marker(&mut self, text: &str, out: &mut String) {
        self.unstarted = None;
        self.close_all(out);
        self.loose_text(text, out);
        self.stop_text(out);
    }

    pub fn complete(&mut self, ending: &Ending, completion: Completion, out: &mut String) {
        self.start_message(out);
        self.close_all(out);
        let made_up = [message_delta(
            r#"{"stop_reason":"end_turn","stop_sequence":null}"#,
            r#"{"output_tokens":0}"#,
        )];
        for frame in if ending.deltas.is_empty() {
            &made_up[..]
        } else {
            &ending.deltas
        } {
            out.push_str(&sse::edit(frame, |event, splice| {
                let reason = event.get("delta").get("stop_reason");
                if reason.is("tool_use") && !self.wrote_call {
                    splice.replace_text(reason, "end_turn");
                }
                // `message_start` told of the first round's input, and these figures override it.
                let Some(last) = ending.usage else { return };
                let output = last
                    .output_tokens
                    .saturating_add(completion.earlier_output_tokens);
                for (key, count) in [
                    ("input_tokens", last.input_tokens),
                    ("cache_creation_input_tokens", last.cache_write_tokens),
                    ("cache_read_input_tokens", last.cache_read_tokens),
                    ("output_tokens", output),
                ] {
                    splice.set(event.get("usage"), key, count.to_string());
                }
            }));
        }
        out.push_str(ending.stop.as_deref().unwrap_or(MESSAGE_STOP));
    }

    fn start_message(&mut self, out: &mut String) {
        if !std::mem::replace(&mut self.started, true) {
            out.push_str(&message_start(EMPTY_MESSAGE));
        }
    }

    /// Makes way for a new block.
    fn next_index(&mut self, out: &mut String) -> u32 {
        self.start_message(out);
        self.stop_text(out);
        self.text_block = None;
        let index = self.blocks_written;
        self.blocks_written = index.saturating_add(1);
        index
    }

    fn stop_text(&mut self, out: &mut String) {
        if let Some(stop) = self.text_stop.take() {
            out.push_str(&stop);
            self.text_block = None;
        }
    }

    fn write_waiting_text(&mut self, out: &mut String) {
        let text = take(&mut self.waiting_text);
        self.text(&text, "", out);
    }

    fn close_all(&mut self, out: &mut String) {
        self.stop_text(out);
        self.text_block = None;
        take(&mut self.open)
            .into_values()
            .for_each(|index| out.push_str(&block_stop(index)));
        self.write_waiting_text(out);
        self.stop_text(out);
    }
}

fn renumbered(event: Json, index: u32) -> Splice {
    let mut splice = Splice::new(event);
    if event.get("index").u32() != Some(index) {
        splice.replace(event.get("index"), index.to_string());
    }
    splice
}

pub fn error(failure: &Failure, in_stream: bool) -> String {
    // Inside a stream, agents retry this type alone.
    let must_retry = in_stream && errors::is_retryable(failure.status);
    let kind = match failure.status {
        _ if must_retry => "overloaded_error",
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        504 => "timeout_error",
        529 => "overloaded_error",
        400..500 => "invalid_request_error",
        _ => "api_error",
    };
    let body = match failure.upstream_error() {
        Some(document) => {
            let body = document.root();
            let mut splice = Splice::new(body);
            if in_stream {
                splice.set(body, "type", quote("error"));
            }
            if must_retry {
                splice.set(body.get("error"), "type", quote(kind));
            }
            splice.text()
        }
        None => format!(
            r#"{{"type":"error","error":{{"type":"{kind}","message":{}}}}}"#,
            quote(&failure.message)
        ),
    };
    if in_stream {
        sse::frame("error", &body)
    } else {
        body
    }
}
