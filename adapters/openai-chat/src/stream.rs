//! Turns one round's chunks into events. A chunk that says several things is split, since the
//! client may get some of them and not others.

use std::borrow::Cow;
use std::mem::take;

use pleat_adapter_sdk::json::{Document, Json, Splice, array, quote};
use pleat_adapter_sdk::types::{Event, Round, Stop, Usage};
use pleat_adapter_sdk::{Result, errors, sse};

use crate::message::{Assembly, choice};
use crate::request::{self, REASONING_KEYS, function};

#[derive(Default)]
pub struct Parser {
    id: String,
    message: Assembly,
    /// In step with `message.calls`.
    calls: Vec<CallState>,
    finish_reason: Option<String>,
    ending: Vec<String>,
}

#[derive(Default)]
struct CallState {
    upstream_index: Option<u32>,
    /// Frames that wait for the name to be complete.
    held: Vec<String>,
    announced: bool,
}

/// The frames that end a round. Only the last round's reach the client.
#[derive(Default)]
pub struct Ending {
    pub has_finish_reason: bool,
    pub chunks: Vec<String>,
}

/// One of the things that a chunk says.
#[derive(Clone, Copy, PartialEq)]
enum Share<'a> {
    Reasoning,
    Text(&'static str),
    Unknown,
    Call(Json<'a>),
}

impl Parser {
    pub fn has_finish_reason(&self) -> bool {
        self.finish_reason.is_some()
    }

    pub fn has_signed_call(&self) -> bool {
        (self.message.calls.first()).is_some_and(|call| call.fields.has("extra_content"))
    }

    pub fn withholds(&self) -> bool {
        !self.ending.is_empty() || self.calls.iter().any(|call| !call.held.is_empty())
    }

    pub fn read(&mut self, frame: &str, data: &str, events: &mut Vec<Event>) -> Result<()> {
        let document = Document::parse(data)?;
        let chunk = document.root();
        let choice = choice(chunk);
        let (delta, reason) = (choice.get("delta"), choice.get("finish_reason"));
        let error = chunk.get("error").or(choice.get("error"));
        if !error.is_empty() || reason.is("error") || reason.is("network_error") {
            events.push(Event::Error(errors::failure(error, data)));
            return Ok(());
        }
        if self.id.is_empty() {
            self.id = chunk.get("id").string();
        }
        self.message.add(delta);
        if !reason.is_empty() {
            self.finish_reason = Some(reason.string());
        }
        let counts = chunk
            .get("usage")
            .or(choice.get("usage"))
            .or(chunk.get("x_groq").get("usage"));
        let shares = shares(delta);
        let ends = !reason.is_empty()
            || (shares.is_empty()
                && (self.has_finish_reason() || (counts.is_set() && !choice.exists())));
        for &share in &shares {
            let alone = shares.len() == 1 && !ends;
            let frame = if alone {
                frame.into()
            } else {
                isolate(frame, chunk, share, share == shares[0])
            };
            match share {
                Share::Reasoning => events.push(Event::reasoning(
                    request::reasoning(delta).unwrap_or_default(),
                    &*frame,
                )),
                Share::Text(key) => events.push(text_event(delta.get(key), &frame)),
                Share::Unknown => events.push(Event::opaque(&*frame)),
                Share::Call(fragment) => self.read_fragment(fragment, frame.into_owned(), events),
            }
        }
        if ends {
            let mut splice = Splice::new(chunk);
            if !shares.is_empty() {
                splice.replace(delta, "{}");
            }
            self.ending.push(sse::spliced(frame, &splice).into_owned());
        } else if shares.is_empty() {
            events.push(Event::opaque(frame));
        }
        if counts.is_object() {
            events.push(Event::Usage(usage(counts)));
        }
        Ok(())
    }

    fn read_fragment(&mut self, fragment: Json, frame: String, events: &mut Vec<Event>) {
        let position = self.continued_call(fragment).unwrap_or_else(|| {
            self.calls.push(CallState {
                upstream_index: fragment.get("index").u32(),
                ..CallState::default()
            });
            self.calls.len() - 1
        });
        self.message.add_fragment(position, fragment);
        self.calls[position].held.push(frame);
        if self.message.calls[position].is_named() {
            (0..=position).for_each(|position| self.release(position, events));
        }
    }

    /// Servers leave out the index or the id, give every call index 0, or repeat ids and names.
    fn continued_call(&self, fragment: Json) -> Option<usize> {
        let (index, id, name) = (
            fragment.get("index").u32(),
            fragment.get("id"),
            function(fragment).get("name"),
        );
        let calls = &self.message.calls;
        let mut candidates = (0..calls.len())
            .rev()
            .filter(|&at| index.is_none() || self.calls[at].upstream_index == index);
        if !id.is_empty()
            && let Some(position) = candidates
                .clone()
                .find(|&at| id.is(&calls[at].fields.text("id")))
        {
            return Some(position);
        }
        let position = candidates.next()?;
        let call = &calls[position];
        let has_arguments = !function(fragment).get("arguments").is_empty();
        let starts_another = if id.is_empty() {
            !name.is_empty()
                && (has_arguments || !name.is(&call.name()))
                && Document::parse(&call.arguments()).is_ok()
        } else {
            call.fields.has("id") && (!name.is_empty() || !has_arguments)
        };
        (!starts_another).then_some(position)
    }

    /// Reports a call's held frames, the first with its whole name and id and the others with neither.
    fn release(&mut self, position: usize, events: &mut Vec<Event>) {
        let (state, call) = (&mut self.calls[position], &mut self.message.calls[position]);
        if !call.fields.has("id") {
            let response: String = self
                .id
                .chars()
                .rev()
                .filter(char::is_ascii_alphanumeric)
                .take(24)
                .collect();
            call.fields
                .set_text("id", &format!("call_{response}{position}"));
        }
        for frame in take(&mut state.held) {
            let announced = std::mem::replace(&mut state.announced, true);
            let frame = sse::edit(&frame, |chunk, splice| {
                let fragment = choice(chunk).get("delta").get("tool_calls").first();
                let function = function(fragment);
                splice.set(fragment, "index", position.to_string());
                if function.get("arguments").is_object() {
                    splice.replace(
                        function.get("arguments"),
                        quote(function.get("arguments").raw()),
                    );
                }
                if announced {
                    [fragment.get("id"), function.get("name")]
                        .into_iter()
                        .filter(|value| !value.is_empty())
                        .for_each(|value| splice.remove(value));
                    return;
                }
                splice.set(fragment, "id", quote(&call.fields.text("id")));
                splice.set(fragment, "type", quote(call.kind()));
                if function.is_object() {
                    splice.set(function, "name", quote(&call.name()));
                } else {
                    splice.set(
                        fragment,
                        call.kind(),
                        format!(r#"{{"name":{}}}"#, quote(&call.name())),
                    );
                }
            });
            events.push(Event::tool_call(call.name(), &*frame));
        }
    }

    pub fn finish(&mut self, events: &mut Vec<Event>) -> Result<Ending> {
        (0..self.calls.len()).for_each(|position| self.release(position, events));
        for call in &mut self.message.calls {
            if call.kind() == "function" && call.arguments().trim().is_empty() {
                call.function.set_text("arguments", "{}");
            }
        }
        let message = array(&[self.message.json()]);
        let parts = request::message(Document::parse(&message)?.root().first()).parts;
        let stop = match self.finish_reason.as_deref() {
            Some(
                "length"
                | "max_tokens"
                | "model_length"
                | "content_filter"
                | "insufficient_system_resource",
            ) => Stop::CutShort,
            _ => Stop::Finished,
        };
        events.push(Event::Done(Round {
            id: self.id.clone(),
            message,
            parts,
            stop,
        }));
        Ok(Ending {
            has_finish_reason: self.has_finish_reason(),
            chunks: take(&mut self.ending),
        })
    }
}

/// The share that a member of a delta belongs to. The role goes with whichever is first.
fn share_of(key: &str) -> Share<'static> {
    match key {
        "content" => Share::Text("content"),
        "refusal" => Share::Text("refusal"),
        key if REASONING_KEYS.contains(&key) => Share::Reasoning,
        _ => Share::Unknown,
    }
}

fn shares(delta: Json) -> Vec<Share> {
    let filled = || {
        delta
            .members()
            .filter(|(key, value)| !value.is_empty() && !key.is("role") && !key.is("tool_calls"))
    };
    let has = |share: &Share| filled().any(|(key, _)| share_of(&key.str()) == *share);
    let mut shares: Vec<_> = [
        Share::Reasoning,
        Share::Text("content"),
        Share::Text("refusal"),
    ]
    .into_iter()
    .filter(has)
    .collect();
    if shares.is_empty() && has(&Share::Unknown) {
        shares.push(Share::Unknown);
    }
    shares.extend(delta.get("tool_calls").items().map(Share::Call));
    shares
}

/// The chunk with one share only. The first share also takes the members that nobody knows.
fn isolate<'f>(frame: &'f str, chunk: Json, share: Share, is_first: bool) -> Cow<'f, str> {
    let choice = choice(chunk);
    let mut splice = Splice::new(chunk);
    splice.unset(chunk, "usage");
    splice.replace(choice.get("finish_reason"), "null");
    if !matches!(share, Share::Text(_)) {
        splice.replace(choice.get("logprobs"), "null");
    }
    for (key, value) in choice.get("delta").members() {
        match (share, share_of(&key.str())) {
            (Share::Call(fragment), _) if key.is("tool_calls") => {
                splice.replace(value, array(&[fragment.raw()]))
            }
            (_, Share::Unknown) if is_first && !key.is("tool_calls") => {}
            (_, owner) if owner == share && owner != Share::Unknown => {}
            _ => splice.remove(value),
        }
    }
    sse::spliced(frame, &splice)
}

/// Mistral sends its reasoning as content that is a list of blocks.
fn text_event(content: Json, frame: &str) -> Event {
    match text_of(content) {
        text if text.is_empty() => Event::reasoning("", frame),
        text => Event::text(text, frame),
    }
}

pub fn text_of(content: Json) -> String {
    content
        .items()
        .map(|block| block.get("text"))
        .chain([content])
        .map(Json::str)
        .collect()
}

fn usage(counts: Json) -> Usage {
    let details = counts.get("prompt_tokens_details");
    Usage::from_total(
        counts.get("prompt_tokens").count(),
        details
            .get("cached_tokens")
            .or(counts.get("prompt_cache_hit_tokens"))
            .or(counts.get("cached_tokens"))
            .count(),
        details
            .get("cache_write_tokens")
            .or(counts.get("cache_creation_input_tokens"))
            .count(),
        counts.get("completion_tokens").count(),
    )
}
