//! Reads the client's request and builds the upstream's. A `Splice` edits some values and copies
//! the rest, so fields that this adapter has never heard of survive.

use pleat_adapter_sdk::content::{self, NOTE_GAP};
use pleat_adapter_sdk::json::{Document, Json, Splice, quote};
use pleat_adapter_sdk::types::{
    Answer, ClientEntry, Content, Entry, Envelope, Head, Layout, Message, Part, Piece, Request,
    Role, RoundEntry, ToolCall,
};
use pleat_adapter_sdk::{Result, parts, request};

pub fn parse(head: &Head, body: Json) -> Result<Request> {
    let history = request::history(body.get("messages"), "messages")?.map(message);
    let tools = body.get("tools").items();
    Ok(Request {
        streaming: body.get("stream").is_true(),
        tool_names: tools.map(|tool| tool.get("name").string()).collect(),
        ..Request::new(head, body.get("model").string(), history)
    })
}

/// Says what a message holds, in no protocol's terms.
pub fn message(entry: Json) -> Message {
    let content = entry.get("content");
    let role = match &*entry.get("role").str() {
        "assistant" => Role::Assistant,
        "tool" => Role::Tool,
        _ => Role::User,
    };
    let mut said = Vec::new();
    if role == Role::Tool {
        let call_id = entry.get("call_id").string();
        said.push(Part::Result(parts::result(call_id, content, parts::other)));
    } else {
        parts::push_text(&mut said, role, content.string());
    }
    said.extend(entry.get("calls").items().map(|call| {
        Part::Call(ToolCall {
            id: call.get("id").string(),
            name: call.get("name").string(),
            arguments: call.get("arguments").canonical(&[]),
        })
    }));
    Message::new(entry, role, said)
}

/// Writes one entry of the history that the upstream will see.
pub fn build_entry(entry: &Entry) -> Result<Vec<Piece>> {
    let mut messages = match &entry.content {
        Content::Client(client) => edit(client)?,
        Content::Round(round) => replay(round)?,
        Content::Answers(answers) => content::in_call_order(answers).map(result).collect(),
        Content::Call(call) => {
            let (id, name, arguments) = (quote(&call.id), quote(&call.name), &call.arguments);
            let call = format!(r#"{{"id":{id},"name":{name},"arguments":{arguments}}}"#);
            vec![format!(
                r#"{{"role":"assistant","content":"","calls":[{call}]}}"#
            )]
        }
        Content::Text(said) if said.role == Role::Assistant => vec![say("assistant", &said.text)],
        Content::Text(said) => vec![say("user", &said.text)],
    };
    messages.extend(entry.notes.iter().map(|note| say("user", note)));
    Ok(Piece::entries(&messages))
}

fn say(role: &str, text: &str) -> String {
    format!(r#"{{"role":"{role}","content":{}}}"#, quote(text))
}

fn result(answer: &Answer) -> String {
    let (call_id, text) = (quote(&answer.result.call_id), quote(&answer.result.text));
    format!(r#"{{"role":"tool","call_id":{call_id},"content":{text}}}"#)
}

/// One of the client's own messages, with the host's edits.
fn edit(client: &ClientEntry) -> Result<Vec<String>> {
    let document = Document::from_bytes(&client.message)?;
    let message = document.root();
    let mut splice = Splice::new(message);
    let text = content::Content {
        owner: message,
        key: "content",
        text_type: "",
    };
    let has_text = text.remove_markers(&mut splice, client.markers, |_| true);
    if let Some(clip) = client
        .clip
        .as_ref()
        .filter(|_| message.get("role").is("tool"))
    {
        content::clip(&mut splice, &text.texts(), clip);
    }
    if let Some(tag) = &client.tag {
        text.prepend(&mut splice, tag);
    }
    let kept = (has_text || !message.get("calls").is_empty()).then(|| splice.text());
    Ok(kept
        .into_iter()
        .chain(client.answers.iter().map(result))
        .collect())
}

/// A reply that the client never saw as such, from `Round::message`.
fn replay(round: &RoundEntry) -> Result<Vec<String>> {
    let document = Document::parse(&round.message)?;
    let message = document.root().first();
    let mut splice = Splice::new(message);
    splice.prepend_text(message.get("content"), &round.lead);
    for (call, id) in message.get("calls").items().zip(&round.calls) {
        match id {
            Some(id) => content::keep_call(&mut splice, call, "id", id),
            None => splice.remove(call),
        }
    }
    let has_text = !round.lead.is_empty() || !message.get("content").is_empty();
    let is_left = has_text || round.calls.iter().any(Option::is_some);
    Ok(is_left.then(|| splice.text()).into_iter().collect())
}

/// Adds pleat's prompt and tools to everything that stands around the history.
pub fn build(envelope: &Envelope, body: Json) -> Result<Layout> {
    let mut splice = Splice::new(body);
    if let Some(prompt) = &envelope.prompt {
        match body.get("system") {
            system if system.is_string() => {
                splice.append_text(system, &[NOTE_GAP, prompt].concat())
            }
            _ => splice.set(body, "system", quote(prompt)),
        }
    }
    let tools = envelope.tools.iter().map(|tool| {
        let (name, description, schema) =
            (quote(&tool.name), quote(&tool.description), &tool.schema);
        format!(r#"{{"name":{name},"description":{description},"parameters":{schema}}}"#)
    });
    splice.extend(body, "tools", &tools.collect::<Vec<_>>());
    if envelope.forbid_tools {
        splice.set(body, "tool_choice", quote("none"));
    }
    splice.layout(envelope.history)
}
