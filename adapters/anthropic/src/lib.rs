//! Anthropic's Messages API, and the servers that imitate it.

mod emit;
mod entries;
mod envelope;
mod message;
mod request;
mod stream;
#[cfg(test)]
mod tests;

use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::types::{
    Completion, Description, Entry, Envelope, Event, Failure, Head, Layout, Piece, Request,
};
use pleat_adapter_sdk::{Adaptation, Adapter, Result};

#[derive(Default)]
pub struct Anthropic {
    parser: stream::Parser,
    /// How the last finished round ended.
    ending: stream::Ending,
    emitter: emit::Emitter,
}

impl Adapter for Anthropic {
    fn describe() -> Description {
        let paths = ["/messages", request::COUNT_PATH];
        Description::new(
            "anthropic",
            env!("CARGO_PKG_VERSION"),
            &paths,
            &[request::CLASS_HEADER],
        )
    }

    fn parse_request(head: &Head, body: Json) -> Result<Request> {
        request::parse(head, body)
    }

    fn adapt(request: &mut Adaptation, traits: &[String]) {
        let has = |wanted| traits.iter().any(|name| name == wanted);
        if has(request::NEEDS_REASONING) && request.dialect != request::NO_THINKING {
            request.dialect = request::NEEDS_REASONING.to_owned();
        }
        request.takes_system_entries = has("takes-system-entries");
    }

    fn build_entry(dialect: &str, entry: &Entry) -> Result<Vec<Piece>> {
        entries::build(dialect, entry)
    }

    fn build_request(envelope: &Envelope, body: Json) -> Result<Layout> {
        envelope::build(envelope, body)
    }

    fn new(_dialect: &str) -> Self {
        Self::default()
    }

    fn begin_round(&mut self, out: &mut String) {
        self.parser = stream::Parser::default();
        self.emitter.begin_round(out);
    }

    fn read_frame(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        if let Some(ending) = self.parser.read(frame, events)? {
            self.ending = ending;
        }
        Ok(())
    }

    fn withholds(&self) -> bool {
        self.parser.has_ending()
    }

    fn split_response(body: Json) -> Result<Vec<String>> {
        message::split(body)
    }

    fn join_response(&self, frames: &[String]) -> Result<String> {
        message::join(frames)
    }

    fn emit_text(&mut self, text: &str, frame: &str, out: &mut String) {
        self.emitter.text(text, frame, out);
    }

    fn emit_opaque(&mut self, frame: &str, out: &mut String) {
        self.emitter.pass(frame, out);
    }

    fn follow(&mut self, frame: &str) {
        self.emitter.follow(frame);
    }

    fn emit_marker(&mut self, text: &str, out: &mut String) {
        self.emitter.marker(text, out);
    }

    fn emit_keepalive(&mut self, out: &mut String) {
        out.push_str(emit::PING);
    }

    fn emit_completion(&mut self, completion: Completion, out: &mut String) {
        self.emitter.complete(&self.ending, completion, out);
    }

    fn emit_error(&mut self, failure: &Failure, in_stream: bool, out: &mut String) {
        out.push_str(&emit::error(failure, in_stream));
    }
}
