//! Builds the items of the live view.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::content::{self, Content, NOTE_GAP, Text, text_block};
use pleat_adapter_sdk::json::{Document, Json, Splice, array, quote};
use pleat_adapter_sdk::request::speaks;
use pleat_adapter_sdk::types::{
    self, Answer, ClientEntry, Clip, Entry, Image, Piece, Reasoning, Role, RoundEntry,
};

use crate::request::{Kind, STRING_INPUT, UNSTORED, has_own_id, id_prefix, is_media, kind, part};

/// A PNG of one pixel, for an output that must be an image.
const BLANK_SCREENSHOT: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg==";

pub fn build(dialect: &str, entry: &Entry) -> Result<Vec<Piece>> {
    let is_string_input = speaks(dialect, STRING_INPUT);
    let mut pieces = Vec::new();
    let mut items = match &entry.content {
        types::Content::Client(client) => {
            pieces = edit_client(client)?;
            if client.message.starts_with(b"\"") && !is_string_input {
                pieces.insert(0, Piece::Literal(r#"{"role":"user","content":"#.into()));
                pieces.push(Piece::Literal("}".into()));
            }
            Vec::new()
        }
        types::Content::Round(round) => replay(round, speaks(dialect, UNSTORED))?,
        types::Content::Call(call) => {
            let (id, name, arguments) =
                (quote(&call.id), quote(&call.name), quote(&call.arguments));
            vec![format!(
                r#"{{"type":"function_call","call_id":{id},"name":{name},"arguments":{arguments}}}"#
            )]
        }
        types::Content::Answers(answers) => {
            content::in_call_order(answers).map(output_item).collect()
        }
        types::Content::Text(text) if text.text.trim().is_empty() => Vec::new(),
        types::Content::Text(said) => vec![match said.role {
            Role::Assistant => text_message("assistant", &said.text),
            Role::System => text_message("developer", &said.text),
            Role::User | Role::Tool => text_message("user", &said.text),
        }],
    };
    if !entry.notes.is_empty() {
        items.push(text_message("user", &entry.notes.join(NOTE_GAP)));
    }
    if let Some(last) = items.last_mut().filter(|_| is_string_input) {
        // The layout closes each entry, as `envelope::around_string` explains.
        last.pop();
    }
    if !pieces.is_empty() && !items.is_empty() {
        pieces.push(Piece::Literal(
            if is_string_input { "}," } else { "," }.into(),
        ));
    }
    pieces.extend(Piece::entries(&items));
    Ok(pieces)
}

pub fn text_message(role: &str, text: &str) -> String {
    let block = match role {
        "assistant" => text_block("output_text", text),
        _ => text_block("input_text", text),
    };
    format!(r#"{{"type":"message","role":"{role}","content":[{block}]}}"#)
}

fn edit_client(client: &ClientEntry) -> Result<Vec<Piece>> {
    let document = Document::from_bytes(&client.message)?;
    let item = document.root();
    let kind = kind(item);
    let content = Content {
        owner: item,
        key: if kind == Kind::Output {
            "output"
        } else {
            "content"
        },
        text_type: "input_text",
    };
    let mut splice = Splice::new(item);

    if client.reasoning != Reasoning::Keep && !detach(&mut splice, item, client.reasoning) {
        return Ok(Vec::new());
    }
    if kind == Kind::Message && !content.remove_markers(&mut splice, client.markers, |_| true) {
        return Ok(Vec::new());
    }
    if has_own_id(item) {
        splice.unset(item, "id");
    }
    match &client.clip {
        Some(clip) if kind == Kind::Output => clip_output(&mut splice, content, clip),
        Some(clip) => content.clip_media(&mut splice, clip, is_media),
        None => {}
    }
    // The outputs of built-in tools have fixed shapes, with no room for a text block.
    let takes_text = content.value().is_string()
        || (content.value().is_array() && !item.get("type").is("shell_call_output"));
    match &client.tag {
        Some(tag) if takes_text => content.prepend(&mut splice, tag),
        Some(tag) => splice.prepend_text(item, tag),
        None => {}
    }
    let answers: String = content::in_call_order(&client.answers)
        .map(|answer| output_item(answer) + ",")
        .collect();
    splice.wrap(item, &answers, "");
    Ok(splice.pieces())
}

/// The outputs of built-in tools keep their shapes.
fn clip_output<'a>(splice: &mut Splice<'a>, content: Content<'a>, clip: &Clip) {
    let output = content.value();
    match &*content.owner.get("type").str() {
        "computer_call_output" => splice.replace_text(output.get("image_url"), BLANK_SCREENSHOT),
        "shell_call_output" => {
            let streams = output
                .items()
                .flat_map(|run| [run.get("stdout"), run.get("stderr")]);
            let texts = streams.map(|string| Text {
                block: Json::ABSENT,
                string,
            });
            content::clip(splice, &texts.collect::<Vec<_>>(), clip);
        }
        _ => content.clip_result(splice, clip, part, is_media),
    }
}

/// The upstream finds an item's reasoning by the item's id. This cuts that tie, and returns false
/// for an item that cannot stand without it.
fn detach<'a>(splice: &mut Splice<'a>, item: Json<'a>, reasoning: Reasoning) -> bool {
    let name = item.get("type").str();
    match kind(item) {
        Kind::Reasoning => return false,
        Kind::Reference => return id_prefix(item) != "rs",
        Kind::Message | Kind::Call => splice.unset(item, "id"),
        Kind::Other if name == "web_search_call" => splice.unset(item, "id"),
        // The calls of other hosted tools are not valid without an id.
        Kind::Other if name.ends_with("_call") => return reasoning != Reasoning::Stale,
        Kind::Output | Kind::Other => {}
    }
    true
}

fn replay(round: &RoundEntry, is_unstored: bool) -> Result<Vec<String>> {
    let document = Document::parse(&round.message)?;
    let mut ids = round.calls.iter();
    let mut lead = (!round.lead.trim().is_empty()).then(|| text_message("assistant", &round.lead));
    let thoughts = || {
        document
            .root()
            .items()
            .filter(|&item| kind(item) == Kind::Reasoning)
    };
    // Reasoning with an id must be followed by the very item that followed it first. And an id alone
    // means nothing to an upstream that has kept nothing.
    let rearranged = lead.is_some()
        || round.calls.contains(&None)
        || (is_unstored && thoughts().any(is_only_an_id));
    let has_reasoning = thoughts().next().is_some();
    // With nothing to omit, the round must stand as it stood in the request before.
    let mode = match round.reasoning {
        Reasoning::Omit if !has_reasoning => Reasoning::Keep,
        mode => mode,
    };
    let mut items = Vec::new();
    let mut reasoning = Vec::new();
    for item in document.root().items() {
        let mut splice = Splice::new(item);
        let kept = match (kind(item), mode) {
            (Kind::Reasoning, Reasoning::Keep) if rearranged => stand_alone(&mut splice, item),
            (_, Reasoning::Keep) if !rearranged => true,
            _ => detach(&mut splice, item, mode),
        };
        match if kind(item) == Kind::Call {
            ids.next()
        } else {
            None
        } {
            Some(Some(id)) => content::keep_call(&mut splice, item, "call_id", id),
            Some(None) => continue,
            None if !kept => continue,
            None => {}
        }
        if item.get("type").is("function_call") {
            content::mend_arguments(&mut splice, item.get("arguments"));
        }
        if kind(item) == Kind::Reasoning {
            reasoning.push(splice.text());
        } else {
            items.append(&mut reasoning);
            items.extend(lead.take());
            items.push(splice.text());
        }
    }
    if let Some(lead) = lead {
        items.append(&mut reasoning);
        items.push(lead);
    }
    Ok(items)
}

/// Frees reasoning from its place among the stored items. Returns false if it is only an id.
fn stand_alone<'a>(splice: &mut Splice<'a>, reasoning: Json<'a>) -> bool {
    if !reasoning.get("encrypted_content").is_empty() {
        splice.unset(reasoning, "id");
    }
    !is_only_an_id(reasoning)
}

fn is_only_an_id(reasoning: Json) -> bool {
    reasoning.get("encrypted_content").is_empty() && reasoning.get("content").is_empty()
}

fn output_item(Answer { result, .. }: &Answer) -> String {
    let output = if result.images.is_empty() {
        quote(&result.text)
    } else {
        let images = result.images.iter().map(media_block);
        let text = text_block("input_text", &result.text);
        array(&Vec::from_iter([text].into_iter().chain(images)))
    };
    format!(
        r#"{{"type":"function_call_output","call_id":{},"output":{output}}}"#,
        quote(&result.call_id)
    )
}

fn media_block(image: &Image) -> String {
    let (url, name) = (quote(&image.url()), image.file_name());
    if image.is_document() {
        format!(r#"{{"type":"input_file","filename":"{name}","file_data":{url}}}"#)
    } else {
        format!(r#"{{"type":"input_image","detail":"auto","image_url":{url}}}"#)
    }
}
