//! Ollama's own chat API. Its stream has one JSON object on each line.

mod chunk;
mod entries;
mod request;
mod stream;
#[cfg(test)]
mod tests;

use pleat_adapter_openai_chat::Chat;
use pleat_adapter_sdk::framing::Framing;
use pleat_adapter_sdk::json::{Document, Json, quote};
use pleat_adapter_sdk::types::{
    Completion, Description, Entry, Envelope, Event, Failure, Head, Layout, Piece, Request,
};
use pleat_adapter_sdk::{Adapter, Result, cannot};

#[derive(Default)]
pub struct Ollama {
    parser: stream::Parser,
    /// The last chunk that was read. Those that pleat makes up take its model and time.
    latest: String,
    /// The chunk that ended the last finished round.
    ending: String,
}

impl Adapter for Ollama {
    const FRAMING: Framing = Framing::Lines;
    const CANNOT: &[&str] = &[cannot::FORBID_TOOLS];

    fn describe() -> Description {
        Description::new("ollama", env!("CARGO_PKG_VERSION"), &["/api/chat"], &[])
    }

    fn parse_request(head: &Head, body: Json) -> Result<Request> {
        request::parse(head, body)
    }

    fn build_entry(_dialect: &str, entry: &Entry) -> Result<Vec<Piece>> {
        entries::build(entry)
    }

    /// The system message and the tools are as in Chat Completions.
    fn build_request(envelope: &Envelope, body: Json) -> Result<Layout> {
        Chat::build_request(envelope, body)
    }

    fn new(_dialect: &str) -> Self {
        Self::default()
    }

    fn begin_round(&mut self, _out: &mut String) {
        self.parser = stream::Parser::default();
    }

    fn read_frame(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        self.parser.read(frame, events)?;
        frame.clone_into(match events.last() {
            Some(Event::Error(_)) => return Ok(()),
            Some(Event::Done(_)) => &mut self.ending,
            _ => &mut self.latest,
        });
        Ok(())
    }

    fn split_response(body: Json) -> Result<Vec<String>> {
        Ok(vec![chunk::line(body.raw())])
    }

    fn join_response(&self, frames: &[String]) -> Result<String> {
        chunk::join(frames)
    }

    fn emit_text(&mut self, text: &str, frame: &str, out: &mut String) {
        if !text.is_empty() {
            out.push_str(&match frame {
                "" => self.say(text),
                _ => chunk::with_text(frame, text),
            });
        }
    }

    /// Ollama's clients parse every line, so a blank one would be an error.
    fn emit_keepalive(&mut self, out: &mut String) {
        out.push_str(&self.say(""));
    }

    fn emit_completion(&mut self, completion: Completion, out: &mut String) {
        out.push_str(&chunk::ending(&self.ending, completion));
    }

    fn emit_error(&mut self, failure: &Failure, in_stream: bool, out: &mut String) {
        let body = match Document::from_bytes(&failure.upstream) {
            Ok(own) if own.root().get("error").is_string() => own.root().raw().to_owned(),
            _ => format!(r#"{{"error":{}}}"#, quote(&failure.message)),
        };
        out.push_str(&if in_stream { chunk::line(&body) } else { body });
    }
}

impl Ollama {
    fn say(&self, text: &str) -> String {
        let mut known = [&self.latest, &self.ending].into_iter();
        chunk::saying(text, known.find(|it| !it.is_empty()).map_or("", |it| it))
    }
}
