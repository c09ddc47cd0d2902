//! Builds the turns of the live view.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::content::{self, Content, Text, text_block};
use pleat_adapter_sdk::json::{Document, Json, Splice, array, quote};
use pleat_adapter_sdk::request::GEMINI_PLACEHOLDER_SIGNATURE;
use pleat_adapter_sdk::types::{
    self, Answer, ClientEntry, Entry, Piece, Reasoning, Role, RoundEntry,
};

use crate::fields::Fields;
use crate::request::{is_call, is_result, is_thought, response_values};

const SIGNATURE: &str = "thoughtSignature";

pub fn build(entry: &Entry) -> Result<Vec<Piece>> {
    let (role, mut parts) = match &entry.content {
        types::Content::Client(client) => return edit_client(client, &entry.notes),
        types::Content::Round(round) => return replay(round),
        types::Content::Call(call) => {
            let arguments = if call.arguments.trim().is_empty() {
                "{}"
            } else {
                &call.arguments
            };
            let call = format!(
                r#"{{{}"name":{},"args":{arguments}}}"#,
                id_member(&call.id),
                quote(&call.name)
            );
            (
                "model",
                vec![format!(
                    r#"{{"functionCall":{call},"{SIGNATURE}":"{GEMINI_PLACEHOLDER_SIGNATURE}"}}"#
                )],
            )
        }
        types::Content::Answers(answers) => (
            "user",
            content::in_call_order(answers)
                .map(result_part)
                .chain(image_parts(answers))
                .collect(),
        ),
        types::Content::Text(text) => {
            let part = (!text.text.trim().is_empty()).then(|| text_block("", &text.text));
            (
                if text.role == Role::Assistant {
                    "model"
                } else {
                    "user"
                },
                part.into_iter().collect(),
            )
        }
    };
    parts.extend(entry.notes.iter().map(|note| text_block("", note)));
    Ok(if parts.is_empty() {
        Vec::new()
    } else {
        Piece::entries(&[format!(r#"{{"role":"{role}","parts":{}}}"#, array(&parts))])
    })
}

fn edit_client(client: &ClientEntry, notes: &[String]) -> Result<Vec<Piece>> {
    let document = Document::from_bytes(&client.message)?;
    let turn = document.root();
    let content = Content {
        owner: turn,
        key: "parts",
        text_type: "",
    };
    let list = content.value();
    let mut splice = Splice::new(turn);

    content.remove_markers(&mut splice, client.markers, |part| !is_call(part));
    remove_reasoning(&mut splice, list, client.reasoning);
    if list.items().any(|part| splice.is_removed(part)) && !has_substance(&splice, list) {
        return Ok(Vec::new());
    }

    let results: Vec<_> = list.items().filter(|&part| is_result(part)).collect();
    let mut responses = results
        .iter()
        .map(|result| result.field("functionResponse"));
    if let Some(clip) = &client.clip {
        responses.clone().for_each(|response| {
            content::clip(&mut splice, &strings(response.get("response")), clip)
        });
    }
    match (&client.tag, responses.next()) {
        (Some(tag), Some(response)) => tag_response(&mut splice, response, tag),
        (Some(tag), None) if list.is_array() => content.prepend(&mut splice, tag),
        _ => {}
    }
    content::insert_answers(&mut splice, list, &results, &client.answers, result_part);
    let added: Vec<_> = image_parts(&client.answers)
        .chain(notes.iter().map(|note| text_block("", note)))
        .collect();
    splice.extend(turn, "parts", &added);
    Ok(splice.pieces())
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

/// All the strings in a value.
fn strings(value: Json) -> Vec<Text> {
    if value.is_string() {
        return vec![Text {
            block: Json::ABSENT,
            string: value,
        }];
    }
    value
        .items()
        .chain(value.members().map(|(_, member)| member))
        .flat_map(strings)
        .collect()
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
        match id {
            Some(id) if id.is_empty() => {}
            Some(id) => splice.set(call.field("functionCall"), "id", quote(id)),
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

fn id_member(id: &str) -> String {
    if id.is_empty() {
        String::new()
    } else {
        format!(r#""id":{},"#, quote(id))
    }
}

fn result_part(Answer { result, .. }: &Answer) -> String {
    let response = format!(
        r#"{{"{}":{}}}"#,
        if result.is_error { "error" } else { "output" },
        quote(&result.text)
    );
    format!(
        r#"{{"functionResponse":{{{}"name":{},"response":{response}}}}}"#,
        id_member(&result.call_id),
        quote(&result.name)
    )
}

/// Beside the results, since older models take no parts inside one.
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
