//! A pleat adapter for a small made-up protocol. `fixtures/` shows what it looks like on the wire.

mod request;
mod response;

use pleat_adapter_sdk::json::{Json, quote};
use pleat_adapter_sdk::types::{
    Completion, Description, Entry, Envelope, Event, Failure, Head, Layout, Piece, Request,
};
use pleat_adapter_sdk::{Adapter, Result, sse};

const NAME: &str = "my-adapter";
/// The adapter gets each POST whose upstream path ends in one of these.
const ROUTES: &[&str] = &["/my-adapter/chat"];

/// The state of one response to the client, which may take several upstream rounds.
#[derive(Default)]
struct Wire {
    round: response::Reply,
    /// The frame that ended the last round. It is held back, since another round may follow.
    ending: String,
}

pleat_adapter_sdk::export!(Wire);

impl Adapter for Wire {
    fn describe() -> Description {
        Description::new(NAME, env!("CARGO_PKG_VERSION"), ROUTES, &[])
    }

    fn parse_request(head: &Head, body: Json) -> Result<Request> {
        request::parse(head, body)
    }

    fn build_entry(_dialect: &str, entry: &Entry) -> Result<Vec<Piece>> {
        request::build_entry(entry)
    }

    fn build_request(envelope: &Envelope, body: Json) -> Result<Layout> {
        request::build(envelope, body)
    }

    fn new(_dialect: &str) -> Self {
        Self::default()
    }

    fn begin_round(&mut self, _out: &mut String) {
        self.round = response::Reply::default();
    }

    fn read_frame(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        self.round.read(frame, events)?;
        if let Some(Event::Done(_)) = events.last() {
            self.ending = frame.to_owned();
        }
        Ok(())
    }

    fn split_response(body: Json) -> Result<Vec<String>> {
        response::split(body)
    }

    fn join_response(&self, frames: &[String]) -> Result<String> {
        response::join(frames)
    }

    fn emit_text(&mut self, text: &str, frame: &str, out: &mut String) {
        if frame.is_empty() {
            out.push_str(&response::text_frame(text));
        } else {
            out.push_str(&sse::edit(frame, |event, splice| {
                splice.replace_text(event.get("text"), text)
            }));
        }
    }

    fn emit_keepalive(&mut self, out: &mut String) {
        out.push_str(sse::COMMENT);
    }

    fn emit_completion(&mut self, completion: Completion, out: &mut String) {
        out.push_str(&sse::edit(&self.ending, |event, splice| {
            let output = event.get("usage").get("output");
            let total = output
                .count()
                .saturating_add(completion.earlier_output_tokens);
            splice.replace(output, total.to_string());
        }));
    }

    fn emit_error(&mut self, failure: &Failure, in_stream: bool, out: &mut String) {
        let body = format!(r#"{{"error":{{"message":{}}}}}"#, quote(&failure.message));
        out.push_str(&if in_stream {
            sse::frame("", &body)
        } else {
            body
        });
    }
}
