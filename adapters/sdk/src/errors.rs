//! Providers' errors. Gateways pass them on under other statuses and in other protocols, so the
//! wording says most.

use crate::json::{Document, Json, Splice, quote};
use crate::types::{ErrorClass, Failure};

const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "prompt too long",
    "request_too_large",
    "input is too long",
    "exceeds the context window",
    "exceed context limit",
    "context_length_exceeded",
    "context_window_exceeded",
    "maximum context length",
    "maximum prompt length",
    "exceeds the maximum number of tokens",
    "exceeds the available context size",
    "exceeded model token limit",
    "range of input length should be",
    "reduce the length of the messages",
    "\"code\":\"1261\"",
    "\"code\":1261",
];

/// Each stands directly before the size of the window.
const BEFORE_LIMIT: &[&str] = &[
    "tokens > ",
    "maximum context length is ",
    "maximum context length of ",
    "maximum context length (",
    "maximum prompt length is ",
    "number of tokens allowed (",
    "number of tokens allowed ",
    "available context size (",
    "\"n_ctx\":",
    "model token limit: ",
    "input length should be [1, ",
    " > ",
];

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

/// These come with status 429, but waiting does not help.
const OUT_OF_CREDIT: &[&str] = &[
    "insufficient_quota",
    "usage_limit_reached",
    "usage_not_included",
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
    let gemini_overflow = says(&["input token count"]) && says(&["exceeds the maximum"]);
    if !rate_limited && (status == 413 || says(OVERFLOW) || gemini_overflow) {
        ErrorClass::Overflow(limit(&wording))
    } else if says(STALE_REASONING) {
        ErrorClass::StaleReasoning
    } else if (is_retryable(status) || rate_limited || says(TRANSIENT)) && !says(OUT_OF_CREDIT) {
        ErrorClass::Retryable
    } else {
        ErrorClass::Fatal
    }
}

fn limit(wording: &str) -> Option<u32> {
    BEFORE_LIMIT.iter().find_map(|phrase| {
        let number = wording
            .split_once(phrase)?
            .1
            .chars()
            .take_while(|&character| character.is_ascii_digit() || character == ',');
        let digits: String = number.filter(char::is_ascii_digit).collect();
        digits.parse().ok().filter(|&limit| limit > 0)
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

    /// An error body of OpenAI's protocols: the upstream's own, or else a new one. A stream has no
    /// status to go by, so there a failure of the server gets the type and code that agents retry.
    pub fn openai_body(&self, in_stream: bool) -> String {
        let (kind, code) = match self.status {
            429 => ("rate_limit_error", "rate_limit_exceeded"),
            status if is_retryable(status) => ("server_error", "server_error"),
            _ => ("invalid_request_error", "invalid_request_error"),
        };
        let Some(document) = self.upstream_error() else {
            return format!(
                r#"{{"error":{{"message":{},"type":"{kind}","param":null,"code":"{code}"}}}}"#,
                quote(&self.message)
            );
        };
        let mut splice = Splice::new(document.root());
        if in_stream && kind == "server_error" {
            splice.set(document.root().get("error"), "type", quote(kind));
            splice.set(document.root().get("error"), "code", quote(code));
        }
        splice.text()
    }
}
