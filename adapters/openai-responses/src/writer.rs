//! Writes the client's stream: one response, with its events and items numbered without gaps, and
//! final texts that equal the deltas which the client got.

use std::collections::BTreeMap;

use pleat_adapter_sdk::json::{Document, Json, Splice, array, quote};
use pleat_adapter_sdk::types::{Completion, Failure};
use pleat_adapter_sdk::{errors, sse, usage};

use crate::frames::{self, OWN_ID_PREFIX};
use crate::request::{Kind, kind, words};
use crate::stream::say_what_was_streamed;

const PING: &str = "event: ping\ndata: {\"type\":\"ping\"}\n\n";
const EMPTY_RESPONSE: &str = r#"{"id":"resp_pleat","object":"response","created_at":0,"status":"in_progress","model":"","output":[]}"#;

#[derive(Default)]
pub struct Writer {
    /// The upstream keeps this response's items, so the client may send them back as bare ids.
    pub is_stored: bool,
    rounds: u32,
    /// The round that opened the response, once the client has its `response.created`.
    opened_in: Option<u32>,
    /// That frame, while it waits. A client may continue a stored response by its id, so it must
    /// not learn the id of a round that is then abandoned.
    opening: Option<String>,
    /// A round has finished, so the waiting frame stays whatever follows.
    confirmed: bool,
    id: Option<String>,
    sequence: u64,
    /// This round's items by their index in it.
    items: BTreeMap<u32, Item>,
    /// Each item as it was done, by the client's index.
    output: Vec<String>,
}

struct Item {
    index: usize,
    /// What the client has had of each part, if the item is a message.
    texts: Option<BTreeMap<u32, String>>,
}

impl Writer {
    pub fn begin_round(&mut self) {
        self.rounds += 1;
        self.items.clear();
        if !self.confirmed && self.opening.take().is_some() {
            self.id = None;
        }
    }

    pub fn confirm_opening(&mut self) {
        self.confirmed = true;
    }

    /// Codex does not count comments as traffic, but OpenAI's SDK refuses an event before the first.
    pub fn keepalive(&self) -> &'static str {
        if self.opened_in.is_some() {
            PING
        } else {
            sse::COMMENT
        }
    }

    /// Unique in a conversation as far as the response's id is.
    pub fn own_id(&self, number: u32) -> String {
        let id = self.id.as_deref().unwrap_or_default();
        let tail: String = id
            .chars()
            .rev()
            .filter(char::is_ascii_alphanumeric)
            .take(32)
            .collect();
        format!("{OWN_ID_PREFIX}{tail}n{number}")
    }

    /// Numbers the next event as the one after `frame`.
    pub fn follow(&mut self, frame: &str) {
        let number = sse::read(frame, |event| event.get("sequence_number").u32()).flatten();
        self.sequence = number.map_or(self.sequence, |number| u64::from(number) + 1);
    }

    pub fn write_frame(&mut self, frame: &str, out: &mut String) {
        sse::read(frame, |event| self.write(event, frame, None, out));
    }

    /// `text` replaces the event's delta.
    pub fn write(&mut self, event: Json, frame: &str, text: Option<&str>, out: &mut String) {
        let response = event.get("response");
        match &*event.get("type").str() {
            "response.created" if self.opened_in.is_some() || self.opening.is_some() => {}
            "response.created" => {
                self.id = Some(response.get("id").string());
                self.opening = Some(frame.to_owned());
                self.is_stored &= response.get("store").raw() != "false";
                if !response.get("store").is_true() {
                    self.open(out);
                }
            }
            "response.in_progress" | "response.queued"
                if self.opened_in.is_some_and(|round| round < self.rounds) => {}
            _ => {
                self.open(out);
                let mut splice = Splice::new(event);
                if let Some(index) = event.get("output_index").u32() {
                    self.edit_item_event(&mut splice, event, index, text);
                }
                self.send(event, frame, splice, out);
            }
        }
    }

    fn edit_item_event<'a>(
        &mut self,
        splice: &mut Splice<'a>,
        event: Json<'a>,
        index: u32,
        text: Option<&str>,
    ) {
        let (name, value) = (event.get("type").str(), event.get("item"));
        let item = self.items.entry(index).or_insert_with(|| {
            self.output.push(value.raw().to_owned());
            Item {
                index: self.output.len() - 1,
                texts: (kind(value) == Kind::Message).then(BTreeMap::new),
            }
        });
        if item.index != index as usize {
            splice.set(event, "output_index", item.index.to_string());
        }
        let mut done = Splice::new(value);
        if let Some(texts) = &mut item.texts {
            let part = event.get("content_index").count();
            let so_far = texts.get(&part).map_or("", String::as_str);
            match (text, &*name) {
                (Some(text), _) => {
                    splice.replace_text(event.get("delta"), text);
                    texts.entry(part).or_default().push_str(text);
                }
                (_, "response.content_part.added") => {
                    splice.replace_text(words(event.get("part")), "")
                }
                (_, "response.output_text.done" | "response.refusal.done") => {
                    splice.replace_text(words(event), so_far)
                }
                (_, "response.content_part.done") => {
                    splice.replace_text(words(event.get("part")), so_far)
                }
                (_, "response.output_item.done") => say_what_was_streamed(&mut done, value, texts),
                _ => {}
            }
        }
        if name == "response.output_item.done" {
            self.output[item.index] = done.text();
            splice.set(event, "item", done.text());
        }
    }

    fn open(&mut self, out: &mut String) {
        if self.opened_in.is_none() {
            self.opened_in = Some(self.rounds);
            let frame = self
                .opening
                .take()
                .unwrap_or_else(|| frames::response("created", EMPTY_RESPONSE));
            sse::read(&frame, |event| {
                self.send(event, &frame, Splice::new(event), out)
            });
        }
    }

    fn send<'a>(&mut self, event: Json<'a>, frame: &str, mut splice: Splice<'a>, out: &mut String) {
        let number = event.get("sequence_number");
        if number.u32().map(u64::from) != Some(self.sequence) {
            splice.replace(number, self.sequence.to_string());
        }
        self.sequence += 1;
        if let Some(id) = self.id.as_ref().filter(|_| self.rounds > 1) {
            splice.replace_text(event.get("response").get("id"), id);
        }
        out.push_str(&sse::spliced(frame, &splice));
    }

    pub fn complete(&mut self, ending: Option<&str>, completion: Completion, out: &mut String) {
        self.open(out);
        let made_up = frames::response(
            "completed",
            &EMPTY_RESPONSE.replace("in_progress", "completed"),
        );
        // Without its response, an ending would leave a client that is not streaming with no body.
        let has_response = |frame: &&str| {
            sse::read(frame, |event| event.get("response").is_object()) == Some(true)
        };
        let frame = ending.filter(has_response).unwrap_or(&made_up);
        sse::read(frame, |event| {
            let response = event.get("response");
            let mut splice = Splice::new(event);
            splice.set(response, "output", array(&self.output));
            let counts =
                ["output_tokens", "total_tokens"].map(|key| response.get("usage").get(key));
            usage::raise(&mut splice, counts, completion.earlier_output_tokens);
            self.send(event, frame, splice, out);
        });
    }

    /// Both of the events that OpenAI sends: the SDKs raise on `error`, and Codex reads `response.failed`.
    pub fn fail(&mut self, failure: &Failure, out: &mut String) {
        // A reply without rounds may stand in for one that trapped, whose numbering is lost. The
        // first event is then enough, since Codex retries a stream that ends early.
        let stands_in = self.rounds == 0 && errors::is_retryable(failure.status);
        let body = pleat_adapter_openai_chat::error::body(failure, true);
        let Ok(document) = Document::parse(&body) else {
            return;
        };
        let error = document.root().get("error");
        let (code, message) = (
            quote(&error.get("code").or(error.get("type")).str()),
            quote(&failure.message),
        );
        let event = format!(
            r#"{{"type":"error","sequence_number":0,"code":{code},"message":{message},"param":null,"error":{}}}"#,
            error.raw()
        );
        if stands_in {
            return out.push_str(&sse::frame("error", &event));
        }
        self.write_frame(&sse::frame("error", &event), out);
        let id = quote(self.id.as_deref().unwrap_or("resp_pleat"));
        let response = format!(
            r#"{{"id":{id},"object":"response","status":"failed","error":{{"code":{code},"message":{message}}},"output":[]}}"#
        );
        self.write_frame(&frames::response("failed", &response), out);
    }
}
