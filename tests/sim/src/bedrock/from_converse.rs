//! Reads Converse strictly, as Messages: requests for the provider, and responses for the client.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::json::Fields;
use crate::provider::rejection::{Verdict, is_identifier, require};
use crate::{Rejection, Rule};

const FIELDS: [&str; 12] = [
    "messages",
    "system",
    "inferenceConfig",
    "toolConfig",
    "guardrailConfig",
    "additionalModelRequestFields",
    "promptVariables",
    "additionalModelResponseFieldPaths",
    "requestMetadata",
    "performanceConfig",
    "serviceTier",
    "outputConfig",
];

/// The name and the value of a union's one member.
fn member(union: &Value) -> Result<(&str, &Value), Rejection> {
    match Vec::from_iter(union.as_object().into_iter().flatten())[..] {
        [(name, value)] => Ok((name, value)),
        _ => Err(refusal(format!("{union} must set exactly one key"))),
    }
}

fn refusal(message: String) -> Rejection {
    Rejection::new(Rule::Shape, message)
}

fn only(object: &Value, fields: &[&str]) -> Verdict {
    for name in object.as_object().into_iter().flat_map(|it| it.keys()) {
        require!(
            fields.contains(&name.as_str()),
            Shape,
            "Unknown parameter {name}"
        );
    }
    Ok(())
}

pub fn request(wire: &Value, model: &str, body: &mut Value) -> Verdict {
    only(wire, &FIELDS)?;
    let mut reader = Reader {
        is_claude: model.contains("claude"),
        documents: HashSet::new(),
    };
    for (name, value) in wire["additionalModelRequestFields"]
        .as_object()
        .into_iter()
        .flatten()
    {
        body[name] = value.clone();
    }
    body["max_tokens"] = wire["inferenceConfig"]["maxTokens"]
        .as_u64()
        .unwrap_or(4096)
        .into();
    body["system"] = reader.content(wire.list("system"))?.into();
    if wire.has("toolConfig") {
        tools(&wire["toolConfig"], body)?;
    }
    let mut last_role = "assistant";
    for (index, message) in wire.list("messages").iter().enumerate() {
        only(message, &["role", "content"])?;
        require!(
            std::mem::replace(&mut last_role, message.role()) != message.role(),
            Order,
            "A conversation must start with a user message, and alternate between user and assistant roles."
        );
        let content = reader.content(message.list("content"))?;
        let count = |kind| content.iter().filter(|it| it.kind() == kind).count();
        let results = count("tool_result");
        require!(
            wire.has("toolConfig") || results + count("tool_use") == 0,
            Tools,
            "The toolConfig field must be defined when using toolUse and toolResult content blocks."
        );
        require!(
            results == 0
                || results == content.len()
                || (reader.is_claude && count("document") == 0),
            Shape,
            "messages.{index}.content: Conversation blocks and tool result blocks cannot be provided in the same turn."
        );
        body.push(
            "messages",
            json!({"role": message["role"], "content": content}),
        );
    }
    Ok(())
}

fn tools(config: &Value, body: &mut Value) -> Verdict {
    only(config, &["tools", "toolChoice"])?;
    let mut tools = Vec::new();
    for tool in config.list("tools") {
        match member(tool)? {
            ("cachePoint", point) => mark(&mut tools, point)?,
            ("toolSpec", spec) => {
                only(spec, &["name", "description", "inputSchema", "strict"])?;
                require!(
                    is_identifier(spec.text("name"), 64) && spec["description"] != "",
                    Tools,
                    "toolSpec failed to satisfy a constraint on its name or description"
                );
                let schema = &spec["inputSchema"]["json"];
                tools.push(json!({"name": spec["name"], "description": spec["description"], "input_schema": schema}));
            }
            (name, _) => return Err(refusal(format!("Unknown tool {name}"))),
        }
    }
    require!(
        !tools.is_empty(),
        Tools,
        "toolConfig.tools must not be empty"
    );
    body["tools"] = tools.into();
    if config.has("toolChoice") {
        let (kind, choice) = member(&config["toolChoice"])?;
        require!(
            ["auto", "any", "tool"].contains(&kind),
            ToolChoice,
            "toolChoice must set one of the following keys: auto, any, tool."
        );
        body["tool_choice"] = json!({"type": kind, "name": choice["name"]});
    }
    Ok(())
}

fn mark(before: &mut [Value], point: &Value) -> Verdict {
    let is_cacheable = |last: &&mut Value| !last.has("cache_control") && last.kind() != "document";
    let last = before.last_mut().filter(is_cacheable);
    require!(
        last.is_some() && point.kind() == "default",
        CacheControl,
        "There is nothing available to cache. Please remove the invalid cache point and try again."
    );
    let marker = &mut last.expect("it was checked")["cache_control"];
    *marker = point.clone();
    marker["type"] = "ephemeral".into();
    Ok(())
}

struct Reader {
    is_claude: bool,
    documents: HashSet<String>,
}

impl Reader {
    fn content(&mut self, list: &[Value]) -> Result<Vec<Value>, Rejection> {
        let mut blocks = Vec::new();
        for block in list {
            match member(block)? {
                ("cachePoint", point) => mark(&mut blocks, point)?,
                (kind, value) => blocks.push(self.block(kind, value)?),
            }
        }
        Ok(blocks)
    }

    fn block(&mut self, kind: &str, value: &Value) -> Result<Value, Rejection> {
        let source = |media_type: String| json!({"type": "base64", "media_type": media_type, "data": value["source"]["bytes"]});
        let (id, format) = (value.text("toolUseId"), value.text("format"));
        require!(
            id.len() <= 64,
            Id,
            "toolUseId must be at most 64 characters"
        );
        Ok(match kind {
            "text" if value.is_string() => json!({"type": "text", "text": value}),
            "json" => json!({"type": "text", "text": value.to_string()}),
            "reasoningContent" => match member(value)? {
                ("reasoningText", it) => {
                    json!({"type": "thinking", "thinking": it["text"], "signature": it["signature"]})
                }
                (_, data) => json!({"type": "redacted_thinking", "data": data}),
            },
            "toolUse" => {
                only(value, &["toolUseId", "name", "input", "type"])?;
                json!({"type": "tool_use", "id": id, "name": value["name"], "input": value["input"]})
            }
            "toolResult" => {
                let fields = ["toolUseId", "content", "status"];
                only(value, &fields[..2 + usize::from(self.is_claude)])?;
                require!(
                    value["content"].is_array()
                        && !value.list("content").iter().any(|it| it.has("cachePoint")),
                    Shape,
                    "toolResult.content must be a list of text, json, image, document or video"
                );
                json!({"type": "tool_result", "tool_use_id": id, "content": self.content(value.list("content"))?})
            }
            "image" if ["png", "jpeg", "gif", "webp"].contains(&format) => {
                json!({"type": "image", "source": source(format!("image/{format}"))})
            }
            "document" if format == "pdf" => {
                let name = value.text("name");
                let is_legal = |c: char| c.is_alphanumeric() || " -()[]".contains(c);
                require!(
                    !name.is_empty()
                        && name.chars().all(is_legal)
                        && self.documents.insert(name.into()),
                    Shape,
                    "Messages can't contain duplicate or illegal document names: {name}"
                );
                json!({"type": "document", "source": source("application/pdf".into())})
            }
            _ => return Err(refusal(format!("{kind} is not a valid ContentBlock"))),
        })
    }
}

fn usage(usage: &Value) -> Result<Value, String> {
    let keys = ["input", "cacheReadInput", "cacheWriteInput", "output"];
    let counts = keys.map(|key| usage.count(&format!("{key}Tokens")));
    if usage["totalTokens"] != counts.iter().sum::<u64>() {
        return Err(format!("the usage does not add up: {usage}"));
    }
    Ok(json!({
        "input_tokens": counts[0], "cache_read_input_tokens": counts[1],
        "cache_creation_input_tokens": counts[2], "output_tokens": counts[3],
    }))
}

fn message(content: Vec<Value>, usage: Value) -> Value {
    json!({"id": "none", "type": "message", "role": "assistant", "content": content, "usage": usage})
}

pub fn response(wire: &Value) -> Result<Value, String> {
    let given = &wire["output"]["message"];
    if given.role() != "assistant" || !wire["metrics"].has("latencyMs") || wire.has("p") {
        return Err(format!("not a response of Converse: {wire}"));
    }
    let mut reader = Reader {
        is_claude: true,
        documents: HashSet::new(),
    };
    let content = reader
        .content(given.list("content"))
        .map_err(|it| it.message)?;
    let mut message = message(content, usage(&wire["usage"])?);
    message["stop_reason"] = wire["stopReason"].clone();
    Ok(message)
}

/// Reads a stream. The events of Messages that come out have their order checked there.
#[derive(Default)]
pub struct Events {
    is_block_open: bool,
    stop_reason: Value,
}

impl Events {
    pub fn read(&mut self, name: &str, event: &Value) -> Result<Vec<Value>, String> {
        let index = &event["contentBlockIndex"];
        let start = |block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
        if !self.stop_reason.is_null() && name != "metadata" {
            return Err(format!("{name} follows messageStop"));
        }
        Ok(match name {
            "messageStart" if event.role() == "assistant" => {
                vec![json!({"type": "message_start", "message": message(Vec::new(), json!({}))})]
            }
            "contentBlockStart" => {
                let call = &event["start"]["toolUse"];
                self.is_block_open = true;
                let block = json!({"type": "tool_use", "id": call["toolUseId"], "name": call["name"], "input": {}});
                vec![start(block)]
            }
            "contentBlockDelta" => {
                let (block, delta) = delta(&event["delta"])?;
                let opens = !std::mem::replace(&mut self.is_block_open, true);
                let delta = delta
                    .map(|it| json!({"type": "content_block_delta", "index": index, "delta": it}));
                opens
                    .then(|| start(block))
                    .into_iter()
                    .chain(delta)
                    .collect()
            }
            "contentBlockStop" => {
                self.is_block_open = false;
                vec![json!({"type": "content_block_stop", "index": index})]
            }
            "messageStop" => {
                self.stop_reason = event["stopReason"].clone();
                Vec::new()
            }
            "metadata" => vec![
                json!({"type": "message_delta", "delta": {"stop_reason": self.stop_reason}, "usage": usage(&event["usage"])?}),
                json!({"type": "message_stop"}),
            ],
            _ => return Err(format!("a malformed {name}: {event}")),
        })
    }
}

/// The block that a delta opens if none is open, and the delta.
fn delta(wire: &Value) -> Result<(Value, Option<Value>), String> {
    let inner = |value| member(value).map_err(|refusal| refusal.message);
    let thinking = json!({"type": "thinking", "thinking": "", "signature": ""});
    let (block, delta) = match inner(wire)? {
        ("text", text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
        ),
        ("toolUse", call) => (
            Value::Null,
            json!({"type": "input_json_delta", "partial_json": call["input"]}),
        ),
        ("reasoningContent", reasoning) => match inner(reasoning)? {
            ("text", text) => (
                thinking,
                json!({"type": "thinking_delta", "thinking": text}),
            ),
            ("signature", it) => (
                thinking,
                json!({"type": "signature_delta", "signature": it}),
            ),
            (_, data) => return Ok((json!({"type": "redacted_thinking", "data": data}), None)),
        },
        (kind, _) => return Err(format!("a delta of {kind}")),
    };
    Ok((block, Some(delta)))
}
