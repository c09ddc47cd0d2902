//! Reads a request: its class, and what each item says.

use pleat_adapter_sdk::json::{Document, Json};
use pleat_adapter_sdk::request::{self, Demands};
use pleat_adapter_sdk::types::{
    Head, Image, Message, Part, Request, RequestClass, Role, Span, ToolCall,
};
use pleat_adapter_sdk::{Result, parts};

use crate::frames::OWN_ID_PREFIX;

pub const COUNT_PATH: &str = "/responses/input_tokens";
pub const COMPACT_PATH: &str = "/responses/compact";
pub const TURN_HEADER: &str = "x-codex-turn-metadata";

/// The dialect of a request whose whole history is one string.
pub const STRING_INPUT: &str = "string-input";
/// The dialect of a request whose response the upstream does not keep.
pub const UNSTORED: &str = "unstored";
/// The dialect of a client that continues whole responses, and so sends no items back.
pub const CONTINUES: &str = "continues";
/// The namespace of calls that name none.
pub const DEFAULT_NAMESPACE: &str = "functions";

/// Members that clients drop or change when they send an item back.
const INCIDENTAL: [&str; 3] = ["id", "status", "internal_chat_message_metadata_passthrough"];

/// Members of a message that only says something.
const PLAIN_MEMBERS: [&str; 5] = ["type", "phase", INCIDENTAL[0], INCIDENTAL[1], INCIDENTAL[2]];

pub fn parse(head: &Head, body: Json) -> Result<Request> {
    let input = body.get("input");
    let previous = body.get("previous_response_id");
    let history: Vec<_> = if input.is_string() {
        let mut parts = Vec::new();
        parts::push_text(&mut parts, Role::User, input.string());
        vec![Message::new(input, Role::User, parts)]
    } else if input.is_set() {
        // Left out of the history, such a reference does not go upstream, where it would be refused.
        let is_known = |item: &Json| !(has_own_id(*item) && kind(*item) == Kind::Reference);
        let trigger = compaction_trigger(body);
        request::history(input, "input")?
            .filter(|&item| item != trigger)
            .filter(is_known)
            .map(message)
            .collect()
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
        dialect: request::dialect([
            (STRING_INPUT, opens_with_string(body)),
            (UNSTORED, body.get("store").raw() == "false"),
            (CONTINUES, previous.is_string()),
        ]),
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
    } else if is_aside || compaction_trigger(body).exists() {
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

/// It must stay the last item, also after hidden rounds, so it belongs to the envelope.
fn compaction_trigger(body: Json) -> Json {
    let last = body.get("input").items().last();
    last.filter(|item| item.get("type").is("compaction_trigger"))
        .unwrap_or(Json::ABSENT)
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
    /// The id of an item that the upstream keeps.
    Reference,
    Other,
}

pub fn kind(item: Json) -> Kind {
    let awaits_client = || item.get("call_id").is_string() && !item.get("execution").is("server");
    match &*item.get("type").str() {
        "message" => Kind::Message,
        "" if item.get("role").is_set() => Kind::Message,
        "item_reference" => Kind::Reference,
        "" if item.get("id").is_string() => Kind::Reference,
        "reasoning" => Kind::Reasoning,
        "program_output" => Kind::Other,
        "function_call" | "custom_tool_call" => Kind::Call,
        kind if kind.ends_with("_call") && awaits_client() => Kind::Call,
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

pub fn has_own_id(item: Json) -> bool {
    item.get("id").str().starts_with(OWN_ID_PREFIX)
}

/// The start of an item's id, which is all that a reference tells of its type.
pub fn id_prefix(item: Json) -> String {
    item.get("id")
        .str()
        .split('_')
        .next()
        .unwrap_or_default()
        .to_owned()
}

fn role(item: Json, kind: Kind, name: &str) -> Role {
    match (kind, name, &*item.get("role").str()) {
        (Kind::Reasoning | Kind::Call, ..) | (_, _, "assistant") => Role::Assistant,
        (Kind::Output, ..) | (_, "mcp_approval_response", _) => Role::Tool,
        (_, "additional_tools", _) | (_, _, "system" | "developer") => Role::System,
        _ if name.ends_with("_update") => Role::System,
        _ if name.ends_with("_call") || name.ends_with("_output") || name.starts_with("mcp_") => {
            Role::Assistant
        }
        // Of the types that nobody knows, those with an id and no words come from the upstream.
        (Kind::Other, ..)
            if item.get("id").is_string()
                && !item.get("content").is_set()
                && !name.contains("compaction") =>
        {
            Role::Assistant
        }
        _ => Role::User,
    }
}

/// Stands for the item that it names, with nothing in it.
fn reference(item: Json) -> Message {
    let prefix = id_prefix(item);
    let mut parts = match prefix.as_str() {
        "fco" | "ctco" => {
            let result = parts::result(String::new(), Json::ABSENT, part);
            return Message::new(item, Role::Tool, vec![Part::Result(result)]);
        }
        "rs" => vec![Part::Reasoning(String::new())],
        "fc" | "ctc" | "lsh" | "sh" | "apc" | "cu" => vec![Part::Call(ToolCall {
            id: String::new(),
            name: String::new(),
            arguments: String::new(),
        })],
        _ => Vec::new(),
    };
    parts.push(parts::item_id(&item.get("id").str()));
    Message {
        joins_previous: true,
        // The types that are pinned when they stand in full.
        pinned: matches!(prefix.as_str(), "cmp" | "tso" | "mcpl" | "cm" | "cmo"),
        ..Message::new(item, Role::Assistant, parts)
    }
}

pub fn message(item: Json) -> Message {
    let (kind, name) = (kind(item), item.get("type").str());
    let (role, content) = (role(item, kind, &name), item.get("content"));
    let mut parts = Vec::new();
    match kind {
        Kind::Reference => return reference(item),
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
    let id = item.get("id");
    if role == Role::Assistant && id.is_string() && !id.is_empty() && !has_own_id(item) {
        parts.push(parts::item_id(&id.str()));
    }
    let changes_settings = role == Role::System
        && (kind != Kind::Message || parts::changes_settings(item, &PLAIN_MEMBERS));
    Message {
        joins_previous: role == Role::Assistant,
        // A program and its output can be several replies apart.
        pinned: changes_settings
            || name.contains("compaction")
            || matches!(
                &*name,
                "tool_search_output" | "mcp_list_tools" | "program" | "program_output"
            ),
        ..Message::new(item, role, parts)
    }
}

/// The member of a message's part that holds its words.
pub fn words(block: Json) -> Json {
    block.get("text").or(block.get("refusal"))
}

/// An image or a file that is not plain text, wherever its bytes are kept.
pub fn is_media(block: Json) -> bool {
    let kind = block.get("type");
    kind.is("input_image") || (kind.is("input_file") && !matches!(part(block), Part::Text(_)))
}

pub fn part(block: Json) -> Part {
    if words(block).is_string() {
        Part::Text(words(block).string())
    } else if block.get("image_url").is_string() {
        Part::Image(Image::from_url(&block.get("image_url").str()))
    } else if block.get("file_data").is_string() {
        parts::attachment(Image::from_file_data(&block.get("file_data").str()))
    } else {
        parts::other(block)
    }
}
