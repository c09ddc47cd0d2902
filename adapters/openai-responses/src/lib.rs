//! OpenAI's Responses API, with the forms that Codex sends.

mod emit;
mod entries;
mod envelope;
mod frames;
mod request;
mod stream;
#[cfg(test)]
mod tests;
mod writer;

use pleat_adapter_openai_chat::{TAKES_DEVELOPER_MESSAGES, error};
use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::request::speaks;
use pleat_adapter_sdk::types::{
    Completion, Description, Entry, Envelope, Event, Failure, Head, Layout, Piece, Request,
};
use pleat_adapter_sdk::{Adaptation, Adapter, Result};

#[derive(Default)]
pub struct Responses {
    parser: stream::Parser,
    /// The frame that ended the last finished round.
    ending: Option<String>,
    emitter: emit::Emitter,
}

impl Adapter for Responses {
    fn describe() -> Description {
        let paths = ["/responses", request::COUNT_PATH, request::COMPACT_PATH];
        Description::new(
            "openai-responses",
            env!("CARGO_PKG_VERSION"),
            &paths,
            &[request::TURN_HEADER],
        )
    }

    fn parse_request(head: &Head, body: Json) -> Result<Request> {
        request::parse(head, body)
    }

    fn adapt(request: &mut Adaptation, traits: &[String]) {
        request.takes_system_entries = traits.iter().any(|name| name == TAKES_DEVELOPER_MESSAGES);
    }

    fn build_entry(dialect: &str, entry: &Entry) -> Result<Vec<Piece>> {
        entries::build(dialect, entry)
    }

    fn build_request(envelope: &Envelope, body: Json) -> Result<Layout> {
        envelope::build(envelope, body)
    }

    fn new(dialect: &str) -> Self {
        let mut reply = Self::default();
        reply.emitter.writer.is_stored =
            !speaks(dialect, request::UNSTORED) && !speaks(dialect, request::CONTINUES);
        reply
    }

    fn begin_round(&mut self, out: &mut String) {
        self.parser = stream::Parser::default();
        self.emitter.begin_round(out);
    }

    fn read_frame(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        self.parser.read(frame, events)?;
        if matches!(events.last(), Some(Event::Done(_))) {
            self.ending = Some(frame.to_owned());
            self.emitter.writer.confirm_opening();
        }
        Ok(())
    }

    fn withholds(&self) -> bool {
        self.parser.withholds()
    }

    fn end_round(&mut self, events: &mut Vec<Event>) -> Result<()> {
        events.extend(self.parser.failure.take().map(Event::Error));
        Ok(())
    }

    fn split_response(body: Json) -> Result<Vec<String>> {
        frames::split(body)
    }

    fn join_response(&self, frames: &[String]) -> Result<String> {
        frames::join(frames)
    }

    fn emit_text(&mut self, text: &str, frame: &str, out: &mut String) {
        self.emitter.text(text, frame, out);
    }

    fn emit_opaque(&mut self, frame: &str, out: &mut String) {
        self.emitter.pass(frame, out);
    }

    fn follow(&mut self, frame: &str) {
        self.emitter.writer.follow(frame);
    }

    fn emit_marker(&mut self, text: &str, out: &mut String) {
        self.emitter.marker(text, out);
    }

    fn emit_keepalive(&mut self, out: &mut String) {
        out.push_str(self.emitter.writer.keepalive());
    }

    fn emit_completion(&mut self, completion: Completion, out: &mut String) {
        self.emitter.finish(out);
        self.emitter
            .writer
            .complete(self.ending.as_deref(), completion, out);
    }

    fn emit_error(&mut self, failure: &Failure, in_stream: bool, out: &mut String) {
        if in_stream {
            self.emitter.writer.fail(failure, out);
        } else {
            out.push_str(&error::body(failure, false));
        }
    }
}
