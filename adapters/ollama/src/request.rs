//! Reads a request: its class, and what each message says.

use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::request::{self, Demands};
use pleat_adapter_sdk::types::{
    Head, Image, Message, Part, Request, RequestClass, Role, ToolCall, ToolResult,
};
use pleat_adapter_sdk::{Result, parts};

/// Images come without a type. These are how other formats than PNG begin, in base64.
const IMAGE_TYPES: [(&str, &str); 3] = [
    ("/9j/", "image/jpeg"),
    ("R0lG", "image/gif"),
    ("UklG", "image/webp"),
];

pub fn parse(head: &Head, body: Json) -> Result<Request> {
    let (model, messages) = (body.get("model"), body.get("messages"));
    // Many web applications have a protocol of their own at this path.
    let is_plain = |entry: Json| entry.get("content").is_string() || !entry.get("content").is_set();
    if !model.is_string() || !messages.items().all(is_plain) {
        return Err("the request names no model, or a message's content is not a string".into());
    }
    // Such a request only loads or unloads the model.
    if messages.is_empty() {
        return Ok(Request {
            class: RequestClass::Untouched,
            ..Request::new(head, model.string(), [])
        });
    }
    let history = request::history(messages, "messages")?.map(message);
    let (stream, tools) = (body.get("stream"), body.get("tools").items());
    let mut request = Request {
        streaming: stream.is_true() || !stream.is_set(),
        tool_names: tools
            .map(|tool| tool.get("function").get("name").string())
            .collect(),
        max_output_tokens: body.get("options").get("num_predict").u32(),
        ..Request::new(head, model.string(), history)
    };
    let demands = Demands {
        declares_tools: !request.tool_names.is_empty(),
        forces_choice: false,
        structured_output: !body.get("format").is_empty(),
    };
    request.class = request::class(head, &request, &demands);
    Ok(request)
}

pub fn role(entry: Json) -> Role {
    match &*entry.get("role").str().to_ascii_lowercase() {
        "system" => Role::System,
        "assistant" => Role::Assistant,
        "tool" => Role::Tool,
        _ => Role::User,
    }
}

pub fn message(entry: Json) -> Message {
    let (role, text) = (role(entry), entry.get("content").string());
    let images = entry.get("images").items().map(image);
    if role == Role::Tool {
        let result = ToolResult {
            call_id: entry.get("tool_call_id").string(),
            name: entry.get("tool_name").string(),
            text,
            images: images.collect(),
            is_error: false,
        };
        return Message::new(entry, role, vec![Part::Result(result)]);
    }
    let thinking = Some(entry.get("thinking")).filter(|it| !it.is_empty());
    let mut parts = Vec::from_iter(thinking.map(|it| Part::Reasoning(it.string())));
    parts::push_text(&mut parts, role, text);
    parts.extend(images.map(Part::Image));
    parts.extend(entry.get("tool_calls").items().map(|call| {
        let arguments = call.get("function").get("arguments");
        Part::Call(ToolCall {
            id: call.get("id").string(),
            name: call.get("function").get("name").string(),
            arguments: match arguments.is_set() {
                true => arguments.canonical(&[]),
                false => "{}".to_owned(),
            },
        })
    }));
    Message::new(entry, role, parts)
}

fn image(data: Json) -> Image {
    let data = data.string();
    let known = IMAGE_TYPES
        .iter()
        .find(|(start, _)| data.starts_with(start));
    Image {
        media_type: known.map_or("image/png", |(_, name)| name).to_owned(),
        data,
    }
}
