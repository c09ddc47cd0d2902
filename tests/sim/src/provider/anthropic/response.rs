//! Writes a Messages response.

use serde_json::{Value, json};

use super::thinking::Binding;
use crate::json::Fields;
use crate::provider::answer::{Answer, Event, Mark};
use crate::provider::signature::random_hex;
use crate::{Part, Protocol, Stop, Usage};

pub fn whole(answer: &Answer) -> Value {
    let mut binding = None;
    let block = |part: &Part| match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Reasoning(text) => {
            let signature = binding
                .get_or_insert_with(|| Binding::after(answer.request))
                .sign(answer.options, text);
            json!({"type": "thinking", "thinking": text, "signature": signature})
        }
        Part::Call(call) => call.to_native(Protocol::Anthropic),
        Part::Other(block) => block.clone(),
        Part::Result(_) | Part::Image | Part::Document(_) => {
            unreachable!("a reply cannot hold these")
        }
    };
    let stop = match &answer.stop {
        Stop::End => "end_turn",
        Stop::ToolUse => "tool_use",
        Stop::MaxTokens => "max_tokens",
        Stop::Other(reason) => reason,
    };
    let (mut usage, iterations) = (counts(answer.billed()), answer.iterations());
    if iterations.len() > 1 {
        usage["server_tool_use"] = json!({"web_search_requests": iterations.len() - 1});
        for mut iteration in iterations.into_iter().map(counts) {
            iteration["type"] = "message".into();
            usage.push("iterations", iteration);
        }
    }
    json!({
        "id": format!("msg_{}", random_hex()), "type": "message", "role": "assistant", "model": answer.prompt.model,
        "content": answer.parts.iter().map(block).collect::<Vec<_>>(),
        "stop_reason": stop, "stop_sequence": null, "usage": usage,
    })
}

fn counts(usage: Usage) -> Value {
    json!({
        "input_tokens": usage.uncached, "cache_creation_input_tokens": usage.cache_write,
        "cache_read_input_tokens": usage.cache_read, "output_tokens": usage.output,
    })
}

pub fn stream(answer: &Answer) -> Vec<Event> {
    let message = whole(answer);
    let mut start = message.clone();
    start["content"] = json!([]);
    start["stop_reason"] = Value::Null;
    start["usage"] = counts(Usage {
        output: answer.usage.output.min(1),
        ..answer.usage
    });
    let mut events = Vec::new();
    let mut emit = |mark, data: Value| events.push(Event::named(mark, &data));
    emit(
        Mark::Plain,
        json!({"type": "message_start", "message": start}),
    );
    emit(Mark::Plain, json!({"type": "ping"}));
    for (index, (part, block)) in answer.parts.iter().zip(message.list("content")).enumerate() {
        let mut opening = block.clone();
        let (mark, kind, field) = match part {
            Part::Text(_) => {
                opening["text"] = "".into();
                (Mark::Text, "text_delta", "text")
            }
            Part::Reasoning(_) => {
                opening = json!({"type": "thinking", "thinking": "", "signature": ""});
                (Mark::Plain, "thinking_delta", "thinking")
            }
            Part::Call(_) => {
                opening["input"] = json!({});
                (Mark::Plain, "input_json_delta", "partial_json")
            }
            _ => (Mark::Plain, "", ""),
        };
        emit(
            Mark::Plain,
            json!({"type": "content_block_start", "index": index, "content_block": opening}),
        );
        let delta =
            |delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
        for piece in answer.deltas(part.text().unwrap_or_default()) {
            emit(mark, delta(json!({"type": kind, field: piece})));
        }
        if matches!(part, Part::Reasoning(_)) {
            emit(
                Mark::Plain,
                delta(json!({"type": "signature_delta", "signature": block["signature"]})),
            );
        }
        emit(
            Mark::Plain,
            json!({"type": "content_block_stop", "index": index}),
        );
    }
    let delta = json!({"stop_reason": message["stop_reason"], "stop_sequence": null});
    emit(
        Mark::Ending,
        json!({"type": "message_delta", "delta": delta, "usage": message["usage"]}),
    );
    emit(Mark::Plain, json!({"type": "message_stop"}));
    events
}
