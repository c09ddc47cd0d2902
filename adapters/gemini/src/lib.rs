//! Gemini's `generateContent` and `streamGenerateContent`.

mod emit;
mod entries;
mod envelope;
mod fields;
mod message;
mod partial;
mod request;
mod stream;
#[cfg(test)]
mod tests;

use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::types::{
    Completion, Description, Entry, Envelope, Event, Failure, Head, Layout, Piece, Request,
};
use pleat_adapter_sdk::{Adapter, Result, sse};

#[derive(Default)]
pub struct Gemini {
    /// The client wants its chunks as one JSON array.
    wants_array: bool,
    parser: stream::Parser,
    /// How the last finished round ended.
    ending: Vec<String>,
    wrote_call: bool,
}

impl Adapter for Gemini {
    fn describe() -> Description {
        let paths = [
            ":generateContent",
            request::STREAM_PATH,
            request::COUNT_PATH,
        ];
        Description {
            query_keys: vec!["alt".to_owned()],
            ..Description::new("gemini", env!("CARGO_PKG_VERSION"), &paths, &[])
        }
    }

    fn parse_request(head: &Head, body: Json) -> Result<Request> {
        request::parse(head, body)
    }

    fn build_entry(_dialect: &str, entry: &Entry) -> Result<Vec<Piece>> {
        entries::build(entry)
    }

    fn build_request(envelope: &Envelope, body: Json) -> Result<Layout> {
        envelope::build(envelope, body)
    }

    fn new(dialect: &str) -> Self {
        Self {
            wants_array: dialect == request::ARRAY_STREAM,
            ..Self::default()
        }
    }

    fn streams_array(&self) -> bool {
        self.wants_array
    }

    fn begin_round(&mut self, _out: &mut String) {
        self.parser = stream::Parser::default();
    }

    fn read_frame(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        self.parser.read(frame, events)
    }

    fn withholds(&self) -> bool {
        self.parser.has_stopped()
    }

    fn end_round(&mut self, events: &mut Vec<Event>) -> Result<()> {
        if let Some(ending) = self.parser.finish(events)? {
            self.ending = ending;
        }
        Ok(())
    }

    fn split_response(body: Json) -> Result<Vec<String>> {
        Ok(vec![sse::frame("", body.raw())])
    }

    fn join_response(&self, frames: &[String]) -> Result<String> {
        Ok(message::join(frames))
    }

    fn emit_text(&mut self, text: &str, frame: &str, out: &mut String) {
        emit::text(text, frame, out);
    }

    fn emit_tool_call(&mut self, frame: &str, out: &mut String) {
        let is_first = !std::mem::replace(&mut self.wrote_call, true);
        emit::call(frame, is_first && self.parser.has_signed_call, out);
    }

    /// Google's SDKs fail on comments.
    fn emit_keepalive(&mut self, out: &mut String) {
        out.push_str("\n\n");
    }

    fn emit_completion(&mut self, completion: Completion, out: &mut String) {
        emit::complete(&self.ending, completion, out);
    }

    fn emit_error(&mut self, failure: &Failure, in_stream: bool, out: &mut String) {
        out.push_str(&emit::error(failure, in_stream));
    }
}
