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
        inserted_calls: match request.inserted_calls {
            wit::InsertedCalls::Anywhere => InsertedCalls::Anywhere,
            wit::InsertedCalls::AfterUser => InsertedCalls::AfterUser,
            wit::InsertedCalls::BeforeFinalTurn => InsertedCalls::BeforeFinalTurn,
            wit::InsertedCalls::Never => InsertedCalls::Never,
        },
        binds_reasoning: request.binds_reasoning,
        cache_marker_room: request.cache_marker_room.into(),
        label: request.label.unwrap_or_default(),
        ..Request::default()
    })
}

/// `left_out` bytes were cut from the body before this message.
pub fn message(message: wit::Message, left_out: u32) -> Message {
    Message {
        span: message.span.start + left_out..message.span.end + left_out,
        role: match message.role {
            wit::Role::System => Role::System,
            wit::Role::User => Role::User,
            wit::Role::Assistant => Role::Assistant,
            wit::Role::Tool => Role::Tool,
        },
        parts: message.parts.into_iter().map(part).collect(),
        joins_previous: message.joins_previous,
        pinned: message.pinned,
        wants_only_results: message.wants_only_results,
        cache_markers: message.cache_markers,
    }
}

fn part(part: wit::Part) -> Part {
    let image = |wit::Image { media_type, data }| Image { media_type, data };
    match part {
        wit::Part::Text(text) => Part::Text(text),
        wit::Part::Reminder(text) => Part::Reminder(text),
        wit::Part::Reasoning(text) => Part::Reasoning(text),
        wit::Part::Other(json) => Part::Other(json),
        wit::Part::Image(wire) => Part::Image(image(wire)),
        wit::Part::Call(wit::ToolCall {
            id,
            name,
            arguments,
        }) => Part::Call(ToolCall {
            id,
            name,
            arguments,
        }),
        wit::Part::Result(wit::ToolResult {
            call_id,
            name,
            text,
            images,
            is_error,
        }) => Part::Result(ToolResult {
            call_id,
            name,
            text,
            images: images.into_iter().map(image).collect(),
            is_error,
        }),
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
            reasoning: reasoning(client.reasoning),
            markers: match client.markers {
                Markers::Keep => wit::Markers::Keep,
                Markers::Strip => wit::Markers::Strip,
                Markers::SkipPastLast => wit::Markers::SkipPastLast,
            },
            clip: client.clip.map(|clip| wit::Clip {
                keep_bytes: clip.keep_bytes,
                notice: clip.notice(),
            }),
            answers: answers(client.answers),
        }),
        Content::Round(round) => wit::Content::Round(wit::RoundEntry {
            message: round.message.to_string(),
            lead: round.lead,
            reasoning: reasoning(round.reasoning),
            calls: round.calls,
        }),
        Content::Call(call) => wit::Content::Call(wit::ToolCall {
            id: call.id,
            name: call.name,
            arguments: call.arguments,
        }),
        Content::Answers(results) => wit::Content::Answers(answers(results)),
        Content::Text { role, text } => {
            let role = if role == Role::Assistant {
                wit::Role::Assistant
            } else {
                wit::Role::User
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

fn reasoning(reasoning: Reasoning) -> wit::Reasoning {
    match reasoning {
        Reasoning::Keep => wit::Reasoning::Keep,
        Reasoning::Omit => wit::Reasoning::Omit,
        Reasoning::Stale => wit::Reasoning::Stale,
    }
}

fn answers(results: Vec<PlacedResult>) -> Vec<wit::Answer> {
    let answer = |PlacedResult {
                      position,
                      result:
                          ToolResult {
                              call_id,
                              name,
                              text,
                              images,
                              is_error,
                          },
                  }| {
        let images = images
            .into_iter()
            .map(|Image { media_type, data }| wit::Image { media_type, data })
            .collect();
        wit::Answer {
            position,
            result: wit::ToolResult {
                call_id,
                name,
                text,
                images,
                is_error,
            },
        }
    };
    results.into_iter().map(answer).collect()
}
