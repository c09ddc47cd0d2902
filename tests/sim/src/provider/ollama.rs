//! Ollama's `/api/chat`: reads a request, refuses what its server could not decode, and responds.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::answer::{Answer, Event, Mark};
use super::rejection::{Verdict, require, unique_tools};
use crate::json::Fields;
use crate::{Call, Options, Part, Prompt, Quirk, Stop, ToolResult};

pub fn fill(prompt: &mut Prompt, request: &Value) {
    prompt.stream = request["stream"] != false;
    prompt.max_output = request["options"]["num_predict"].as_u64();
    for tool in request.list("tools") {
        prompt.add_tool(tool["function"].text("name"), tool);
    }
    for (index, message) in request.list("messages").iter().enumerate() {
        prompt.add(("messages", index), message.role(), message, parts(message));
    }
}

fn parts(message: &Value) -> Vec<Part> {
    let images = message.list("images").len();
    if message.role() == "tool" {
        return vec![Part::Result(ToolResult {
            id: message.text("tool_call_id").into(),
            name: message.text("tool_name").into(),
            text: message.text("content").into(),
            images,
            pages: 0,
        })];
    }
    let said = |key| Some(message.text(key).to_owned()).filter(|text| !text.is_empty());
    let calls = message.list("tool_calls").iter().map(Call::from_ollama);
    (said("thinking").map(Part::Reasoning).into_iter())
        .chain(said("content").map(Part::Text))
        .chain(vec![Part::Image; images])
        .chain(calls.map(Part::Call))
        .collect()
}

pub fn check(prompt: &Prompt, request: &Value, _: &Options) -> Verdict {
    let cannot = "json: cannot unmarshal this into Go struct field ChatRequest";
    unique_tools(&prompt.tools)?;
    for tool in request.list("tools") {
        let schema = &tool["function"]["parameters"];
        require!(
            schema.is_object() && (schema["type"].is_string() || !schema.has("type")),
            Tools,
            "{cannot}.tools.function.parameters"
        );
    }
    // The server takes any order, but then its templates show the model a wrong history.
    let mut unanswered: Vec<&str> = Vec::new();
    for message in request.list("messages") {
        for key in ["role", "content", "thinking", "tool_name", "tool_call_id"] {
            require!(
                message[key].is_string() || !message.has(key),
                Shape,
                "{cannot}.messages.{key} of type string"
            );
        }
        for image in message.list("images") {
            require!(
                image.as_str().is_some_and(|it| STANDARD.decode(it).is_ok()),
                Shape,
                "illegal base64 data"
            );
        }
        if message.role() == "tool" {
            let name = message.text("tool_name");
            let call = (unanswered.iter()).position(|&call| name.is_empty() || call == name);
            require!(call.is_some(), Pairing, "no call has the result of {name}");
            unanswered.remove(call.unwrap_or_default());
            continue;
        }
        require!(
            unanswered.is_empty(),
            Pairing,
            "{unanswered:?} have no result"
        );
        for call in message.list("tool_calls") {
            require!(
                call["function"]["arguments"].is_object(),
                Arguments,
                "{cannot}.messages.tool_calls.function.arguments"
            );
            unanswered.push(call["function"].text("name"));
        }
    }
    Ok(())
}

/// What each chunk adds to the message.
fn pieces(answer: &Answer) -> Vec<(Mark, &'static str, Value)> {
    let (mut pieces, mut calls) = (Vec::new(), 0..);
    for part in &answer.parts {
        let deltas = answer.deltas(part.text().unwrap_or_default()).into_iter();
        match part {
            Part::Text(_) => pieces.extend(deltas.map(|it| (Mark::Text, "content", it.into()))),
            Part::Reasoning(_) => {
                pieces.extend(deltas.map(|it| (Mark::Plain, "thinking", it.into())))
            }
            Part::Call(call) => {
                let mut wire = call.to_ollama();
                wire["function"]["index"] = calls.next().into();
                pieces.push((Mark::Plain, "tool_calls", json!([wire])));
            }
            _ => {}
        }
    }
    pieces
}

fn chunk(answer: &Answer) -> Value {
    json!({
        "model": answer.prompt.model, "created_at": "2027-01-02T03:04:05.678901Z",
        "message": {"role": "assistant", "content": ""}, "done": false,
    })
}

fn last_chunk(answer: &Answer) -> Value {
    let mut chunk = chunk(answer);
    chunk["done"] = true.into();
    chunk["done_reason"] = match &answer.stop {
        Stop::End | Stop::ToolUse => "stop",
        Stop::MaxTokens => "length",
        Stop::Other(reason) => reason,
    }
    .into();
    chunk["total_duration"] = 4_883_583_458_u64.into();
    if !answer.options.has(Quirk::NoUsage) {
        chunk["prompt_eval_count"] = answer.usage.input().into();
        chunk["prompt_eval_cached_count"] = answer.usage.cache_read.into();
        chunk["eval_count"] = answer.usage.output.into();
    }
    chunk
}

pub fn whole(answer: &Answer) -> Value {
    let mut response = last_chunk(answer);
    for (_, key, value) in pieces(answer) {
        match value.as_str() {
            Some(text) => response["message"].append(key, text),
            None => response["message"].push(key, value[0].clone()),
        }
    }
    response
}

pub fn stream(answer: &Answer) -> Vec<Event> {
    let pieces = pieces(answer).into_iter().map(|(mark, key, value)| {
        let mut chunk = chunk(answer);
        chunk["message"][key] = value;
        event(mark, &chunk)
    });
    let ending = event(Mark::Ending, &last_chunk(answer));
    pieces.chain([ending]).collect()
}

pub fn event(mark: Mark, chunk: &Value) -> Event {
    Event {
        mark,
        bytes: format!("{chunk}\n"),
    }
}

pub fn error_body(message: &str) -> Value {
    json!({"error": message})
}
