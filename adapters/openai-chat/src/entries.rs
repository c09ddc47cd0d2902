//! Builds the messages of the live view. Notes go inside a message, since some chat templates
//! refuse a role that repeats.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::content::{self, Content, NOTE_GAP};
use pleat_adapter_sdk::json::{Document, Json, Splice, array, quote};
use pleat_adapter_sdk::request::GEMINI_PLACEHOLDER_SIGNATURE;
use pleat_adapter_sdk::types::{
    self, Answer, ClientEntry, Entry, Image, Piece, Reasoning, Role, RoundEntry, ToolCall,
};

use crate::dialect::{
    NEEDS_REASONING, NEEDS_SIGNATURE, NEEDS_SIGNED_DETAILS, PLACEHOLDER_REASONING,
};
use crate::request::{REASONING_KEYS, is_media, part, role};

/// Media need a user message after the last result, and more of the client's results may follow.
const MEDIA_LEFT_OUT: &str = "[To see the images and documents, make this call again by itself.]";

pub fn build(dialect: &str, entry: &Entry) -> Result<Vec<Piece>> {
    let notes = &entry.notes;
    let messages = match &entry.content {
        types::Content::Client(client) => return edit_client(dialect, client, notes),
        types::Content::Round(round) => replay(dialect, round)?.into_iter().collect(),
        types::Content::Call(call) => vec![call_message(dialect, call)],
        types::Content::Answers(answers) => answer_messages(answers, notes),
        types::Content::Text(text) => match with_notes(&text.text, notes) {
            content if content == quote("") => Vec::new(),
            content if text.role == Role::Assistant => {
                vec![assistant_message(dialect, &content, "")]
            }
            content if text.role == Role::System => {
                vec![format!(r#"{{"role":"developer","content":{content}}}"#)]
            }
            content => vec![format!(r#"{{"role":"user","content":{content}}}"#)],
        },
    };
    Ok(Piece::entries(&messages))
}

pub fn content_of(owner: Json) -> Content {
    Content {
        owner,
        key: "content",
        text_type: "text",
    }
}

fn edit_client(dialect: &str, client: &ClientEntry, notes: &[String]) -> Result<Vec<Piece>> {
    let document = Document::from_bytes(&client.message)?;
    let message = document.root();
    let content = content_of(message);
    let mut splice = Splice::new(message);

    let says_more = !message.get("tool_calls").is_empty() || !message.get("refusal").is_empty();
    if !content.remove_markers(&mut splice, client.markers, |_| true) {
        if !says_more {
            return Ok(Vec::new());
        }
        splice.set(message, "content", "null");
    }
    if remove_reasoning(&mut splice, dialect, message, client.reasoning)
        && !says_more
        && content.value().is_empty()
    {
        return Ok(Vec::new());
    }
    match &client.clip {
        Some(clip) if role(message) == Role::Tool => {
            content.clip_result(&mut splice, clip, part, is_media)
        }
        Some(clip) => content.clip_media(&mut splice, clip, is_media),
        None => {}
    }
    match &client.tag {
        Some(tag) if !content.value().is_set() => {
            splice.set(message, "content", with_notes(tag, notes))
        }
        tag => {
            tag.iter().for_each(|tag| content.prepend(&mut splice, tag));
            if !notes.is_empty() {
                content.append(&mut splice, &notes.join(NOTE_GAP));
            }
        }
    }
    // Ahead of the client's result, so that they precede its notes and whatever follows it.
    let lost = [MEDIA_LEFT_OUT.to_owned()];
    let answers: String = content::in_call_order(&client.answers)
        .map(|answer| tool_message(answer, &lost[..answer.result.images.len().min(1)]) + ",")
        .collect();
    splice.wrap(message, &answers, "");
    Ok(splice.pieces())
}

fn replay(dialect: &str, round: &RoundEntry) -> Result<Option<String>> {
    let document = Document::parse(&round.message)?;
    let message = document.root().first();
    if !message.is_object() {
        return Err("the journalled round holds no message".to_owned());
    }
    let content = content_of(message);
    let mut splice = Splice::new(message);

    let calls = message.get("tool_calls");
    for (call, id) in calls.items().zip(&round.calls) {
        content::mend_arguments(&mut splice, call.get("function").get("arguments"));
        match id {
            Some(id) => content::keep_call(&mut splice, call, "id", id),
            None => splice.remove(call),
        }
    }
    remove_reasoning(&mut splice, dialect, message, round.reasoning);
    let first_kept = calls.items().find(|&call| !splice.is_removed(call));
    // Gemini signs only the first call of a step.
    let signature = calls.first().get("extra_content");
    match first_kept {
        Some(call) if signature.is_set() && !call.get("extra_content").is_set() => {
            splice.set(call, "extra_content", signature.raw())
        }
        Some(_) => {}
        None => splice.remove(calls),
    }
    if let Some(call) =
        first_kept.filter(|&call| dialect == NEEDS_SIGNED_DETAILS && call != calls.first())
    {
        splice.replace(
            message.get("reasoning_details"),
            placeholder_details(&call.get("id").str()),
        );
    }
    let has_text = content
        .texts()
        .iter()
        .any(|text| !text.string.str().trim().is_empty());
    if !round.lead.trim().is_empty() {
        content.prepend(
            &mut splice,
            &[round.lead.as_str(), if has_text { NOTE_GAP } else { "" }].concat(),
        );
    } else if first_kept.is_none() && !has_text && message.get("refusal").is_empty() {
        return Ok(None);
    }
    Ok(Some(splice.text()))
}

/// Returns whether the message had any to remove.
fn remove_reasoning<'a>(
    splice: &mut Splice<'a>,
    dialect: &str,
    message: Json<'a>,
    reasoning: Reasoning,
) -> bool {
    if reasoning == Reasoning::Keep {
        return false;
    }
    let first_call = message
        .get("tool_calls")
        .items()
        .find(|&call| !splice.is_removed(call))
        .unwrap_or(Json::ABSENT);
    for key in REASONING_KEYS {
        if key == "reasoning_content" && dialect == NEEDS_REASONING {
            splice.replace(message.get(key), PLACEHOLDER_REASONING);
        } else if key == "reasoning_details"
            && dialect == NEEDS_SIGNED_DETAILS
            && first_call.exists()
        {
            // A call must keep a signature.
            if reasoning == Reasoning::Stale {
                splice.replace(
                    message.get(key),
                    placeholder_details(&first_call.get("id").str()),
                );
            }
        } else {
            splice.unset(message, key);
        }
    }
    for call in message
        .get("tool_calls")
        .items()
        .filter(|_| reasoning == Reasoning::Stale)
    {
        splice.replace_text(
            call.get("extra_content")
                .get("google")
                .get("thought_signature"),
            GEMINI_PLACEHOLDER_SIGNATURE,
        );
    }
    REASONING_KEYS.iter().any(|key| message.get(key).is_set())
}

fn assistant_message(dialect: &str, content: &str, more_members: &str) -> String {
    let reasoning = if dialect == NEEDS_REASONING {
        format!(r#","reasoning_content":{PLACEHOLDER_REASONING}"#)
    } else {
        String::new()
    };
    format!(r#"{{"role":"assistant","content":{content}{reasoning}{more_members}}}"#)
}

fn call_message(dialect: &str, call: &ToolCall) -> String {
    let signature = match dialect {
        NEEDS_SIGNATURE | NEEDS_SIGNED_DETAILS => {
            format!(r#","extra_content":{}"#, placeholder_signature())
        }
        _ => String::new(),
    };
    let function = format!(
        r#"{{"name":{},"arguments":{}}}"#,
        quote(&call.name),
        quote(&call.arguments)
    );
    let calls = format!(
        r#","tool_calls":[{{"id":{},"type":"function","function":{function}{signature}}}]"#,
        quote(&call.id)
    );
    let details = match dialect {
        NEEDS_SIGNED_DETAILS => {
            format!(r#","reasoning_details":{}"#, placeholder_details(&call.id))
        }
        _ => String::new(),
    };
    assistant_message(dialect, "null", &(calls + &details))
}

pub fn placeholder_signature() -> String {
    format!(r#"{{"google":{{"thought_signature":"{GEMINI_PLACEHOLDER_SIGNATURE}"}}}}"#)
}

fn placeholder_details(call_id: &str) -> String {
    let (id, data) = (quote(call_id), GEMINI_PLACEHOLDER_SIGNATURE);
    format!(
        r#"[{{"type":"reasoning.encrypted","format":"google-gemini-v1","id":{id},"data":"{data}"}}]"#
    )
}

/// A tool message cannot hold an image, so images follow the results in a user message.
fn answer_messages(answers: &[Answer], notes: &[String]) -> Vec<String> {
    let mut messages = Vec::new();
    for (nth, answer) in (1..).zip(content::in_call_order(answers)) {
        let notes = if nth == answers.len() { notes } else { &[] };
        messages.push(tool_message(answer, notes));
    }
    let images = content::in_call_order(answers).flat_map(|answer| &answer.result.images);
    let images: Vec<_> = images.map(media_block).collect();
    if !images.is_empty() {
        messages.push(format!(r#"{{"role":"user","content":{}}}"#, array(&images)));
    }
    messages
}

fn media_block(image: &Image) -> String {
    if let Some(format) = image.media_type.strip_prefix("audio/") {
        let (data, format) = (quote(&image.data), quote(format));
        return format!(
            r#"{{"type":"input_audio","input_audio":{{"data":{data},"format":{format}}}}}"#
        );
    }
    let (url, name) = (quote(&image.url()), image.file_name());
    if image.is_document() {
        format!(r#"{{"type":"file","file":{{"filename":"{name}","file_data":{url}}}}}"#)
    } else {
        format!(r#"{{"type":"image_url","image_url":{{"url":{url}}}}}"#)
    }
}

fn tool_message(Answer { result, .. }: &Answer, notes: &[String]) -> String {
    format!(
        r#"{{"role":"tool","tool_call_id":{},"content":{}}}"#,
        quote(&result.call_id),
        with_notes(&result.text, notes)
    )
}

fn with_notes(text: &str, notes: &[String]) -> String {
    let paragraphs = [text]
        .into_iter()
        .chain(notes.iter().map(String::as_str))
        .filter(|text| !text.is_empty());
    quote(&paragraphs.collect::<Vec<_>>().join(NOTE_GAP))
}
