//! Writes the client's stream, in which only the last chunk has a finish reason.

use pleat_adapter_sdk::content::text_block;
use pleat_adapter_sdk::json::quote;
use pleat_adapter_sdk::request::GEMINI_PLACEHOLDER_SIGNATURE;
use pleat_adapter_sdk::types::{Completion, Failure};
use pleat_adapter_sdk::{sse, usage};

use crate::message::{is_plain, parts};

pub fn text(text: &str, frame: &str, out: &mut String) {
    let says_nothing = || sse::read(frame, |chunk| is_plain(parts(chunk).first())).unwrap_or(true);
    if text.is_empty() && says_nothing() {
        return;
    }
    if frame.is_empty() {
        return out.push_str(&chunk(text, ""));
    }
    out.push_str(&sse::edit(frame, |chunk, splice| {
        splice.replace_text(parts(chunk).first().get("text"), text)
    }));
}

/// Only the first call of a step is signed. If that was pleat's, the client's first call needs a
/// signature, or the upstream would refuse the client's own history.
pub fn call(frame: &str, needs_signature: bool, out: &mut String) {
    out.push_str(&sse::edit(frame, |chunk, splice| {
        let part = parts(chunk).first();
        if needs_signature && !part.get("thoughtSignature").is_set() {
            splice.set(
                part,
                "thoughtSignature",
                quote(GEMINI_PLACEHOLDER_SIGNATURE),
            );
        }
    }));
}

/// The parts in `ending` have gone out already, in chunks of their own.
pub fn complete(ending: &[String], completion: Completion, out: &mut String) {
    if ending.is_empty() {
        out.push_str(&chunk("", r#","finishReason":"STOP""#));
    }
    for frame in ending {
        out.push_str(&sse::edit(frame, |chunk, splice| {
            splice.replace(parts(chunk), r#"[{"text":""}]"#);
            let counts = ["candidatesTokenCount", "totalTokenCount"]
                .map(|key| chunk.get("usageMetadata").get(key));
            usage::raise(splice, counts, completion.earlier_output_tokens);
        }));
    }
}

fn chunk(text: &str, more_members: &str) -> String {
    let content = format!(r#"{{"role":"model","parts":[{}]}}"#, text_block("", text));
    sse::frame(
        "",
        &format!(r#"{{"candidates":[{{"content":{content},"index":0{more_members}}}]}}"#),
    )
}

pub fn error(failure: &Failure, in_stream: bool) -> String {
    let status = match failure.status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        400..500 => "INVALID_ARGUMENT",
        500 => "INTERNAL",
        504 => "DEADLINE_EXCEEDED",
        _ => "UNAVAILABLE",
    };
    let body = match failure.upstream_error() {
        Some(document) => document.root().raw().to_owned(),
        None => format!(
            r#"{{"error":{{"code":{},"message":{},"status":"{status}"}}}}"#,
            failure.status,
            quote(&failure.message)
        ),
    };
    if in_stream {
        sse::frame("", &body)
    } else {
        body
    }
}
