//! OpenAI's Chat Completions API, and the many servers that speak a dialect of it.

mod dialect;
mod emit;
mod entries;
mod envelope;
pub mod error;
mod message;
mod request;
mod stream;
#[cfg(test)]
mod tests;

use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::types::{
    Completion, Description, Entry, Envelope, Event, Failure, Head, Layout, Piece, Request,
};
use pleat_adapter_sdk::{Adaptation, Adapter, Result, sse};

/// The trait of a model that takes them in mid-history, on either of OpenAI's protocols.
pub const TAKES_DEVELOPER_MESSAGES: &str = "takes-developer-messages";

#[derive(Default)]
pub struct Chat {
    parser: stream::Parser,
    /// How the last finished round ended.
    ending: stream::Ending,
    emitter: emit::Emitter,
}

impl Adapter for Chat {
    fn describe() -> Description {
        Description::new(
            "openai-chat",
            env!("CARGO_PKG_VERSION"),
            &["/chat/completions"],
            &[],
        )
    }

    fn parse_request(head: &Head, body: Json) -> Result<Request> {
        request::parse(head, body)
    }

    fn adapt(request: &mut Adaptation, traits: &[String]) {
        request.dialect = format!("{} {}", request.dialect, traits.join(" "));
        request.inserted_calls = dialect::inserted_calls(&request.dialect);
        request.takes_system_entries = traits.iter().any(|name| name == TAKES_DEVELOPER_MESSAGES);
    }

    fn build_entry(dialect: &str, entry: &Entry) -> Result<Vec<Piece>> {
        entries::build(dialect::needs(dialect), entry)
    }

    fn build_request(envelope: &Envelope, body: Json) -> Result<Layout> {
        envelope::build(envelope, body)
    }

    fn new(_dialect: &str) -> Self {
        Self::default()
    }

    fn begin_round(&mut self, _out: &mut String) {
        self.parser = stream::Parser::default();
        self.emitter.begin_round();
    }

    fn read_frame(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        self.emitter.adopt_identity(frame);
        match sse::data(frame) {
            None => events.push(Event::Keepalive),
            Some(data) if data.trim() == "[DONE]" => self.ending = self.parser.finish(events)?,
            Some(data) => self.parser.read(frame, &data, events)?,
        }
        Ok(())
    }

    fn withholds(&self) -> bool {
        self.parser.withholds()
    }

    fn end_round(&mut self, events: &mut Vec<Event>) -> Result<()> {
        if self.parser.has_finish_reason() {
            self.ending = self.parser.finish(events)?;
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
        self.emitter.call(frame, self.parser.has_signed_call(), out);
    }

    fn emit_opaque(&mut self, frame: &str, out: &mut String) {
        self.emitter.pass(frame, out);
    }

    fn emit_keepalive(&mut self, out: &mut String) {
        out.push_str(sse::COMMENT);
    }

    fn emit_completion(&mut self, completion: Completion, out: &mut String) {
        self.emitter.complete(&self.ending, completion, out);
    }

    fn emit_error(&mut self, failure: &Failure, in_stream: bool, out: &mut String) {
        let body = error::body(failure, in_stream);
        out.push_str(&if in_stream {
            sse::frame("", &body)
        } else {
            body
        });
    }
}
