//! A whole response and its stream say the same. This turns each into the other.

use std::collections::BTreeMap;

use pleat_adapter_sdk::json::{Document, Json, Merged, Splice, array, invalid_arguments, quote};
use pleat_adapter_sdk::{Result, sse};

pub const MESSAGE_STOP: &str = "event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n";

/// A frame about the block at `index`. `rest` is its other members, each after a comma.
fn block_frame(kind: &str, index: u32, rest: &str) -> String {
    sse::frame(
        kind,
        &format!(r#"{{"type":"{kind}","index":{index}{rest}}}"#),
    )
}

pub fn block_start(index: u32, block: &str) -> String {
    block_frame(
        "content_block_start",
        index,
        &format!(r#","content_block":{block}"#),
    )
}

pub fn block_delta(index: u32, kind: &str, key: &str, json: &str) -> String {
    block_frame(
        "content_block_delta",
        index,
        &format!(r#","delta":{{"type":"{kind}","{key}":{json}}}"#),
    )
}

pub fn block_stop(index: u32) -> String {
    block_frame("content_block_stop", index, "")
}

pub fn message_start(message: &str) -> String {
    sse::frame(
        "message_start",
        &format!(r#"{{"type":"message_start","message":{message}}}"#),
    )
}

pub fn message_delta(delta: &str, usage: &str) -> String {
    sse::frame(
        "message_delta",
        &format!(r#"{{"type":"message_delta","delta":{delta},"usage":{usage}}}"#),
    )
}

pub fn split(body: Json) -> Result<Vec<String>> {
    if body.get("error").is_set() {
        return Ok(vec![sse::frame("error", body.raw())]);
    }
    if !body.get("content").is_array() {
        return Err("the response has no `content` list".to_owned());
    }
    let mut opening = Splice::new(body);
    opening.set(body, "content", "[]");
    let mut delta = Merged::default();
    for key in ["stop_reason", "stop_sequence", "stop_details"] {
        delta.set(key, body.get(key));
        opening.replace(body.get(key), "null");
    }
    let mut frames = vec![message_start(&opening.text())];
    for (index, block) in (0..).zip(body.get("content").items()) {
        let mut start = Splice::new(block);
        let mut deltas = Vec::new();
        let kind = block.get("type").str();
        let streamed: &[&str] = match &*kind {
            "text" => &["text"],
            "thinking" => &["thinking", "signature"],
            _ => &[],
        };
        for key in streamed.iter().filter(|key| block.get(key).is_string()) {
            start.replace_text(block.get(key), "");
            deltas.push(block_delta(
                index,
                &format!("{key}_delta"),
                key,
                block.get(key).raw(),
            ));
        }
        if kind.ends_with("tool_use") && block.get("input").is_set() {
            start.replace(block.get("input"), "{}");
            deltas.push(block_delta(
                index,
                "input_json_delta",
                "partial_json",
                &quote(block.get("input").raw()),
            ));
        }
        frames.push(block_start(index, &start.text()));
        frames.extend(deltas);
        frames.push(block_stop(index));
    }
    let usage = body.get("usage");
    frames.push(message_delta(
        &delta.json(),
        if usage.is_object() {
            usage.raw()
        } else {
            r#"{"output_tokens":0}"#
        },
    ));
    frames.push(MESSAGE_STOP.to_owned());
    Ok(frames)
}

pub fn join(frames: &[String]) -> Result<String> {
    let mut assembly = Assembly::default();
    for data in frames.iter().filter_map(|frame| sse::data(frame)) {
        assembly.add(Document::parse(&data)?.root());
    }
    let blocks: Vec<_> = assembly.blocks.values().map(Block::json).collect();
    assembly.message.set_json("content", array(&blocks));
    assembly.message.set_json("usage", assembly.usage.json());
    Ok(assembly.message.json())
}

/// The message that the events so far add up to.
#[derive(Default)]
pub struct Assembly {
    pub message: Merged,
    pub usage: Merged,
    pub blocks: BTreeMap<u32, Block>,
}

pub struct Block {
    pub fields: Merged,
    pub kind: String,
    pub open: bool,
}

/// Where a block's input is gathered until it is whole.
const INPUT: &str = "partial_json";

impl Assembly {
    pub fn add(&mut self, event: Json) {
        let index = event.get("index").count();
        let delta = event.get("delta");
        match (&*event.get("type").str(), self.blocks.get_mut(&index)) {
            ("content_block_delta", Some(block)) => {
                for (key, value) in delta.members() {
                    match &*key.str() {
                        "type" => {}
                        "citation" => block.fields.push("citations", value.raw()),
                        "signature" => block.fields.set("signature", value),
                        key => block.fields.append(key, value),
                    }
                }
            }
            ("content_block_stop", Some(block)) => block.open = false,
            ("content_block_start", _) => {
                let block = event.get("content_block");
                self.blocks.insert(
                    index,
                    Block {
                        fields: Merged::of(block),
                        kind: block.get("type").string(),
                        open: true,
                    },
                );
            }
            ("message_start", _) => {
                self.message.update(event.get("message"));
                self.usage.update(event.get("message").get("usage"));
            }
            ("message_delta", _) => {
                self.message.update(delta);
                self.usage.update(event.get("usage"));
                let others = event
                    .members()
                    .filter(|(key, _)| !matches!(&*key.str(), "type" | "delta" | "usage"));
                others.for_each(|(key, value)| self.message.set(&key.str(), value));
            }
            _ => {}
        }
    }
}

impl Block {
    /// The input as the model wrote it, if that is not a JSON object.
    pub fn broken_input(&self) -> Option<String> {
        let input = self.fields.text(INPUT);
        let sound = input.trim().is_empty()
            || Document::parse(&input).is_ok_and(|input| input.root().is_object());
        (!sound).then_some(input)
    }

    pub fn json(&self) -> String {
        let mut fields = self.fields.clone();
        let input = fields.text(INPUT);
        fields.remove(INPUT);
        if let Some(broken) = self.broken_input() {
            // The upstream takes only an object back.
            fields.set_json("input", invalid_arguments(&broken));
        } else if !input.trim().is_empty() {
            fields.set_json("input", input);
        } else if self.kind == "tool_use" && !fields.has("input") {
            fields.set_json("input", "{}");
        }
        fields.json()
    }
}
