//! Each adapter's reading and building of requests, and its reading and writing of responses.

use pleat_adapter_sdk::Adapter;
use pleat_adapter_sdk::bindings::exports::pleat::adapter::adapter::{Guest, GuestReply};
use pleat_adapter_sdk::glue::{Component, Reply};
use pleat_adapter_sdk::testing;
use pleat_adapter_sdk::types::{
    Clip, Completion, Entry, Envelope, Event, Head, Markers, Piece, Reasoning, Role, Tool,
};

use crate::sdk::is_json;

/// Whatever an adapter reads, it builds into valid JSON under any edits, or refuses to.
pub fn request(input: &[u8]) {
    read_and_build::<anthropic::Anthropic>(input);
    read_and_build::<chat::Chat>(input);
    read_and_build::<responses::Responses>(input);
    read_and_build::<gemini::Gemini>(input);
}

/// The events do not depend on where the chunks end, and a finished round can be replayed.
pub fn stream(input: &[u8]) {
    relay::<anthropic::Anthropic>(input);
    relay::<chat::Chat>(input);
    relay::<responses::Responses>(input);
    relay::<gemini::Gemini>(input);
}

fn join(pieces: &[Piece], source: &[u8]) -> Vec<u8> {
    let bytes = pieces.iter().flat_map(|piece| match piece {
        Piece::Copy(span) => &source[span.start as usize..span.end as usize],
        Piece::Literal(bytes) => bytes.as_slice(),
    });
    bytes.copied().collect()
}

/// An entry builds to any number of values with commas between them.
fn build<A: Adapter>(dialect: &str, entry: &Entry, source: &[u8]) {
    if let Ok(pieces) = A::build_entry(dialect, entry) {
        let built = [b"[", &join(&pieces, source)[..], b"]"].concat();
        assert!(is_json(&built), "{}", String::from_utf8_lossy(&built));
    }
}

/// Returns how many messages were read.
pub fn read_and_build<A: Adapter>(body: &[u8]) -> usize {
    let head = Head {
        path: "/model:streamGenerateContent".into(),
        headers: Vec::new(),
        query: Vec::new(),
    };
    let request = Component::<A>::parse_request(head, body.into());
    let Some(request) = request.ok().filter(|request| !request.messages.is_empty()) else {
        return 0;
    };
    let (mut random, mut end) = (fastrand::Rng::with_seed(body.len() as u64), 0);
    for message in &request.messages {
        assert!(end <= message.span.start && message.span.start < message.span.end);
        end = message.span.end;
        let source = &body[message.span.start as usize..end as usize];
        let mut entry = testing::client(str::from_utf8(source).unwrap(), |entry| {
            entry.tag =
                (random.bool() && message.role != Role::Assistant).then(|| "<acp m00001>\n".into());
            entry.reasoning =
                [Reasoning::Keep, Reasoning::Omit, Reasoning::Stale][random.usize(..3)];
            entry.markers =
                [Markers::Keep, Markers::Strip, Markers::SkipPastLast][random.usize(..3)];
            entry.clip = random.bool().then(|| Clip {
                keep_bytes: random.u32(..12),
                notice: "clipped".into(),
            });
            if message.role == Role::Tool && random.bool() {
                entry
                    .answers
                    .push(testing::answer(random.u32(..3), "call_own"));
            }
        });
        entry.notes.extend(random.bool().then(|| "A note.".into()));
        entry.cache_marker = message.cache_markers.first().cloned();
        build::<A>(&request.dialect, &entry, source);
    }

    let history = request.messages[0].span;
    let body = [&body[..history.end as usize], &body[end as usize..]].concat();
    let envelope = Envelope {
        body: body.clone(),
        history,
        prompt: Some("The prompt.".into()),
        tools: vec![Tool {
            name: "compress".into(),
            description: "Folds.".into(),
            schema: r#"{"type":"object"}"#.into(),
        }],
        forbid_tools: random.bool(),
    };
    if let Ok(layout) = Component::<A>::build_request(envelope) {
        let built = [
            join(&layout.before, &body),
            b"{}".into(),
            join(&layout.after, &body),
        ]
        .concat();
        assert!(is_json(&built), "{}", String::from_utf8_lossy(&built));
    }
    request.messages.len()
}

/// The events up to the round's end, or none if the adapter gives up.
fn read<A: Adapter>(reply: &Reply<A>, input: &[u8], size: usize) -> Option<Vec<Event>> {
    reply.begin_round(String::new());
    let chunks = input.chunks(size).map(|chunk| (chunk, false));
    let mut events = Vec::new();
    for (chunk, is_end) in chunks.chain([(&[][..], true)]) {
        events.extend(reply.parse_stream(chunk.into(), is_end, false).ok()?.events);
        if matches!(events.last(), Some(Event::Done(_) | Event::Error(_))) {
            break;
        }
    }
    Some(events)
}

/// All that the client is sent for two rounds of `input`, with the text and reasoning in them.
fn sent<A: Adapter>(
    input: &[u8],
    streaming: bool,
    may_pass: bool,
) -> Option<(Vec<u8>, String, String)> {
    let reply = Reply::<A>::new(String::new(), streaming, vec!["compress".into()]);
    let (mut bytes, mut text, mut reasoning) = (Vec::new(), String::new(), String::new());
    for _ in 0..2 {
        reply.begin_round(String::new());
        let chunks = input
            .chunks(7 * crate::piece_size(input))
            .map(|chunk| (chunk, false));
        for (chunk, is_end) in chunks.chain([(&[][..], true)]) {
            let parsed = reply.parse_stream(chunk.into(), is_end, may_pass).ok()?;
            if let Some(passed) = parsed.passed {
                assert!(may_pass && !passed.text.contains('<'));
                bytes.extend(passed.bytes);
                text += &passed.text;
                reasoning += &passed.reasoning;
            }
            for event in parsed.events {
                match &event {
                    Event::Text(delta) => text += &delta.text,
                    Event::Reasoning(delta) => reasoning += &delta.text,
                    _ => {}
                }
                bytes.extend(emit(&reply, event));
            }
        }
    }
    Some((bytes, text, reasoning))
}

fn emit<A: Adapter>(reply: &Reply<A>, event: Event) -> Vec<u8> {
    match event {
        Event::Text(delta) => reply.emit_text(delta),
        Event::Reasoning(delta) => reply.emit_reasoning(delta),
        Event::ToolCall(delta) if delta.name != "compress" => reply.emit_tool_call(delta),
        Event::Opaque(frame) => reply.emit_opaque(frame),
        Event::Keepalive => reply.emit_keepalive(),
        _ => Vec::new(),
    }
}

/// A finished round whose events all come back reaches the client as it came.
fn relay_unchanged<A: Adapter>(input: &[u8]) {
    let streaming = match input.trim_ascii_start().first() {
        Some(b'[') => return,
        first => first != Some(&b'{'),
    };
    let reply = Reply::<A>::new(String::new(), streaming, Vec::new());
    let events = read(&reply, input, usize::MAX).unwrap_or_default();
    let is_hidden =
        |event: &Event| matches!(event, Event::ToolCall(call) if call.name == "compress");
    if !matches!(events.last(), Some(Event::Done(_))) || events.iter().any(is_hidden) {
        return;
    }
    let mut sent: Vec<_> = (events.into_iter())
        .flat_map(|event| emit(&reply, event))
        .collect();
    sent.extend(reply.emit_completion(Completion {
        earlier_output_tokens: 0,
    }));
    // Only an unfinished line after the ending may be left out.
    assert!(input.starts_with(&sent) && (sent == input || !input.ends_with(b"\n")));
}

/// Returns whether the round ended cleanly.
pub fn relay<A: Adapter>(input: &[u8]) -> bool {
    Component::<A>::classify_error(400, input.into());
    relay_unchanged::<A>(input);
    let streaming = input.len().is_multiple_of(2);
    assert_eq!(
        sent::<A>(input, streaming, true),
        sent::<A>(input, streaming, false)
    );
    let [reply, twin] = [(); 2].map(|()| Reply::<A>::new(String::new(), streaming, Vec::new()));
    let Some(events) = read(&reply, input, usize::MAX) else {
        return false;
    };
    assert_eq!(
        Some(&events),
        read(&twin, input, crate::piece_size(input)).as_ref()
    );
    for event in events {
        match event {
            Event::Error(failure) => {
                assert!((400..600).contains(&failure.status));
                let error = reply.emit_error(failure, streaming);
                assert!(streaming || is_json(&error));
            }
            Event::Done(round) => {
                for reasoning in [Reasoning::Keep, Reasoning::Omit, Reasoning::Stale] {
                    build::<A>(
                        "",
                        &testing::round(&round.message, "Lead.", reasoning, &[None]),
                        &[],
                    );
                }
                reply.emit_marker("[pleat] folded".into());
                let ending = reply.emit_completion(Completion {
                    earlier_output_tokens: 7,
                });
                assert!(
                    streaming || is_json(&ending),
                    "{}",
                    String::from_utf8_lossy(&ending)
                );
                return true;
            }
            event => drop(emit(&reply, event)),
        }
    }
    false
}
