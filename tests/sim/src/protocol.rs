//! The four wire protocols, and the values that they all have in common.

use serde_json::{Value, json};

use crate::json::Fields;

/// A wire protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Anthropic,
    Chat,
    Responses,
    Gemini,
}

impl Protocol {
    pub const ALL: [Self; 4] = [Self::Anthropic, Self::Chat, Self::Responses, Self::Gemini];

    pub(crate) fn history_field(self) -> &'static str {
        match self {
            Self::Anthropic | Self::Chat => "messages",
            Self::Responses => "input",
            Self::Gemini => "contents",
        }
    }

    /// Every protocol, first streamed (`true`) and then not.
    pub fn modes() -> impl Iterator<Item = (Self, bool)> {
        Self::ALL
            .into_iter()
            .flat_map(|protocol| [(protocol, true), (protocol, false)])
    }
}

/// How a response body is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// One JSON document.
    Json,
    /// Server-sent events.
    Sse,
    /// Gemini's stream without `alt=sse`: one JSON array of chunks.
    Array,
    /// Ollama's stream: one JSON object on each line.
    Lines,
}

impl Framing {
    pub(crate) fn content_type(self) -> &'static str {
        match self {
            Self::Json | Self::Array => "application/json",
            Self::Sse => "text/event-stream",
            Self::Lines => "application/x-ndjson",
        }
    }
}

/// Why a reply ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Stop {
    #[default]
    End,
    ToolUse,
    MaxTokens,
    /// Any other reason, in the protocol's own word, such as `pause_turn`.
    Other(String),
}

/// Tokens of one exchange. The three input counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub uncached: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    /// The size of the whole prompt.
    pub fn input(&self) -> u64 {
        self.uncached + self.cache_read + self.cache_write
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            uncached: self.uncached + other.uncached,
            cache_read: self.cache_read + other.cache_read,
            cache_write: self.cache_write + other.cache_write,
            output: self.output + other.output,
        }
    }
}

/// A tool call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// Empty where the protocol sent none.
    pub id: String,
    pub name: String,
    /// JSON text, or the free-form input of a custom tool.
    pub arguments: String,
    pub namespace: Option<String>,
    /// A Responses `custom_tool_call`.
    pub custom: bool,
}

impl Call {
    pub fn new(name: impl Into<String>, arguments: impl ToString) -> Self {
        Self {
            name: name.into(),
            arguments: arguments.to_string(),
            ..Self::default()
        }
    }

    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = id.into();
        self
    }

    pub fn in_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = Some(namespace.into());
        self
    }

    /// The arguments as JSON; text that is not JSON comes as a string.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_else(|_| self.arguments.as_str().into())
    }

    /// Reads a Responses `function_call` or `custom_tool_call` item.
    fn from_item(item: &Value) -> Self {
        let custom = item.kind() == "custom_tool_call";
        Self {
            id: item.text("call_id").into(),
            name: item.text("name").into(),
            arguments: item.text(if custom { "input" } else { "arguments" }).into(),
            namespace: item["namespace"].as_str().map(Into::into),
            custom,
        }
    }

    /// Reads a call in the form in which it stands in a message of `protocol`.
    pub(crate) fn from_native(protocol: Protocol, call: &Value) -> Self {
        match protocol {
            Protocol::Anthropic => {
                Self::new(call.text("name"), &call["input"]).with_id(call.text("id"))
            }
            Protocol::Chat => {
                let function = &call["function"];
                Self::new(function.text("name"), function.text("arguments"))
                    .with_id(call.text("id"))
            }
            Protocol::Responses => Self::from_item(call),
            Protocol::Gemini => {
                let function = &call["functionCall"];
                let arguments = function.get("args").map_or("{}".into(), Value::to_string);
                Self::new(function.text("name"), arguments).with_id(function.text("id"))
            }
        }
    }

    /// The inverse of [`Call::from_native`].
    pub(crate) fn to_native(&self, protocol: Protocol) -> Value {
        let Self {
            id,
            name,
            arguments,
            ..
        } = self;
        match protocol {
            Protocol::Anthropic => {
                json!({"type": "tool_use", "id": id, "name": name, "input": self.object()})
            }
            Protocol::Chat => {
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
            }
            Protocol::Responses => {
                let (kind, field) = if self.custom {
                    ("custom_tool_call", "input")
                } else {
                    ("function_call", "arguments")
                };
                let mut item = json!({"type": kind, "call_id": id, "name": name, field: arguments});
                if let Some(namespace) = &self.namespace {
                    item["namespace"] = namespace.as_str().into();
                }
                item
            }
            Protocol::Gemini => {
                let mut function = json!({"name": name, "args": self.object()});
                if !id.is_empty() {
                    function["id"] = id.as_str().into();
                }
                json!({"functionCall": function})
            }
        }
    }

    pub(crate) fn from_ollama(call: &Value) -> Self {
        let function = &call["function"];
        Self::new(function.text("name"), &function["arguments"]).with_id(call.text("id"))
    }

    pub(crate) fn to_ollama(&self) -> Value {
        let mut call =
            json!({"id": self.id, "function": {"name": self.name, "arguments": self.object()}});
        if self.id.is_empty() {
            call.remove("id");
        }
        call
    }

    /// Protocols that carry arguments as an object cannot carry broken JSON, so it is wrapped.
    fn object(&self) -> Value {
        match self.json() {
            object @ Value::Object(_) => object,
            _ => json!({"input": self.arguments}),
        }
    }
}

/// The placeholder that Gemini accepts on a call that it did not make.
pub const SKIP_SIGNATURE: &str = "skip_thought_signature_validator";
