//! Reads a request: its class, and what each message says.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::parts::{self, CACHE_MARKER};
use pleat_adapter_sdk::request::{self, Demands};
use pleat_adapter_sdk::types::{
    Head, Image, InsertedCalls, Message, Part, Request, RequestClass, Role, Span, ToolCall,
    ToolResult,
};

pub const COUNT_PATH: &str = "/messages/count_tokens";
pub const CLASS_HEADER: &str = "x-claude-code-request-class";

/// The dialect of a request that turns thinking off.
pub const NO_THINKING: &str = "no-thinking";
/// The trait, and then the dialect, of a model that takes no assistant message without thinking.
pub const NEEDS_REASONING: &str = "needs-reasoning";

const MAX_CACHE_MARKERS: usize = 4;

/// How Claude Code opens its requests for a summary and for a prompt suggestion.
const SIDE_OPENERS: [&str; 2] = ["CRITICAL: Respond with TEXT ONLY", "[SUGGESTION MODE:"];

pub fn parse(head: &Head, body: Json) -> Result<Request> {
    let history: Vec<_> = request::history(body.get("messages"), "messages")?
        .map(message)
        .collect();
    let opening = history
        .iter()
        .take_while(|message| message.role == Role::System);
    let marked = body
        .get("system")
        .items()
        .chain(body.get("tools").items())
        .chain([body]);
    let envelope_markers = marked
        .filter(|holder| holder.get(CACHE_MARKER).is_set())
        .count()
        + opening
            .map(|message| message.cache_markers.len())
            .sum::<usize>();
    let previous = body.get("thread").get("previous_message_id");
    let thinking = body.get("thinking").get("type");
    let mut request = Request {
        dialect: request::dialect([(NO_THINKING, thinking.is("disabled"))]),
        streaming: body.get("stream").is_true(),
        tool_names: body
            .get("tools")
            .items()
            .map(|tool| tool.get("name").or(tool.get("type")).string())
            .collect(),
        max_output_tokens: body.get("max_tokens").u32(),
        inserted_calls: if thinking.is("enabled") {
            InsertedCalls::BeforeFinalTurn
        } else {
            InsertedCalls::Anywhere
        },
        cache_marker_room: MAX_CACHE_MARKERS.saturating_sub(envelope_markers) as u8,
        continues: previous.is_string().then(|| Span::inside_quotes(previous)),
        ..Request::new(head, body.get("model").string(), history)
    };
    request.class = class(head, body, &request);
    Ok(request)
}

fn class(head: &Head, body: Json, request: &Request) -> RequestClass {
    let choice = body.get("tool_choice").get("type");
    let demands = Demands {
        declares_tools: !request.tool_names.is_empty(),
        forces_choice: choice.is_set() && !choice.is("auto"),
        structured_output: body
            .get("output_config")
            .get("format")
            .or(body.get("output_format"))
            .is_set(),
    };
    match head.header(CLASS_HEADER) {
        _ if head.path.ends_with(COUNT_PATH) => RequestClass::Count,
        _ if request.continues.is_some() => RequestClass::Continuation,
        _ if asks_aside(&request.messages) => RequestClass::Side,
        Some("auxiliary") if !demands.declares_tools => RequestClass::Untouched,
        Some("compaction" | "auxiliary") => RequestClass::Side,
        _ => request::class(head, request, &demands),
    }
}

fn asks_aside(messages: &[Message]) -> bool {
    let last = messages
        .iter()
        .rfind(|message| message.role != Role::System)
        .filter(|message| message.role != Role::Assistant);
    let text = last.and_then(|message| {
        message
            .parts
            .iter()
            .rfind(|part| matches!(part, Part::Text(_)))
    });
    matches!(text, Some(Part::Text(text)) if SIDE_OPENERS.iter().any(|opener| text.trim_start().starts_with(opener)))
}

pub fn message(entry: Json) -> Message {
    let content = entry.get("content");
    let role = match &*entry.get("role").str() {
        "assistant" => Role::Assistant,
        "system" | "developer" => Role::System,
        _ if content.items().any(is_result) => Role::Tool,
        _ => Role::User,
    };
    let mut parts = Vec::new();
    parts::push_content(&mut parts, role, content, part);
    let blocks = || {
        content
            .items()
            .flat_map(|block| block.get("content").items().chain([block]))
    };
    let markers = blocks()
        .chain([entry])
        .map(|holder| holder.get(CACHE_MARKER))
        .filter(|marker| marker.is_set());
    let changes_upstream =
        blocks().any(|block| matches!(&*block.get("type").str(), "compaction" | "tool_reference"));
    let changes_settings = role == Role::System && parts::changes_settings(entry, &["clear_at"]);
    let (open_call, late_result) = if role == Role::Assistant {
        unpaired_server_blocks(content)
    } else {
        (false, false)
    };
    Message {
        // A server tool that ends in the next reply ties two steps together.
        pinned: changes_upstream || changes_settings || open_call || late_result,
        wants_only_results: open_call,
        cache_markers: markers.map(|marker| marker.raw().to_owned()).collect(),
        ..Message::new(entry, role, parts)
    }
}

/// Whether a server tool's call lacks its result in this content, and whether a result lacks its call.
fn unpaired_server_blocks(content: Json) -> (bool, bool) {
    let is_server_call = |block: &Json| block.get("type").str().ends_with("_tool_use");
    let calls: Vec<_> = content
        .items()
        .filter(is_server_call)
        .map(|block| block.get("id").str())
        .collect();
    let results: Vec<_> = content
        .items()
        .map(|block| block.get("tool_use_id").str())
        .filter(|id| !id.is_empty())
        .collect();
    (
        calls.iter().any(|id| !results.contains(id)),
        results.iter().any(|id| !calls.contains(id)),
    )
}

pub fn is_result(block: Json) -> bool {
    block.get("type").is("tool_result")
}

/// An image or a document that is not plain text, wherever its bytes are kept.
pub fn is_media(block: Json) -> bool {
    let kind = block.get("type");
    kind.is("image") || (kind.is("document") && plain_text(block.get("source")).is_none())
}

/// The text of a document that holds nothing else.
fn plain_text(source: Json) -> Option<String> {
    let content = source.get("content");
    match &*source.get("type").str() {
        "text" => Some(source.get("data").string()),
        "content" if content.items().all(|block| block.get("type").is("text")) => {
            Some(parts::result(String::new(), content, part).text)
        }
        _ => None,
    }
}

pub fn part(block: Json) -> Part {
    let source = block.get("source");
    match &*block.get("type").str() {
        "text" => Part::Text(block.get("text").string()),
        "thinking" | "redacted_thinking" => Part::Reasoning(block.get("thinking").string()),
        "tool_use" => Part::Call(ToolCall {
            id: block.get("id").string(),
            name: block.get("name").string(),
            arguments: block.get("input").canonical(&[]),
        }),
        "tool_result" => Part::Result(ToolResult {
            is_error: block.get("is_error").is_true(),
            ..parts::result(
                block.get("tool_use_id").string(),
                block.get("content"),
                part,
            )
        }),
        "image" if source.get("data").or(source.get("url")).is_string() => Part::Image(Image {
            media_type: source.get("media_type").string(),
            data: source.get("data").or(source.get("url")).string(),
        }),
        "document" if source.get("type").is("base64") => Part::Image(Image {
            media_type: source.get("media_type").string(),
            data: source.get("data").string(),
        }),
        "document" => plain_text(source).map_or_else(|| parts::other(block), Part::Text),
        _ => parts::other(block),
    }
}
