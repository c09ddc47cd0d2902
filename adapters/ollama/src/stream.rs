//! Turns one round's chunks into events.

use pleat_adapter_sdk::json::{Document, Json, Merged, array};
use pleat_adapter_sdk::types::{Event, Round, Stop, Usage};
use pleat_adapter_sdk::{Result, errors};

use crate::{chunk, request};

#[derive(Default)]
pub struct Parser {
    message: Merged,
}

impl Parser {
    pub fn read(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        let document = Document::parse(frame)?;
        let chunk = document.root();
        if chunk.get("error").is_set() {
            let failure = errors::failure(chunk.get("error"), chunk.raw());
            events.push(Event::Error(failure));
            return Ok(());
        }
        if !chunk.get("message").is_object() && !chunk.get("done").is_set() {
            return Err("a line of the response is no chunk of a chat".to_owned());
        }
        chunk::add(&mut self.message, chunk);
        let (message, is_last) = (chunk.get("message"), chunk.get("done").is_true());
        let (thinking, text) = (message.get("thinking"), message.get("content"));
        let texts = [thinking, text].into_iter().filter(|it| !it.is_empty());
        let pieces: Vec<_> = texts.chain(message.get("tool_calls").items()).collect();
        for &piece in &pieces {
            let frame = match pieces.len() {
                1 if !is_last => frame.to_owned(),
                _ => chunk::only(chunk, piece),
            };
            events.push(if piece == thinking {
                Event::reasoning(piece.str(), frame)
            } else if piece == text {
                Event::text(piece.str(), frame)
            } else {
                Event::tool_call(piece.get("function").get("name").str(), frame)
            });
        }
        if is_last {
            events.extend([usage(chunk), self.done(chunk.get("done_reason"))?]);
        } else if pieces.is_empty() {
            events.push(Event::opaque(frame));
        }
        Ok(())
    }

    fn done(&mut self, reason: Json) -> Result<Event> {
        self.message.set_text("role", "assistant");
        let message = array(&[self.message.json()]);
        Ok(Event::Done(Round {
            id: String::new(),
            parts: request::message(Document::parse(&message)?.root().first()).parts,
            message,
            stop: if reason.is_empty() || reason.is("stop") {
                Stop::Finished
            } else {
                Stop::CutShort
            },
        }))
    }
}

fn usage(chunk: Json) -> Event {
    let count = |key| chunk.get(key).count();
    Event::Usage(Usage::from_total(
        count("prompt_eval_count"),
        count("prompt_eval_cached_count"),
        0,
        count("eval_count"),
    ))
}
