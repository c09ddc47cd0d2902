//! Converse and ConverseStream. A block is an object with one member, whose name says what it is.

mod emit;
mod entries;
mod envelope;
mod media;
mod message;
mod request;
mod stream;

use pleat_adapter_sdk::codec::Codec;
use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::types::{
    Completion, Description, Entry, Envelope, Event, Failure, Head, Layout, Piece, Request,
};
use pleat_adapter_sdk::{Adaptation, Adapter, Result, cannot, sse};

use crate::{error, event_stream};

/// The trait, and then the dialect, of a model that takes text beside tool results, and a result's
/// `status`. Others refuse those, so notes go inside the last result.
const RICH_RESULTS: &str = "takes-rich-results";

#[derive(Default)]
pub struct Converse {
    parser: stream::Parser,
    /// The frames that ended the last finished round.
    ending: Vec<String>,
    emitter: emit::Emitter,
}

impl Adapter for Converse {
    const CODEC: Option<Codec> = Some(event_stream::CODEC);
    const STREAM_TYPE: &str = event_stream::CONTENT_TYPE;
    const CANNOT: &[&str] = &[cannot::FORBID_TOOLS];

    fn describe() -> Description {
        let routes = [
            "/model/{model}/converse",
            "/model/{model}/converse-stream",
            "/model/{model}/count-tokens",
        ];
        Description::new("bedrock-converse", env!("CARGO_PKG_VERSION"), &routes, &[])
    }

    fn parse_request(head: &Head, body: Json) -> Result<Request> {
        request::parse(head, body)
    }

    fn adapt(request: &mut Adaptation, traits: &[String]) {
        if traits.iter().any(|name| name == RICH_RESULTS) {
            RICH_RESULTS.clone_into(&mut request.dialect);
        }
    }

    fn build_entry(dialect: &str, entry: &Entry) -> Result<Vec<Piece>> {
        entries::build(entry, dialect == RICH_RESULTS)
    }

    fn build_request(envelope: &Envelope, body: Json) -> Result<Layout> {
        envelope::build(envelope, request::conversation(body))
    }

    fn new(_dialect: &str) -> Self {
        Self::default()
    }

    fn begin_round(&mut self, out: &mut String) {
        self.parser = stream::Parser::default();
        self.emitter.close_all(out);
    }

    fn read_frame(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        self.parser.read(frame, events)?;
        match self.parser.has_whole_ending() {
            true => self.end_round(events),
            false => Ok(()),
        }
    }

    fn withholds(&self) -> bool {
        self.parser.has_ending()
    }

    fn end_round(&mut self, events: &mut Vec<Event>) -> Result<()> {
        if let Some(ending) = self.parser.finish(events)? {
            self.ending = ending;
        }
        Ok(())
    }

    fn split_response(body: Json) -> Result<Vec<String>> {
        message::split(body)
    }

    fn join_response(&self, frames: &[String]) -> Result<String> {
        Ok(message::join(frames))
    }

    fn emit_text(&mut self, text: &str, frame: &str, out: &mut String) {
        self.emitter.text(text, frame, out);
    }

    fn emit_tool_call(&mut self, frame: &str, out: &mut String) {
        self.emitter.call(frame, out);
    }

    fn emit_opaque(&mut self, frame: &str, out: &mut String) {
        self.emitter.pass(frame, out);
    }

    fn follow(&mut self, frame: &str) {
        self.emitter.follow(frame);
    }

    fn emit_marker(&mut self, text: &str, out: &mut String) {
        self.emitter.close_all(out);
        self.emitter.text(text, "", out);
    }

    fn emit_keepalive(&mut self, out: &mut String) {
        out.push_str(&sse::frame(event_stream::KEEPALIVE, "{}"));
    }

    fn emit_completion(&mut self, completion: Completion, out: &mut String) {
        self.emitter.complete(&self.ending, completion, out);
    }

    fn emit_error(&mut self, failure: &Failure, in_stream: bool, out: &mut String) {
        out.push_str(&error::write(failure, in_stream));
    }
}
