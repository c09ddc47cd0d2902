//! Builds the messages of the live view. Notes go inside a message, since some chat templates
//! refuse a role that repeats.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::content::{self, NOTE_GAP};
use pleat_adapter_sdk::json::{Document, Json, Merged, Splice, quote};
use pleat_adapter_sdk::markers;
use pleat_adapter_sdk::types::{
    Answer, ClientEntry, Content, Entry, Piece, Reasoning, Role, RoundEntry, ToolCall,
};

use crate::request::role;

const DOCUMENT_LEFT_OUT: &str = "[A document is left out, since Ollama takes only images.]";

pub fn build(entry: &Entry) -> Result<Vec<Piece>> {
    let notes = &entry.notes;
    let messages = match &entry.content {
        Content::Client(client) => return edit_client(client, notes),
        Content::Round(round) => replay(round)?.into_iter().collect(),
        Content::Call(call) => vec![call_message(call)],
        Content::Answers(answers) => (1..)
            .zip(content::in_call_order(answers))
            .map(|(nth, answer)| result(answer, if nth == answers.len() { notes } else { &[] }))
            .collect(),
        Content::Text(said) => {
            let role = match said.role {
                Role::Assistant => "assistant",
                _ => "user",
            };
            let text = Some(paragraphs(&said.text, notes)).filter(|text| !text.is_empty());
            let message =
                |text: String| format!(r#"{{"role":"{role}","content":{}}}"#, quote(&text));
            text.map(message).into_iter().collect()
        }
    };
    Ok(Piece::entries(&messages))
}

fn paragraphs(text: &str, more: &[String]) -> String {
    let all = [text].into_iter().chain(more.iter().map(String::as_str));
    Vec::from_iter(all.filter(|text| !text.is_empty())).join(NOTE_GAP)
}

fn content_of(owner: Json) -> content::Content {
    content::Content {
        owner,
        key: "content",
        text_type: "",
    }
}

fn edit_client(client: &ClientEntry, notes: &[String]) -> Result<Vec<Piece>> {
    let document = Document::from_bytes(&client.message)?;
    let message = document.root();
    let (content, images) = (message.get("content"), message.get("images"));
    let mut splice = Splice::new(message);

    let original = content.str();
    let mut text = markers::apply(client.markers, &original);
    let loses_thinking = client.reasoning != Reasoning::Keep && message.get("thinking").is_set();
    if loses_thinking {
        splice.unset(message, "thinking");
    }
    if (loses_thinking || text != original)
        && text.trim().is_empty()
        && message.get("tool_calls").is_empty()
    {
        return Ok(Vec::new());
    }
    let mut added = Vec::new();
    if let Some(clip) = &client.clip {
        if let Some(cut) = clip.cut(&text).filter(|_| role(message) == Role::Tool) {
            text = cut.into();
        }
        if !images.is_empty() {
            added.extend(images.items().map(|_| clip.notice.clone()));
            splice.unset(message, "images");
        }
    }
    added.extend_from_slice(notes);
    let tag = client.tag.as_deref().unwrap_or_default();
    if content.is_string() {
        // Only what changes is written anew, so the rest keeps the client's escapes.
        splice.replace_text(content, &text);
        splice.prepend_text(content, tag);
        for paragraph in &added {
            content_of(message).append(&mut splice, paragraph);
        }
    } else if !tag.is_empty() || !added.is_empty() {
        splice.set(message, "content", quote(&paragraphs(tag, &added)));
    }

    // Most chat templates pair results with calls by their order. This is the step's first result.
    let (mut before, mut after) = (String::new(), String::new());
    for (nth, answer) in (0..).zip(content::in_call_order(&client.answers)) {
        match answer.position == nth {
            true => before.extend([&result(answer, &[]), ","]),
            false => after.extend([",", &result(answer, &[])]),
        }
    }
    splice.wrap(message, &before, &after);
    Ok(splice.pieces())
}

fn replay(round: &RoundEntry) -> Result<Option<String>> {
    let document = Document::parse(&round.message)?;
    let message = document.root().first();
    if !message.is_object() {
        return Err("the journalled round holds no message".to_owned());
    }
    let mut splice = Splice::new(message);
    let calls = message.get("tool_calls");
    for (call, id) in calls.items().zip(&round.calls) {
        match id {
            Some(id) => content::keep_call(&mut splice, call, "id", id),
            None => splice.remove(call),
        }
    }
    let has_calls = calls.items().any(|call| !splice.is_removed(call));
    if !has_calls {
        splice.remove(calls);
    }
    if round.reasoning != Reasoning::Keep {
        splice.unset(message, "thinking");
    }
    let has_text = !message.get("content").str().trim().is_empty();
    if !round.lead.trim().is_empty() {
        let lead = [&*round.lead, if has_text { NOTE_GAP } else { "" }].concat();
        content_of(message).prepend(&mut splice, &lead);
    } else if !has_calls && !has_text {
        return Ok(None);
    }
    Ok(Some(splice.text()))
}

fn call_message(call: &ToolCall) -> String {
    let (name, arguments) = (quote(&call.name), &call.arguments);
    let function = format!(r#"{{"name":{name},"arguments":{arguments}}}"#);
    format!(r#"{{"role":"assistant","content":"","tool_calls":[{{"function":{function}}}]}}"#)
}

fn result(Answer { result, .. }: &Answer, notes: &[String]) -> String {
    let (documents, images): (Vec<_>, Vec<_>) = (result.images.iter())
        .partition(|image| image.is_document() || image.media_type.is_empty());
    let lost = documents.first().map(|_| DOCUMENT_LEFT_OUT.to_owned());
    let more = Vec::from_iter(lost.into_iter().chain(notes.iter().cloned()));

    let mut message = Merged::default();
    message.set_text("role", "tool");
    message.set_text("content", &paragraphs(&result.text, &more));
    message.set_text("tool_name", &result.name);
    // The calls that pleat writes have no id, as in older clients' histories.
    if !result.call_id.is_empty() && !result.name.ends_with("acp_context_recap") {
        message.set_text("tool_call_id", &result.call_id);
    }
    for image in images {
        message.push("images", &quote(&image.data));
    }
    message.json()
}
