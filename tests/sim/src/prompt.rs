//! What the model sees: one request, in a form that is the same for every protocol.

use std::fmt;

use bytes::Bytes;
use hyper::HeaderMap;
use serde_json::Value;

use crate::json::{Fields, weight};
use crate::prefix::Prefix;
use crate::{Call, PAGE_TOKENS, Protocol};

/// What every image costs, whatever its size.
pub const IMAGE_TOKENS: u64 = 1_000;

/// The simulator's tokenizer: four bytes a token, rounded up.
pub fn tokens(text: &str) -> u64 {
    text.len().div_ceil(4) as u64
}

pub(crate) fn json_tokens(value: &Value) -> u64 {
    weight(value).div_ceil(4) as u64
}

/// Tool results count as the user's on every protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    System,
    User,
    Assistant,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    Named(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolResult {
    pub id: String,
    /// The name of the tool that was called.
    pub name: String,
    pub text: String,
    pub images: usize,
    /// The pages of all its documents.
    pub pages: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    Reasoning(String),
    Call(Call),
    Result(ToolResult),
    Image,
    /// A PDF, with its number of pages.
    Document(usize),
    /// A block of a type that the simulator does not know.
    Other(Value),
}

impl Part {
    pub fn tokens(&self) -> u64 {
        match self {
            Self::Text(text) | Self::Reasoning(text) => tokens(text),
            Self::Call(call) => tokens(&call.name) + tokens(&call.arguments),
            Self::Result(result) => tokens(&result.text) + self.media_tokens(),
            Self::Image | Self::Document(_) => self.media_tokens(),
            Self::Other(block) => json_tokens(block),
        }
    }

    fn media_tokens(&self) -> u64 {
        self.images() as u64 * IMAGE_TOKENS + self.pages() as u64 * PAGE_TOKENS
    }

    pub fn images(&self) -> usize {
        match self {
            Self::Image => 1,
            Self::Result(result) => result.images,
            _ => 0,
        }
    }

    pub fn pages(&self) -> usize {
        match self {
            Self::Document(pages) | Self::Result(ToolResult { pages, .. }) => *pages,
            _ => 0,
        }
    }

    /// The part's text; for a call, its arguments.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Reasoning(text) => Some(text),
            Self::Call(call) => Some(&call.arguments),
            Self::Result(result) => Some(&result.text),
            Self::Image | Self::Document(_) | Self::Other(_) => None,
        }
    }
}

/// A run of wire messages that have the same role.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
}

/// The text between `<acp-nudge>` and `</acp-nudge>`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nudge {
    pub text: String,
    /// The ends of each listed range, such as `("m00002", "m00040")` or `("b1", "b6")`.
    pub ranges: Vec<(String, String)>,
    /// No assistant message follows it.
    pub fresh: bool,
}

/// One request to the provider.
#[derive(Clone)]
pub struct Prompt {
    pub protocol: Protocol,
    pub model: String,
    /// System texts, with the system and developer messages that open the history.
    pub system: Vec<String>,
    /// Declared tool names, without their namespaces.
    pub tools: Vec<String>,
    pub tool_choice: ToolChoice,
    pub max_output: Option<u64>,
    /// The effort in force: the last that the history sets, or else the request's own.
    pub effort: Option<String>,
    pub stream: bool,
    /// The request only asks for a token count.
    pub counting: bool,
    pub messages: Vec<Message>,
    pub body: Bytes,
    /// Path and query.
    pub path: String,
    pub headers: HeaderMap,
    pub(crate) prefix: Prefix,
}

impl Prompt {
    /// The body as JSON, or null if it is none.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The role or type of each entry, for a failing test to show.
    pub fn outline(&self) -> String {
        let body = self.json();
        let name = |value: &Value| {
            Some(
                value["role"]
                    .as_str()
                    .or(value["type"].as_str())?
                    .to_owned(),
            )
        };
        let entry = |entry: &Value| {
            let inner = ["content", "parts", "tool_calls"]
                .into_iter()
                .flat_map(|list| entry.list(list));
            let kinds =
                inner.filter_map(|part| name(part).or(part.as_object()?.keys().next().cloned()));
            format!(
                "{}({})",
                name(entry).unwrap_or_default(),
                Vec::from_iter(kinds).join(" ")
            )
            .replace("()", "")
        };
        Vec::from_iter(body.list(self.protocol.history_field()).iter().map(entry)).join(", ")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The size of tools, system texts and messages.
    pub fn tokens(&self) -> u64 {
        self.prefix.tokens()
    }

    pub fn declares(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &Part> {
        self.messages.iter().flat_map(|message| &message.parts)
    }

    pub fn images(&self) -> usize {
        self.parts().map(Part::images).sum()
    }

    /// The pages of all documents.
    pub fn pages(&self) -> usize {
        self.parts().map(Part::pages).sum()
    }

    /// All text of the messages (reasoning, arguments and results too), a part to a line.
    pub fn text(&self) -> String {
        self.parts()
            .filter_map(Part::text)
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn system_text(&self) -> String {
        self.system.join("\n")
    }

    /// Whether any part of any message holds `needle`.
    pub fn contains(&self, needle: &str) -> bool {
        self.parts()
            .filter_map(Part::text)
            .any(|text| text.contains(needle))
    }

    /// How often `needle` occurs in the system texts and the messages together.
    pub fn occurrences(&self, needle: &str) -> usize {
        let system = self.system.iter().map(String::as_str);
        system
            .chain(self.parts().filter_map(Part::text))
            .map(|text| text.matches(needle).count())
            .sum()
    }

    /// The plain text parts of one role.
    pub fn texts(&self, role: Role) -> Vec<&str> {
        let messages = self.messages.iter().filter(|message| message.role == role);
        messages
            .flat_map(|message| &message.parts)
            .filter(|part| matches!(part, Part::Text(_)))
            .filter_map(Part::text)
            .collect()
    }

    pub fn calls(&self) -> Vec<&Call> {
        self.parts()
            .filter_map(|part| match part {
                Part::Call(call) => Some(call),
                _ => None,
            })
            .collect()
    }

    pub fn calls_named(&self, name: &str) -> Vec<&Call> {
        self.calls()
            .into_iter()
            .filter(|call| call.name == name)
            .collect()
    }

    pub fn results(&self) -> Vec<&ToolResult> {
        results_in(&self.messages)
    }

    pub fn results_named(&self, name: &str) -> Vec<&ToolResult> {
        self.results()
            .into_iter()
            .filter(|result| result.name == name)
            .collect()
    }

    /// The messages after the last assistant message.
    pub fn tail(&self) -> &[Message] {
        let last = self
            .messages
            .iter()
            .rposition(|message| message.role == Role::Assistant);
        &self.messages[last.map_or(0, |index| index + 1)..]
    }

    /// The results that the model has not answered yet.
    pub fn last_results(&self) -> Vec<&ToolResult> {
        results_in(self.tail())
    }

    /// The result of `tool` among [`Prompt::last_results`].
    pub fn last_result(&self, tool: &str) -> Option<&ToolResult> {
        self.last_results()
            .into_iter()
            .rfind(|result| result.name == tool)
    }

    /// The results of `acp_context_recap` calls, whether or not the name has a prefix.
    pub fn recaps(&self) -> Vec<&str> {
        let recaps = self
            .results()
            .into_iter()
            .filter(|result| result.name.ends_with("acp_context_recap"));
        recaps.map(|result| result.text.as_str()).collect()
    }

    /// The last nudge in the messages.
    pub fn nudge(&self) -> Option<Nudge> {
        let tail = self.messages.len() - self.tail().len();
        let mut messages = self
            .messages
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, message)| message.role != Role::Assistant);
        messages.find_map(|(index, message)| {
            let text = message
                .parts
                .iter()
                .rev()
                .filter_map(Part::text)
                .find_map(|text| {
                    Some(
                        text.rsplit_once("</acp-nudge>")?
                            .0
                            .rsplit_once("<acp-nudge>")?
                            .1,
                    )
                })?;
            Some(Nudge {
                text: text.into(),
                ranges: ranges(text),
                fresh: index >= tail,
            })
        })
    }

    /// The nudge that the model has not answered yet.
    pub fn fresh_nudge(&self) -> Option<Nudge> {
        self.nudge().filter(|nudge| nudge.fresh)
    }

    /// Whether this request's tools, system texts and messages begin with all of `earlier`'s.
    pub fn extends(&self, earlier: &Self) -> bool {
        self.divergence(earlier).is_none()
    }

    /// The first place in `earlier` that this request changed, such as `messages.3`.
    pub fn divergence(&self, earlier: &Self) -> Option<String> {
        self.prefix.divergence(&earlier.prefix)
    }
}

impl fmt::Debug for Prompt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Prompt")
            .field("path", &self.path)
            .field("system", &self.system)
            .field("tools", &self.tools)
            .field("messages", &self.messages)
            .finish_non_exhaustive()
    }
}

/// Whether `later` only appends to `earlier`, in canonical form.
pub fn extends(earlier: &Prompt, later: &Prompt) -> bool {
    later.extends(earlier)
}

/// The ranges like `m00002..m00040` or `b1..b6` in `text`.
pub fn ranges(text: &str) -> Vec<(String, String)> {
    let is_ref = |word: &str| {
        word.strip_prefix(['m', 'b'])
            .is_some_and(|digits| digits.parse::<u64>().is_ok())
    };
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.')
        .filter_map(|word| word.trim_matches('.').split_once(".."))
        .filter(|(start, end)| is_ref(start) && is_ref(end))
        .map(|(start, end)| (start.into(), end.into()))
        .collect()
}

fn results_in(messages: &[Message]) -> Vec<&ToolResult> {
    let parts = messages.iter().flat_map(|message| &message.parts);
    parts
        .filter_map(|part| match part {
            Part::Result(result) => Some(result),
            _ => None,
        })
        .collect()
}
