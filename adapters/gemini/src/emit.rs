//! Writes the client's stream, in which only the last chunk has a finish reason.

use pleat_adapter_sdk::content::text_block;
use pleat_adapter_sdk::json::quote;
use pleat_adapter_sdk::types::{Completion, Failure};
use pleat_adapter_sdk::{sse, usage};

use crate::message::{is_plain, parts};
use crate::stream::{Ending, OF_LAST_CHUNK};

#[derive(Default)]
pub struct Emitter {
    /// The parts of a round's last chunk wait, so that it can go out whole if it ends the response.
    waiting: Vec<String>,
}

impl Emitter {
    pub fn text(&mut self, text: &str, frame: &str, out: &mut String) {
        let says_nothing =
            || sse::read(frame, |chunk| is_plain(parts(chunk).first())).unwrap_or(true);
        if text.is_empty() && says_nothing() {
            return;
        }
        if frame.is_empty() {
            return self.pass(&chunk(text, ""), out);
        }
        self.pass(
            &sse::edit(frame, |chunk, splice| {
                splice.replace_text(parts(chunk).first().get("text"), text)
            }),
            out,
        );
    }

    pub fn pass(&mut self, frame: &str, out: &mut String) {
        if let Some(frame) = frame.strip_prefix(OF_LAST_CHUNK) {
            self.waiting.push(frame.to_owned());
        } else {
            self.flush(out);
            out.push_str(frame);
        }
    }

    pub fn flush(&mut self, out: &mut String) {
        out.extend(self.waiting.drain(..));
    }

    pub fn complete(&mut self, ending: &Ending, completion: Completion, out: &mut String) {
        let whole = self.waiting == ending.parts;
        if !whole {
            self.flush(out);
        }
        if ending.chunks.is_empty() {
            out.push_str(&chunk("", r#","finishReason":"STOP""#));
        }
        for frame in &ending.chunks {
            out.push_str(&sse::edit(frame, |chunk, splice| {
                if !whole {
                    splice.replace(parts(chunk), r#"[{"text":""}]"#);
                }
                let counts = ["candidatesTokenCount", "totalTokenCount"]
                    .map(|key| chunk.get("usageMetadata").get(key));
                usage::raise(splice, counts, completion.earlier_output_tokens);
            }));
        }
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
