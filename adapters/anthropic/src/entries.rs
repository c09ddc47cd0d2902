//! Builds the messages of the live view.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::content::{self, Content, mark, text_block};
use pleat_adapter_sdk::json::{Document, Json, Splice, array, quote};
use pleat_adapter_sdk::parts::CACHE_MARKER;
use pleat_adapter_sdk::request::speaks;
use pleat_adapter_sdk::types::{
    self, Answer, ClientEntry, Entry, Image, Piece, Reasoning, Role, RoundEntry, TextEntry,
};

use crate::request::{NEEDS_REASONING, is_media, is_result, part};

/// Not empty, since some servers take an empty string for a missing one.
const PLACEHOLDER_THINKING: &str = r#"{"type":"thinking","thinking":" ","signature":""}"#;

pub fn build(dialect: &str, entry: &Entry) -> Result<Vec<Piece>> {
    let placeholder = speaks(dialect, NEEDS_REASONING).then_some(PLACEHOLDER_THINKING);
    let (role, blocks) = match &entry.content {
        types::Content::Client(client) => return edit_client(client, entry, placeholder),
        types::Content::Round(round) => return replay(round, entry, placeholder),
        types::Content::Call(call) => {
            let (id, name, input) = (quote(&call.id), quote(&call.name), &call.arguments);
            let call = format!(r#"{{"type":"tool_use","id":{id},"name":{name},"input":{input}}}"#);
            ("assistant", vec![call])
        }
        types::Content::Answers(answers) => (
            "user",
            content::in_call_order(answers).map(result_block).collect(),
        ),
        types::Content::Text(TextEntry { role, text }) => {
            let block = (!text.trim().is_empty()).then(|| text_block("text", text));
            let role = match role {
                Role::Assistant => "assistant",
                Role::System => "system",
                Role::User | Role::Tool => "user",
            };
            (role, Vec::from_iter(block))
        }
    };
    let mut blocks: Vec<_> = blocks.into_iter().chain(note_blocks(entry)).collect();
    let Some(last) = blocks.last_mut() else {
        return Ok(Vec::new());
    };
    mark(last, entry.cache_marker.as_deref());
    if let Some(placeholder) = placeholder.filter(|_| role == "assistant") {
        blocks.insert(0, placeholder.to_owned());
    }
    Ok(Piece::entries(&[format!(
        r#"{{"role":"{role}","content":{}}}"#,
        array(&blocks)
    )]))
}

fn content_of(owner: Json) -> Content {
    Content {
        owner,
        key: "content",
        text_type: "text",
    }
}

fn is_reasoning(block: Json) -> bool {
    matches!(&*block.get("type").str(), "thinking" | "redacted_thinking")
}

fn is_call(block: Json) -> bool {
    block.get("type").is("tool_use")
}

fn edit_client(
    client: &ClientEntry,
    entry: &Entry,
    placeholder: Option<&str>,
) -> Result<Vec<Piece>> {
    let document = Document::from_bytes(&client.message)?;
    let message = document.root();
    let content = content_of(message);
    let list = content.value();
    let mut splice = Splice::new(message);

    if !content.remove_markers(&mut splice, client.markers, |block| !is_call(block)) {
        return Ok(Vec::new());
    }
    remove_reasoning(&mut splice, list, client.reasoning);
    if list.items().any(|block| splice.is_removed(block))
        && !trim_trailing_reasoning(&mut splice, list)
    {
        return Ok(Vec::new());
    }

    if list.items().any(is_reasoning) {
        ensure_reasoning(&mut splice, list, placeholder);
    }

    let results: Vec<_> = list.items().filter(|&block| is_result(block)).collect();
    if let Some(clip) = &client.clip {
        content.clip_media(&mut splice, clip, is_media);
        // Cutting a tool reference would unload the tool.
        for &result in results
            .iter()
            .filter(|&&result| !holds(result, "tool_reference"))
        {
            content_of(result).clip_result(&mut splice, clip, part, is_media);
        }
    }
    if let Some(tag) = &client.tag {
        let holder = if results.is_empty() {
            Some(message)
        } else {
            results.iter().copied().find(|&result| takes_text(result))
        };
        holder
            .into_iter()
            .for_each(|holder| content_of(holder).prepend(&mut splice, tag));
    }

    // A cache marker outlives the block that it stood on.
    let removed = list.items().filter(|&block| splice.is_removed(block));
    let orphaned_marker = removed
        .map(|block| block.get(CACHE_MARKER))
        .filter(|marker| marker.is_set())
        .last();
    let mut marker = entry
        .cache_marker
        .as_deref()
        .or(orphaned_marker.map(Json::raw));
    let mut notes: Vec<_> = note_blocks(entry).collect();
    if let Some(last) = notes.last_mut() {
        mark(last, marker.take());
    }
    if !list.is_string() {
        content::insert_answers(&mut splice, list, &results, &client.answers, result_block);
        splice.extend(message, "content", &notes);
        mark_last_kept(&mut splice, list, marker);
    } else if marker.is_some() || !notes.is_empty() || !client.answers.is_empty() {
        let answers: String = content::in_call_order(&client.answers)
            .map(|answer| result_block(answer) + ",")
            .collect();
        let notes: String = notes.iter().flat_map(|note| [",", note]).collect();
        let mut close = "}".to_owned();
        mark(&mut close, marker);
        splice.wrap(
            list,
            &format!(r#"[{answers}{{"type":"text","text":"#),
            &format!("{close}{notes}]"),
        );
    }
    Ok(splice.pieces())
}

/// Tool references and search results may not share a result with text.
fn takes_text(result: Json) -> bool {
    !holds(result, "tool_reference") && !holds(result, "search_result")
}

fn holds(result: Json, kind: &str) -> bool {
    result
        .get("content")
        .items()
        .any(|block| block.get("type").is(kind))
}

fn replay(round: &RoundEntry, entry: &Entry, placeholder: Option<&str>) -> Result<Vec<Piece>> {
    let document = Document::parse(&round.message)?;
    let message = document.root().first();
    let list = message.get("content");
    if !list.is_array() {
        return Err("the journalled round holds no message".to_owned());
    }
    let mut splice = Splice::new(message);
    remove_reasoning(&mut splice, list, round.reasoning);
    for (call, id) in list
        .items()
        .filter(|&block| is_call(block))
        .zip(&round.calls)
    {
        match id {
            Some(id) => content::keep_call(&mut splice, call, "id", id),
            None => splice.remove(call),
        }
    }
    let lead = (!round.lead.trim().is_empty()).then(|| text_block("text", &round.lead));
    let marker = entry.cache_marker.as_deref();
    let first_kept = list
        .items()
        .find(|&block| !is_reasoning(block) && !splice.is_removed(block));
    match (first_kept, lead) {
        (None, None) => return Ok(Vec::new()),
        (None, Some(mut lead)) => {
            mark(&mut lead, marker);
            splice.push(list, lead);
        }
        (Some(first), lead) => {
            lead.into_iter()
                .for_each(|lead| splice.insert_before(first, lead));
            trim_trailing_reasoning(&mut splice, list);
            mark_last_kept(&mut splice, list, marker);
        }
    }
    ensure_reasoning(&mut splice, list, placeholder);
    Ok(Piece::entries(&[splice.text()]))
}

/// Opens a reply that has no thinking left with the placeholder, where the server needs one.
fn ensure_reasoning<'a>(splice: &mut Splice<'a>, list: Json<'a>, placeholder: Option<&str>) {
    if let Some(placeholder) = placeholder
        && !list
            .items()
            .any(|block| is_reasoning(block) && !splice.is_removed(block))
    {
        splice.push_front(list, placeholder);
    }
}

fn remove_reasoning<'a>(splice: &mut Splice<'a>, list: Json<'a>, reasoning: Reasoning) {
    if reasoning != Reasoning::Keep {
        list.items()
            .filter(|&block| is_reasoning(block))
            .for_each(|block| splice.remove(block));
    }
}

/// A message may not end in thinking. Returns whether any block is left.
fn trim_trailing_reasoning<'a>(splice: &mut Splice<'a>, list: Json<'a>) -> bool {
    let mut kept: Vec<_> = list
        .items()
        .filter(|&block| !splice.is_removed(block))
        .collect();
    while let Some(block) = kept.pop_if(|block| is_reasoning(*block)) {
        splice.remove(block);
    }
    !kept.is_empty()
}

fn mark_last_kept<'a>(splice: &mut Splice<'a>, list: Json<'a>, marker: Option<&str>) {
    let last = list
        .items()
        .filter(|&block| !is_reasoning(block) && !splice.is_removed(block))
        .last();
    if let (Some(last), Some(marker)) = (last, marker) {
        splice.set(last, CACHE_MARKER, marker);
    }
}

fn note_blocks(entry: &Entry) -> impl Iterator<Item = String> {
    entry
        .notes
        .iter()
        .filter(|note| !note.trim().is_empty())
        .map(|note| text_block("text", note))
}

fn result_block(Answer { result, .. }: &Answer) -> String {
    let content = if result.images.is_empty() {
        quote(&result.text)
    } else {
        let text = (!result.text.trim().is_empty()).then(|| text_block("text", &result.text));
        let media = result.images.iter().map(image_block);
        array(&Vec::from_iter(text.into_iter().chain(media)))
    };
    let error = if result.is_error {
        r#","is_error":true"#
    } else {
        ""
    };
    format!(
        r#"{{"type":"tool_result","tool_use_id":{},"content":{content}{error}}}"#,
        quote(&result.call_id)
    )
}

fn image_block(image: &Image) -> String {
    let data = quote(&image.data);
    let kind = if image.is_document() {
        "document"
    } else {
        "image"
    };
    match image.media_type.as_str() {
        "" => format!(r#"{{"type":"image","source":{{"type":"url","url":{data}}}}}"#),
        media_type => format!(
            r#"{{"type":"{kind}","source":{{"type":"base64","media_type":{},"data":{data}}}}}"#,
            quote(media_type)
        ),
    }
}
