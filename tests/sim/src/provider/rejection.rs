//! Why a request is refused, the rules that all protocols share, and each protocol's error body.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::ollama;
use super::options::{Dialect, Options, Wording};
use crate::{Cloud, Prompt, Protocol, ToolChoice};

/// The kind of rule that a request broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Not JSON, or a key stands twice.
    Json,
    /// A missing, mistyped or forbidden field.
    Shape,
    /// A call without its result, or a result without its call or out of place.
    Pairing,
    Id,
    Empty,
    /// The first message, a prefill, alternation, or the place of a system message.
    Order,
    CacheControl,
    /// Reasoning is missing, or has lost the item that it belongs to.
    Reasoning,
    /// A signature is not the provider's own.
    Signature,
    /// Thinking follows another prefix than the one it was made for.
    Binding,
    Tools,
    ToolChoice,
    Overflow,
    TooLarge,
    /// Too many images and pages.
    Media,
    /// A call's arguments are not JSON.
    Arguments,
    /// An item that the provider does not have.
    NotFound,
    /// An `Idempotency-Key` came before with another body.
    Idempotency,
    /// The request is not signed as [`Options::aws_key`] demands.
    Access,
    /// One of [`Options::refuse`].
    Objection,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub rule: Rule,
    pub status: u16,
    pub message: String,
}

pub(crate) type Verdict = Result<(), Rejection>;

/// Rejects the request under `rule` unless the condition holds.
macro_rules! require {
    ($condition:expr, $rule:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Rejection::new($crate::Rule::$rule, format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Letters, digits, `_` and `-`, at least one and at most `max` of them.
pub(crate) fn is_identifier(text: &str, max: usize) -> bool {
    (1..=max).contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

pub(crate) fn unique_tools<S: AsRef<str>>(names: &[S]) -> Verdict {
    let mut seen = HashSet::new();
    for name in names.iter().map(S::as_ref) {
        require!(
            seen.insert(name),
            Tools,
            "tools: Tool names must be unique. Duplicate: {name}"
        );
    }
    Ok(())
}

pub(crate) fn check_shared(prompt: &Prompt, request: &Value, options: &Options) -> Verdict {
    require!(!prompt.model.is_empty(), Shape, "model: Field required");
    let (temperature, max) = (
        &request["temperature"],
        if prompt.protocol == Protocol::Anthropic {
            1.0
        } else {
            2.0
        },
    );
    require!(
        temperature.is_null()
            || temperature
                .as_f64()
                .is_some_and(|value| (0.0..=max).contains(&value)),
        Shape,
        "temperature: range: 0..{max}"
    );
    let choice = &prompt.tool_choice;
    require!(
        *choice == ToolChoice::Auto || !options.speaks(Dialect::OnlyAutoToolChoice),
        ToolChoice,
        "tool_choice: only \"auto\" is supported"
    );
    if let ToolChoice::Named(name) = choice {
        require!(
            prompt.declares(name),
            ToolChoice,
            "Tool '{name}' not found in provided tools"
        );
    }
    require!(
        !options.speaks(Dialect::Bedrock) || !prompt.tools.is_empty() || prompt.calls().is_empty(),
        Tools,
        "The toolConfig field must be defined when using toolUse and toolResult content blocks."
    );
    if options.speaks(Dialect::ParsesArguments) {
        for call in prompt.calls().into_iter().filter(|call| !call.custom) {
            require!(
                call.json().is_object(),
                Arguments,
                "Failed to parse tool call arguments as JSON: {}",
                call.arguments
            );
        }
    }
    if let Some(max) = options.max_media {
        let (pages, images) = (prompt.pages(), prompt.images());
        require!(
            pages + images <= max,
            Media,
            "Too much media: {pages} document pages + {images} images > {max}"
        );
    }
    if let Some(window) = options.window.filter(|_| !prompt.counting) {
        let output = prompt
            .max_output
            .filter(|_| options.speaks(Dialect::OutputInWindow));
        let size = prompt.tokens().saturating_add(output.unwrap_or(0));
        require!(
            size <= window,
            Overflow,
            "{}",
            overflow(wording(prompt.protocol, options), size, window)
        );
    }
    Ok(())
}

fn wording(protocol: Protocol, options: &Options) -> Wording {
    options.wording.unwrap_or(match protocol {
        Protocol::Anthropic => Wording::Anthropic,
        Protocol::Chat => Wording::OpenRouter,
        Protocol::Responses => Wording::OpenAi,
        Protocol::Gemini => Wording::Gemini,
    })
}

fn overflow(wording: Wording, size: u64, window: u64) -> String {
    match wording {
        Wording::Anthropic => format!("prompt is too long: {size} tokens > {window} maximum"),
        Wording::Bedrock => "Input is too long for requested model.".into(),
        Wording::OpenAi => "Your input exceeds the context window of this model. Please adjust your input and try again.".into(),
        Wording::OpenRouter => format!("This model's maximum context length is {window} tokens. However, your messages resulted in {size} tokens."),
        Wording::Gemini => format!("The input token count ({size}) exceeds the maximum number of tokens allowed ({window})."),
        Wording::LlamaCpp => format!("request ({size} tokens) exceeds the available context size ({window} tokens), try increasing it"),
        Wording::Glm => "Prompt exceeds max length".into(),
        Wording::Kimi => format!("Your request exceeded model token limit: {window} (requested: {size})"),
        Wording::Qwen => format!("Range of input length should be [1, {window}]"),
        Wording::Custom(words) => words.replace("{size}", &size.to_string()).replace("{window}", &window.to_string()),
    }
}

impl Rejection {
    pub(crate) fn new(rule: Rule, message: String) -> Self {
        let status = match rule {
            Rule::Access => 403,
            Rule::TooLarge => 413,
            Rule::NotFound => 404,
            _ => 400,
        };
        Self {
            rule,
            status,
            message,
        }
    }

    pub(crate) fn body(&self, prompt: &Prompt, options: &Options) -> String {
        let protocol = prompt.protocol;
        if self.rule == Rule::Objection && self.message.starts_with(['{', '<']) {
            return self.message.clone();
        }
        let mut body = error_for(prompt, self.status, &self.message);
        let openai = matches!(protocol, Protocol::Chat | Protocol::Responses);
        let code = match (self.rule, options.wording) {
            _ if !body["error"].is_object() => return body.to_string(),
            (Rule::Overflow, Some(Wording::Glm)) => "1261",
            (Rule::Overflow, None | Some(Wording::OpenAi)) if openai => "context_length_exceeded",
            (Rule::Signature, _) if protocol == Protocol::Responses => "invalid_encrypted_content",
            _ => return body.to_string(),
        };
        body["error"]["code"] = code.into();
        body.to_string()
    }
}

/// The error in the form of the service that was asked.
pub(crate) fn error_for(prompt: &Prompt, status: u16, message: &str) -> Value {
    match prompt.cloud() {
        Some(Cloud::Ollama) => ollama::error_body(message),
        Some(cloud) if cloud.is_bedrock() => json!({"message": message}),
        _ => error_body(prompt.protocol, status, message),
    }
}

pub(crate) fn error_body(protocol: Protocol, status: u16, message: &str) -> Value {
    let (anthropic, openai, gemini) = match status {
        401 => (
            "authentication_error",
            "authentication_error",
            "UNAUTHENTICATED",
        ),
        403 => ("permission_error", "permission_error", "PERMISSION_DENIED"),
        404 => ("not_found_error", "invalid_request_error", "NOT_FOUND"),
        413 => (
            "request_too_large",
            "invalid_request_error",
            "INVALID_ARGUMENT",
        ),
        429 => ("rate_limit_error", "rate_limit_error", "RESOURCE_EXHAUSTED"),
        503 | 529 => ("overloaded_error", "server_error", "UNAVAILABLE"),
        500.. => ("api_error", "server_error", "INTERNAL"),
        _ => (
            "invalid_request_error",
            "invalid_request_error",
            "INVALID_ARGUMENT",
        ),
    };
    match protocol {
        Protocol::Anthropic => {
            json!({"type": "error", "error": {"type": anthropic, "message": message}})
        }
        Protocol::Chat | Protocol::Responses => {
            json!({"error": {"message": message, "type": openai, "param": null, "code": null}})
        }
        Protocol::Gemini => {
            json!({"error": {"code": status, "message": message, "status": gemini}})
        }
    }
}
