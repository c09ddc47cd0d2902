//! Writes a Chat Completions response, with the quirks of compatible servers.

use serde_json::{Value, json};

use crate::json::Fields;
use crate::provider::answer::{Answer, Event, Mark};
use crate::provider::signature::random_hex;
use crate::{Call, Dialect, Options, Part, Protocol, Quirk, Stop};

pub fn whole(answer: &Answer) -> Value {
    let mut message = json!({"role": "assistant", "content": null});
    for part in &answer.parts {
        match part {
            Part::Text(text) => message.append("content", text),
            Part::Reasoning(text) => message.append(reasoning_field(answer), text),
            Part::Call(call) => message.push("tool_calls", call.to_native(Protocol::Chat)),
            _ => {}
        }
        for (key, value) in extra_fields(answer, part)
            .iter()
            .filter_map(Value::as_object)
            .flatten()
        {
            message[key] = value.clone();
        }
    }
    let mut response = envelope(answer, "chat.completion");
    response["choices"] =
        json!([{"index": 0, "message": message, "finish_reason": finish_reason(answer)}]);
    if !answer.options.has(Quirk::NoUsage) {
        response["usage"] = usage(answer);
    }
    response
}

pub fn stream(answer: &Answer) -> Vec<Event> {
    let options = answer.options;
    let envelope = envelope(answer, "chat.completion.chunk");
    let chunk = |choices: Value| {
        let mut chunk = envelope.clone();
        chunk["choices"] = choices;
        chunk
    };
    let delta = |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]));
    let mut chunks = vec![(
        Mark::Plain,
        delta(json!({"role": "assistant", "content": ""})),
    )];
    let mut calls = 0;
    for part in &answer.parts {
        let pieces = answer.deltas(part.text().unwrap_or_default()).into_iter();
        match part {
            Part::Text(_) => {
                chunks.extend(pieces.map(|piece| (Mark::Text, delta(json!({"content": piece})))))
            }
            Part::Reasoning(_) => chunks.extend(
                pieces.map(|piece| (Mark::Plain, delta(json!({reasoning_field(answer): piece})))),
            ),
            Part::Call(call) => {
                let fragments = call_fragments(answer, call, calls).into_iter();
                chunks.extend(
                    fragments
                        .map(|fragment| (Mark::Plain, delta(json!({"tool_calls": [fragment]})))),
                );
                calls += 1;
            }
            _ => {}
        }
        chunks.extend(extra_fields(answer, part).map(|fields| (Mark::Plain, delta(fields))));
    }
    if !options.has(Quirk::NoFinishReason) {
        chunks.push((
            Mark::Ending,
            chunk(json!([{"index": 0, "delta": {}, "finish_reason": finish_reason(answer)}])),
        ));
    }
    let asked = answer.request["stream_options"]["include_usage"] == true;
    if !options.has(Quirk::NoUsage) && (asked || options.has(Quirk::UsageOnLastChunk)) {
        if !options.has(Quirk::UsageOnLastChunk) {
            chunks.push((Mark::Ending, chunk(json!([]))));
        }
        chunks
            .last_mut()
            .expect("the first chunk is always there")
            .1["usage"] = usage(answer);
    }
    let mut events: Vec<_> = chunks
        .into_iter()
        .map(|(mark, chunk)| event(options, mark, chunk))
        .collect();
    if !options.has(Quirk::NoDone) {
        events.push(event(options, Mark::Ending, "[DONE]"));
    }
    events
}

pub fn event(options: &Options, mark: Mark, data: impl std::fmt::Display) -> Event {
    let end = if options.has(Quirk::Crlf) {
        "\r\n\r\n"
    } else {
        "\n\n"
    };
    let space = if options.has(Quirk::NoSpaceAfterData) {
        ""
    } else {
        " "
    };
    let comment = if options.has(Quirk::Comments) {
        format!(": PROCESSING{end}")
    } else {
        String::new()
    };
    Event {
        mark,
        bytes: format!("{comment}data:{space}{data}{end}"),
    }
}

fn call_fragments(answer: &Answer, call: &Call, index: usize) -> Vec<Value> {
    let options = answer.options;
    let split = if options.has(Quirk::SplitNames) {
        call.name.floor_char_boundary(call.name.len() / 2)
    } else {
        call.name.len()
    };
    let (head, rest) = call.name.split_at(split);
    let mut fragments = vec![
        json!({"id": call.id, "type": "function", "function": {"name": head, "arguments": ""}}),
    ];
    if options.has(Quirk::NoCallId) {
        fragments[0].remove("id");
    }
    if !rest.is_empty() {
        fragments.push(json!({"function": {"name": rest}}));
    }
    fragments.extend(
        answer
            .deltas(&call.arguments)
            .into_iter()
            .map(|piece| json!({"function": {"arguments": piece}})),
    );
    if !options.has(Quirk::NoCallIndex) {
        let index = if options.has(Quirk::AllCallsAtIndexZero) {
            0
        } else {
            index
        };
        fragments
            .iter_mut()
            .for_each(|fragment| fragment["index"] = index.into());
    }
    fragments
}

fn reasoning_field(answer: &Answer) -> &'static str {
    if answer.options.speaks(Dialect::OpenRouter) {
        "reasoning"
    } else {
        "reasoning_content"
    }
}

fn extra_fields(answer: &Answer, part: &Part) -> Option<Value> {
    match part {
        Part::Other(fields) => Some(fields.clone()),
        Part::Reasoning(_) if answer.options.speaks(Dialect::OpenRouter) => Some(
            json!({"reasoning_details": [{"type": "reasoning.encrypted", "data": random_hex(), "index": 0}]}),
        ),
        _ => None,
    }
}

fn envelope(answer: &Answer, object: &str) -> Value {
    json!({"id": format!("chatcmpl-{}", random_hex()), "object": object, "created": 1_800_000_000, "model": answer.prompt.model})
}

fn finish_reason<'a>(answer: &'a Answer) -> &'a str {
    match &answer.stop {
        Stop::ToolUse if !answer.options.has(Quirk::StopDespiteCalls) => "tool_calls",
        Stop::End | Stop::ToolUse => "stop",
        Stop::MaxTokens => "length",
        Stop::Other(reason) => reason,
    }
}

fn usage(answer: &Answer) -> Value {
    let usage = answer.usage;
    json!({
        "prompt_tokens": usage.input(), "completion_tokens": usage.output, "total_tokens": usage.input() + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
    })
}
