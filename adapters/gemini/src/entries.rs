//! Builds the turns of the live view.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::content::{self, Content, text_block};
use pleat_adapter_sdk::json::{Document, Json, Splice, array, quote};
use pleat_adapter_sdk::request::GEMINI_PLACEHOLDER_SIGNATURE;
use pleat_adapter_sdk::types::{
    self, Answer, ClientEntry, Clip, Entry, Piece, Reasoning, Role, RoundEntry,
};

use crate::fields::Fields;
use crate::request::{is_call, is_media, is_result, is_thought, response_values, tool_result};

const SIGNATURE: &str = "thoughtSignature";

/// Ends the name of the one tool whose calls pleat writes itself.
const RECAP_TOOL: &str = "acp_context_recap";

pub fn build(entry: &Entry) -> Result<Vec<Piece>> {
    let notes = entry.notes.iter().map(|note| text_block("", note));
    let turns = match &entry.content {
        types::Content::Client(client) => return edit_client(client, notes.collect()),
        types::Content::Round(round) => return replay(round),
        types::Content::Call(call) => {
            let call = format!(
                r#"{{"name":{},"args":{}}}"#,
                quote(&call.name),
                call.arguments
            );
            let part = format!(
                r#"{{"functionCall":{call},"{SIGNATURE}":"{GEMINI_PLACEHOLDER_SIGNATURE}"}}"#
            );
            [turn("model", [part]), None]
        }
        types::Content::Answers(answers) => [
            turn("user", content::in_call_order(answers).map(result_part)),
            turn("user", image_parts(answers).chain(notes)),
        ],
        types::Content::Text(text) => {
            let role = if text.role == Role::Assistant {
                "model"
            } else {
                "user"
            };
            let part = (!text.text.trim().is_empty()).then(|| text_block("", &text.text));
            [turn(role, part.into_iter().chain(notes)), None]
        }
    };
    Ok(Piece::entries(
        &turns.into_iter().flatten().collect::<Vec<_>>(),
    ))
}

fn turn(role: &str, parts: impl IntoIterator<Item = String>) -> Option<String> {
    let parts: Vec<_> = parts.into_iter().collect();
    (!parts.is_empty()).then(|| format!(r#"{{"role":"{role}","parts":{}}}"#, array(&parts)))
}

fn edit_client(client: &ClientEntry, mut notes: Vec<String>) -> Result<Vec<Piece>> {
    let document = Document::from_bytes(&client.message)?;
    let message = document.root();
    let content = Content {
        owner: message,
        key: "parts",
        text_type: "",
    };
    let list = content.value();
    let mut splice = Splice::new(message);

    content.remove_markers(&mut splice, client.markers, |part| !is_call(part));
    remove_reasoning(&mut splice, list, client.reasoning);
    if list.items().any(|part| splice.is_removed(part)) && !has_substance(&splice, list) {
        return Ok(Vec::new());
    }

    let results: Vec<_> = list.items().filter(|&part| is_result(part)).collect();
    if results.is_empty() && client.answers.is_empty() {
        if let Some(clip) = &client.clip {
            content.clip_media(&mut splice, clip, is_media);
        }
        if let Some(tag) = client.tag.as_ref().filter(|_| list.is_array()) {
            content.prepend(&mut splice, tag);
        }
        splice.extend(message, "parts", &notes);
        return Ok(splice.pieces());
    }

    let mut tag = client.tag.as_deref();
    for result in &results {
        let (result, tag) = (result.field("functionResponse"), tag.take());
        let is_clipped = (client.clip.as_ref())
            .is_some_and(|clip| clip_response(&mut splice, result, clip, tag));
        if let Some(tag) = tag.filter(|_| !is_clipped) {
            tag_response(&mut splice, result, tag);
        }
    }
    if let Some(clip) = &client.clip {
        for media in list.items().filter(|&part| is_media(part)) {
            splice.remove(media);
            notes.insert(0, text_block("", &clip.notice));
        }
    }
    content::insert_answers(&mut splice, list, &results, &client.answers, result_part);
    // Vertex refuses text after function responses, unless it has a turn of its own.
    if let Some(next) = turn("user", image_parts(&client.answers).chain(notes)) {
        splice.wrap(message, "", &format!(",{next}"));
    }
    Ok(splice.pieces())
}

/// A response can have any shape, and can refer to its attachments. So one that must lose anything
/// gives way to its text. Returns whether it did.
fn clip_response<'a>(
    splice: &mut Splice<'a>,
    result: Json<'a>,
    clip: &Clip,
    tag: Option<&str>,
) -> bool {
    let read = tool_result(result);
    let has_media = result.get("parts").items().any(is_media);
    let Some(text) = clip
        .cut(&read.text)
        .or_else(|| has_media.then(|| read.text + &clip.notice))
    else {
        return false;
    };
    let text = [tag.unwrap_or_default(), &text].concat();
    splice.set(result, "response", response(&text, read.is_error));
    splice.unset(result, "parts");
    true
}

/// A response is an object of the client's design. Its text is its `output`, or else its first string.
fn tag_response<'a>(splice: &mut Splice<'a>, result: Json<'a>, tag: &str) {
    let response = result.get("response");
    let mut values = [response.get("output")]
        .into_iter()
        .chain(response_values(result));
    match values.find(|value| value.is_string()) {
        Some(text) => splice.prepend_text(text, tag),
        None => splice.set(response, "pleat_tag", quote(tag)),
    }
}

fn replay(round: &RoundEntry) -> Result<Vec<Piece>> {
    let document = Document::parse(&round.message)?;
    let turn = document.root().first();
    let list = turn.get("parts");
    if !list.is_array() {
        return Err("the journalled round holds no turn".to_owned());
    }
    let mut splice = Splice::new(turn);
    remove_reasoning(&mut splice, list, round.reasoning);
    let calls: Vec<_> = list.items().filter(|&part| is_call(part)).collect();
    for (&call, id) in calls.iter().zip(&round.calls) {
        let function = call.field("functionCall");
        match id {
            Some(_) if is_recap(&function.get("name").str()) => splice.unset(function, "id"),
            Some(id) => content::keep_call(&mut splice, function, "id", id),
            None => splice.remove(call),
        }
    }
    // Only the first call of a step is signed, and a signature holds for its own part alone.
    if let Some(&first_kept) = calls.iter().find(|&&call| !splice.is_removed(call))
        && calls[0].field(SIGNATURE).is_set()
        && !first_kept.field(SIGNATURE).is_set()
    {
        splice.set(first_kept, SIGNATURE, quote(GEMINI_PLACEHOLDER_SIGNATURE));
    }
    if !round.lead.trim().is_empty() {
        match list.items().find(|&part| !is_thought(part)) {
            Some(first) => splice.insert_before(first, text_block("", &round.lead)),
            None => splice.push(list, text_block("", &round.lead)),
        }
    } else if !has_substance(&splice, list) {
        return Ok(Vec::new());
    }
    Ok(Piece::entries(&[splice.text()]))
}

/// Clients drop thoughts but keep signatures, and a call must always have one.
fn remove_reasoning<'a>(splice: &mut Splice<'a>, list: Json<'a>, reasoning: Reasoning) {
    for part in list.items().filter(|_| reasoning != Reasoning::Keep) {
        let signature = part.field(SIGNATURE);
        if is_thought(part) {
            splice.remove(part);
        } else if reasoning == Reasoning::Stale && is_call(part) {
            splice.replace_text(signature, GEMINI_PLACEHOLDER_SIGNATURE);
        } else if reasoning == Reasoning::Stale && signature.is_set() {
            splice.remove(if part.get("text").is("") {
                part
            } else {
                signature
            });
        }
    }
}

fn has_substance(splice: &Splice, list: Json) -> bool {
    list.items()
        .any(|part| !splice.is_removed(part) && !is_thought(part) && !part.get("text").is(""))
}

/// Some Vertex endpoints refuse ids, so the calls that pleat writes and their responses have none.
fn is_recap(name: &str) -> bool {
    name.ends_with(RECAP_TOOL)
}

fn response(text: &str, is_error: bool) -> String {
    let key = if is_error { "error" } else { "output" };
    format!(r#"{{"{key}":{}}}"#, quote(text))
}

fn result_part(Answer { result, .. }: &Answer) -> String {
    let id = if result.call_id.is_empty() || is_recap(&result.name) {
        String::new()
    } else {
        format!(r#""id":{},"#, quote(&result.call_id))
    };
    let (name, response) = (quote(&result.name), response(&result.text, result.is_error));
    format!(r#"{{"functionResponse":{{{id}"name":{name},"response":{response}}}}}"#)
}

/// After the results, since older models take no parts inside one.
fn image_parts(answers: &[Answer]) -> impl Iterator<Item = String> {
    content::in_call_order(answers)
        .flat_map(|answer| &answer.result.images)
        .map(|image| match image.media_type.as_str() {
            "" => format!(r#"{{"fileData":{{"fileUri":{}}}}}"#, quote(&image.data)),
            media_type => format!(
                r#"{{"inlineData":{{"mimeType":{},"data":{}}}}}"#,
                quote(media_type),
                quote(&image.data)
            ),
        })
}
