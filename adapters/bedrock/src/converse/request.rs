//! Reads a request: its class, and what each message says.

use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::request::{self, Demands};
use pleat_adapter_sdk::types::{
    Head, InsertedCalls, Message, Part, Request, RequestClass, Role, ToolCall, ToolResult,
};
use pleat_adapter_sdk::{Result, parts};

use super::media;

const MAX_CACHE_POINTS: usize = 4;

/// A token count holds the request that it is about.
pub fn conversation(body: Json) -> Json {
    body.get("input").get("converse").or(body)
}

pub fn parse(head: &Head, whole: Json) -> Result<Request> {
    let body = conversation(whole);
    let history: Vec<_> = request::history(body.get("messages"), "messages")?
        .map(message)
        .collect();
    let config = body.get("toolConfig");
    let tools = || config.get("tools").items();
    let opening = history.iter().take_while(|it| it.role == Role::System);
    let envelope_points = (tools().chain(body.get("system").items()))
        .filter(|&block| is_cache_point(block))
        .count()
        + opening.map(|it| it.cache_markers.len()).sum::<usize>();
    let extras = body.get("additionalModelRequestFields");
    let thinking = extras.get("thinking").or(extras.get("reasoning_config"));
    let mut request = Request {
        streaming: head.path.ends_with("-stream"),
        tool_names: (tools().filter(|&tool| !is_cache_point(tool)))
            .map(|tool| tool.get("toolSpec").or(tool.get("systemTool")))
            .map(|tool| tool.get("name").string())
            .collect(),
        max_output_tokens: body.get("inferenceConfig").get("maxTokens").u32(),
        inserted_calls: if thinking.get("type").is("enabled") {
            InsertedCalls::BeforeFinalTurn
        } else {
            InsertedCalls::Anywhere
        },
        cache_marker_room: MAX_CACHE_POINTS.saturating_sub(envelope_points) as u8,
        ..Request::new(head, String::new(), history)
    };
    let choice = config.get("toolChoice");
    let demands = Demands {
        declares_tools: !request.tool_names.is_empty(),
        forces_choice: choice.is_set() && !choice.get("auto").is_set(),
        structured_output: body.get("outputConfig").get("textFormat").is_set(),
    };
    request.class = if body != whole {
        RequestClass::Count
    } else if request.model.contains(":prompt/") {
        // A stored prompt brings its own system text and tools, and takes no others.
        RequestClass::Untouched
    } else {
        request::class(head, &request, &demands)
    };
    Ok(request)
}

pub fn message(entry: Json) -> Message {
    let blocks = || entry.get("content").items();
    let role = match &*entry.get("role").str() {
        "assistant" => Role::Assistant,
        "system" => Role::System,
        _ if blocks().any(is_result) => Role::Tool,
        _ => Role::User,
    };
    let mut parts = Vec::new();
    for block in blocks().filter(|&block| !is_cache_point(block)) {
        match part(block) {
            Part::Text(text) => parts::push_text(&mut parts, role, text),
            // A tool of the server's own has its result in the reply.
            Part::Result(_) if role == Role::Assistant => parts.push(parts::other(block)),
            part => parts.push(part),
        }
    }
    let points = blocks().filter(|&block| is_cache_point(block));
    Message {
        pinned: blocks().any(|it| it.get("toolAddition").or(it.get("toolRemoval")).is_set()),
        cache_markers: points.map(|block| block.raw().to_owned()).collect(),
        ..Message::new(entry, role, parts)
    }
}

pub fn is_cache_point(block: Json) -> bool {
    block.get("cachePoint").is_set()
}

pub fn is_reasoning(block: Json) -> bool {
    block.get("reasoningContent").is_set()
}

pub fn is_result(block: Json) -> bool {
    block.get("toolResult").is_set()
}

/// A call that the client, or pleat, must answer.
pub fn is_call(block: Json) -> bool {
    let call = block.get("toolUse");
    call.is_set() && !call.get("type").is("server_tool_use")
}

pub fn part(block: Json) -> Part {
    let member = block.members().find(|(_, value)| value.is_set());
    let (kind, value) = member.unwrap_or((Json::ABSENT, Json::ABSENT));
    match &*kind.str() {
        "text" => Part::Text(value.string()),
        "json" => Part::Text(value.canonical(&[])),
        "guardContent" if value.get("text").is_set() => {
            Part::Text(value.get("text").get("text").string())
        }
        "citationsContent" => {
            let pieces = value.get("content").items();
            Part::Text(pieces.map(|piece| piece.get("text").str()).collect())
        }
        "reasoningContent" => Part::Reasoning(value.get("reasoningText").get("text").string()),
        "toolUse" if is_call(block) => Part::Call(ToolCall {
            id: value.get("toolUseId").string(),
            name: value.get("name").string(),
            arguments: value.get("input").canonical(&[]),
        }),
        "toolResult" => Part::Result(ToolResult {
            is_error: value.get("status").is("error"),
            ..parts::result(value.get("toolUseId").string(), value.get("content"), part)
        }),
        kind => media::read(kind, value).unwrap_or_else(|| parts::other(block)),
    }
}
