//! The trait that an adapter implements. `wit/adapter.wit` says when each function runs.

use crate::codec::Codec;
use crate::framing::Framing;
use crate::json::Json;
use crate::types::{
    Completion, Description, Entry, Envelope, ErrorClass, Event, Failure, Head, Layout, Piece,
    Request, Trigger,
};
use crate::{Adaptation, Result, errors, triggers};

/// One wire protocol. A value of the type is the state of one response to the client.
///
/// An adapter reads and writes streams only. The SDK passes an upstream's whole response through
/// [`split_response`](Self::split_response), and what was written for a client that is not
/// streaming through [`join_response`](Self::join_response). For as long as pleat changes nothing in a
/// response, the SDK sends the upstream's own bytes in place of what the adapter writes.
pub trait Adapter: Sized + 'static {
    /// The form of the frames that the adapter reads and writes.
    const FRAMING: Framing = Framing::Sse;

    /// For a stream of byte frames: how to translate them from and to those frames.
    const CODEC: Option<Codec> = None;

    /// The content type of a stream.
    const STREAM_TYPE: &'static str = Self::FRAMING.content_type();

    /// What the protocol lacks, from [`cannot`](crate::cannot). pleat and its kit do without.
    const CANNOT: &'static [&'static str] = &[];

    fn describe() -> Description;

    fn parse_request(head: &Head, body: Json) -> Result<Request>;

    /// Changes what depends on the traits of the request's model.
    fn adapt(_request: &mut Adaptation, _traits: &[String]) {}

    /// Returns no pieces if the edits leave no content.
    fn build_entry(dialect: &str, entry: &Entry) -> Result<Vec<Piece>>;

    /// `body` is `envelope.body`, parsed.
    fn build_request(envelope: &Envelope, body: Json) -> Result<Layout>;

    fn extract_text_triggers(text: &str) -> Vec<Trigger> {
        triggers::extract(text)
    }

    fn classify_error(status: u16, body: &str) -> ErrorClass {
        errors::classify(status, body)
    }

    fn new(dialect: &str) -> Self;

    /// Whether the client wants the data of its stream's events as one JSON array.
    fn streams_array(&self) -> bool {
        false
    }

    /// Forgets the round before. Writes whatever of it is still owed to the client.
    fn begin_round(&mut self, _out: &mut String) {}

    /// Reads one frame of the upstream's stream, terminator included.
    fn read_frame(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()>;

    /// Whether the frames read so far hold something that no event has reported, such as the start of
    /// a call's name or the round's ending. They are then not sent in place of what the adapter writes.
    fn withholds(&self) -> bool {
        false
    }

    /// Runs if the stream ends before a `done` or `error` event. Adding neither means it was cut.
    fn end_round(&mut self, _events: &mut Vec<Event>) -> Result<()> {
        Ok(())
    }

    /// The frames in which the upstream would have streamed `body`.
    fn split_response(body: Json) -> Result<Vec<String>>;

    /// The body that says the same as the frames that this adapter wrote.
    fn join_response(&self, frames: &[String]) -> Result<String>;

    /// `frame` is empty for text that no event carried, and `text` may differ from the frame's.
    fn emit_text(&mut self, text: &str, frame: &str, out: &mut String);

    fn emit_reasoning(&mut self, _text: &str, frame: &str, out: &mut String) {
        self.emit_opaque(frame, out);
    }

    fn emit_tool_call(&mut self, frame: &str, out: &mut String) {
        self.emit_opaque(frame, out);
    }

    /// Never sees the frames of an abandoned round, except for the one that opens the response.
    fn emit_opaque(&mut self, frame: &str, out: &mut String) {
        out.push_str(frame);
    }

    /// The client got the upstream's own frames up to `frame`, which holds text or reasoning, and they
    /// differ from what the adapter wrote. Whatever it writes next must carry on their numbering.
    fn follow(&mut self, _frame: &str) {}

    /// `text` is the marker with the line breaks that set it apart.
    fn emit_marker(&mut self, text: &str, out: &mut String) {
        self.emit_text(text, "", out);
    }

    fn emit_keepalive(&mut self, _out: &mut String) {}

    fn emit_completion(&mut self, completion: Completion, out: &mut String);

    fn emit_error(&mut self, failure: &Failure, in_stream: bool, out: &mut String);
}
