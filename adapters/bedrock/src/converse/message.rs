//! A whole response and its stream say the same. This turns each into the other.

use std::collections::BTreeMap;

use pleat_adapter_sdk::json::{Document, Json, Merged, array, invalid_arguments, quote};
use pleat_adapter_sdk::{Result, sse};

use super::request::is_call;
use crate::event_stream;

pub const INDEX: &str = "contentBlockIndex";
pub const MESSAGE_START: &str = "event: messageStart\ndata: {\"role\":\"assistant\"}\n\n";
/// What `messageStop` holds of a whole response. The rest is in `metadata`.
const STOP_MEMBERS: [&str; 2] = ["stopReason", "additionalModelResponseFields"];

/// A frame about the block at `index`. `rest` is its other members, each after a comma.
fn block_frame(name: &str, index: u32, rest: &str) -> String {
    sse::frame(name, &format!(r#"{{"{INDEX}":{index}{rest}}}"#))
}

pub fn block_delta(index: u32, kind: &str, json: &str) -> String {
    let delta = format!(r#","delta":{{"{kind}":{json}}}"#);
    block_frame("contentBlockDelta", index, &delta)
}

pub fn block_stop(index: u32) -> String {
    block_frame("contentBlockStop", index, "")
}

pub fn split(body: Json) -> Result<Vec<String>> {
    let content = body.get("output").get("message").get("content");
    if !content.is_array() {
        return Err("the response has no `output.message.content` list".to_owned());
    }
    let mut frames = vec![MESSAGE_START.to_owned()];
    for (index, block) in (0..).zip(content.items()) {
        split_block(index, block, &mut frames);
        frames.push(block_stop(index));
    }
    let (mut stop, mut metadata) = (Merged::default(), Merged::default());
    for (key, value) in body.members() {
        match &*key.str() {
            "output" => {}
            key if STOP_MEMBERS.contains(&key) => stop.set(key, value),
            key => metadata.set(key, value),
        }
    }
    frames.push(sse::frame("messageStop", &stop.json()));
    frames.push(sse::frame("metadata", &metadata.json()));
    Ok(frames)
}

fn split_block(index: u32, block: Json, frames: &mut Vec<String>) {
    let (kind, value) = (block.members().next()).unwrap_or((Json::ABSENT, Json::ABSENT));
    let start =
        |json: &str| block_frame("contentBlockStart", index, &format!(r#","start":{json}"#));
    let delta = |kind, json: &str| block_delta(index, kind, json);
    match &*kind.str() {
        "text" => frames.push(delta("text", value.raw())),
        "reasoningContent" => {
            let members = value.get("reasoningText").or(value).members();
            frames.extend(members.map(|(key, piece)| {
                delta(
                    "reasoningContent",
                    &format!("{{{}:{}}}", key.raw(), piece.raw()),
                )
            }));
        }
        "citationsContent" => {
            let texts = value.get("content").items().map(|it| it.get("text"));
            frames.extend(texts.map(|text| delta("text", &quote(&text.str()))));
            let citations = value.get("citations").items();
            frames.extend(citations.map(|citation| delta("citation", citation.raw())));
        }
        "toolUse" => {
            let mut call = Merged::of(value);
            call.remove("input");
            frames.push(start(&format!(r#"{{"toolUse":{}}}"#, call.json())));
            let input = quote(value.get("input").raw());
            frames.push(delta("toolUse", &format!(r#"{{"input":{input}}}"#)));
        }
        _ => frames.push(start(block.raw())),
    }
}

pub fn join(frames: &[String]) -> String {
    let (mut blocks, mut rest) = (Blocks::default(), Merged::default());
    for frame in frames {
        sse::read(frame, |event| match event_stream::name(frame) {
            "messageStop" | "metadata" => rest.update(event),
            name => blocks.add(name, event),
        });
    }
    let content = array(&Vec::from_iter(blocks.0.values().map(Block::json)));
    let output = format!(r#"{{"message":{{"role":"assistant","content":{content}}}}}"#);
    // Each event is padded, so that its length does not give its content away.
    rest.remove("p");
    rest.set_json("output", output);
    rest.json()
}

/// The content that the events so far add up to.
#[derive(Default)]
pub struct Blocks(pub BTreeMap<u32, Block>);

#[derive(Clone, Default)]
pub struct Block {
    /// The name of its one member.
    pub kind: String,
    pub fields: Merged,
    pub is_call: bool,
    pub is_open: bool,
}

impl Blocks {
    /// Text and reasoning have no event that starts them.
    pub fn add(&mut self, name: &str, event: Json) {
        let (index, delta) = (event.get(INDEX).count(), event.get("delta"));
        let member = event.get("start").or(delta).members().next();
        let (kind, value) = member.unwrap_or((Json::ABSENT, Json::ABSENT));
        let new = |kind: &str, fields| Block {
            kind: kind.replace("citation", "text"),
            fields,
            is_call: is_call(event.get("start")),
            is_open: true,
        };
        match name {
            "contentBlockStart" if value.is_set() => {
                self.0.insert(index, new(&kind.str(), Merged::of(value)));
            }
            "contentBlockDelta" if value.is_set() => {
                let block = self.0.entry(index);
                let fields = &mut block
                    .or_insert_with(|| new(&kind.str(), Merged::default()))
                    .fields;
                match &*kind.str() {
                    "text" => fields.append("text", value),
                    "citation" => fields.push("citations", value.raw()),
                    "toolResult" => fields.append("content", value),
                    _ => {
                        (value.members()).for_each(|(key, piece)| fields.append(&key.str(), piece))
                    }
                }
            }
            "contentBlockStop" => _ = self.0.entry(index).and_modify(|it| it.is_open = false),
            _ => {}
        }
    }
}

impl Block {
    /// The input as the model wrote it, if that is not a JSON object.
    pub fn broken_input(&self) -> Option<String> {
        let input = self.fields.text("input");
        let is_sound = input.trim().is_empty()
            || Document::parse(&input).is_ok_and(|input| input.root().is_object());
        (!is_sound).then_some(input)
    }

    pub fn json(&self) -> String {
        let mut fields = self.fields.clone();
        match &*self.kind {
            "text" if fields.has("citations") => {
                let text = quote(&fields.text("text"));
                fields.remove("text");
                fields.set_json("content", format!(r#"[{{"text":{text}}}]"#));
                return format!(r#"{{"citationsContent":{}}}"#, fields.json());
            }
            "text" => return fields.json(),
            "reasoningContent" if !fields.has("redactedContent") => {
                if !fields.has("text") {
                    fields.set_json("text", r#""""#);
                }
                let inside = fields.json();
                return format!(r#"{{"reasoningContent":{{"reasoningText":{inside}}}}}"#);
            }
            "toolUse" => {
                // The upstream takes only an object back.
                let input = match (self.broken_input(), fields.text("input")) {
                    (Some(broken), _) => invalid_arguments(&broken),
                    (None, input) if input.trim().is_empty() => "{}".to_owned(),
                    (None, input) => input,
                };
                fields.set_json("input", input);
            }
            _ => {}
        }
        format!("{{{}:{}}}", quote(&self.kind), fields.json())
    }
}
