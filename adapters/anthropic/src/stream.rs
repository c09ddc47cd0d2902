//! Turns one round's frames into events.

use pleat_adapter_sdk::json::{Document, Json, array};
use pleat_adapter_sdk::types::{Event, Part, Round, Stop, Usage};
use pleat_adapter_sdk::{Result, errors, sse};

use crate::message::{Assembly, block_delta, block_start, block_stop, split};
use crate::request;

#[derive(Default)]
pub struct Parser {
    assembly: Assembly,
    ending: Ending,
}

/// The frames that end a round. Only the last round's reach the client.
#[derive(Default)]
pub struct Ending {
    pub deltas: Vec<String>,
    pub stop: Option<String>,
    pub usage: Option<Usage>,
}

impl Parser {
    pub fn has_ending(&self) -> bool {
        !self.ending.deltas.is_empty()
    }

    /// Returns the round's ending once it is done.
    pub fn read(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<Option<Ending>> {
        let Some(data) = sse::data(frame).filter(|data| data != "[DONE]") else {
            events.push(Event::Keepalive);
            return Ok(None);
        };
        let document = Document::parse(&data)?;
        let event = document.root();
        let index = event.get("index").count();
        let kind = event.get("type").str();
        let message = event.get("message");
        if kind == "message_start" && !message.get("content").is_empty() {
            return self.read_filled_start(message, events).map(|()| None);
        }
        if kind == "content_block_delta" && !self.assembly.blocks.contains_key(&index) {
            // Some servers send a delta without starting its block.
            let block = match &*event.get("delta").get("type").str() {
                "text_delta" => r#"{"type":"text","text":""}"#,
                "thinking_delta" | "signature_delta" => {
                    r#"{"type":"thinking","thinking":"","signature":""}"#
                }
                _ => {
                    return Err(
                        "the upstream sent a delta for a block that it had not started".to_owned(),
                    );
                }
            };
            self.read(&block_start(index, block), events)?;
        }
        let was_open = self
            .assembly
            .blocks
            .get(&index)
            .is_some_and(|block| block.open);
        self.assembly.add(event);
        match &*kind {
            "content_block_start" => {
                self.start_block(index, event.get("content_block"), frame, events)
            }
            "content_block_stop" if !was_open => {}
            "content_block_delta" | "content_block_stop" => {
                events.push(self.block_event(index, event.get("delta"), frame))
            }
            "message_start" => events.extend([Event::opaque(frame), self.usage()?]),
            "message_delta" => {
                self.ending.deltas.push(frame.to_owned());
                events.push(self.usage()?);
            }
            "message_stop" => {
                self.finish(events)?;
                self.ending.stop = Some(frame.to_owned());
                return Ok(Some(std::mem::take(&mut self.ending)));
            }
            "ping" => events.push(Event::Keepalive),
            _ if kind == "error" || event.get("error").is_set() => {
                events.push(Event::Error(errors::failure(
                    event.get("error").or(event),
                    &data,
                )));
            }
            _ => events.push(Event::opaque(frame)),
        }
        Ok(None)
    }

    /// A reply that resumes the upstream's own code can come whole in `message_start`.
    fn read_filled_start(&mut self, message: Json, events: &mut Vec<Event>) -> Result<()> {
        let frames = split(message)?;
        // Its `message_stop` is still to come, and so is its `message_delta` unless it has stopped.
        let to_come = if message.get("stop_reason").is_set() {
            1
        } else {
            2
        };
        for frame in &frames[..frames.len().saturating_sub(to_come)] {
            self.read(frame, events)?;
        }
        Ok(())
    }

    fn start_block(&self, index: u32, block: Json, frame: &str, events: &mut Vec<Event>) {
        let text = block.get("text");
        match &*block.get("type").str() {
            "text" if !text.is_empty() => {
                let start = sse::edit(frame, |event, splice| {
                    splice.replace_text(event.get("content_block").get("text"), "")
                });
                events.push(Event::opaque(&*start));
                events.push(Event::text(
                    text.str(),
                    block_delta(index, "text_delta", "text", text.raw()),
                ));
            }
            "thinking" if block.get("thinking").is_empty() => events.push(Event::opaque(frame)),
            _ => events.push(self.block_event(index, block, frame)),
        }
    }

    fn block_event(&self, index: u32, delta: Json, frame: &str) -> Event {
        let block = &self.assembly.blocks[&index];
        match block.kind.as_str() {
            "text" if !delta.get("text").is_empty() => Event::text(delta.get("text").str(), frame),
            "thinking" | "redacted_thinking" => {
                Event::reasoning(delta.get("thinking").str(), frame)
            }
            "tool_use" => Event::tool_call(block.fields.text("name"), frame),
            _ => Event::opaque(frame),
        }
    }

    fn usage(&mut self) -> Result<Event> {
        let json = self.assembly.usage.json();
        let document = Document::parse(&json)?;
        let total = document.root();
        self.ending.usage = Some(counts(total));
        // With server tools the total is a sum over several readings of the context.
        let is_own = |iteration: &Json| {
            matches!(
                &*iteration.get("type").str(),
                "message" | "fallback_message"
            )
        };
        let last = total.get("iterations").items().filter(is_own).last();
        Ok(Event::Usage(counts(last.unwrap_or(total))))
    }

    fn finish(&self, events: &mut Vec<Event>) -> Result<()> {
        let blocks = &self.assembly.blocks;
        let open = blocks.iter().filter(|(_, block)| block.open);
        events.extend(
            open.map(|(&index, _)| self.block_event(index, Json::ABSENT, &block_stop(index))),
        );

        // The upstream sends blank text blocks, but does not take them back.
        let kept = blocks
            .values()
            .filter(|block| block.kind != "text" || !block.fields.text("text").trim().is_empty());
        let content: Vec<_> = kept.map(|block| block.json()).collect();
        let message = format!(r#"[{{"role":"assistant","content":{}}}]"#, array(&content));
        let mut parts = request::message(Document::parse(&message)?.root().first()).parts;

        // The host repairs or explains broken arguments, so it needs them as they were written.
        let calls = parts.iter_mut().filter_map(|part| {
            if let Part::Call(call) = part {
                Some(call)
            } else {
                None
            }
        });
        for (call, block) in calls.zip(blocks.values().filter(|block| block.kind == "tool_use")) {
            if let Some(input) = block.broken_input() {
                call.arguments = input;
            }
        }
        let stop = match self.assembly.message.text("stop_reason").as_str() {
            "" | "end_turn" | "tool_use" | "stop_sequence" => Stop::Finished,
            _ => Stop::CutShort,
        };
        events.push(Event::Done(Round {
            id: self.assembly.message.text("id"),
            message,
            parts,
            stop,
        }));
        Ok(())
    }
}

fn counts(usage: Json) -> Usage {
    let count = |key| usage.get(key).count();
    Usage {
        input_tokens: count("input_tokens"),
        cache_read_tokens: count("cache_read_input_tokens"),
        cache_write_tokens: count("cache_creation_input_tokens"),
        output_tokens: count("output_tokens"),
    }
}
