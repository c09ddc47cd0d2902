//! The strict client: an agent that keeps a native history and checks every response.

mod clouds;
mod decode;
mod edits;
mod habits;
mod history;
mod request;
mod transport;
mod turn;

use serde_json::Value;

pub use self::decode::{Oddity, parse_odd_response, parse_response};
pub use self::habits::Habit;
pub use self::history::PNG;
pub use self::transport::Incoming;
pub use self::turn::{Failure, Turn};
use crate::{AwsKey, Cloud, Framing, Prompt, Protocol, Sent};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Thinking {
    Off,
    Adaptive,
    Manual,
}

/// An agent's side of one conversation. A clone is a fork.
#[derive(Clone, Debug)]
pub struct Client {
    pub protocol: Protocol,
    /// What stands before `/v1`.
    pub base_url: String,
    /// `messages`, `input` or `contents` as on the wire, without the system prompt and cache markers.
    pub history: Vec<Value>,
    pub model: String,
    pub key: String,
    pub system: String,
    pub tools: Vec<String>,
    pub headers: Vec<(String, String)>,
    pub stream: bool,
    thinking: Thinking,
    cache_markers: bool,
    /// Its cache markers ask for the one-hour tier.
    pub has_hour_cache: bool,
    codex: bool,
    array_stream: bool,
    pub cloud: Option<Cloud>,
    /// Signs requests with this key, for this base URL or else for its own.
    pub aws_key: Option<(AwsKey, Option<String>)>,
    habits: Vec<Habit>,
    tolerated: Vec<Oddity>,
    /// How many turns it has asked for.
    requests: usize,
    sent: Option<Sent>,
    /// The path and body of a request that another client made, of which only the history changes.
    template: Option<(String, Value)>,
    fields: Vec<(String, Value)>,
    http: transport::Http,
}

impl Client {
    /// A client that streams, has a short system prompt, and declares `bash` and `read`.
    pub fn new(protocol: Protocol, base_url: impl Into<String>) -> Self {
        let model = match protocol {
            Protocol::Anthropic => "claude-sim",
            Protocol::Chat | Protocol::Responses => "gpt-sim",
            Protocol::Gemini => "gemini-sim",
        };
        Self {
            protocol,
            base_url: base_url.into(),
            history: Vec::new(),
            model: model.into(),
            key: "sk-made-up".into(),
            system: "You are a coding agent.".into(),
            tools: vec!["bash".into(), "read".into()],
            headers: Vec::new(),
            stream: true,
            thinking: Thinking::Off,
            cache_markers: false,
            has_hour_cache: false,
            codex: false,
            array_stream: false,
            cloud: None,
            aws_key: None,
            habits: Vec::new(),
            tolerated: Vec::new(),
            requests: 0,
            sent: None,
            template: None,
            fields: Vec::new(),
            http: transport::http(false),
        }
    }

    /// Takes over from another client, which was about to post `body` to `path`.
    /// The history holds all of that body's entries, the system's too.
    pub fn resuming(base_url: &str, path: &str, mut body: Value) -> Self {
        let prompt = Prompt::read(path, body.to_string());
        let mut client = Self::new(prompt.protocol, base_url);
        match body[prompt.protocol.history_field()].take() {
            Value::String(text) => _ = client.user(&text),
            Value::Array(history) => client.history = history,
            _ => {}
        }
        Self {
            stream: prompt.stream,
            array_stream: prompt.framing() == Framing::Array,
            model: prompt.model,
            tools: prompt.tools,
            template: Some((path.into(), body)),
            ..client
        }
    }

    pub fn streaming(self, stream: bool) -> Self {
        Self { stream, ..self }
    }

    /// Asks for reasoning; on Anthropic, adaptive thinking.
    pub fn thinking(self) -> Self {
        Self {
            thinking: Thinking::Adaptive,
            ..self
        }
    }

    /// Asks for reasoning; on Anthropic, with a budget.
    pub fn manual_thinking(self) -> Self {
        Self {
            thinking: Thinking::Manual,
            ..self
        }
    }

    /// Anthropic: marks the system prompt and the last message. A lone text block without a marker is a string.
    pub fn cache_markers(self) -> Self {
        Self {
            cache_markers: true,
            ..self
        }
    }

    /// Responses: declares tools in an `additional_tools` item, with a custom tool `exec`, and sends no `instructions`.
    pub fn codex(self) -> Self {
        Self {
            codex: true,
            ..self
        }
    }

    /// Gemini: streams without `alt=sse`. Such a response is parsed only when it is complete.
    pub fn array_stream(self) -> Self {
        Self {
            array_stream: true,
            ..self
        }
    }

    /// Anthropic, Gemini: uses Vertex's paths, and so gets Vertex's rules.
    pub fn vertex(self) -> Self {
        self.on(Cloud::Vertex)
    }

    /// Notes each body that it sends, for [`Objection::Changes`](crate::Objection::Changes).
    pub fn reporting_to(self, sent: &Sent) -> Self {
        Self {
            sent: Some(sent.clone()),
            ..self
        }
    }

    /// Takes responses that stray from the standard form in these ways.
    pub fn tolerating(self, oddities: &[Oddity]) -> Self {
        Self {
            tolerated: oddities.into(),
            ..self
        }
    }

    /// Speaks HTTP/2 without TLS.
    pub fn http2(self) -> Self {
        Self {
            http: transport::http(true),
            ..self
        }
    }

    /// Declares these tools, or none.
    pub fn tools(self, names: &[&str]) -> Self {
        Self {
            tools: names.iter().map(|name| name.to_string()).collect(),
            ..self
        }
    }

    /// An empty text means no system prompt.
    pub fn system(self, system: impl Into<String>) -> Self {
        Self {
            system: system.into(),
            ..self
        }
    }

    pub fn model(self, model: &str) -> Self {
        Self {
            model: model.into(),
            ..self
        }
    }

    pub fn key(self, key: &str) -> Self {
        Self {
            key: key.into(),
            ..self
        }
    }

    /// Adds a header, or replaces the one of that name.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets a top-level field of every body; null removes it.
    pub fn field(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.fields.push((name.into(), value.into()));
        self
    }
}
