//! Between the adapter interface's types and the engine's, which knows nothing of WebAssembly.

use pleat_engine::tokens::Usage;
use pleat_engine::tools::Declaration;
use pleat_engine::view::{Content, Entry, Markers, PlacedResult, Reasoning};
use pleat_engine::{
    Class, Image, Input, InsertedCalls, Message, Part, Piece, Ref, Request, Role, RoundOutput,
    ToolCall, ToolResult,
};

use super::request::Builder;
use crate::adapters::{Adapter, wit};

/// Converts both ways between types that have the same name and members on each side.
macro_rules! same_in_wit {
    ($($kind:ident $name:ident $members:tt)*) => {$(
        same_in_wit!(@$kind wit::$name, $name, $members);
        same_in_wit!(@$kind $name, wit::$name, $members);
    )*};
    (@struct $from:ty, $to:ty, { $($field:ident),* $(; list $list:ident)? }) => {
        impl From<$from> for $to {
            fn from(it: $from) -> Self {
                $(let $list = it.$list.into_iter().map(Into::into).collect();)?
                Self { $($field: it.$field.into(),)* $($list)? }
            }
        }
    };
    (@enum $from:ty, $to:ty, { $($variant:ident),* }) => {
        impl From<$from> for $to {
            fn from(it: $from) -> Self {
                type Source = $from;
                match it { $(Source::$variant => Self::$variant),* }
            }
        }
    };
}

same_in_wit! {
    struct Image { media_type, data }
    struct ToolCall { id, name, arguments }
    struct ToolResult { call_id, name, text, is_error; list images }
    enum Role { System, User, Assistant, Tool }
    enum InsertedCalls { Anywhere, AfterUser, BeforeFinalTurn, Never }
    enum Reasoning { Keep, Omit, Stale }
    enum Markers { Keep, Strip, SkipPastLast }
}

/// Why a request that holds only new messages is not folded.
pub const KEPT_UPSTREAM: &str = "the upstream keeps the history";

/// What the adapter tells the engine of a request, or else why pleat does not manage it.
pub fn request(
    request: wit::Request,
    adapter: &Adapter,
    builder: &Builder,
) -> Result<Request, &'static str> {
    let continues = request.continues.is_some();
    Ok(Request {
        class: match request.class {
            wit::RequestClass::Turn => Class::Turn,
            wit::RequestClass::Constrained => Class::Constrained,
            wit::RequestClass::Side => Class::Side,
            wit::RequestClass::Count => Class::Count,
            wit::RequestClass::Rewrite => Class::Rewrite,
            wit::RequestClass::Continuation if continues => Class::Turn,
            wit::RequestClass::Continuation => return Err(KEPT_UPSTREAM),
            // All that changes in it is the id, and the results that are owed.
            wit::RequestClass::Untouched if continues => Class::Rewrite,
            wit::RequestClass::Untouched => return Err("not a turn"),
        },
        model: request.model,
        protocol: adapter.protocol().into(),
        adapter: adapter.digest().into(),
        tool_names: request.tool_names,
        max_output_tokens: request.max_output_tokens,
        envelope_tokens: builder.envelope_tokens,
        envelope_bytes: builder.envelope_bytes(),
        inserted_calls: request.inserted_calls.into(),
        binds_reasoning: request.binds_reasoning,
        cannot_inject_tools: adapter.cannot.inject_tools,
        cannot_forbid_tools: adapter.cannot.forbid_tools,
        cache_marker_room: request.cache_marker_room.into(),
        label: request.label.unwrap_or_default(),
        ..Request::default()
    })
}

/// `left_out` bytes were cut from the body before this message.
pub fn message(message: wit::Message, left_out: u32) -> Message {
    Message {
        span: message.span.start + left_out..message.span.end + left_out,
        role: message.role.into(),
        parts: message.parts.into_iter().map(part).collect(),
        joins_previous: message.joins_previous,
        pinned: message.pinned,
        wants_only_results: message.wants_only_results,
        cache_markers: message.cache_markers,
    }
}

fn part(part: wit::Part) -> Part {
    match part {
        wit::Part::Text(text) => Part::Text(text),
        wit::Part::Reminder(text) => Part::Reminder(text),
        wit::Part::Reasoning(text) => Part::Reasoning(text),
        wit::Part::Other(json) => Part::Other(json),
        wit::Part::Image(image) => Part::Image(image.into()),
        wit::Part::Call(call) => Part::Call(call.into()),
        wit::Part::Result(result) => Part::Result(result.into()),
    }
}

pub fn input(event: wit::Event) -> Result<Input, wit::Failure> {
    Ok(match event {
        wit::Event::Text(wit::Delta { text, frame }) => Input::Piece(Piece::Text { text, frame }),
        wit::Event::Reasoning(wit::Delta { text, frame }) => {
            Input::Piece(Piece::Reasoning { text, frame })
        }
        wit::Event::ToolCall(wit::CallDelta { name, frame }) => {
            Input::Piece(Piece::Call { name, frame })
        }
        wit::Event::Opaque(frame) => Input::Piece(Piece::Opaque(frame)),
        wit::Event::Keepalive => Input::Piece(Piece::Keepalive),
        wit::Event::Usage(usage) => Input::Usage(Usage {
            input: usage.input_tokens,
            cache_read: usage.cache_read_tokens,
            cache_write: usage.cache_write_tokens,
            output: usage.output_tokens,
        }),
        wit::Event::Done(round) => Input::RoundEnded(RoundOutput {
            // It may be written into a later request, where nothing escapes it.
            id: round
                .id
                .replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), ""),
            message: round.message,
            parts: round.parts.into_iter().map(part).collect(),
            is_cut_short: round.stop == wit::Stop::CutShort,
            time: crate::journal::now(),
        }),
        wit::Event::Error(failure) => return Err(failure),
    })
}

pub fn tool(tool: Declaration) -> wit::Tool {
    wit::Tool {
        name: tool.name,
        description: tool.description.into(),
        schema: tool.schema.into(),
    }
}

pub fn entry(entry: &Entry, body: &[u8]) -> wit::Entry {
    let content = match entry.content.clone() {
        Content::Client(client) => wit::Content::Client(wit::ClientEntry {
            message: body[client.span.start as usize..client.span.end as usize].to_vec(),
            tag: client.tag.map(Ref::tag),
            reasoning: client.reasoning.into(),
            markers: client.markers.into(),
            clip: client.clip.map(|clip| wit::Clip {
                keep_bytes: clip.keep_bytes,
                notice: clip.notice(),
            }),
            answers: answers(client.answers),
        }),
        Content::Round(round) => wit::Content::Round(wit::RoundEntry {
            message: round.message.to_string(),
            lead: round.lead,
            reasoning: round.reasoning.into(),
            calls: round.calls,
        }),
        Content::Call(call) => wit::Content::Call((*call).into()),
        Content::Answers(results) => wit::Content::Answers(answers(results)),
        Content::Text { role, text } => {
            let role = match role {
                Role::System => wit::Role::System,
                Role::Assistant => wit::Role::Assistant,
                Role::User | Role::Tool => wit::Role::User,
            };
            wit::Content::Text(wit::TextEntry {
                role,
                text: text.to_string(),
            })
        }
    };
    let notes = entry.notes.iter().map(ToString::to_string).collect();
    wit::Entry {
        content,
        notes,
        cache_marker: entry.cache_marker.as_deref().map(Into::into),
    }
}

fn answers(results: Vec<PlacedResult>) -> Vec<wit::Answer> {
    let answer = |placed: PlacedResult| wit::Answer {
        position: placed.position,
        result: placed.result.into(),
    };
    results.into_iter().map(answer).collect()
}
