//! Reads a request: its class, and what each turn says.

use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::request::{self, Demands};
use pleat_adapter_sdk::types::{
    Head, Image, InsertedCalls, Message, Part, Request, RequestClass, Role, ToolCall, ToolResult,
};
use pleat_adapter_sdk::{Result, parts};

use crate::fields::{Fields, repeated};

pub const STREAM_PATH: &str = ":streamGenerateContent";
pub const COUNT_PATH: &str = ":countTokens";

/// The dialect of a stream without `alt=sse`, which is one JSON array.
pub const ARRAY_STREAM: &str = "array-stream";

/// A token count may wrap the request that it asks about.
pub fn unwrapped(body: Json) -> Json {
    body.field("generateContentRequest").or(body)
}

pub fn parse(head: &Head, body: Json) -> Result<Request> {
    let body = unwrapped(body);
    let turns: Vec<_> = request::history(body.get("contents"), "contents")?.collect();
    if turns.iter().any(|turn| turn.get("parts").is_object()) {
        return Err("a turn's `parts` is not a list".to_owned());
    }
    let resource = head
        .path
        .rsplit_once(':')
        .map_or("", |(resource, _)| resource);
    let model = resource.rsplit('/').next().unwrap_or_default().to_owned();
    let is_stream = head.path.ends_with(STREAM_PATH);
    let is_sse = head
        .query
        .iter()
        .any(|(key, value)| key == "alt" && value == "sse");
    let functions =
        repeated(body.get("tools")).flat_map(|tool| repeated(tool.field("functionDeclarations")));
    let mut request = Request {
        streaming: is_stream,
        tool_names: functions
            .map(|function| function.get("name").string())
            .collect(),
        max_output_tokens: body
            .field("generationConfig")
            .field("maxOutputTokens")
            .u32(),
        inserted_calls: InsertedCalls::AfterUser,
        dialect: if is_stream && !is_sse {
            ARRAY_STREAM
        } else {
            ""
        }
        .to_owned(),
        ..Request::new(head, model, turns.into_iter().map(message))
    };
    request.class = class(head, body, &request);
    Ok(request)
}

fn class(head: &Head, body: Json, request: &Request) -> RequestClass {
    let config = body.field("generationConfig");
    if config.field("candidateCount").count() > 1 || !body.field("cachedContent").is_empty() {
        return RequestClass::Untouched;
    }
    if head.path.ends_with(COUNT_PATH) {
        return RequestClass::Count;
    }
    let calling = body.field("toolConfig").field("functionCallingConfig");
    let mode = calling.get("mode").str().to_ascii_uppercase();
    let media_type = config.field("responseMimeType");
    let demands = Demands {
        declares_tools: !request.tool_names.is_empty(),
        forces_choice: matches!(mode.as_str(), "ANY" | "NONE")
            || !calling.field("allowedFunctionNames").is_empty(),
        structured_output: (!media_type.is_empty() && !media_type.is("text/plain"))
            || config
                .field("responseSchema")
                .or(config.field("responseJsonSchema"))
                .is_set(),
    };
    request::class(head, request, &demands)
}

pub fn is_call(part: Json) -> bool {
    part.field("functionCall").is_set()
}

pub fn is_result(part: Json) -> bool {
    part.field("functionResponse").is_set()
}

pub fn is_thought(part: Json) -> bool {
    part.get("thought").is_true() && !is_call(part)
}

pub fn message(turn: Json) -> Message {
    let role = match &*turn.get("role").str() {
        "model" | "assistant" => Role::Assistant,
        "system" => Role::System,
        _ if turn.get("parts").items().any(is_result) => Role::Tool,
        _ => Role::User,
    };
    let mut parts = Vec::new();
    parts::push_content(&mut parts, role, turn.get("parts"), part);
    // An SDK keeps each chunk of a streamed reply as a turn of its own.
    Message {
        joins_previous: role == Role::Assistant,
        ..Message::new(turn, role, parts)
    }
}

fn part(part: Json) -> Part {
    let (call, result) = (part.field("functionCall"), part.field("functionResponse"));
    if is_thought(part) {
        Part::Reasoning(part.get("text").string())
    } else if call.is_set() {
        let arguments = if call.get("args").is_set() {
            call.get("args").canonical(&[])
        } else {
            "{}".to_owned()
        };
        Part::Call(ToolCall {
            id: call.get("id").string(),
            name: call.get("name").string(),
            arguments,
        })
    } else if result.is_set() {
        Part::Result(tool_result(result))
    } else if part.get("text").is_string() {
        Part::Text(part.get("text").string())
    } else {
        attachment(part).unwrap_or_else(|| {
            Part::Other(part.canonical(&["thoughtSignature", "thought_signature"]))
        })
    }
}

/// The values in a result's response, without the tool's name, which some clients repeat there.
pub fn response_values(result: Json) -> impl Iterator<Item = Json> {
    let name = result.get("name").string();
    let members = result.get("response").members();
    members.filter_map(move |(key, value)| (!(key.is("name") && value.is(&name))).then_some(value))
}

pub fn tool_result(result: Json) -> ToolResult {
    let response = result.get("response");
    let text = match response_values(result).collect::<Vec<_>>()[..] {
        [only] if only.is_string() => only.string(),
        _ => response.canonical(&[]),
    };
    let mut read = ToolResult {
        call_id: result.get("id").string(),
        name: result.get("name").string(),
        text,
        images: Vec::new(),
        is_error: response.get("error").is_set(),
    };
    for attached in result.get("parts").items().filter_map(attachment) {
        match attached {
            Part::Image(image) => read.images.push(image),
            Part::Text(text) => read.text.extend(["\n", &text]),
            _ => {}
        }
    }
    read
}

fn attachment(part: Json) -> Option<Part> {
    let inline = part.field("inlineData");
    let media_type = inline.field("mimeType").string();
    (!media_type.is_empty()).then(|| {
        parts::attachment(Image {
            media_type,
            data: inline.get("data").string(),
        })
    })
}

/// An image or a file that is not plain text, wherever its bytes are kept.
pub fn is_media(part: Json) -> bool {
    part.field("fileData").is_set() || matches!(attachment(part), Some(Part::Image(_)))
}
