//! Routes a request and builds its [`Prompt`], with the pieces that the protocols' readers share.

use bytes::Bytes;
use hyper::HeaderMap;
use serde_json::Value;

use super::options::Options;
use super::rejection::{Verdict, check_shared, require};
use super::{anthropic, chat, gemini, google, ollama, responses};
use crate::bedrock;
use crate::document::pages;
use crate::json::{Fields, blocks, parse_strict};
use crate::prefix::{Place, Prefix};
use crate::prompt::json_tokens;
use crate::{
    Cloud, Framing, Message, Part, Prompt, Protocol, Rejection, Role, Rule, ToolChoice, ToolResult,
};

/// A request, with the provider's verdict on it.
pub(crate) struct Reading {
    pub prompt: Prompt,
    pub json: Value,
    pub verdict: Verdict,
}

/// Reads a POST to `path`; `None` if no protocol has that path. `expand` fills in what the body only refers to.
pub(crate) fn read(
    path: &str,
    headers: HeaderMap,
    body: Bytes,
    options: &Options,
    expand: impl FnOnce(&mut Value) -> Verdict,
) -> Option<Reading> {
    let (protocol, counting) = route(path)?;
    let mut prompt = Prompt {
        protocol,
        model: String::new(),
        system: Vec::new(),
        tools: Vec::new(),
        tool_choice: ToolChoice::Auto,
        max_output: None,
        effort: None,
        stream: false,
        counting,
        messages: Vec::new(),
        body,
        path: path.into(),
        headers,
        prefix: Prefix::new(options.token_rate),
    };
    let (json, verdict) = match parse_strict(&prompt.body) {
        Ok(mut json) => {
            let expanded = bedrock::admit(&prompt, &mut json).and(expand(&mut json));
            let verdict = fill_and_check(&mut prompt, &json, options);
            (json, expanded.and(verdict))
        }
        Err(error) => {
            let message = format!("The request body is not valid JSON: {error}");
            (Value::Null, Err(Rejection::new(Rule::Json, message)))
        }
    };
    Some(Reading {
        prompt,
        json,
        verdict,
    })
}

/// Reads a request with no headers and no earlier requests.
fn judge(path: &str, body: Bytes, options: &Options) -> Reading {
    read(path, HeaderMap::new(), body, options, |_| Ok(())).expect("no protocol has this path")
}

fn route(path: &str) -> Option<(Protocol, bool)> {
    const ROUTES: [(&str, Protocol, bool); 8] = [
        ("/messages", Protocol::Anthropic, false),
        ("/messages/count_tokens", Protocol::Anthropic, true),
        ("/chat/completions", Protocol::Chat, false),
        ("/api/chat", Protocol::Chat, false),
        ("/responses", Protocol::Responses, false),
        (":generateContent", Protocol::Gemini, false),
        (":streamGenerateContent", Protocol::Gemini, false),
        (":countTokens", Protocol::Gemini, true),
    ];
    let path = path.split('?').next()?;
    ROUTES
        .iter()
        .find(|route| path.ends_with(route.0))
        .map(|route| (route.1, route.2))
        .or_else(|| google::route(path))
        .or_else(|| {
            bedrock::cloud(path).map(|_| (Protocol::Anthropic, bedrock::counts_tokens(path)))
        })
}

fn fill_and_check(prompt: &mut Prompt, body: &Value, options: &Options) -> Verdict {
    let json = google::unwrapped(prompt, body);
    prompt.model = json.text("model").into();
    prompt.stream = json["stream"] == true;
    type Check = fn(&Prompt, &Value, &Options) -> Verdict;
    let (fill, check): (fn(&mut Prompt, &Value), Check) = match prompt.protocol {
        _ if prompt.cloud() == Some(Cloud::Ollama) => (ollama::fill, ollama::check),
        Protocol::Anthropic => (anthropic::request::fill, anthropic::rules::check),
        Protocol::Chat => (chat::request::fill, chat::request::check),
        Protocol::Responses => (responses::request::fill, responses::request::check),
        Protocol::Gemini => (gemini::request::fill, gemini::request::check),
    };
    fill(prompt, json);
    google::check(prompt, body)?;
    require!(
        options
            .max_body_bytes
            .is_none_or(|max| prompt.body.len() <= max),
        TooLarge,
        "Request exceeds the maximum allowed number of bytes."
    );
    check(prompt, json, options)?;
    check_shared(prompt, json, options)
}

impl Prompt {
    /// Reads a request as the provider does, without a server and without headers.
    ///
    /// # Panics
    /// If no protocol has that path.
    pub fn check(path: &str, body: impl Into<Bytes>, options: &Options) -> Result<Self, Rejection> {
        let reading = judge(path, body.into(), options);
        reading.verdict.map(|()| reading.prompt)
    }

    /// The same, whatever the verdict.
    pub fn read(path: &str, body: impl Into<Bytes>) -> Self {
        judge(path, body.into(), &Options::new()).prompt
    }

    pub(crate) fn framing(&self) -> Framing {
        match self.protocol {
            _ if !self.stream => Framing::Json,
            _ if self.cloud() == Some(Cloud::Ollama) => Framing::Lines,
            Protocol::Gemini if !self.path.contains("alt=sse") => Framing::Array,
            _ => Framing::Sse,
        }
    }

    /// The version in the name of a model of this family, such as (4, 6) for `claude-sonnet-4-6`.
    pub(crate) fn generation(&self, family: &str) -> Option<(u8, u8)> {
        let words = self.model.strip_prefix(family)?.split(['-', '.', '@']);
        let mut numbers = words
            .map(|word| word.parse().ok())
            .skip_while(Option::is_none);
        Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
    }

    pub(crate) fn set_effort(&mut self, effort: &Value) {
        if let Some(effort) = effort.as_str() {
            self.effort = Some(effort.into());
        }
    }

    pub(crate) fn add_tool(&mut self, name: &str, declaration: &Value) {
        self.prefix.push(
            ("tools", self.tools.len()),
            "tool",
            declaration,
            json_tokens(declaration),
        );
        self.tools.push(name.into());
    }

    /// Adds one wire value, the smallest unit that the cache knows, and the parts that it holds.
    pub(crate) fn add(&mut self, place: Place, role: &str, wire: &Value, parts: Vec<Part>) {
        self.prefix
            .push(place, role, wire, parts.iter().map(Part::tokens).sum());
        let role = match role {
            "system" | "developer" => Role::System,
            "assistant" | "model" => Role::Assistant,
            _ => Role::User,
        };
        for mut part in parts {
            if let Part::Result(result) = &mut part
                && result.name.is_empty()
            {
                result.name = self
                    .parts()
                    .rev()
                    .find_map(|part| match part {
                        Part::Call(call) if call.id == result.id => Some(call.name.clone()),
                        _ => None,
                    })
                    .unwrap_or_default();
            }
            match (self.messages.last_mut(), part) {
                (None, Part::Text(text)) if role == Role::System => self.system.push(text),
                (Some(last), part) if last.role == role => last.parts.push(part),
                (_, part) => self.messages.push(Message {
                    role,
                    parts: vec![part],
                }),
            }
        }
    }
}

/// A text, image, document or unknown block of Anthropic or OpenAI content.
pub(crate) fn content_part(block: &Value) -> Part {
    match block.kind() {
        "text" | "input_text" | "output_text" => Part::Text(block.text("text").into()),
        "image" | "image_url" | "input_image" => Part::Image,
        "document" if block["source"].kind() == "base64" => {
            Part::Document(pages(block["source"].text("data")))
        }
        "file" => Part::Document(pages(block["file"].text("file_data"))),
        "input_file" => Part::Document(pages(block.text("file_data"))),
        _ => Part::Other(block.clone()),
    }
}

pub(crate) fn content_parts(content: &Value) -> Vec<Part> {
    blocks(content).iter().map(content_part).collect()
}

pub(crate) fn result_part(id: &str, content: &Value) -> Part {
    let parts = content_parts(content);
    Part::Result(ToolResult {
        id: id.into(),
        name: String::new(),
        text: parts
            .iter()
            .filter_map(Part::text)
            .collect::<Vec<_>>()
            .join("\n"),
        images: parts.iter().map(Part::images).sum(),
        pages: parts.iter().map(Part::pages).sum(),
    })
}

/// Reads `tool_choice` as Anthropic or OpenAI write it.
pub(crate) fn tool_choice(choice: &Value) -> ToolChoice {
    let name = choice["name"]
        .as_str()
        .or(choice["function"]["name"].as_str());
    match (choice.as_str().unwrap_or(choice.kind()), name) {
        (_, Some(name)) => ToolChoice::Named(name.into()),
        ("none", _) => ToolChoice::None,
        ("any" | "required", _) => ToolChoice::Required,
        _ => ToolChoice::Auto,
    }
}
