//! What every protocol does alike for one response: framing, whole bodies on either side, and
//! keeping an abandoned round away from the client.

use std::mem::take;

use crate::array::{ArrayReader, ArrayWriter};
use crate::codec::{Codec, Decoder};
use crate::framing::{Framer, Framing, MAX_FRAME_BYTES, text_of};
use crate::json::{Document, Json, Problem};
use crate::original::{Original, Returned, is_shown};
use crate::types::{CallDelta, Completion, Delta, Event, Failure, Parsed, Passed};
use crate::{Adapter, Result, cannot, markers};

pub struct Exchange<A> {
    adapter: A,
    streaming: bool,
    source: Source,
    progress: Progress,
    /// Opaque frames that wait, because their round may still be retried.
    held: Vec<Vec<u8>>,
    /// The client has had the frame that opens the response.
    opened: bool,
    wrote_text: bool,
    rounds: u32,
    original: Option<Original>,
    /// Events for a client that is not streaming. They are written only if pleat changes the response.
    unwritten: Vec<Event>,
    /// The adapter's frames, and what is ready of them for a streaming client.
    out: String,
    ready: Vec<u8>,
    array: ArrayWriter,
    /// A gateway has decoded the stream, and its clients expect that.
    is_decoded: bool,
}

enum Source {
    /// Servers mislabel their responses, so the first byte decides.
    Unknown,
    Stream(Framer),
    Encoded(Decoder),
    Array(ArrayReader),
    Whole(Vec<u8>),
}

#[derive(Default)]
struct Progress {
    ended: bool,
    /// The round has finished or shown content, so it will not be retried.
    certain: bool,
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
            unwritten: Vec::new(),
            out: String::new(),
            ready: Vec::new(),
            array: ArrayWriter::default(),
            is_decoded: false,
        }
    }

    fn codec(&self) -> Option<Codec> {
        A::CODEC.filter(|_| !self.is_decoded)
    }

    fn stream(&self) -> Source {
        match self.codec() {
            Some(codec) => Source::Encoded(Decoder::new(codec)),
            None => Source::Stream(Framer::new(A::FRAMING)),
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
        self.original = (self.rounds == 1).then(Original::default);
        if self.rounds == 1 {
            self.is_decoded =
                A::CODEC.is_some() && content_type.starts_with(A::FRAMING.content_type());
        }
        let is_called_stream = content_type.starts_with(A::STREAM_TYPE);
        self.source = match A::FRAMING {
            _ if A::CODEC.is_some() && is_called_stream => self.stream(),
            Framing::Sse => Source::Unknown,
            // Where a stream and a whole response have one type, only the request tells them apart.
            Framing::Lines if is_called_stream && self.streaming => self.stream(),
            Framing::Lines if content_type.starts_with("application/json") => {
                Source::Whole(Vec::new())
            }
            Framing::Lines => self.stream(),
        };
        self.adapter.begin_round(&mut self.out);
        if !self.streaming || self.adapter.streams_array() {
            "application/json"
        } else if self.is_decoded {
            A::FRAMING.content_type()
        } else {
            A::STREAM_TYPE
        }
    }

    /// With `own_tools`, also emits the leading events that the host would only hand back unchanged.
    pub fn parse(
        &mut self,
        bytes: &[u8],
        end: bool,
        own_tools: Option<&[String]>,
    ) -> Result<Parsed> {
        if let Some(original) = &mut self.original {
            original.receive(bytes);
        }
        let mut events = Vec::new();
        if !self.progress.ended {
            self.read(bytes, end, &mut events)?;
            self.progress.ended = has_ended(&events);
            self.progress.certain |= matches!(events.last(), Some(Event::Done(_)));
        }
        let passed = own_tools.map(|own_tools| self.pass(&mut events, own_tools));
        if let Some(original) = &mut self.original {
            original.lend(&events);
        }
        Ok(Parsed { passed, events })
    }

    fn read(&mut self, bytes: &[u8], end: bool, events: &mut Vec<Event>) -> Result<()> {
        let mut bytes = bytes;
        if matches!(self.source, Source::Unknown) {
            bytes = bytes.trim_ascii_start();
            match bytes.first() {
                Some(b'{') => self.source = Source::Whole(Vec::new()),
                Some(b'[') => self.source = Source::Array(ArrayReader::default()),
                Some(_) => self.source = self.stream(),
                None => return Ok(()),
            }
        }
        // Some servers label a stream of lines as JSON. A second object gives that away.
        let so_far;
        if let Source::Whole(body) = &self.source
            && A::FRAMING == Framing::Lines
            && self.streaming
            && (memchr::memmem::find(bytes, b"\n{").is_some()
                || (body.ends_with(b"\n") && bytes.starts_with(b"{")))
        {
            so_far = [body, bytes].concat();
            (bytes, self.source) = (&so_far, self.stream());
        }
        let has_clients_form = match self.source {
            Source::Whole(_) => !self.streaming,
            Source::Array(_) => self.streaming && self.adapter.streams_array(),
            _ => self.streaming && !self.adapter.streams_array(),
        };
        if !has_clients_form {
            self.original = None;
        } else if let (Source::Encoded(_), Some(original)) = (&self.source, &mut self.original) {
            original.is_binary = true;
        }
        let (adapter, mut noted) = (&mut self.adapter, 0);
        let mut note_frame = |unread: Option<usize>, events: &[Event], withholds: bool| {
            if let Some(original) = &mut self.original {
                original.note_frame(unread, &events[noted..], withholds);
            }
            noted = events.len();
        };
        let is_over = match &mut self.source {
            Source::Unknown => false,
            Source::Stream(framer) => {
                framer.push(bytes);
                while !has_ended(events)
                    && let Some(frame) = framer.next_frame()?
                {
                    adapter.read_frame(&frame, events)?;
                    note_frame(Some(framer.unread()), events, adapter.withholds());
                }
                // Some servers omit the last terminator. If the rest is no frame, it was cut.
                end && !has_ended(events)
                    && (framer.finish())
                        .is_none_or(|rest| adapter.read_frame(&rest, events).is_ok())
            }
            Source::Encoded(decoder) => {
                decoder.push(bytes);
                while !has_ended(events)
                    && let Some(frame) = decoder.next_frame()?
                {
                    adapter.read_frame(&frame, events)?;
                    note_frame(Some(decoder.unread()), events, adapter.withholds());
                }
                end && !has_ended(events) && decoder.unread() == 0
            }
            Source::Array(reader) => {
                for (element, unread) in reader.push(bytes)? {
                    if !has_ended(events) {
                        read_whole(adapter, Document::parse(&element)?.root(), events)?;
                        note_frame(Some(unread), events, adapter.withholds());
                    }
                }
                reader.is_closed && !has_ended(events)
            }
            Source::Whole(body) => {
                body.extend_from_slice(bytes);
                if body.len() > MAX_FRAME_BYTES {
                    return Err(format!(
                        "the response is longer than {MAX_FRAME_BYTES} bytes"
                    ));
                }
                end && match Document::parse(&text_of(body)) {
                    Err(error) if error.problem == Problem::Incomplete => false,
                    document => read_whole(adapter, document?.root(), events).map(|()| true)?,
                }
            }
        };
        if is_over {
            if !has_ended(events) {
                adapter.end_round(events)?;
            }
            note_frame(None, events, adapter.withholds());
        }
        Ok(())
    }

    /// Emits the first of `events`, and leaves the others.
    fn pass(&mut self, events: &mut Vec<Event>, own_tools: &[String]) -> Passed {
        let (mut text, mut reasoning, mut has_content) = (String::new(), String::new(), false);
        let mut rest = take(events).into_iter();
        for event in rest.by_ref() {
            match &event {
                Event::Usage(_) => {
                    events.push(event);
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
                    events.push(event);
                    break;
                }
            }
            self.take_back(event, Original::pass);
        }
        events.extend(rest);
        Passed {
            bytes: self.written(),
            text,
            reasoning,
            has_content,
        }
    }

    pub fn emit(&mut self, event: Event) -> Vec<u8> {
        self.take_back(event, Original::take_back);
        self.written()
    }

    fn take_back(&mut self, event: Event, check: fn(&mut Original, &Event) -> Option<Returned>) {
        if !is_shown(&event) {
            return self.keep_alive();
        }
        match self
            .original
            .as_mut()
            .and_then(|original| check(original, &event))
        {
            Some(_) if !self.streaming => self.unwritten.push(event),
            Some(returned) => {
                // What was held goes first, so that it is not taken for the writing of this event.
                if !self.held.is_empty() && !matches!(returned, Returned::Other) {
                    self.release();
                    self.send_original(Returned::Other);
                }
                self.write(event);
                self.send_original(returned);
            }
            None => {
                self.give_up_original();
                self.write(event);
            }
        }
    }

    fn keep_alive(&mut self) {
        if !self.streaming {
            return;
        }
        if self.original.as_mut().is_some_and(Original::take_keepalive) {
            return self.send_original(Returned::Other);
        }
        // The client has waited too long. Send what was held back, though its bytes differ from the
        // upstream's.
        if self.original.as_ref().is_some_and(Original::is_behind) {
            self.give_up_original();
        }
        self.adapter.emit_keepalive(&mut self.out);
        self.ready = self.written();
    }

    fn send_original(&mut self, returned: Returned) {
        if self.adapter.streams_array() {
            self.out = self.array.write(&self.out, false);
        }
        let (codec, mut encoded) = (self.codec(), Vec::new());
        let written = codec.map_or(self.out.as_bytes(), |codec| {
            codec.encode_all(A::FRAMING, &self.out, &mut encoded);
            &encoded
        });
        if let Some(original) = &mut self.original
            && let Some(frame) = original.send(written, returned, &mut self.ready)
        {
            let decoded = codec.and_then(|codec| (codec.decode)(&frame).ok());
            self.adapter
                .follow(&decoded.map_or_else(|| text_of(&frame), Into::into));
        }
        self.out.clear();
    }

    fn give_up_original(&mut self) {
        if let Some(original) = self.original.take() {
            self.ready.extend(original.into_written());
            take(&mut self.unwritten)
                .into_iter()
                .for_each(|event| self.write(event));
        }
    }

    /// The rest of the response, if the upstream's own bytes can end it.
    fn end_original(&mut self, failure: Option<&Failure>) -> Option<Vec<u8>> {
        let rest = self.original.as_ref()?.rest(failure)?;
        Some([&take(&mut self.ready), rest].concat())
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
        if completion.earlier_output_tokens == 0
            && let Some(rest) = self.end_original(None)
        {
            return rest;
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
        } else if A::CANNOT.contains(&cannot::STREAM_ERROR) {
            return Vec::new();
        } else if let Some(rest) = self.end_original(Some(failure)) {
            return rest;
        } else {
            self.give_up_original();
        }
        self.adapter.emit_error(failure, in_stream, &mut self.out);
        if in_stream {
            self.take_stream(true)
        } else {
            take(&mut self.out).into_bytes()
        }
    }

    fn take_stream(&mut self, is_last: bool) -> Vec<u8> {
        if self.adapter.streams_array() {
            self.out = self.array.write(&self.out, is_last);
        }
        if let Some(codec) = self.codec() {
            codec.encode_all(A::FRAMING, &take(&mut self.out), &mut self.ready);
        }
        if self.ready.is_empty() {
            return take(&mut self.out).into_bytes();
        }
        self.ready.extend_from_slice(self.out.as_bytes());
        self.out.clear();
        take(&mut self.ready)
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

fn read_whole<A: Adapter>(adapter: &mut A, body: Json, events: &mut Vec<Event>) -> Result<()> {
    for frame in A::split_response(body)? {
        if !has_ended(events) {
            adapter.read_frame(&frame, events)?;
        }
    }
    Ok(())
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
