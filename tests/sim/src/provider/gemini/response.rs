//! Writes a Gemini response.

use serde_json::{Value, json};

use crate::provider::answer::{Answer, Event, Mark};
use crate::provider::google::wrapped;
use crate::provider::signature::{random_hex, sign};
use crate::{Framing, Part, Protocol, Quirk, Stop};

/// The reply's parts, with its text cut into deltas if it is streamed.
fn parts(answer: &Answer) -> Vec<(Mark, Value)> {
    let (mut parts, mut signed) = (Vec::new(), false);
    for part in &answer.parts {
        let text = part.text().unwrap_or_default();
        let pieces = if answer.framing == Framing::Json {
            vec![text]
        } else {
            answer.deltas(text)
        }
        .into_iter();
        match part {
            Part::Text(_) => parts.extend(pieces.map(|piece| (Mark::Text, json!({"text": piece})))),
            Part::Reasoning(_) => parts
                .extend(pieces.map(|piece| (Mark::Plain, json!({"text": piece, "thought": true})))),
            Part::Call(call) => {
                let mut wire = call.to_native(Protocol::Gemini);
                if !std::mem::replace(&mut signed, true) {
                    wire["thoughtSignature"] =
                        sign(answer.options, &random_hex(), &call.name).into();
                }
                parts.push((Mark::Plain, wire));
            }
            Part::Other(wire) => parts.push((Mark::Plain, wire.clone())),
            Part::Result(_) | Part::Image | Part::Document(_) => {
                unreachable!("a reply cannot hold these")
            }
        }
    }
    parts
}

fn chunk(answer: &Answer, id: &str, parts: Vec<Value>) -> Value {
    json!({"candidates": [{"content": {"parts": parts, "role": "model"}, "index": 0}], "modelVersion": answer.prompt.model, "responseId": id})
}

fn last_chunk(answer: &Answer, id: &str, parts: Vec<Value>) -> Value {
    let mut chunk = chunk(answer, id, parts);
    chunk["candidates"][0]["finishReason"] = match &answer.stop {
        Stop::End | Stop::ToolUse => "STOP",
        Stop::MaxTokens => "MAX_TOKENS",
        Stop::Other(reason) => reason,
    }
    .into();
    if !answer.options.has(Quirk::NoUsage) {
        let usage = answer.usage;
        let thoughts: u64 = answer
            .parts
            .iter()
            .filter(|part| matches!(part, Part::Reasoning(_)))
            .map(Part::tokens)
            .sum();
        chunk["usageMetadata"] = json!({
            "promptTokenCount": usage.input(), "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output - thoughts, "thoughtsTokenCount": thoughts,
            "totalTokenCount": usage.input() + usage.output,
        });
    }
    chunk
}

pub fn whole(answer: &Answer) -> Value {
    let (id, parts) = (random_hex(), parts(answer).into_iter());
    let chunk = last_chunk(answer, &id, parts.map(|(_, part)| part).collect());
    wrapped(answer.prompt, &id, chunk)
}

pub fn stream(answer: &Answer) -> Vec<Event> {
    let id = random_hex();
    let chunks = parts(answer)
        .into_iter()
        .map(|(mark, part)| (mark, chunk(answer, &id, vec![part])));
    let chunks = chunks.chain([(
        Mark::Ending,
        last_chunk(answer, &id, vec![json!({"text": ""})]),
    )]);
    chunks
        .map(|(mark, chunk)| (mark, wrapped(answer.prompt, &id, chunk)))
        .enumerate()
        .map(|(sent, (mark, chunk))| event(answer.framing, sent, mark, &chunk))
        .collect()
}

pub fn event(framing: Framing, sent: usize, mark: Mark, chunk: &Value) -> Event {
    let bytes = if framing == Framing::Sse {
        format!("data: {chunk}\r\n\r\n")
    } else {
        format!(
            "{}{chunk:#}{}",
            if sent == 0 { "[" } else { ",\r\n" },
            if mark == Mark::Ending { "\n]" } else { "\n" }
        )
    };
    Event { mark, bytes }
}
