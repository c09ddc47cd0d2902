//! Says in Converse what is said in Messages: the client's requests, and the provider's responses.

use serde_json::{Value, json};

use super::frames::padding;
use crate::json::{Fields, blocks};

pub fn request(messages: &Value) -> Value {
    let mut body = json!({"messages": [], "system": content(&messages["system"])});
    for message in messages.list("messages") {
        let content = content(&message["content"]);
        body.push(
            "messages",
            json!({"role": message["role"], "content": content}),
        );
    }
    if messages.has("max_tokens") {
        body["inferenceConfig"] = json!({"maxTokens": messages["max_tokens"]});
    }
    for tool in messages.list("tools") {
        let schema = json!({"json": tool["input_schema"]});
        let spec = json!({"name": tool["name"], "description": tool["description"], "inputSchema": schema});
        body["toolConfig"].push("tools", json!({"toolSpec": spec}));
    }
    let choice = &messages["tool_choice"];
    match choice.kind() {
        "" => {}
        "tool" => body["toolConfig"]["toolChoice"] = json!({"tool": {"name": choice["name"]}}),
        kind => body["toolConfig"]["toolChoice"] = json!({kind: {}}),
    }
    if messages.has("thinking") {
        body["additionalModelRequestFields"] = json!({"thinking": messages["thinking"]});
    }
    if messages["output_config"].has("format") {
        let schema = json!({"schema": messages["output_config"]["format"]["schema"].to_string()});
        let format = json!({"type": "json_schema", "structure": {"jsonSchema": schema}});
        body["outputConfig"] = json!({"textFormat": format});
    }
    body
}

fn content(content: &Value) -> Vec<Value> {
    let mut list = Vec::new();
    for given in blocks(content).iter() {
        list.push(block(given));
        if given.has("cache_control") && given.kind() != "document" {
            let mut point = given["cache_control"].clone();
            point["type"] = "default".into();
            list.push(json!({"cachePoint": point}));
        }
    }
    list
}

fn block(block: &Value) -> Value {
    let source = json!({"bytes": block["source"]["data"]});
    match block.kind() {
        "text" => json!({"text": block["text"]}),
        "thinking" => {
            let text = json!({"text": block["thinking"], "signature": block["signature"]});
            json!({"reasoningContent": {"reasoningText": text}})
        }
        "redacted_thinking" => json!({"reasoningContent": {"redactedContent": block["data"]}}),
        "tool_use" => {
            json!({"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}})
        }
        "tool_result" => {
            let mut inside = content(&block["content"]);
            // Each document of a request needs a name of its own.
            for file in inside.iter_mut().filter_map(|it| it.get_mut("document")) {
                file["name"] = block.text("tool_use_id").replace('_', "-").into();
            }
            json!({"toolResult": {"toolUseId": block["tool_use_id"], "content": inside}})
        }
        "image" => json!({"image": {"format": "png", "source": source}}),
        "document" => json!({"document": {"format": "pdf", "name": "report", "source": source}}),
        kind => panic!("Converse has no {kind} block"),
    }
}

fn usage(usage: &Value) -> Value {
    let keys = [
        "input",
        "cache_read_input",
        "cache_creation_input",
        "output",
    ];
    let counts = keys.map(|key| usage.count(&format!("{key}_tokens")));
    json!({
        "inputTokens": counts[0], "cacheReadInputTokens": counts[1], "cacheWriteInputTokens": counts[2],
        "outputTokens": counts[3], "totalTokens": counts.iter().sum::<u64>(), "serverToolUsage": {},
    })
}

pub fn response(message: &Value) -> Value {
    json!({
        "metrics": {"latencyMs": 7},
        "output": {"message": {"content": content(&message["content"]), "role": "assistant"}},
        "stopReason": message["stop_reason"], "usage": usage(&message["usage"]),
    })
}

/// The names and payloads of the events that stand for one of Messages.
pub fn events(event: &Value) -> Vec<(&'static str, Value)> {
    let (start, delta) = (&event["content_block"], &event["delta"]);
    let piece = |delta: Value| vec![("contentBlockDelta", json!({"delta": delta}))];
    let mut events = match (event.kind(), start.kind(), delta.kind()) {
        ("message_start", ..) => vec![("messageStart", json!({"role": "assistant"}))],
        (_, "tool_use", _) => {
            let call = json!({"name": start["name"], "toolUseId": start["id"], "type": "tool_use"});
            vec![("contentBlockStart", json!({"start": {"toolUse": call}}))]
        }
        (_, "redacted_thinking", _) => piece(block(start)),
        (.., "text_delta") => piece(json!({"text": delta["text"]})),
        (.., "thinking_delta") => piece(json!({"reasoningContent": {"text": delta["thinking"]}})),
        (.., "signature_delta") => {
            piece(json!({"reasoningContent": {"signature": delta["signature"]}}))
        }
        (.., "input_json_delta") => piece(json!({"toolUse": {"input": delta["partial_json"]}})),
        ("content_block_stop", ..) => vec![("contentBlockStop", json!({}))],
        ("message_delta", ..) => vec![
            ("messageStop", json!({"stopReason": delta["stop_reason"]})),
            (
                "metadata",
                json!({"metrics": {"latencyMs": 7}, "usage": usage(&event["usage"])}),
            ),
        ],
        _ => Vec::new(),
    };
    for (_, payload) in &mut events {
        payload["p"] = padding().into();
        if event.has("index") {
            payload["contentBlockIndex"] = event["index"].clone();
        }
        payload.sort_all_objects();
    }
    events
}
