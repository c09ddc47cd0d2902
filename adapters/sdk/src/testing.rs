//! Drives an adapter natively, the way the host does, for its unit tests. Failures panic.

use std::fmt::Display;

use crate::bindings::exports::pleat::adapter::adapter::{Guest, GuestReply};
use crate::glue::{Component, Reply};
use crate::types::{
    Answer, ClientEntry, Clip, Completion, Content, Entry, Envelope, Event, Failure, Head, Image,
    Markers, Piece, Reasoning, Request, Round, RoundEntry, Tool, ToolResult,
};
use crate::{Adaptation, Adapter};

pub fn parse<A: Adapter>(path: &str, headers: &[(&str, &str)], body: &str) -> Request {
    let headers = headers
        .iter()
        .map(|&(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    let head = Head {
        path: path.to_owned(),
        headers,
        query: Vec::new(),
    };
    Component::<A>::parse_request(head, body.into()).expect("the request does not parse")
}

/// What `request` comes to for a model with `traits`.
pub fn adapt<A: Adapter>(request: Request, traits: &[&str]) -> Adaptation {
    let mut adaptation = Adaptation {
        dialect: request.dialect,
        inserted_calls: request.inserted_calls,
        takes_system_entries: false,
    };
    A::adapt(
        &mut adaptation,
        &Vec::from_iter(traits.iter().map(|&name| name.to_owned())),
    );
    adaptation
}

/// An entry for one of the client's messages, with the edits that `edit` asks for.
pub fn client(message: &str, edit: impl FnOnce(&mut ClientEntry)) -> Entry {
    let mut client = ClientEntry {
        message: message.into(),
        tag: None,
        reasoning: Reasoning::Keep,
        markers: Markers::Keep,
        clip: None,
        answers: Vec::new(),
    };
    edit(&mut client);
    entry(Content::Client(client))
}

/// An entry for one of the client's messages, cut to `keep_bytes` with the notice `[cut]`.
pub fn clipped(message: &impl Display, keep_bytes: u32) -> Entry {
    client(&message.to_string(), |client| {
        let notice = "[cut]".to_owned();
        client.clip = Some(Clip { keep_bytes, notice });
    })
}

/// A document that holds only a PDF's first bytes.
pub fn pdf() -> Image {
    Image::from_file_data("JVBERi0=")
}

/// An answer to the call `a` that comes with [`pdf`].
pub fn answer_with_pdf() -> Entry {
    let mut answer = answer(0, "a");
    answer.result.images.push(pdf());
    entry(Content::Answers(vec![answer]))
}

pub fn round(message: &str, lead: &str, reasoning: Reasoning, calls: &[Option<&str>]) -> Entry {
    let calls = calls.iter().map(|id| id.map(str::to_owned)).collect();
    entry(Content::Round(RoundEntry {
        message: message.to_owned(),
        lead: lead.to_owned(),
        reasoning,
        calls,
    }))
}

pub fn entry(content: Content) -> Entry {
    Entry {
        content,
        notes: Vec::new(),
        cache_marker: None,
    }
}

/// The result `ok` of a call to `compress`.
pub fn answer(position: u32, call_id: &str) -> Answer {
    let result = ToolResult {
        call_id: call_id.to_owned(),
        name: "compress".to_owned(),
        text: "ok".to_owned(),
        images: Vec::new(),
        is_error: false,
    };
    Answer { position, result }
}

pub fn build_entry<A: Adapter>(dialect: &str, entry: &Entry) -> String {
    let source = if let Content::Client(client) = &entry.content {
        client.message.as_slice()
    } else {
        &[]
    };
    let built = Component::<A>::build_entries(dialect.to_owned(), vec![entry.clone()]);
    join(&built.expect("the entry does not build")[0], source)
}

/// Builds `body` around `entries`, with the prompt `PROMPT` and one tool, `compress`.
pub fn build_request<A: Adapter>(body: &str, entries: &[&str], forbid_tools: bool) -> String {
    let messages = parse::<A>("", &[], body).messages;
    let history = messages[0].span;
    let body = [
        &body[..history.end as usize],
        &body[messages[messages.len() - 1].span.end as usize..],
    ]
    .concat();
    let tool = Tool {
        name: "compress".to_owned(),
        description: "Folds.".to_owned(),
        schema: r#"{"type":"object"}"#.to_owned(),
    };
    let envelope = Envelope {
        body: body.clone().into(),
        history,
        prompt: Some("PROMPT".to_owned()),
        tools: vec![tool],
        forbid_tools,
    };
    let layout = Component::<A>::build_request(envelope).expect("the request does not build");
    let entries = entries.join(&String::from_utf8_lossy(&layout.separator));
    join(&layout.before, body.as_bytes()) + &entries + &join(&layout.after, body.as_bytes())
}

fn join(pieces: &[Piece], source: &[u8]) -> String {
    let bytes = pieces.iter().flat_map(|piece| match piece {
        Piece::Copy(span) => &source[span.start as usize..span.end as usize],
        Piece::Literal(bytes) => bytes.as_slice(),
    });
    String::from_utf8(bytes.copied().collect()).expect("the pieces are not UTF-8")
}

/// One response to a client, for which calls to `compress` are hidden.
pub struct Response<A> {
    reply: Reply<A>,
    sent: Vec<u8>,
}

impl<A: Adapter> Response<A> {
    pub fn new(dialect: &str, streaming: bool) -> Self {
        Self {
            reply: Reply::new(dialect.to_owned(), streaming, Vec::new()),
            sent: Vec::new(),
        }
    }

    /// Begins a round and reads it a byte at a time.
    pub fn read(&mut self, upstream: &str) -> Vec<Event> {
        self.reply.begin_round(String::new());
        let chunks = upstream
            .bytes()
            .map(|byte| (vec![byte], false))
            .chain([(Vec::new(), true)]);
        chunks
            .flat_map(|(bytes, end)| {
                self.reply
                    .parse_stream(bytes, end, false)
                    .expect("the response does not parse")
                    .events
            })
            .collect()
    }

    pub fn emit(&mut self, event: Event) {
        self.sent.extend(match event {
            Event::Text(delta) => self.reply.emit_text(delta),
            Event::Reasoning(delta) => self.reply.emit_reasoning(delta),
            Event::ToolCall(delta) if delta.name != "compress" => self.reply.emit_tool_call(delta),
            Event::Opaque(frame) => self.reply.emit_opaque(frame),
            Event::Keepalive => self.reply.emit_keepalive(),
            _ => Vec::new(),
        });
    }

    /// Reads a round and emits its events. Returns the round if it ended cleanly.
    pub fn play(&mut self, upstream: &str) -> Option<Round> {
        let mut events = self.read(upstream);
        let done = events.pop_if(|event| matches!(event, Event::Done(_)));
        events.into_iter().for_each(|event| self.emit(event));
        if let Some(Event::Done(round)) = done {
            Some(round)
        } else {
            None
        }
    }

    pub fn marker(&mut self, line: &str) {
        self.sent.extend(self.reply.emit_marker(line.to_owned()));
    }

    /// All that the client got.
    pub fn complete(self, earlier_output_tokens: u32) -> String {
        let ending = self.reply.emit_completion(Completion {
            earlier_output_tokens,
        });
        String::from_utf8_lossy(&[self.sent, ending].concat()).into_owned()
    }

    /// All that the client got.
    pub fn fail(self, failure: Failure, in_stream: bool) -> String {
        let ending = self.reply.emit_error(failure, in_stream);
        String::from_utf8_lossy(&[self.sent, ending].concat()).into_owned()
    }
}
