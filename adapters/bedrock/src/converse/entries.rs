//! Builds the messages of the live view.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::content::{self, Content, text_block};
use pleat_adapter_sdk::json::{Document, Json, Splice, array, quote};
use pleat_adapter_sdk::types::{
    self, Answer, ClientEntry, Entry, Piece, Reasoning, Role, RoundEntry, TextEntry,
};

use super::media::{self, is_media};
use super::request::{is_cache_point, is_call, is_reasoning, is_result, part};

/// `is_rich` says that the model takes text beside results, and a result's `status`.
pub fn build(entry: &Entry, is_rich: bool) -> Result<Vec<Piece>> {
    let mut notes = Vec::from_iter(entry.notes.iter().filter_map(|note| text(note)));
    let (role, blocks) = match &entry.content {
        types::Content::Client(client) => return edit_client(client, entry, notes, is_rich),
        types::Content::Round(round) => return replay(round, entry),
        types::Content::Call(call) => {
            let (id, name, input) = (quote(&call.id), quote(&call.name), &call.arguments);
            let call =
                format!(r#"{{"toolUse":{{"toolUseId":{id},"name":{name},"input":{input}}}}}"#);
            ("assistant", vec![call])
        }
        types::Content::Answers(answers) => {
            let mut ordered = content::in_call_order(answers).peekable();
            let mut results = Vec::new();
            while let Some(answer) = ordered.next() {
                let holds_notes = !is_rich && ordered.peek().is_none();
                let inside = if holds_notes {
                    notes.split_off(0)
                } else {
                    Vec::new()
                };
                results.push(result_block(answer, inside, is_rich));
            }
            ("user", results)
        }
        types::Content::Text(TextEntry { role, text: words }) => {
            let role = if *role == Role::Assistant {
                "assistant"
            } else {
                "user"
            };
            (role, Vec::from_iter(text(words)))
        }
    };
    let mut blocks = [blocks, notes].concat();
    if blocks.is_empty() {
        return Ok(Vec::new());
    }
    blocks.extend(entry.cache_marker.clone());
    let message = format!(r#"{{"role":"{role}","content":{}}}"#, array(&blocks));
    Ok(Piece::entries(&[message]))
}

/// Bedrock refuses a blank one.
fn text(words: &str) -> Option<String> {
    (!words.trim().is_empty()).then(|| text_block("", words))
}

fn content_of(owner: Json) -> Content {
    Content {
        owner,
        key: "content",
        text_type: "",
    }
}

fn edit_client(
    client: &ClientEntry,
    entry: &Entry,
    notes: Vec<String>,
    is_rich: bool,
) -> Result<Vec<Piece>> {
    let document = Document::from_bytes(&client.message)?;
    let message = document.root();
    let content = content_of(message);
    let list = content.value();
    let mut splice = Splice::new(message);

    content.remove_markers(&mut splice, client.markers, |block| !is_call(block));
    remove_reasoning(&mut splice, list, client.reasoning);
    if list.items().any(|block| splice.is_removed(block)) && !tidy(&mut splice, list) {
        return Ok(Vec::new());
    }

    let results: Vec<_> = list.items().filter(|&block| is_result(block)).collect();
    let insides = || results.iter().map(|it| content_of(it.get("toolResult")));
    if let Some(clip) = &client.clip {
        content.clip_media(&mut splice, clip, is_media);
        insides().for_each(|inside| inside.clip_result(&mut splice, clip, part, is_media));
    }
    // Search results may not share a result with text.
    let takes_text = |inside: &Content| {
        let mut blocks = inside.value().items();
        !blocks.any(|block| block.get("searchResult").is_set())
    };
    if let Some(tag) = &client.tag {
        let holder = results.is_empty().then_some(content);
        if let Some(holder) = holder.or_else(|| insides().find(takes_text)) {
            holder.prepend(&mut splice, tag);
        }
    }
    let write = |answer: &Answer| result_block(answer, Vec::new(), is_rich);
    content::insert_answers(&mut splice, list, &results, &client.answers, write);

    let ends_in_result =
        (list.items().filter(|&block| !is_cache_point(block)).last()).is_some_and(is_result);
    match insides().rfind(takes_text) {
        Some(last) if ends_in_result && !is_rich => splice.extend(last.owner, "content", &notes),
        _ => splice.extend(message, "content", &notes),
    }
    mark(&mut splice, list, entry);
    Ok(splice.pieces())
}

fn replay(round: &RoundEntry, entry: &Entry) -> Result<Vec<Piece>> {
    let document = Document::parse(&round.message)?;
    let message = document.root().first();
    let list = message.get("content");
    if !list.is_array() {
        return Err("the journalled round holds no message".to_owned());
    }
    let mut splice = Splice::new(message);
    remove_reasoning(&mut splice, list, round.reasoning);
    for (call, id) in list.items().filter(|&it| is_call(it)).zip(&round.calls) {
        match id {
            Some(id) => content::keep_call(&mut splice, call.get("toolUse"), "toolUseId", id),
            None => splice.remove(call),
        }
    }
    let first_kept =
        (list.items()).find(|&block| !is_reasoning(block) && !splice.is_removed(block));
    match (first_kept, text(&round.lead)) {
        (None, None) => return Ok(Vec::new()),
        (None, Some(lead)) => splice.push(list, lead),
        (Some(first), lead) => {
            lead.into_iter()
                .for_each(|lead| splice.insert_before(first, lead));
            tidy(&mut splice, list);
        }
    }
    (entry.cache_marker.iter()).for_each(|marker| splice.push(list, marker));
    Ok(Piece::entries(&[splice.text()]))
}

fn remove_reasoning<'a>(splice: &mut Splice<'a>, list: Json<'a>, reasoning: Reasoning) {
    if reasoning != Reasoning::Keep {
        let blocks = list.items().filter(|&block| is_reasoning(block));
        blocks.for_each(|block| splice.remove(block));
    }
}

/// After blocks were removed: a cache point must follow something that can be cached, and a message
/// may not end in reasoning. Returns whether any block is left.
fn tidy<'a>(splice: &mut Splice<'a>, list: Json<'a>) -> bool {
    let mut kept: Vec<Json> = Vec::new();
    for block in list.items() {
        let is_idle = is_cache_point(block) && !kept.last().is_some_and(|&it| can_be_cached(it));
        if is_idle {
            splice.remove(block);
        } else if !splice.is_removed(block) {
            kept.push(block);
        }
    }
    while let Some(block) = kept.pop_if(|block| is_reasoning(*block)) {
        splice.remove(block);
    }
    !kept.is_empty()
}

/// Whether a cache point may stand directly after `block`.
fn can_be_cached(block: Json) -> bool {
    !is_cache_point(block) && !is_reasoning(block) && !block.get("document").is_set()
}

fn mark<'a>(splice: &mut Splice<'a>, list: Json<'a>, entry: &Entry) {
    let last = list.items().filter(|&it| !splice.is_removed(it)).last();
    if let Some(marker) = entry
        .cache_marker
        .as_ref()
        .filter(|_| last.is_some_and(can_be_cached))
    {
        splice.push(list, marker);
    }
}

fn result_block(Answer { result, .. }: &Answer, notes: Vec<String>, is_rich: bool) -> String {
    let name = |number: usize| format!("document-{}-{number}", result.call_id);
    let files = (result.images.iter().zip(1..)).map(|(file, nth)| media::write(file, &name(nth)));
    let blocks = Vec::from_iter(text(&result.text).into_iter().chain(files).chain(notes));
    let status = if result.is_error && is_rich {
        r#","status":"error""#
    } else {
        ""
    };
    format!(
        r#"{{"toolResult":{{"toolUseId":{},"content":{}{status}}}}}"#,
        quote(&result.call_id),
        array(&blocks)
    )
}
