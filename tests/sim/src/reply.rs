//! What the scripted model answers, and how the answer is delivered or spoiled.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{Call, Part, Prompt, Stop, Usage, patiently};

/// Wherever this stands in a reply, the wire has `\ud99c`: half of a pair, which no Rust string can hold.
pub const LONE_SURROGATE: &str = "\u{F099C}";
pub(crate) const LONE_ESCAPE: &str = r"\ud99c";

/// A point in a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    /// Before the status line.
    Headers,
    /// After this many bytes of the body.
    Byte(usize),
    /// After this many events.
    Event(usize),
    /// After the first text delta; half-way through a body that has none.
    FirstText,
    /// Before the event that gives the stop reason; half-way through a JSON body.
    Ending,
}

/// Holds a response until the test releases it.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    arrivals: watch::Sender<usize>,
    open: watch::Sender<bool>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets every response through, now and later.
    pub fn release(&self) {
        self.open.send_replace(true);
    }

    /// Waits until `count` responses have come to the gate.
    pub async fn reached(&self, count: usize) {
        let mut arrivals = self.arrivals.subscribe();
        let _ = patiently(
            "responses to reach the gate",
            arrivals.wait_for(|seen| *seen >= count),
        )
        .await;
    }

    pub(crate) async fn pass(&self) {
        self.arrivals.send_modify(|seen| *seen += 1);
        let _ = self.open.subscribe().wait_for(|open| *open).await;
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Fault {
    Status(u16, Option<String>),
    Cut(At),
    Drop(At),
    ErrorEvent(At, String),
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Chunks {
    #[default]
    Events,
    Fixed(usize),
    Seeded {
        seed: u64,
        max: usize,
    },
}

/// One answer of the model, built fluently: `Reply::new().reasoning("hm").text("Done.")`.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub(crate) parts: Vec<Part>,
    pub(crate) stop: Option<Stop>,
    pub(crate) usage: Option<Usage>,
    pub(crate) server_calls: u64,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) fault: Option<Fault>,
    pub(crate) pieces: Vec<String>,
    pub(crate) holds: Vec<(At, Gate)>,
    pub(crate) chunks: Chunks,
    pub(crate) spacing: Duration,
    pub(crate) delta_chars: Option<usize>,
}

impl Reply {
    pub fn new() -> Self {
        Self::default()
    }

    /// A reply of only this text.
    pub fn say(text: impl Into<String>) -> Self {
        Self::new().text(text)
    }

    /// An HTTP error in the protocol's own shape.
    pub fn error(status: u16) -> Self {
        Self::new().fault(Fault::Status(status, None))
    }

    /// Any status with exactly this body.
    pub fn http(status: u16, body: impl ToString) -> Self {
        Self::new().fault(Fault::Status(status, Some(body.to_string())))
    }

    /// The same, written piece by piece and with no length. [`Reply::spaced`] pauses between the pieces.
    pub fn http_in_pieces(status: u16, pieces: &[&str]) -> Self {
        let pieces = pieces.iter().map(|piece| piece.to_string());
        Self {
            pieces: pieces.collect(),
            ..Self::http(status, "")
        }
    }

    pub fn text(self, text: impl Into<String>) -> Self {
        self.part(Part::Text(text.into()))
    }

    pub fn reasoning(self, text: impl Into<String>) -> Self {
        self.part(Part::Reasoning(text.into()))
    }

    /// Calls a tool. `arguments` is a JSON value, or a string that is sent as it is, valid or not.
    /// Where the protocol needs an object, other text is sent as `{"input": text}`.
    /// The escape `\ud99c` is kept on every protocol.
    pub fn call(self, name: &str, arguments: impl ToString) -> Self {
        self.tool_call(Call::new(name, arguments))
    }

    /// Calls a free-form tool on Responses; elsewhere it is an ordinary call.
    pub fn custom_call(self, name: &str, input: &str) -> Self {
        self.tool_call(Call {
            custom: true,
            ..Call::new(name, input)
        })
    }

    /// A call with an id or a namespace of the test's choosing.
    pub fn tool_call(self, call: Call) -> Self {
        self.part(Part::Call(call))
    }

    /// Calls `compress` on one range.
    pub fn compress(self, start: &str, end: &str, summary: &str) -> Self {
        self.call(
            "compress",
            json!({"content": [{"startId": start, "endId": end, "summary": summary}]}),
        )
    }

    /// A block, item or part sent as it is. On Chat its fields join the message.
    pub fn opaque(self, block: Value) -> Self {
        self.part(Part::Other(block))
    }

    /// Anthropic: a search that the provider runs. The model reads the prompt once more after it,
    /// so the usage is a sum, with its terms in `iterations`.
    pub fn web_search(mut self, query: &str) -> Self {
        self.server_calls += 1;
        let id = format!("srvtoolu_{:016x}", fastrand::u64(..));
        let hit = json!({"type": "web_search_result", "title": query, "url": "https://example.com/", "encrypted_content": "AAAA"});
        self.opaque(json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": query}}))
            .opaque(json!({"type": "web_search_tool_result", "tool_use_id": id, "content": [hit]}))
    }

    pub fn stop(mut self, stop: Stop) -> Self {
        self.stop = Some(stop);
        self
    }

    /// Reports this usage in place of the provider's own count.
    pub fn usage(mut self, usage: Usage) -> Self {
        self.usage = Some(usage);
        self
    }

    /// Sets a header; an empty value removes it.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Ends the body early, but as HTTP says a body ends.
    pub fn cut(self, at: At) -> Self {
        self.fault(Fault::Cut(at))
    }

    pub fn drop_connection(self, at: At) -> Self {
        self.fault(Fault::Drop(at))
    }

    /// Ends a stream with the protocol's error event. A JSON response becomes a 500.
    pub fn error_event(self, at: At, message: &str) -> Self {
        self.fault(Fault::ErrorEvent(at, message.into()))
    }

    pub fn hold(mut self, at: At, gate: &Gate) -> Self {
        self.holds.push((at, gate.clone()));
        self
    }

    /// Writes the body in pieces of at most `bytes`.
    pub fn chunked(mut self, bytes: usize) -> Self {
        self.chunks = Chunks::Fixed(bytes.max(1));
        self
    }

    /// Writes the body in pieces of 1 to `max` bytes.
    pub fn chunked_randomly(mut self, seed: u64, max: usize) -> Self {
        self.chunks = Chunks::Seeded {
            seed,
            max: max.max(1),
        };
        self
    }

    /// Pauses between events.
    pub fn spaced(mut self, pause: Duration) -> Self {
        self.spacing = pause;
        self
    }

    /// Sets how many characters a delta carries. The default is 16.
    pub fn deltas_of(mut self, chars: usize) -> Self {
        self.delta_chars = Some(chars.max(1));
        self
    }

    fn part(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    fn fault(mut self, fault: Fault) -> Self {
        self.fault = Some(fault);
        self
    }
}

/// A model that gives these replies in order, and after them a 400 that says the script ran out.
pub fn script<R: IntoIterator<Item = Reply>>(
    replies: R,
) -> impl Fn(&Prompt) -> Reply + Send + Sync + use<R> {
    let queue = Mutex::new(replies.into_iter().collect::<VecDeque<_>>());
    move |_| {
        let next = queue.lock().unwrap().pop_front();
        next.unwrap_or_else(|| {
            Reply::http(
                400,
                json!({"error": {"message": "the script has no reply left"}}),
            )
        })
    }
}
