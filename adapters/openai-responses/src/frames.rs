//! The frames that say the same as a whole response or a whole item. Their sequence numbers are
//! filled in when they are written.

use pleat_adapter_sdk::json::{Json, Splice, quote};
use pleat_adapter_sdk::{Result, sse};

use crate::request::words;

/// Starts the id of each message that pleat makes. The upstream does not know these.
pub const OWN_ID_PREFIX: &str = "msg_pleat";

fn frame(kind: &str, members: &str) -> String {
    let kind = format!("response.{kind}");
    sse::frame(
        &kind,
        &format!(r#"{{"type":"{kind}","sequence_number":0,{members}}}"#),
    )
}

pub fn response(kind: &str, response: &str) -> String {
    frame(kind, &format!(r#""response":{response}"#))
}

/// The items follow from the last frame, as they do when a server streams nothing else.
pub fn split(body: Json) -> Result<Vec<String>> {
    if !body.get("error").is_empty() || body.get("status").is("failed") {
        return Ok(vec![response("failed", body.raw())]);
    }
    if !body.get("output").is_array() {
        return Err("the response has no `output` list".to_owned());
    }
    let mut opening = Splice::new(body);
    opening.set(body, "output", "[]");
    opening.set(body, "status", quote("in_progress"));
    opening.replace(body.get("usage"), "null");
    let ending = if body.get("status").is("incomplete") {
        "incomplete"
    } else {
        "completed"
    };
    Ok(vec![
        response("created", &opening.text()),
        response(ending, body.raw()),
    ])
}

pub fn join(frames: &[String]) -> Result<String> {
    let body = frames
        .last()
        .and_then(|frame| sse::read(frame, |event| event.get("response").raw().to_owned()));
    body.ok_or_else(|| "the response has no last frame".to_owned())
}

/// Makes the frames of one item.
pub struct ItemFrames<'a> {
    pub index: u32,
    pub id: &'a str,
}

impl ItemFrames<'_> {
    pub fn item(&self, phase: &str, item: &str) -> String {
        frame(
            &format!("output_item.{phase}"),
            &format!(r#""output_index":{},"item":{item}"#, self.index),
        )
    }

    fn inside(&self, kind: &str, members: &str) -> String {
        frame(
            kind,
            &format!(
                r#""item_id":{},"output_index":{},{members}"#,
                quote(self.id),
                self.index
            ),
        )
    }

    pub fn text_part_added(&self, position: u32, is_refusal: bool) -> String {
        let part = if is_refusal {
            r#"{"type":"refusal","refusal":""}"#
        } else {
            r#"{"type":"output_text","text":"","annotations":[]}"#
        };
        self.inside(
            "content_part.added",
            &format!(r#""content_index":{position},"part":{part}"#),
        )
    }

    pub fn text_delta(&self, position: u32, is_refusal: bool, text: &str) -> String {
        let kind = if is_refusal {
            "refusal.delta"
        } else {
            "output_text.delta"
        };
        self.inside(
            kind,
            &format!(r#""content_index":{position},"delta":{}"#, quote(text)),
        )
    }

    /// From `output_item.added` to `output_item.done`.
    pub fn lifecycle(&self, item: Json) -> Vec<String> {
        let mut opening = Splice::new(item);
        opening.replace(item.get("status"), quote("in_progress"));
        let mut middle = Vec::new();
        match &*item.get("type").str() {
            "message" | "reasoning" => {
                for (list, part_kind) in [
                    ("summary", "reasoning_summary_part"),
                    ("content", "content_part"),
                ] {
                    if item.get(list).is_array() {
                        opening.replace(item.get(list), "[]");
                    }
                    for (position, part) in item.get(list).items().enumerate() {
                        self.part(
                            part_kind,
                            &format!(r#""{list}_index":{position}"#),
                            part,
                            &mut middle,
                        );
                    }
                }
            }
            kind @ ("function_call" | "custom_tool_call") => {
                let key = if kind == "function_call" {
                    "arguments"
                } else {
                    "input"
                };
                let value = quote(&item.get(key).str());
                opening.replace_text(item.get(key), "");
                middle.push(self.inside(
                    &format!("{kind}_{key}.delta"),
                    &format!(r#""delta":{value}"#),
                ));
                middle.push(self.inside(
                    &format!("{kind}_{key}.done"),
                    &format!(r#""{key}":{value}"#),
                ));
            }
            _ => {}
        }
        [
            vec![self.item("added", &opening.text())],
            middle,
            vec![self.item("done", item.raw())],
        ]
        .concat()
    }

    fn part(&self, part_kind: &str, place: &str, part: Json, frames: &mut Vec<String>) {
        let mut empty = Splice::new(part);
        empty.replace_text(words(part), "");
        frames.push(self.inside(
            &format!("{part_kind}.added"),
            &format!(r#"{place},"part":{}"#, empty.text()),
        ));
        if words(part).is_string() {
            let (kind, key) = match &*part.get("type").str() {
                "summary_text" => ("reasoning_summary_text", "text"),
                "reasoning_text" => ("reasoning_text", "text"),
                "refusal" => ("refusal", "refusal"),
                _ => ("output_text", "text"),
            };
            frames.push(self.inside(
                &format!("{kind}.delta"),
                &format!(r#"{place},"delta":{}"#, words(part).raw()),
            ));
            frames.push(self.inside(
                &format!("{kind}.done"),
                &format!(r#"{place},"{key}":{}"#, words(part).raw()),
            ));
        }
        frames.push(self.inside(
            &format!("{part_kind}.done"),
            &format!(r#"{place},"part":{}"#, part.raw()),
        ));
    }
}
