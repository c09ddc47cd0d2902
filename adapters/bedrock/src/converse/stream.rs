//! Turns one round's frames into events.

use pleat_adapter_sdk::json::{Document, Json, array};
use pleat_adapter_sdk::types::{Event, Part, Round, Stop, Usage};
use pleat_adapter_sdk::{Result, errors, sse};

use super::message::{Block, Blocks, INDEX, block_stop};
use super::request;
use crate::{error, event_stream};

#[derive(Default)]
pub struct Parser {
    blocks: Blocks,
    /// `messageStop` and `metadata`. Only the last round's reach the client.
    ending: Vec<String>,
    stop: Option<Stop>,
    has_usage: bool,
}

impl Parser {
    pub fn has_ending(&self) -> bool {
        !self.ending.is_empty()
    }

    pub fn has_whole_ending(&self) -> bool {
        self.stop.is_some() && self.has_usage
    }

    pub fn read(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        let name = event_stream::name(frame);
        let Some(data) = sse::data(frame).filter(|_| name != event_stream::KEEPALIVE) else {
            events.push(Event::Keepalive);
            return Ok(());
        };
        let document = Document::parse(&data)?;
        let event = document.root();
        self.blocks.add(name, event);
        match name {
            error::EVENT => events.push(Event::Error(errors::failure(event.get("error"), &data))),
            "messageStop" => {
                self.ending.push(frame.to_owned());
                self.stop = Some(match &*event.get("stopReason").str() {
                    "" | "end_turn" | "tool_use" | "stop_sequence" => Stop::Finished,
                    _ => Stop::CutShort,
                });
            }
            "metadata" => {
                self.ending.push(frame.to_owned());
                let usage = event.get("usage");
                self.has_usage |= usage.is_set();
                events.extend(usage.is_set().then(|| Event::Usage(counts(usage))));
            }
            _ => events.push(self.block_event(event, frame)),
        }
        Ok(())
    }

    fn block_event(&self, event: Json, frame: &str) -> Event {
        let block = (event.get(INDEX).u32()).and_then(|index| self.blocks.0.get(&index));
        let delta = event.get("delta");
        match block {
            _ if !delta.get("text").is_empty() => Event::text(delta.get("text").str(), frame),
            Some(block) if block.is_call => Event::tool_call(block.fields.text("name"), frame),
            Some(block) if block.kind == "reasoningContent" => {
                Event::reasoning(delta.get("reasoningContent").get("text").str(), frame)
            }
            _ => Event::opaque(frame),
        }
    }

    /// Ends the round if it has stopped, and returns the frames of its ending.
    pub fn finish(&mut self, events: &mut Vec<Event>) -> Result<Option<Vec<String>>> {
        let Some(stop) = self.stop else {
            return Ok(None);
        };
        let blocks = &self.blocks.0;
        for (&index, _) in blocks.iter().filter(|(_, block)| block.is_open) {
            let frame = block_stop(index);
            events.extend(sse::read(&frame, |event| self.block_event(event, &frame)));
        }
        let content = Vec::from_iter(blocks.values().filter_map(to_replay));
        let message = format!(r#"[{{"role":"assistant","content":{}}}]"#, array(&content));
        let mut parts = request::message(Document::parse(&message)?.root().first()).parts;

        // The host repairs or explains broken arguments, so it needs them as they were written.
        let mut written = blocks.values().filter(|block| block.is_call);
        for part in &mut parts {
            if let Part::Call(call) = part
                && let Some(input) = written.next().and_then(Block::broken_input)
            {
                call.arguments = input;
            }
        }
        events.push(Event::Done(Round {
            id: String::new(),
            message,
            parts,
            stop,
        }));
        Ok(Some(self.ending.clone()))
    }
}

/// Bedrock sends blank text, reasoning without a signature and a call's `type`, which not every
/// model takes back.
fn to_replay(block: &Block) -> Option<String> {
    let has = |key| block.fields.has_text(key);
    match &*block.kind {
        "text" if block.fields.text("text").trim().is_empty() => None,
        "reasoningContent" if !has("signature") && !has("redactedContent") => None,
        _ if block.is_call => {
            let mut call = block.clone();
            call.fields.remove("type");
            Some(call.json())
        }
        _ => Some(block.json()),
    }
}

fn counts(usage: Json) -> Usage {
    let count = |key| usage.get(key).count();
    Usage {
        input_tokens: count("inputTokens"),
        cache_read_tokens: count("cacheReadInputTokens"),
        cache_write_tokens: count("cacheWriteInputTokens"),
        output_tokens: count("outputTokens"),
    }
}
