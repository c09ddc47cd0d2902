//! Turns a scripted reply into what a model would have produced, and that into wire events.

use serde_json::Value;

use super::options::{CallIds, Dialect, Options, Quirk};
use super::rejection::error_body;
use super::signature::random_hex;
use super::{anthropic, bedrock, chat, gemini, ollama, responses};
use crate::reply::LONE_ESCAPE;
use crate::{
    Cloud, Framing, LONE_SURROGATE, Part, Prompt, Protocol, Reply, Stop, ToolChoice, Usage,
};

/// What an event means to a fault that is placed by meaning.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    Plain,
    Text,
    Ending,
}

pub(crate) struct Event {
    pub mark: Mark,
    pub bytes: String,
}

impl Event {
    /// A server-sent event that is named after its `type`.
    pub fn named(mark: Mark, data: &Value) -> Self {
        Self {
            mark,
            bytes: format!(
                "event: {}\ndata: {data}\n\n",
                data["type"].as_str().unwrap_or_default()
            ),
        }
    }
}

/// A reply with its ids, stop reason and usage settled.
pub(crate) struct Answer<'a> {
    pub prompt: &'a Prompt,
    pub request: &'a Value,
    pub options: &'a Options,
    pub parts: Vec<Part>,
    pub stop: Stop,
    /// Of the last iteration.
    pub usage: Usage,
    server_calls: u64,
    pub framing: Framing,
    delta_chars: usize,
}

impl<'a> Answer<'a> {
    pub fn new(
        prompt: &'a Prompt,
        request: &'a Value,
        options: &'a Options,
        reply: &Reply,
    ) -> Self {
        let mut parts = reply.parts.clone();
        if prompt.tool_choice == ToolChoice::None && !options.speaks(Dialect::IgnoresToolChoice) {
            parts.retain(|part| !matches!(part, Part::Call(_)));
        }
        if must_reason(prompt, request, options)
            && !matches!(parts.first(), Some(Part::Reasoning(_)))
        {
            parts.insert(0, Part::Reasoning("Considering the next step.".into()));
        }
        let mut calls = 0;
        for part in &mut parts {
            if let Part::Call(call) = part {
                if call.id.is_empty() {
                    call.id = call_id(prompt, options, &call.name, calls);
                }
                if carries_objects(prompt) {
                    call.arguments = call.arguments.replace(LONE_ESCAPE, LONE_SURROGATE);
                }
                calls += 1;
            }
        }
        let json_anyway = prompt.protocol == Protocol::Chat && options.has(Quirk::JsonForStream);
        Self {
            prompt,
            request,
            options,
            stop: reply
                .stop
                .clone()
                .unwrap_or(if calls > 0 { Stop::ToolUse } else { Stop::End }),
            usage: Usage {
                output: options
                    .token_rate
                    .count(parts.iter().map(Part::tokens).sum()),
                ..Usage::default()
            },
            framing: if json_anyway {
                Framing::Json
            } else {
                prompt.framing()
            },
            server_calls: reply.server_calls,
            delta_chars: reply.delta_chars.unwrap_or(16),
            parts,
        }
    }

    /// One reading of the prompt before each server call, and one after the last.
    pub fn iterations(&self) -> Vec<Usage> {
        let earlier = Usage {
            output: 0,
            ..self.usage
        };
        let mut iterations = vec![earlier; self.server_calls as usize];
        iterations.push(self.usage);
        iterations
    }

    pub fn billed(&self) -> Usage {
        self.iterations()
            .into_iter()
            .fold(Usage::default(), std::ops::Add::add)
    }

    pub fn events(&self) -> Vec<Event> {
        type Stream = fn(&Answer) -> Vec<Event>;
        let (whole, stream): (fn(&Answer) -> Value, Stream) = match self.prompt.protocol {
            _ if is_ollama(self.prompt) => (ollama::whole, ollama::stream),
            _ if self.prompt.cloud() == Some(Cloud::BedrockConverse) => {
                (bedrock::converse_whole, bedrock::converse_stream)
            }
            Protocol::Anthropic => (anthropic::response::whole, anthropic::response::stream),
            Protocol::Chat => (chat::response::whole, chat::response::stream),
            Protocol::Responses => (responses::response::whole, responses::response::stream),
            Protocol::Gemini => (gemini::response::whole, gemini::response::stream),
        };
        let mut events = match self.framing {
            Framing::Json => vec![Event {
                mark: Mark::Plain,
                bytes: whole(self).to_string(),
            }],
            _ => stream(self),
        };
        for event in events
            .iter_mut()
            .filter(|event| event.bytes.contains(LONE_SURROGATE))
        {
            event.bytes = event.bytes.replace(LONE_SURROGATE, LONE_ESCAPE);
        }
        events
    }

    /// Which of Bedrock's protocols this is, if its events go out in binary frames.
    pub fn bedrock_stream(&self) -> Option<Cloud> {
        (self.prompt.cloud()).filter(|it| it.is_bedrock() && self.framing == Framing::Sse)
    }

    /// The error event that follows `sent` others.
    pub fn error_event(&self, sent: usize, message: &str) -> Event {
        let error = error_body(self.prompt.protocol, 529, message);
        match self.prompt.protocol {
            _ if is_ollama(self.prompt) => {
                ollama::event(Mark::Ending, &ollama::error_body(message))
            }
            _ if self.bedrock_stream().is_some() => bedrock::exception(message),
            Protocol::Anthropic => Event::named(Mark::Ending, &error),
            Protocol::Chat => chat::response::event(self.options, Mark::Ending, error),
            Protocol::Responses => responses::response::error_event(sent, message),
            Protocol::Gemini => gemini::response::event(
                self.framing,
                sent,
                Mark::Ending,
                &error_body(Protocol::Gemini, 503, message),
            ),
        }
    }

    /// Cuts `text` into deltas.
    pub fn deltas<'t>(&self, mut text: &'t str) -> Vec<&'t str> {
        let mut deltas = Vec::new();
        while !text.is_empty() {
            let end = text
                .char_indices()
                .nth(self.delta_chars)
                .map_or(text.len(), |(index, _)| index);
            deltas.push(&text[..end]);
            text = &text[end..];
        }
        deltas
    }
}

fn is_ollama(prompt: &Prompt) -> bool {
    prompt.cloud() == Some(Cloud::Ollama)
}

/// Whether arguments travel as an object, and not as text.
fn carries_objects(prompt: &Prompt) -> bool {
    prompt.protocol == Protocol::Gemini
        || is_ollama(prompt)
        || (prompt.protocol == Protocol::Anthropic && !prompt.stream)
}

/// A provider that demands reasoning back also always produces it.
fn must_reason(prompt: &Prompt, request: &Value, options: &Options) -> bool {
    match prompt.protocol {
        Protocol::Anthropic => {
            anthropic::thinking::precedes_every_call(request, options)
                || (request["thinking"]["type"] == "enabled" && prompt.last_results().is_empty())
        }
        Protocol::Chat => [Dialect::DeepSeek, Dialect::Kimi, Dialect::OpenRouter]
            .into_iter()
            .any(|dialect| options.speaks(dialect)),
        _ => false,
    }
}

fn call_id(prompt: &Prompt, options: &Options, name: &str, index: usize) -> String {
    match (prompt.protocol, options.call_ids) {
        (Protocol::Chat, _) if options.speaks(Dialect::Mistral) => {
            std::iter::repeat_with(fastrand::alphanumeric)
                .take(9)
                .collect()
        }
        (Protocol::Chat, _) if options.speaks(Dialect::KimiIds) => {
            format!("functions.{name}:{}", prompt.calls().len() + index)
        }
        (Protocol::Gemini, _) if options.speaks(Dialect::RefusesCallIds) => String::new(),
        (Protocol::Chat, _) if options.speaks(Dialect::Kimi) => format!("{name}:{index}"),
        (_, CallIds::Counting) => {
            let numbers = prompt
                .calls()
                .into_iter()
                .filter_map(|call| call.id.strip_prefix("call_")?.parse::<u32>().ok());
            format!("call_{}", numbers.max().unwrap_or(0) as usize + index + 1)
        }
        (Protocol::Gemini, CallIds::Absent) => String::new(),
        (_, CallIds::Absent) if is_ollama(prompt) => String::new(),
        (Protocol::Anthropic, _) => format!("toolu_{}", random_hex()),
        _ => format!("call_{}", random_hex()),
    }
}
