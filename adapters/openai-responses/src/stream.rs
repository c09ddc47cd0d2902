//! Turns one round's frames into events. Whatever a server leaves out of an item's lifecycle is
//! made up from what it does send, so each text arrives as deltas and each item ends.

use std::collections::BTreeMap;

use pleat_adapter_sdk::content::text_block;
use pleat_adapter_sdk::json::{Document, Json, Splice, array, quote};
use pleat_adapter_sdk::types::{Event, Failure, Round, Stop, Usage};
use pleat_adapter_sdk::{Result, errors, sse};

use crate::frames::ItemFrames;
use crate::request::{self, Kind, call_name, kind, words};

#[derive(Default)]
pub struct Parser {
    /// An item's place here is its `output_index` in the frames that are reported.
    items: Vec<Item>,
    /// A call has begun without a name.
    has_nameless_call: bool,
    /// What an `error` event said. It waits for the `response.failed` that follows, so that the client
    /// can get both.
    pub failure: Option<Failure>,
}

struct Item {
    upstream_index: Option<u32>,
    id: String,
    kind: Kind,
    name: String,
    /// The item as it was added, and then as it was done.
    json: String,
    done: bool,
    /// What the deltas of each part of a message, or of a call's arguments, add up to.
    streamed: BTreeMap<u32, String>,
}

impl Parser {
    pub fn withholds(&self) -> bool {
        self.has_nameless_call
    }

    pub fn read(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        if let Some(failure) = self.failure.take() {
            events.push(Event::Error(failure));
            return Ok(());
        }
        let Some(data) = sse::data(frame).filter(|data| data != "[DONE]") else {
            events.push(Event::Keepalive);
            return Ok(());
        };
        let document = Document::parse(&data)?;
        let event = document.root();
        let (item, index) = (event.get("item"), event.get("output_index").u32());
        match &*event.get("type").str() {
            "ping" | "keepalive" => events.push(Event::Keepalive),
            "response.completed" | "response.incomplete" | "response.done" => {
                self.finish(event, events)?
            }
            name if matches!(name, "error" | "response.failed") || event.get("error").is_set() => {
                // The response around the error repeats the prompt, whose words must not be classified.
                let error = if name == "response.failed" {
                    event.get("response").get("error")
                } else {
                    event.get("error").or(event)
                };
                let upstream = if error.is_object() {
                    format!(r#"{{"error":{}}}"#, error.raw())
                } else {
                    String::new()
                };
                let failure = errors::failure(error, &upstream);
                if name == "error" {
                    self.failure = Some(failure);
                } else {
                    events.push(Event::Error(failure));
                }
            }
            // A call without a name yet is reported whole when it is done.
            "response.output_item.added"
                if kind(item) == Kind::Call && call_name(item).is_empty() =>
            {
                self.has_nameless_call = true
            }
            "response.output_item.added" => {
                let position = self.open(index, item);
                self.read_inside(position, event, frame, events);
            }
            name if index.is_some()
                || item.exists()
                || event.get("item_id").exists()
                || name.ends_with(".delta") =>
            {
                match self.find(index, event.get("item_id").or(item.get("id"))) {
                    Some(position) => self.read_inside(position, event, frame, events),
                    None if name == "response.output_item.done" => {
                        self.read_whole(index, item, events)
                    }
                    None if name == "response.output_text.delta" => {
                        let id = quote(&event.get("item_id").str());
                        let message = format!(
                            r#"{{"type":"message","id":{id},"role":"assistant","content":[]}}"#
                        );
                        let position = self.open(index, Document::parse(&message)?.root());
                        self.read_made(
                            position,
                            |frames| vec![frames.item("added", &message)],
                            events,
                        );
                        self.read_inside(position, event, frame, events);
                    }
                    None => {}
                }
            }
            _ => events.push(Event::opaque(frame)),
        }
        Ok(())
    }

    fn open(&mut self, upstream_index: Option<u32>, item: Json) -> usize {
        self.items.push(Item {
            upstream_index,
            id: item.get("id").string(),
            kind: kind(item),
            name: call_name(item),
            json: item.raw().to_owned(),
            done: false,
            streamed: BTreeMap::new(),
        });
        self.items.len() - 1
    }

    fn find(&self, index: Option<u32>, id: Json) -> Option<usize> {
        let open = |test: &dyn Fn(&Item) -> bool| {
            self.items.iter().rposition(|item| !item.done && test(item))
        };
        let by_id = || open(&|item| !id.is_empty() && id.is(&item.id));
        by_id().or_else(|| {
            open(&|item| {
                item.upstream_index == index
                    && (index.is_some() || id.is_empty() || item.id.is_empty())
            })
        })
    }

    fn read_whole(&mut self, index: Option<u32>, item: Json, events: &mut Vec<Event>) {
        let position = self.open(index, item);
        self.read_made(position, |frames| frames.lifecycle(item), events);
    }

    fn read_made(
        &mut self,
        position: usize,
        make: impl FnOnce(ItemFrames) -> Vec<String>,
        events: &mut Vec<Event>,
    ) {
        for frame in make(ItemFrames {
            index: position as u32,
            id: &self.items[position].id,
        }) {
            sse::read(&frame, |event| {
                self.read_inside(position, event, &frame, events)
            });
        }
    }

    fn read_inside(&mut self, position: usize, event: Json, frame: &str, events: &mut Vec<Event>) {
        let name = event.get("type").str();
        let part = event.get("content_index").count();
        let is_text = matches!(
            &*name,
            "response.output_text.delta" | "response.refusal.delta"
        );
        if self.items[position].kind == Kind::Message {
            match &*name {
                _ if is_text => {
                    self.open_part(position, part, name == "response.refusal.delta", events)
                }
                "response.content_part.added" => {
                    self.items[position].streamed.entry(part).or_default();
                }
                "response.output_text.done" | "response.refusal.done" => {
                    self.catch_up(position, part, event, events)
                }
                "response.content_part.done" => {
                    self.catch_up(position, part, event.get("part"), events)
                }
                "response.output_item.done" => {
                    let parts = (0..).zip(event.get("item").get("content").items());
                    parts.for_each(|(part, whole)| self.catch_up(position, part, whole, events));
                }
                _ => {}
            }
        }
        let item = &mut self.items[position];
        let delta = event.get("delta").str();
        if is_text || item.kind == Kind::Call {
            item.streamed.entry(part).or_default().push_str(&delta);
        }
        if name == "response.output_item.done" {
            let mut done = Splice::new(event.get("item"));
            if item.kind == Kind::Message {
                say_what_was_streamed(&mut done, event.get("item"), &item.streamed);
            }
            (item.json, item.done) = (done.text(), true);
        }
        let mut splice = Splice::new(event);
        if event.get("output_index").u32() != Some(position as u32) {
            splice.set(event, "output_index", position.to_string());
        }
        let frame = sse::spliced(frame, &splice).into_owned();
        events.push(match item.kind {
            Kind::Message if is_text && !delta.is_empty() => Event::text(delta, frame),
            Kind::Reasoning if name != "response.output_item.added" => {
                Event::reasoning(delta, frame)
            }
            Kind::Call => Event::tool_call(&item.name, frame),
            _ => Event::opaque(frame),
        });
    }

    fn open_part(&mut self, position: usize, part: u32, is_refusal: bool, events: &mut Vec<Event>) {
        if !self.items[position].streamed.contains_key(&part) {
            self.read_made(
                position,
                |frames| vec![frames.text_part_added(part, is_refusal)],
                events,
            );
        }
    }

    /// Reports as a delta the end of a final text that no delta carried.
    fn catch_up(&mut self, position: usize, part: u32, whole: Json, events: &mut Vec<Event>) {
        let text = words(whole).str();
        let streamed = self.items[position]
            .streamed
            .get(&part)
            .map_or("", String::as_str);
        if let Some(rest) = text.strip_prefix(streamed).filter(|rest| !rest.is_empty()) {
            self.read_made(
                position,
                |frames| vec![frames.text_delta(part, whole.get("refusal").is_set(), rest)],
                events,
            );
        }
    }

    fn finish(&mut self, event: Json, events: &mut Vec<Event>) -> Result<()> {
        let response = event.get("response");
        // Some servers leave `output` empty, and some stream nothing but `output`.
        let output: Vec<_> = response.get("output").items().collect();
        let output = if output.len() < self.items.len() {
            &[]
        } else {
            &output[..]
        };
        for position in 0..self.items.len() {
            if !self.items[position].done {
                let item = output.get(position).map_or_else(
                    || self.items[position].so_far(),
                    |item| Ok(item.raw().to_owned()),
                )?;
                self.read_made(position, |frames| vec![frames.item("done", &item)], events);
            }
        }
        output
            .iter()
            .skip(self.items.len())
            .for_each(|&item| self.read_whole(None, item, events));

        let (counts, details) = (
            response.get("usage"),
            response.get("usage").get("input_tokens_details"),
        );
        if counts.is_object() {
            events.push(Event::Usage(Usage::from_total(
                counts.get("input_tokens").count(),
                details.get("cached_tokens").count(),
                details.get("cache_write_tokens").count(),
                counts.get("output_tokens").count(),
            )));
        }
        let message = array(
            &self
                .items
                .iter()
                .map(|item| item.json.as_str())
                .collect::<Vec<_>>(),
        );
        let parts = Document::parse(&message)?
            .root()
            .items()
            .flat_map(|item| request::message(item).parts)
            .collect();
        let incomplete =
            event.get("type").is("response.incomplete") || response.get("status").is("incomplete");
        let stop = if incomplete {
            Stop::CutShort
        } else {
            Stop::Finished
        };
        events.push(Event::Done(Round {
            id: response.get("id").string(),
            message,
            parts,
            stop,
        }));
        Ok(())
    }
}

impl Item {
    /// An item that never was done, with the arguments that it got. A message's text is added later.
    fn so_far(&self) -> Result<String> {
        let document = Document::parse(&self.json)?;
        let item = document.root();
        let mut splice = Splice::new(item);
        if let Some(arguments) = self
            .streamed
            .get(&0)
            .filter(|arguments| self.kind == Kind::Call && !arguments.is_empty())
        {
            splice.replace_text(item.get("arguments").or(item.get("input")), arguments);
        }
        splice.replace(item.get("status"), quote("completed"));
        Ok(splice.text())
    }
}

/// Some clients keep a message's deltas and others its final text, so the two must agree.
pub fn say_what_was_streamed<'a>(
    splice: &mut Splice<'a>,
    message: Json<'a>,
    streamed: &BTreeMap<u32, String>,
) {
    let mut count = 0;
    for part in message.get("content").items() {
        splice.replace_text(words(part), streamed.get(&count).map_or("", String::as_str));
        count += 1;
    }
    let missing = streamed.range(count..).filter(|(_, text)| !text.is_empty());
    splice.extend(
        message,
        "content",
        &missing
            .map(|(_, text)| text_block("output_text", text))
            .collect::<Vec<_>>(),
    );
}
