//! What every protocol does alike for one response: framing, whole bodies on either side, and
//! keeping an abandoned round away from the client.

use std::mem::take;

use crate::array::{ArrayReader, ArrayWriter};
use crate::framing::{Framer, Framing, MAX_FRAME_BYTES, text_of};
use crate::json::{Document, Problem};
use crate::types::{CallDelta, Completion, Delta, Event, Failure, Parsed, Passed};
use crate::{Adapter, Result, markers};

pub struct Exchange<A> {
    adapter: A,
    streaming: bool,
    source: Source,
    progress: Progress,
    /// Opaque frames of a round that may yet be abandoned.
    held: Vec<Vec<u8>>,
    /// The client has had the frame that opens the response.
    opened: bool,
    wrote_text: bool,
    rounds: u32,
    original: Option<Original>,
    out: String,
    array: ArrayWriter,
}

enum Source {
    /// Servers mislabel their responses, so the first byte decides.
    Unknown,
    Stream(Framer),
    Array(ArrayReader),
    Whole(Vec<u8>),
}

#[derive(Default)]
struct Progress {
    ended: bool,
    /// The round has finished or shown content, so it will not be retried.
    certain: bool,
}

/// A whole first response, which the client gets as it is if each event comes back unchanged.
/// Until one does not, none needs writing.
struct Original {
    body: Vec<u8>,
    events: Vec<Event>,
    /// How many have come back.
    returned: usize,
}

impl<A: Adapter> Exchange<A> {
    pub fn new(dialect: &str, streaming: bool) -> Self {
        Self {
            adapter: A::new(dialect),
            streaming,
            source: Source::Unknown,
            progress: Progress::default(),
            held: Vec::new(),
            opened: false,
            wrote_text: false,
            rounds: 0,
            original: None,
            out: String::new(),
            array: ArrayWriter::default(),
        }
    }

    /// Returns the content type of the client's response.
    pub fn begin_round(&mut self, content_type: &str) -> &'static str {
        self.give_up_original();
        if self.progress.certain {
            self.release();
        }
        self.held.clear();
        self.progress = Progress::default();
        self.rounds += 1;
        self.source = match A::FRAMING {
            Framing::Sse => Source::Unknown,
            Framing::Lines if content_type.starts_with("application/json") => {
                Source::Whole(Vec::new())
            }
            Framing::Lines => Source::Stream(Framer::new(Framing::Lines)),
        };
        self.adapter.begin_round(&mut self.out);
        match A::FRAMING {
            _ if !self.streaming || self.adapter.streams_array() => "application/json",
            Framing::Sse => "text/event-stream",
            Framing::Lines => "application/x-ndjson",
        }
    }

    pub fn parse(&mut self, mut bytes: &[u8], end: bool) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        if self.progress.ended {
            return Ok(events);
        }
        if matches!(self.source, Source::Unknown) {
            bytes = bytes.trim_ascii_start();
            match bytes.first() {
                Some(b'{') => self.source = Source::Whole(Vec::new()),
                Some(b'[') => self.source = Source::Array(ArrayReader::default()),
                Some(_) => self.source = Source::Stream(Framer::new(A::FRAMING)),
                None => {}
            }
        }
        match &mut self.source {
            Source::Unknown => {}
            Source::Stream(framer) => {
                framer.push(bytes);
                while !has_ended(&events)
                    && let Some(frame) = framer.next_frame()?
                {
                    self.adapter.read_frame(&frame, &mut events)?;
                }
                if end && !has_ended(&events) {
                    // Some servers omit the last terminator. If the rest is no frame, it was cut.
                    let whole = framer
                        .finish()
                        .is_none_or(|rest| self.adapter.read_frame(&rest, &mut events).is_ok());
                    if whole && !has_ended(&events) {
                        self.adapter.end_round(&mut events)?;
                    }
                }
            }
            Source::Array(reader) => {
                let (elements, is_closed) = (reader.push(bytes)?, reader.is_closed);
                for element in elements {
                    let frames = A::split_response(Document::parse(&element)?.root())?;
                    self.read_frames(frames, &mut events)?;
                }
                if is_closed && !has_ended(&events) {
                    self.adapter.end_round(&mut events)?;
                }
            }
            Source::Whole(body) => {
                body.extend_from_slice(bytes);
                if body.len() > MAX_FRAME_BYTES {
                    return Err(format!(
                        "the response is longer than {MAX_FRAME_BYTES} bytes"
                    ));
                }
                if end {
                    let body = take(body);
                    self.parse_whole(body, &mut events)?;
                }
            }
        }
        self.progress.ended = has_ended(&events);
        self.progress.certain |= matches!(events.last(), Some(Event::Done(_)));
        Ok(events)
    }

    fn read_frames(&mut self, frames: Vec<String>, events: &mut Vec<Event>) -> Result<()> {
        for frame in frames {
            if !has_ended(events) {
                self.adapter.read_frame(&frame, events)?;
            }
        }
        Ok(())
    }

    fn parse_whole(&mut self, body: Vec<u8>, events: &mut Vec<Event>) -> Result<()> {
        let frames = match Document::parse(&text_of(&body)) {
            Err(error) if error.problem == Problem::Incomplete => return Ok(()),
            document => A::split_response(document?.root())?,
        };
        self.read_frames(frames, events)?;
        if !has_ended(events) {
            self.adapter.end_round(events)?;
        }
        if self.rounds == 1 && !self.streaming {
            let shown = |event: &&Event| {
                !matches!(event, Event::Keepalive | Event::Usage(_) | Event::Done(_))
            };
            self.original = Some(Original {
                body,
                events: events.iter().filter(shown).cloned().collect(),
                returned: 0,
            });
        }
        Ok(())
    }

    /// Emits those of `events` that the host would only hand back.
    pub fn pass(&mut self, events: Vec<Event>, own_tools: &[String]) -> Parsed {
        let (mut text, mut reasoning, mut has_content) = (String::new(), String::new(), false);
        let (mut events, mut others) = (events.into_iter(), Vec::new());
        for event in events.by_ref() {
            match &event {
                Event::Usage(_) => {
                    others.push(event);
                    continue;
                }
                Event::Text(delta) if !delta.text.contains('<') => {
                    has_content |= !delta.text.is_empty();
                    text.push_str(&delta.text);
                }
                Event::Reasoning(delta) => {
                    has_content = true;
                    reasoning.push_str(&delta.text);
                }
                Event::ToolCall(delta) if !own_tools.contains(&delta.name) => has_content = true,
                Event::Opaque(_) | Event::Keepalive => {}
                _ => {
                    others.push(event);
                    break;
                }
            }
            self.take_back(event);
        }
        others.extend(events);
        Parsed {
            passed: Some(Passed {
                bytes: self.written(),
                text,
                reasoning,
                has_content,
            }),
            events: others,
        }
    }

    pub fn emit(&mut self, event: Event) -> Vec<u8> {
        self.take_back(event);
        self.written()
    }

    fn take_back(&mut self, event: Event) {
        match &mut self.original {
            _ if matches!(event, Event::Keepalive) => {
                if self.streaming {
                    self.adapter.emit_keepalive(&mut self.out);
                }
            }
            Some(original) if original.events.get(original.returned) == Some(&event) => {
                original.returned += 1;
            }
            _ => {
                self.give_up_original();
                self.write(event);
            }
        }
    }

    fn give_up_original(&mut self) {
        if let Some(Original {
            events, returned, ..
        }) = self.original.take()
        {
            events
                .into_iter()
                .take(returned)
                .for_each(|event| self.write(event));
        }
    }

    fn write(&mut self, event: Event) {
        self.progress.certain |= !matches!(event, Event::Opaque(_));
        if self.progress.certain {
            self.release();
        }
        let (adapter, out) = (&mut self.adapter, &mut self.out);
        match event {
            Event::Opaque(frame) if self.opened && !self.progress.certain => self.held.push(frame),
            Event::Opaque(frame) => adapter.emit_opaque(&text_of(&frame), out),
            Event::Text(Delta { text, frame }) => {
                self.wrote_text |= !text.is_empty();
                adapter.emit_text(&text, &text_of(&frame), out);
            }
            Event::Reasoning(Delta { text, frame }) => {
                adapter.emit_reasoning(&text, &text_of(&frame), out)
            }
            Event::ToolCall(CallDelta { frame, .. }) => {
                adapter.emit_tool_call(&text_of(&frame), out)
            }
            Event::Keepalive | Event::Usage(_) | Event::Done(_) | Event::Error(_) => {}
        }
        self.opened = true;
    }

    pub fn emit_marker(&mut self, line: &str) -> Vec<u8> {
        self.give_up_original();
        self.release();
        self.adapter
            .emit_marker(&markers::set_apart(line, self.wrote_text), &mut self.out);
        (self.opened, self.wrote_text) = (true, true);
        self.written()
    }

    pub fn emit_completion(&mut self, completion: Completion) -> Vec<u8> {
        let is_intact = |original: &mut Original| original.returned == original.events.len();
        if let Some(original) = self.original.take_if(is_intact) {
            return original.body;
        }
        self.give_up_original();
        self.release();
        self.adapter.emit_completion(completion, &mut self.out);
        if self.streaming {
            return self.take_stream(true);
        }
        let frames = Framer::split(A::FRAMING, &take(&mut self.out));
        // The interface has no error here, so the host learns of one through the trap.
        let body = frames.and_then(|frames| self.adapter.join_response(&frames));
        body.expect("the adapter cannot join its own frames")
            .into_bytes()
    }

    pub fn emit_error(&mut self, failure: &Failure, in_stream: bool) -> Vec<u8> {
        if !in_stream {
            self.out.clear();
        }
        self.adapter.emit_error(failure, in_stream, &mut self.out);
        if in_stream {
            self.take_stream(true)
        } else {
            take(&mut self.out).into_bytes()
        }
    }

    fn take_stream(&mut self, is_last: bool) -> Vec<u8> {
        let frames = take(&mut self.out);
        if self.adapter.streams_array() {
            self.array.write(&frames, is_last).into_bytes()
        } else {
            frames.into_bytes()
        }
    }

    fn release(&mut self) {
        for frame in self.held.drain(..) {
            self.adapter.emit_opaque(&text_of(&frame), &mut self.out);
        }
    }

    fn written(&mut self) -> Vec<u8> {
        if self.streaming {
            self.take_stream(false)
        } else {
            Vec::new()
        }
    }
}

fn has_ended(events: &[Event]) -> bool {
    matches!(events.last(), Some(Event::Done(_) | Event::Error(_)))
}

impl Event {
    pub fn text(text: impl Into<String>, frame: impl Into<Vec<u8>>) -> Self {
        Self::Text(Delta {
            text: text.into(),
            frame: frame.into(),
        })
    }

    pub fn reasoning(text: impl Into<String>, frame: impl Into<Vec<u8>>) -> Self {
        Self::Reasoning(Delta {
            text: text.into(),
            frame: frame.into(),
        })
    }

    pub fn tool_call(name: impl Into<String>, frame: impl Into<Vec<u8>>) -> Self {
        Self::ToolCall(CallDelta {
            name: name.into(),
            frame: frame.into(),
        })
    }

    pub fn opaque(frame: impl Into<Vec<u8>>) -> Self {
        Self::Opaque(frame.into())
    }
}
