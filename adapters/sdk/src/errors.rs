//! Providers' errors. Gateways pass them on under other statuses and in other protocols, so the
//! wording says most.

use crate::json::{Document, Json};
use crate::types::{ErrorClass, Failure};

/// Each says by itself that the request has too many tokens.
const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "prompt too long",
    "prompt exceeds max length",
    "input is too long",
    "context_length_exceeded",
    "context_window_exceeded",
    "maximum context length",
    "maximum prompt length",
    "range of input length should be",
    "reduce the length of the messages",
    "\"code\":\"1261\"",
    "\"code\":1261",
];

/// One of these and one of [`TOO_MUCH`] say the same.
const WINDOW: &[&str] = &[
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt token count",
    "input token count",
    "model token limit",
    "allowed input length",
    "maximum number of tokens",
];

const TOO_MUCH: &[&str] = &[
    "exceed",
    "longer than",
    "greater than",
    "larger than",
    "too long",
    "too large",
    "of only",
    "overflow",
    "but the configured",
];

/// Each has the size of the window in place of `#`. Errors also hold the request's
/// size, byte counts and error codes, so none is a general phrase.
const LIMIT: &[&str] = &[
    "tokens > #",
    "> #, decrease input length",
    "maximum context length is #",
    "maximum context length of #",
    "maximum context length (#",
    "model with # maximum context length",
    "model's context length of #",
    "model's context length (#",
    "context length of only #",
    "model's context window of #",
    "model's context window (#",
    "the context window of #",
    "maximum prompt length is #",
    "allowed input length of #",
    "number of tokens allowed (#",
    "number of tokens allowed #",
    "exceeds the limit of #",
    "available context size (#",
    "configured context size is #",
    "\"n_ctx\":#",
    "model token limit: #",
    "input length should be [1, #",
    "max size: # tokens",
];

/// No model has a smaller window.
const LEAST_LIMIT: u32 = 256;

const RATE_LIMIT: &[&str] = &[
    "rate limit",
    "rate_limit",
    "too many requests",
    "tokens per min",
    "throttl",
];

const STALE_REASONING: &[&str] = &[
    "bound to a different conversation",
    "invalid `signature` in `thinking`",
    "invalid signature in thinking",
    "invalid `data` in `redacted_thinking`",
    "blocks in the latest assistant message cannot be modified",
    "without its required following item",
    "without its required 'reasoning' item",
    "invalid_encrypted_content",
    "the encrypted content",
    "item with id 'rs_",
    "corrupted thought signature",
    "thought signature is not valid",
    "invalid thought signature",
];

/// Waiting does not help with these, though some come with status 429. The bare word "billing" is
/// not among them, since Gemini's rate limit has it.
const OUT_OF_CREDIT: &[&str] = &[
    "insufficient_quota",
    "exceeded_current_quota",
    "usage_limit_reached",
    "usage_not_included",
    "billing_error",
    "billing_hard_limit",
    "billing_not_active",
    "budget_exceeded",
    "credit balance",
    "insufficient balance",
    "insufficient credit",
    "requires more credits",
    "spend limit",
    "spending limit",
    "\"code\":\"1113\"",
];

/// GLM refuses a request that follows another too closely with this, under status 400.
const TRANSIENT: &[&str] = &["\"code\":3007", "\"code\":\"3007\""];

pub fn is_retryable(status: u16) -> bool {
    matches!(status, 408 | 409 | 425 | 429) || (status >= 500 && !matches!(status, 501 | 505))
}

pub fn classify(status: u16, body: &str) -> ErrorClass {
    // The canonical form has no spacing, and none of the escapes that Go writes for `>`.
    let wording = Document::parse(body).map_or_else(
        |_| body.to_owned(),
        |document| document.root().canonical(&[]),
    );
    let wording = wording.to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| wording.contains(phrase));
    let rate_limited = status == 429 || says(RATE_LIMIT);
    // A 413 is about bytes, unless it counts tokens.
    let too_many_tokens = says(OVERFLOW)
        || (says(WINDOW) && says(TOO_MUCH))
        || ((status == 413 || says(&["request_too_large"])) && says(&["tokens"]));
    if status == 402 || says(OUT_OF_CREDIT) {
        ErrorClass::Fatal
    } else if too_many_tokens && !rate_limited {
        ErrorClass::Overflow(limit(&wording))
    } else if says(STALE_REASONING) {
        ErrorClass::StaleReasoning
    } else if is_retryable(status) || rate_limited || says(TRANSIENT) {
        ErrorClass::Retryable
    } else {
        ErrorClass::Fatal
    }
}

fn limit(wording: &str) -> Option<u32> {
    LIMIT.iter().find_map(|phrase| {
        let (before, after) = phrase.split_once('#')?;
        wording.split(before).skip(1).find_map(|rest| {
            let tail = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
            let number = rest[..rest.len() - tail.len()].trim_end_matches(',');
            let tail = &rest[number.len()..];
            let unit = tail
                .trim_start()
                .split(|c: char| !c.is_ascii_alphabetic())
                .next();
            let is_in_tokens = !matches!(
                unit,
                Some("k" | "kb" | "mb" | "bytes" | "characters" | "chars")
            );
            let limit = number.replace(',', "").parse().ok()?;
            (tail.starts_with(after) && is_in_tokens && limit >= LEAST_LIMIT).then_some(limit)
        })
    })
}

/// The failure that an `error` object inside a response reports. `upstream` is the JSON around it.
pub fn failure(error: Json, upstream: &str) -> Failure {
    let fields = ["code", "status", "type"].map(|key| error.get(key));
    let numbered = fields
        .iter()
        .filter_map(|field| field.raw().trim_matches('"').parse().ok())
        .find(|status| (400..600).contains(status));
    let status = numbered
        .or_else(|| fields.iter().find_map(|field| status_of(&field.str())))
        .unwrap_or(500);
    let message =
        Some(error.get("message").or(error).string()).filter(|message| !message.is_empty());
    Failure {
        status,
        message: message.unwrap_or_else(|| "the upstream reported an error".to_owned()),
        upstream: upstream.into(),
    }
}

fn status_of(kind: &str) -> Option<u16> {
    Some(match kind {
        "invalid_request_error" | "invalid_prompt" | "context_length_exceeded" | "cyber_policy" => {
            400
        }
        "authentication_error" | "invalid_api_key" => 401,
        "billing_error" => 402,
        "permission_error" => 403,
        "not_found_error" | "model_not_found" => 404,
        "request_too_large" => 413,
        "rate_limit_error"
        | "rate_limit_exceeded"
        | "insufficient_quota"
        | "usage_not_included" => 429,
        "server_is_overloaded" | "slow_down" => 503,
        "timeout_error" => 504,
        "overloaded_error" => 529,
        _ => return None,
    })
}

impl Failure {
    /// The upstream's own JSON, if it holds an `error` object as all the major protocols' errors do.
    pub fn upstream_error(&self) -> Option<Document<'_>> {
        Document::from_bytes(&self.upstream)
            .ok()
            .filter(|document| document.root().get("error").is_object())
    }
}
