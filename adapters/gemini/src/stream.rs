//! Turns one round's chunks into events, one for each part.

use pleat_adapter_sdk::json::{Document, Json, Splice, array};
use pleat_adapter_sdk::types::{Event, Round, Stop, Usage};
use pleat_adapter_sdk::{Result, errors, sse};

use crate::message::{Assembly, candidate, is_plain, parts};
use crate::request::{self, is_call, is_thought};

#[derive(Default)]
pub struct Parser {
    id: String,
    turn: Assembly,
    stop: Option<Stop>,
    /// The chunks from the finish reason on. Only the last round's reach the client.
    ending: Vec<String>,
    pub has_signed_call: bool,
}

impl Parser {
    pub fn has_stopped(&self) -> bool {
        self.stop.is_some()
    }

    pub fn read(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        // An error in mid-stream comes as bare JSON.
        let Some(data) = sse::data(frame)
            .or(frame.starts_with('{').then(|| frame.into()))
            .filter(|data| data != "[DONE]")
        else {
            events.push(Event::Keepalive);
            return Ok(());
        };
        let document = Document::parse(&data)?;
        let chunk = document.root();
        if chunk.get("error").is_set() {
            events.push(Event::Error(errors::failure(chunk.get("error"), &data)));
            return Ok(());
        }
        if self.id.is_empty() {
            self.id = chunk.get("responseId").string();
        }
        let reason = candidate(chunk)
            .get("finishReason")
            .or(chunk.get("promptFeedback").get("blockReason"));
        if !reason.is_empty() && !reason.is("FINISH_REASON_UNSPECIFIED") {
            self.stop = Some(if reason.is("STOP") {
                Stop::Finished
            } else {
                Stop::CutShort
            });
        }
        let ends = self.stop.is_some();
        let list = parts(chunk);
        let mut said = list
            .items()
            .filter(|&part| !(is_plain(part) && part.get("text").is_empty()))
            .peekable();
        if ends {
            self.ending.push(frame.to_owned());
        } else if said.peek().is_none() {
            events.push(Event::opaque(frame));
        }
        for part in said {
            self.turn.add(part);
            self.has_signed_call |= is_call(part) && part.get("thoughtSignature").is_set();
            let mut splice = Splice::new(chunk);
            list.items()
                .filter(|&other| other != part)
                .for_each(|other| splice.remove(other));
            if ends {
                // All that the candidate says besides, such as its sources, stays with the ending.
                let besides = candidate(chunk)
                    .members()
                    .filter(|(key, _)| !key.is("content") && !key.is("index"));
                besides.for_each(|(_, value)| splice.remove(value));
            }
            let frame = sse::spliced(frame, &splice).into_owned();
            events.push(part_event(&self.turn, part, frame));
        }
        let counts = chunk.get("usageMetadata");
        if counts.get("promptTokenCount").is_set() {
            let count = |key| counts.get(key).count();
            let output = count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount"));
            events.push(Event::Usage(Usage::from_total(
                count("promptTokenCount"),
                count("cachedContentTokenCount"),
                0,
                output,
            )));
        }
        Ok(())
    }

    /// No sentinel ends the stream, so it is whole if it gave a finish reason.
    pub fn finish(&mut self, events: &mut Vec<Event>) -> Result<Option<Vec<String>>> {
        let Some(stop) = self.stop else {
            return Ok(None);
        };
        let message = array(&[self.turn.json()]);
        let parts = request::message(Document::parse(&message)?.root().first()).parts;
        events.push(Event::Done(Round {
            id: self.id.clone(),
            message,
            parts,
            stop,
        }));
        Ok(Some(std::mem::take(&mut self.ending)))
    }
}

fn part_event(turn: &Assembly, part: Json, frame: String) -> Event {
    if is_call(part) {
        Event::tool_call(turn.call_name(part), frame)
    } else if is_thought(part) {
        Event::reasoning(part.get("text").str(), frame)
    } else if part.get("text").is_empty() {
        Event::opaque(frame)
    } else {
        Event::text(part.get("text").str(), frame)
    }
}
