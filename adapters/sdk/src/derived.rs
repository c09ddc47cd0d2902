//! Derives an adapter from another, for a service that speaks a known protocol in its own way.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use crate::codec::Codec;
use crate::framing::{Framer, Framing};
use crate::json::Json;
use crate::types::{
    Completion, Description, Entry, Envelope, ErrorClass, Event, Failure, Head, Layout, Piece,
    Request, Trigger,
};
use crate::{Adaptation, Adapter, Result};

/// How a service differs from the protocol of [`Base`](Self::Base). Each default says "not at all".
/// [`Derived`] of it is an adapter.
pub trait Service: 'static {
    type Base: Adapter;

    const NAME: &str;
    const VERSION: &str;
    const ROUTES: &[&str];
    const FRAMING: Framing = Self::Base::FRAMING;
    const CODEC: Option<Codec> = Self::Base::CODEC;
    const STREAM_TYPE: &str = match (Self::FRAMING, Self::Base::FRAMING) {
        (Framing::Sse, Framing::Sse) | (Framing::Lines, Framing::Lines) => Self::Base::STREAM_TYPE,
        (own, _) => own.content_type(),
    };
    const CANNOT: &[&str] = Self::Base::CANNOT;

    /// The base's `protocol` stays, since either adapter can replay the other's rounds.
    fn describe() -> Description {
        let own = Description::new(Self::NAME, Self::VERSION, Self::ROUTES, &[]);
        Description {
            name: own.name,
            version: own.version,
            routes: own.routes,
            ..Self::Base::describe()
        }
    }

    /// The part of a request's body that is in the base's protocol.
    fn unwrap_request(body: Json) -> Json {
        body
    }

    /// Corrects what the base has read, where the service says it elsewhere: the model, say, or
    /// whether to stream. `body` is the whole body. After an error it is forwarded as it came.
    fn complete_request(_head: &Head, _body: Json, _request: &mut Request) -> Result<()> {
        Ok(())
    }

    fn classify_error(status: u16, body: &str) -> ErrorClass {
        Self::Base::classify_error(status, body)
    }

    /// One of the service's frames, as one of the base's.
    fn unwrap_frame(frame: &str) -> Result<Cow<'_, str>> {
        Ok(frame.into())
    }

    /// The reverse, for a frame that the base has changed or made up. The others go out in the
    /// wrapping that they came in. `latest` is the last wrapped frame that was read, or empty.
    fn wrap_frame<'f>(frame: &'f str, _latest: &str) -> Cow<'f, str> {
        frame.into()
    }

    /// The service's frames for a response that was not streamed.
    fn split_response(body: Json) -> Result<Vec<String>> {
        let frames = Self::Base::split_response(body)?;
        let wrapped = frames.iter().map(|frame| Self::wrap_frame(frame, ""));
        Ok(wrapped.map(Cow::into_owned).collect())
    }

    /// The service's form of a whole response that the base has written.
    fn wrap_response(body: String, _latest: &str) -> String {
        body
    }

    /// The service's own error frame or body. Without one the client gets the base's.
    fn error(_failure: &Failure, _in_stream: bool) -> Option<String> {
        None
    }
}

/// The adapter for a [`Service`].
pub struct Derived<S: Service> {
    base: S::Base,
    /// This round's wrapped frames that have not been written yet, by the frame inside.
    wrappings: BTreeMap<String, VecDeque<String>>,
    latest: String,
}

impl<S: Service> Derived<S> {
    /// Lets the base write, and wraps each frame that it wrote.
    fn write(&mut self, out: &mut String, write: impl FnOnce(&mut S::Base, &mut String)) {
        let mut written = String::new();
        write(&mut self.base, &mut written);
        let mut frames = Framer::split(S::Base::FRAMING, &written)
            .expect("the base wrote a frame that is too long");
        if frames.is_empty() && !written.is_empty() {
            // A keep-alive of blank lines.
            frames.push(written);
        }
        for frame in frames {
            match self.wrappings.get_mut(&frame).and_then(VecDeque::pop_front) {
                Some(original) => out.push_str(&original),
                None => out.push_str(&S::wrap_frame(&frame, &self.latest)),
            }
        }
    }
}

impl<S: Service> Adapter for Derived<S> {
    const FRAMING: Framing = S::FRAMING;
    const CODEC: Option<Codec> = S::CODEC;
    const STREAM_TYPE: &str = S::STREAM_TYPE;
    const CANNOT: &[&str] = S::CANNOT;

    fn describe() -> Description {
        S::describe()
    }

    fn parse_request(head: &Head, body: Json) -> Result<Request> {
        let mut request = S::Base::parse_request(head, S::unwrap_request(body))?;
        S::complete_request(head, body, &mut request)?;
        Ok(request)
    }

    fn adapt(request: &mut Adaptation, traits: &[String]) {
        S::Base::adapt(request, traits);
    }

    fn build_entry(dialect: &str, entry: &Entry) -> Result<Vec<Piece>> {
        S::Base::build_entry(dialect, entry)
    }

    /// A layout covers the whole document, so what stands around the base's part is copied.
    fn build_request(envelope: &Envelope, body: Json) -> Result<Layout> {
        S::Base::build_request(envelope, S::unwrap_request(body))
    }

    fn extract_text_triggers(text: &str) -> Vec<Trigger> {
        S::Base::extract_text_triggers(text)
    }

    fn classify_error(status: u16, body: &str) -> ErrorClass {
        S::classify_error(status, body)
    }

    fn new(dialect: &str) -> Self {
        Self {
            base: S::Base::new(dialect),
            wrappings: BTreeMap::new(),
            latest: String::new(),
        }
    }

    fn streams_array(&self) -> bool {
        self.base.streams_array()
    }

    fn begin_round(&mut self, out: &mut String) {
        self.write(out, Adapter::begin_round);
        self.wrappings.clear();
    }

    fn read_frame(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        let inner = S::unwrap_frame(frame)?;
        self.base.read_frame(&inner, events)?;
        if inner != frame {
            frame.clone_into(&mut self.latest);
            let wrappings = self.wrappings.entry(inner.into_owned()).or_default();
            wrappings.push_back(frame.to_owned());
        }
        Ok(())
    }

    fn withholds(&self) -> bool {
        self.base.withholds()
    }

    fn end_round(&mut self, events: &mut Vec<Event>) -> Result<()> {
        self.base.end_round(events)
    }

    fn split_response(body: Json) -> Result<Vec<String>> {
        S::split_response(body)
    }

    fn join_response(&self, frames: &[String]) -> Result<String> {
        let inner = frames
            .iter()
            .map(|frame| Ok(S::unwrap_frame(frame)?.into_owned()));
        let body = (self.base).join_response(&inner.collect::<Result<Vec<_>>>()?)?;
        Ok(S::wrap_response(body, &self.latest))
    }

    fn emit_text(&mut self, text: &str, frame: &str, out: &mut String) {
        self.write(out, |base, out| base.emit_text(text, frame, out));
    }

    fn emit_reasoning(&mut self, text: &str, frame: &str, out: &mut String) {
        self.write(out, |base, out| base.emit_reasoning(text, frame, out));
    }

    fn emit_tool_call(&mut self, frame: &str, out: &mut String) {
        self.write(out, |base, out| base.emit_tool_call(frame, out));
    }

    fn emit_opaque(&mut self, frame: &str, out: &mut String) {
        self.write(out, |base, out| base.emit_opaque(frame, out));
    }

    fn follow(&mut self, frame: &str) {
        if let Ok(inner) = S::unwrap_frame(frame) {
            self.base.follow(&inner);
        }
    }

    fn emit_marker(&mut self, text: &str, out: &mut String) {
        self.write(out, |base, out| base.emit_marker(text, out));
    }

    fn emit_keepalive(&mut self, out: &mut String) {
        self.write(out, Adapter::emit_keepalive);
    }

    fn emit_completion(&mut self, completion: Completion, out: &mut String) {
        self.write(out, |base, out| base.emit_completion(completion, out));
    }

    fn emit_error(&mut self, failure: &Failure, in_stream: bool, out: &mut String) {
        match S::error(failure, in_stream) {
            Some(own) => out.push_str(&own),
            None if in_stream => self.write(out, |base, out| base.emit_error(failure, true, out)),
            None => self.base.emit_error(failure, false, out),
        }
    }
}
