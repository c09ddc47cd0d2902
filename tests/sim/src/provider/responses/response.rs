//! Writes a Responses response.

use serde_json::{Value, json};

use crate::json::Fields;
use crate::provider::answer::{Answer, Event, Mark};
use crate::provider::signature::{random_hex, sign};
use crate::{Part, Protocol, Quirk, Stop};

/// Ends the id of an item that follows reasoning. The rest of the id names that reasoning.
const LINK: &str = "0r";

/// The id of the reasoning item without which the item `id` is refused.
pub fn reasoning_of(id: &str) -> Option<String> {
    let (_, name) = id.strip_suffix(LINK)?.split_once('_')?;
    (name.len() == 24 && name.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| format!("rs_{name}"))
}

fn items(answer: &Answer) -> Vec<Value> {
    let mut link = None;
    let item = |part: &Part| {
        let name = link.take().unwrap_or_else(random_hex);
        match part {
            Part::Reasoning(text) => {
                let name = random_hex();
                link = Some(format!("{name}{LINK}"));
                let mut item = json!({"id": format!("rs_{name}"), "type": "reasoning", "summary": [{"type": "summary_text", "text": text}]});
                let asked = answer
                    .request
                    .list("include")
                    .contains(&"reasoning.encrypted_content".into());
                if asked || answer.request["store"] == false {
                    item["encrypted_content"] = sign(answer.options, &name, "").into();
                }
                item
            }
            Part::Text(text) => json!({
                "id": format!("msg_{name}"), "type": "message", "status": "completed", "role": "assistant",
                "content": [{"type": "output_text", "text": text, "annotations": []}],
            }),
            Part::Call(call) => {
                let mut item = call.to_native(Protocol::Responses);
                item["id"] = format!("{}_{name}", if call.custom { "ctc" } else { "fc" }).into();
                item["status"] = "completed".into();
                item
            }
            Part::Other(item) => item.clone(),
            Part::Result(_) | Part::Image | Part::Document(_) => {
                unreachable!("a reply cannot hold these")
            }
        }
    };
    answer.parts.iter().map(item).collect()
}

pub fn whole(answer: &Answer) -> Value {
    let incomplete = match &answer.stop {
        Stop::End | Stop::ToolUse => None,
        Stop::MaxTokens => Some("max_output_tokens"),
        Stop::Other(reason) => Some(reason.as_str()),
    };
    let usage = answer.usage;
    let usage = json!({
        "input_tokens": usage.input(), "input_tokens_details": {"cached_tokens": usage.cache_read},
        "output_tokens": usage.output, "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.input() + usage.output,
    });
    json!({
        "id": format!("resp_{}", random_hex()), "object": "response", "created_at": 1_800_000_000,
        "status": if incomplete.is_some() { "incomplete" } else { "completed" },
        "error": null, "incomplete_details": incomplete.map(|reason| json!({"reason": reason})),
        "model": answer.prompt.model, "output": items(answer),
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        "usage": (!answer.options.has(Quirk::NoUsage)).then_some(usage),
    })
}

#[derive(Default)]
struct Writer(Vec<Event>);

impl Writer {
    fn emit(&mut self, kind: &str, place: &Value, fields: Value) {
        let mut data = json!({"type": format!("response.{kind}"), "sequence_number": self.0.len()});
        for (key, value) in [place, &fields]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten()
        {
            data[key] = value.clone();
        }
        let mark = match kind {
            "output_text.delta" => Mark::Text,
            "completed" | "incomplete" => Mark::Ending,
            _ => Mark::Plain,
        };
        self.0.push(Event::named(mark, &data));
    }

    fn item(&mut self, answer: &Answer, index: usize, part: &Part, item: &Value) {
        // The field that streams, the name of its events, and for a list the name and index of its parts.
        let layout = match part {
            Part::Text(_) => Some((
                "content",
                "output_text",
                Some(("content_part", "content_index")),
            )),
            Part::Reasoning(_) => Some((
                "summary",
                "reasoning_summary_text",
                Some(("reasoning_summary_part", "summary_index")),
            )),
            Part::Call(call) if call.custom => Some(("input", "custom_tool_call_input", None)),
            Part::Call(_) => Some(("arguments", "function_call_arguments", None)),
            _ => None,
        };
        let mut opening = item.clone();
        if let Some((field, _, list)) = layout {
            opening[field] = if list.is_some() { json!([]) } else { json!("") };
            opening.remove("encrypted_content");
            if opening.has("status") {
                opening["status"] = "in_progress".into();
            }
        }
        let slot = json!({"output_index": index});
        self.emit("output_item.added", &slot, json!({"item": opening}));
        if let Some((field, events, list)) = layout {
            let mut place = json!({"item_id": item["id"], "output_index": index});
            if let Some((parts, counter)) = list {
                place[counter] = 0.into();
                let mut empty = item[field][0].clone();
                empty["text"] = "".into();
                self.emit(&format!("{parts}.added"), &place, json!({"part": empty}));
            }
            let text = part.text().unwrap_or_default();
            for piece in answer.deltas(text) {
                self.emit(&format!("{events}.delta"), &place, json!({"delta": piece}));
            }
            self.emit(
                &format!("{events}.done"),
                &place,
                json!({if list.is_some() { "text" } else { field }: text}),
            );
            if let Some((parts, _)) = list {
                self.emit(
                    &format!("{parts}.done"),
                    &place,
                    json!({"part": item[field][0]}),
                );
            }
        }
        self.emit("output_item.done", &slot, json!({"item": item}));
    }
}

pub fn stream(answer: &Answer) -> Vec<Event> {
    let mut response = whole(answer);
    let mut opening = response.clone();
    opening["status"] = "in_progress".into();
    opening["output"] = json!([]);
    opening["usage"] = Value::Null;
    opening["incomplete_details"] = Value::Null;
    let mut writer = Writer::default();
    for kind in ["created", "in_progress"] {
        writer.emit(kind, &Value::Null, json!({"response": opening}));
    }
    for (index, (part, item)) in answer.parts.iter().zip(response.list("output")).enumerate() {
        writer.item(answer, index, part, item);
    }
    if answer.options.has(Quirk::EmptyCompletedOutput) {
        response["output"] = json!([]);
    }
    writer.emit(
        response.text("status"),
        &Value::Null,
        json!({"response": response}),
    );
    writer.0
}

pub fn error_event(sent: usize, message: &str) -> Event {
    let error = json!({"type": "error", "sequence_number": sent, "code": "server_error", "message": message, "param": null});
    Event::named(Mark::Ending, &error)
}
