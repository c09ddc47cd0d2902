//! Reads a request: its class, and what each item says.

use pleat_adapter_sdk::json::{Document, Json};
use pleat_adapter_sdk::request::{self, Demands};
use pleat_adapter_sdk::types::{
    Head, Image, Message, Part, Request, RequestClass, Role, Span, ToolCall,
};
use pleat_adapter_sdk::{Result, parts};

pub const COUNT_PATH: &str = "/responses/input_tokens";
pub const COMPACT_PATH: &str = "/responses/compact";
pub const TURN_HEADER: &str = "x-codex-turn-metadata";

/// The dialect of a request whose whole history is one string.
pub const STRING_INPUT: &str = "string-input";
/// The namespace of calls that name none.
pub const DEFAULT_NAMESPACE: &str = "functions";

/// Members that clients drop or change when they send an item back.
const INCIDENTAL: [&str; 3] = ["id", "status", "internal_chat_message_metadata_passthrough"];

pub fn parse(head: &Head, body: Json) -> Result<Request> {
    let input = body.get("input");
    let previous = body.get("previous_response_id");
    let history: Vec<_> = if input.is_string() {
        let mut parts = Vec::new();
        parts::push_text(&mut parts, Role::User, input.string());
        vec![Message::new(input, Role::User, parts)]
    } else if input.is_set() {
        request::history(input, "input")?.map(message).collect()
    } else {
        Vec::new()
    };
    let declarations = body
        .get("tools")
        .items()
        .chain(declaring_item(body).get("tools").items());
    let mut request = Request {
        streaming: body.get("stream").is_true(),
        tool_names: declarations.flat_map(tool_names).collect(),
        max_output_tokens: body.get("max_output_tokens").u32(),
        continues: previous.is_string().then(|| Span::inside_quotes(previous)),
        dialect: if opens_with_string(body) {
            STRING_INPUT
        } else {
            ""
        }
        .to_owned(),
        ..Request::new(head, body.get("model").string(), history)
    };
    request.class = class(head, body, &request);
    Ok(request)
}

pub fn opens_with_string(body: Json) -> bool {
    body.get("input").is_string() && !body.get("previous_response_id").is_string()
}

fn class(head: &Head, body: Json, request: &Request) -> RequestClass {
    let turn = head
        .header(TURN_HEADER)
        .and_then(|metadata| Document::parse(metadata).ok());
    let is_aside = turn.is_some_and(|turn| {
        matches!(
            &*turn.root().get("request_kind").str(),
            "compaction" | "prewarm"
        )
    });
    let has_trigger = body
        .get("input")
        .items()
        .last()
        .is_some_and(|item| item.get("type").is("compaction_trigger"));
    let (choice, format) = (
        body.get("tool_choice"),
        body.get("text").get("format").get("type"),
    );
    if body.get("background").is_true() {
        RequestClass::Untouched
    } else if body.get("conversation").is_set() {
        RequestClass::Continuation
    } else if head.path.ends_with(COUNT_PATH) {
        RequestClass::Count
    } else if head.path.ends_with(COMPACT_PATH) {
        RequestClass::Rewrite
    } else if request.continues.is_some() {
        RequestClass::Continuation
    } else if is_aside || has_trigger {
        RequestClass::Side
    } else if request.messages.is_empty() {
        RequestClass::Untouched
    } else {
        let demands = Demands {
            declares_tools: !request.tool_names.is_empty(),
            forces_choice: choice.is_set() && !choice.is("auto"),
            structured_output: format.is_set() && !format.is("text"),
        };
        request::class(head, request, &demands)
    }
}

/// The item in which Codex declares its tools for newer models. Absent if it does not open `input`.
pub fn declaring_item(body: Json) -> Json {
    let first = body.get("input").first();
    if first.get("type").is("additional_tools") {
        first
    } else {
        Json::ABSENT
    }
}

fn tool_names(tool: Json) -> Vec<String> {
    if tool.get("type").is("namespace") {
        tool.get("tools")
            .items()
            .map(|member| qualified(tool.get("name"), member.get("name")))
            .collect()
    } else {
        vec![tool.get("name").or(tool.get("type")).string()]
    }
}

fn qualified(namespace: Json, name: Json) -> String {
    if namespace.is_empty() || namespace.is(DEFAULT_NAMESPACE) {
        name.string()
    } else {
        format!("{}.{}", namespace.str(), name.str())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Message,
    Reasoning,
    /// A call that the client must answer.
    Call,
    Output,
    Other,
}

pub fn kind(item: Json) -> Kind {
    let awaits_client = item.get("call_id").is_string() && !item.get("execution").is("server");
    match &*item.get("type").str() {
        "message" => Kind::Message,
        "" if item.get("role").is_set() => Kind::Message,
        "reasoning" => Kind::Reasoning,
        "function_call" | "custom_tool_call" => Kind::Call,
        kind if kind.ends_with("_call") && awaits_client => Kind::Call,
        kind if kind.ends_with("_output") && !item.get("execution").is("server") => Kind::Output,
        _ => Kind::Other,
    }
}

pub fn call_name(item: Json) -> String {
    match &*item.get("type").str() {
        "function_call" | "custom_tool_call" => qualified(item.get("namespace"), item.get("name")),
        built_in => built_in.trim_end_matches("_call").to_owned(),
    }
}

fn role(item: Json) -> Role {
    let written_by_model = || {
        ["rs_", "fc_", "ctc_", "ws_", "msg_"]
            .iter()
            .any(|prefix| item.get("id").str().starts_with(prefix))
    };
    match (
        kind(item),
        &*item.get("type").str(),
        &*item.get("role").str(),
    ) {
        (Kind::Reasoning | Kind::Call, ..) | (_, _, "assistant") => Role::Assistant,
        (Kind::Output, ..) | (_, "mcp_approval_response", _) => Role::Tool,
        (_, "additional_tools", _) | (_, _, "system" | "developer") => Role::System,
        (Kind::Other, "item_reference" | "", _) if written_by_model() => Role::Assistant,
        (_, kind, _)
            if kind.ends_with("_call") || kind.ends_with("_output") || kind.starts_with("mcp_") =>
        {
            Role::Assistant
        }
        _ => Role::User,
    }
}

pub fn message(item: Json) -> Message {
    let (role, content) = (role(item), item.get("content"));
    let mut parts = Vec::new();
    match kind(item) {
        Kind::Reasoning => {
            let pieces = item.get("summary").items().chain(content.items());
            parts.push(Part::Reasoning(
                pieces.map(|piece| piece.get("text").str()).collect(),
            ));
        }
        Kind::Call => {
            let arguments = ["arguments", "input", "action", "actions", "operation"]
                .into_iter()
                .fold(Json::ABSENT, |found, key| found.or(item.get(key)));
            let arguments = if arguments.is_string() {
                arguments.string()
            } else {
                arguments.canonical(&[])
            };
            parts.push(Part::Call(ToolCall {
                id: item.get("call_id").string(),
                name: call_name(item),
                arguments,
            }));
        }
        Kind::Output => {
            let call_id = item.get("call_id").or(item.get("id")).string();
            parts.push(Part::Result(parts::result(
                call_id,
                item.get("output").or(item.get("tools")),
                part,
            )));
        }
        Kind::Message => parts::push_content(&mut parts, role, content, part),
        Kind::Other if role == Role::User && content.is_array() => {
            parts::push_content(&mut parts, role, content, part)
        }
        Kind::Other => parts.push(Part::Other(item.canonical(&INCIDENTAL))),
    }
    let name = item.get("type").str();
    Message {
        joins_previous: role == Role::Assistant,
        pinned: name.contains("compaction")
            || matches!(
                &*name,
                "additional_tools" | "tool_search_output" | "mcp_list_tools"
            ),
        ..Message::new(item, role, parts)
    }
}

/// The member of a message's part that holds its words.
pub fn words(block: Json) -> Json {
    block.get("text").or(block.get("refusal"))
}

fn part(block: Json) -> Part {
    if words(block).is_string() {
        Part::Text(words(block).string())
    } else if block.get("image_url").is_string() {
        Part::Image(Image::from_url(&block.get("image_url").str()))
    } else {
        parts::other(block)
    }
}
