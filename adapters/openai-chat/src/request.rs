//! Reads a request: its class, and what each message says.

use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::request::{self, Demands};
use pleat_adapter_sdk::types::{
    Head, Image, Message, Part, Request, RequestClass, Role, ToolCall, ToolResult,
};
use pleat_adapter_sdk::{Result, parts};

use crate::dialect;

/// Where servers put reasoning. The readable ones come first.
pub const REASONING_KEYS: [&str; 6] = [
    "reasoning_content",
    "reasoning",
    "reasoning_text",
    "reasoning_details",
    "reasoning_opaque",
    "thinking_blocks",
];

pub fn parse(head: &Head, body: Json) -> Result<Request> {
    let history = request::history(body.get("messages"), "messages")?.map(message);
    let mut request = Request {
        streaming: body.get("stream").is_true(),
        tool_names: body
            .get("tools")
            .items()
            .map(|tool| function(tool).get("name").or(tool.get("type")).string())
            .collect(),
        max_output_tokens: body
            .get("max_completion_tokens")
            .or(body.get("max_tokens"))
            .u32(),
        dialect: dialect::of(body),
        ..Request::new(head, body.get("model").string(), history)
    };
    let (choice, format) = (
        body.get("tool_choice"),
        body.get("response_format").get("type"),
    );
    let demands = Demands {
        declares_tools: !request.tool_names.is_empty(),
        forces_choice: choice.is_set() && !choice.is("auto"),
        structured_output: format.is_set() && !format.is("text"),
    };
    request.class = if body.get("n").count() > 1 || !body.get("functions").is_empty() {
        RequestClass::Untouched
    } else {
        request::class(head, &request, &demands)
    };
    Ok(request)
}

/// The member of a tool or a call that holds its name.
pub fn function(holder: Json) -> Json {
    holder.get("function").or(holder.get("custom"))
}

pub fn role(entry: Json) -> Role {
    match &*entry.get("role").str() {
        "system" | "developer" => Role::System,
        "assistant" => Role::Assistant,
        "tool" | "function" => Role::Tool,
        _ => Role::User,
    }
}

/// The readable reasoning of a message or a delta, if it has any reasoning.
pub fn reasoning(holder: Json) -> Option<String> {
    let value = REASONING_KEYS
        .iter()
        .map(|key| holder.get(key))
        .find(|value| !value.is_empty())?;
    let details = value.items().map(|detail| {
        detail
            .get("text")
            .or(detail.get("summary"))
            .or(detail.get("thinking"))
    });
    Some(details.chain([value]).map(Json::str).collect())
}

pub fn message(entry: Json) -> Message {
    let (role, content) = (role(entry), entry.get("content"));
    if role == Role::Tool {
        let result = parts::result(entry.get("tool_call_id").string(), content, part);
        return Message::new(
            entry,
            role,
            vec![Part::Result(ToolResult {
                name: entry.get("name").string(),
                ..result
            })],
        );
    }
    let is_placeholder = entry.get("reasoning_content").raw() == dialect::PLACEHOLDER_REASONING;
    let mut parts: Vec<_> = reasoning(entry)
        .filter(|_| !is_placeholder)
        .map(Part::Reasoning)
        .into_iter()
        .collect();
    parts::push_content(&mut parts, role, content, part);
    parts::push_text(&mut parts, role, entry.get("refusal").string());
    parts.extend(entry.get("tool_calls").items().map(|call| {
        let arguments = function(call)
            .get("arguments")
            .or(function(call).get("input"));
        Part::Call(ToolCall {
            id: call.get("id").string(),
            name: function(call).get("name").string(),
            arguments: if arguments.is_object() {
                arguments.canonical(&[])
            } else {
                arguments.string()
            },
        })
    }));
    Message {
        pinned: role == Role::System && parts::changes_settings(entry, &["name"]),
        ..Message::new(entry, role, parts)
    }
}

/// An image or a file that is not plain text, wherever its bytes are kept.
pub fn is_media(block: Json) -> bool {
    match &*block.get("type").str() {
        "file" => !matches!(part(block), Part::Text(_)),
        kind => matches!(kind, "image_url" | "input_audio"),
    }
}

pub fn part(block: Json) -> Part {
    let (image, audio) = (block.get("image_url"), block.get("input_audio"));
    let file = block.get("file").get("file_data");
    match &*block.get("type").str() {
        "text" | "refusal" => Part::Text(block.get("text").or(block.get("refusal")).string()),
        "thinking" => Part::Reasoning(
            block
                .get("thinking")
                .items()
                .map(|piece| piece.get("text").str())
                .collect(),
        ),
        "image_url" => Part::Image(Image::from_url(&image.get("url").or(image).str())),
        // Some gateways take an address there.
        "file" if file.is_string() && !file.raw().starts_with("\"http") => {
            parts::attachment(Image::from_file_data(&file.str()))
        }
        "input_audio" => Part::Image(Image {
            media_type: format!("audio/{}", audio.get("format").str()),
            data: audio.get("data").string(),
        }),
        _ => parts::other(block),
    }
}
