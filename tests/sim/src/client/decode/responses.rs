//! The lifecycle of a Responses stream.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Check, Decoder, Leeway, Oddity, ensure, inclusive_usage, natural_stop};
use crate::json::Fields;
use crate::{Call, Protocol, Stop, Turn};

/// A list in an item, and an index in it.
type PartKey = (&'static str, u64);

#[derive(Default)]
pub struct Stream {
    next_sequence: u64,
    id: Option<Value>,
    items: Vec<Item>,
    response: Option<Value>,
}

#[derive(Default)]
struct Item {
    value: Value,
    done: bool,
    /// What the deltas of each part add up to.
    parts: BTreeMap<PartKey, String>,
    open_parts: BTreeSet<PartKey>,
    arguments: String,
}

impl Item {
    fn event(&mut self, kind: &str, data: &Value, leeway: &mut Leeway) -> Check {
        ensure!(!self.done, "{kind} follows its item's end");
        ensure!(
            kind == "output_item.done"
                || kind.starts_with("shell_call_")
                || data["item_id"] == self.value["id"]
                || leeway.takes(Oddity::ChangingIds),
            "{kind} names item {}, not {}",
            data["item_id"],
            self.value["id"]
        );
        let key = if kind.starts_with("reasoning_summary") {
            ("summary", data.count("summary_index"))
        } else {
            ("content", data.count("content_index"))
        };
        let (subject, phase) = kind.rsplit_once('.').unwrap_or_default();
        match (subject, phase) {
            ("output_item", "done") => self.close(&data["item"], leeway)?,
            ("content_part" | "reasoning_summary_part", "added") => {
                let count = self.parts.keys().filter(|other| other.0 == key.0).count();
                ensure!(
                    key.1 == count as u64,
                    "{kind} has index {}, not {count}",
                    key.1
                );
                self.parts.insert(key, data["part"].text("text").into());
                self.open_parts.insert(key);
            }
            ("content_part" | "reasoning_summary_part", "done") => {
                ensure!(
                    self.open_parts.remove(&key),
                    "{kind} for a part that is not open"
                );
                ensure!(
                    self.parts[&key] == data["part"].text("text"),
                    "{kind} differs from its deltas"
                );
            }
            ("output_text" | "reasoning_summary_text" | "reasoning_text", _) => {
                ensure!(
                    self.open_parts.contains(&key),
                    "{kind} for a part that is not open"
                );
                progress(self.parts.entry(key).or_default(), kind, data, "text")?;
            }
            ("function_call_arguments" | "custom_tool_call_input", _) => {
                let (owner, field) = subject.rsplit_once('_').unwrap_or_default();
                ensure!(
                    self.value.kind() == owner,
                    "{kind} in a {} item",
                    self.value.kind()
                );
                if phase == "done"
                    && self.arguments.is_empty()
                    && !data.text(field).is_empty()
                    && leeway.takes(Oddity::NoArgumentDeltas)
                {
                    self.arguments = data.text(field).into();
                }
                progress(&mut self.arguments, kind, data, field)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, item: &Value, leeway: &mut Leeway) -> Check {
        ensure!(
            self.open_parts.is_empty(),
            "an item ends while a part is open"
        );
        for field in ["type", "id", "call_id", "name"] {
            ensure!(
                item[field] == self.value[field]
                    || (field.ends_with("id") && leeway.takes(Oddity::ChangingIds)),
                "the item's {field} changes to {}",
                item[field]
            );
        }
        // Some agents keep the deltas and others the final item, so both must hold all of it.
        for list in ["content", "summary"]
            .into_iter()
            .filter(|_| matches!(item.kind(), "message" | "reasoning"))
        {
            let streamed: String = self
                .parts
                .iter()
                .filter(|(key, _)| key.0 == list)
                .map(|(_, text)| text.as_str())
                .collect();
            ensure!(
                streamed == joined(item, list),
                "the item's {list} differs from its deltas"
            );
        }
        if matches!(item.kind(), "function_call" | "custom_tool_call") {
            ensure!(
                self.arguments == Call::from_native(Protocol::Responses, item).arguments,
                "the call's arguments differ from their deltas"
            );
        }
        (self.value, self.done) = (item.clone(), true);
        Ok(())
    }
}

fn progress(streamed: &mut String, kind: &str, data: &Value, field: &str) -> Check {
    streamed.push_str(data.text("delta"));
    ensure!(
        !kind.ends_with(".done") || streamed == data.text(field),
        "{kind} differs from its deltas"
    );
    Ok(())
}

/// Whether two copies of an item agree. What is encrypted differs each time that it is sent.
fn is_same(left: &Value, right: &Value, leeway: &mut Leeway) -> bool {
    let keys = [left, right]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|item| item.keys());
    keys.filter(|key| left[key] != right[key])
        .all(|key| match key.as_str() {
            "encrypted_content" | "fingerprint" => left.has(key) && right.has(key),
            "id" => leeway.takes(Oddity::ChangingIds),
            _ => false,
        })
}

fn joined(item: &Value, list: &str) -> String {
    item.list(list)
        .iter()
        .map(|part| part.text("text"))
        .collect()
}

impl Decoder for Stream {
    fn error(&mut self, data: &Value) {
        self.next_sequence += u64::from(data["sequence_number"] == self.next_sequence);
    }

    fn event(&mut self, data: &Value, text: &mut String, leeway: &mut Leeway) -> Check {
        let kind = data.kind().trim_start_matches("response.");
        ensure!(self.response.is_none(), "{kind} follows the end");
        ensure!(
            self.id.is_none() == (kind == "created"),
            "response.created must come first and once, but got {kind}"
        );
        if kind != "ping" || data.has("sequence_number") {
            ensure!(
                data["sequence_number"] == self.next_sequence
                    || (!data.has("sequence_number") && leeway.takes(Oddity::NoSequenceNumbers)),
                "{kind} has sequence number {}, not {}",
                data["sequence_number"],
                self.next_sequence
            );
            self.next_sequence += 1;
        }
        let response = &data["response"];
        match kind {
            "created" => self.id = Some(response["id"].clone()),
            "output_item.added" => {
                ensure!(
                    data["output_index"] == self.items.len(),
                    "an item has index {}, not {}",
                    data["output_index"],
                    self.items.len()
                );
                let value = data["item"].clone();
                let arguments = Call::from_native(Protocol::Responses, &value).arguments;
                self.items.push(Item {
                    value,
                    arguments,
                    ..Item::default()
                });
            }
            "completed" | "incomplete" => {
                ensure!(
                    self.items.iter().all(|item| item.done),
                    "the response ends while an item is open"
                );
                ensure!(
                    self.id.as_ref() == Some(&response["id"]) || leeway.takes(Oddity::ChangingIds),
                    "the id changes to {}",
                    response["id"]
                );
                ensure!(
                    response["status"] == kind,
                    "response.{kind} has status {}",
                    response["status"]
                );
                let mut response = response.clone();
                let emitted: Vec<_> = self.items.iter().map(|item| item.value.clone()).collect();
                let output = response.list("output");
                let agrees = output.len() == emitted.len()
                    && output
                        .iter()
                        .zip(&emitted)
                        .all(|(left, right)| is_same(left, right, leeway));
                ensure!(
                    agrees || (output.is_empty() && leeway.takes(Oddity::EmptyFinalOutput)),
                    "the final output differs from the emitted items"
                );
                if response["output"].is_array() {
                    response["output"] = emitted.into();
                }
                self.response = Some(response);
            }
            _ if data.has("output_index")
                || data.has("item_id")
                || data.has("item")
                || data.has("delta") =>
            {
                let item = data["output_index"]
                    .as_u64()
                    .and_then(|index| self.items.get_mut(index as usize));
                item.ok_or(format!("{kind} for an item that was not opened"))?
                    .event(kind, data, leeway)?;
                if kind == "output_text.delta" {
                    text.push_str(data.text("delta"));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn assembled(&self) -> Option<&Value> {
        self.response.as_ref()
    }

    fn read(&self, response: &Value, turn: &mut Turn, _: &mut Leeway) -> Check {
        ensure!(
            response["id"].is_string() && response["output"].is_array(),
            "the response lacks its id or output"
        );
        for item in response.list("output") {
            ensure!(
                !item.has("id") || turn.native.iter().all(|other| other["id"] != item["id"]),
                "two items have the id {}",
                item["id"]
            );
            match item.kind() {
                "message" => turn.text.push_str(&joined(item, "content")),
                "reasoning" => turn.reasoning.push_str(&joined(item, "summary")),
                "function_call" | "custom_tool_call" => turn
                    .calls
                    .push(Call::from_native(Protocol::Responses, item)),
                _ => {}
            }
            turn.native.push(item.clone());
        }
        turn.stop = match (
            response.text("status"),
            response["incomplete_details"].text("reason"),
        ) {
            ("completed", _) => natural_stop(turn),
            ("incomplete", "max_output_tokens") => Stop::MaxTokens,
            ("incomplete", reason) => Stop::Other(reason.into()),
            (status, _) => return Err(format!("the response ends with status {status:?}")),
        };
        let usage = &response["usage"];
        ensure!(
            usage.is_null()
                || ["input_tokens", "output_tokens", "total_tokens"]
                    .iter()
                    .all(|count| usage.has(count)),
            "usage lacks a count"
        );
        turn.usage = inclusive_usage(
            usage.count("input_tokens"),
            usage["input_tokens_details"].count("cached_tokens"),
            usage.count("output_tokens"),
        )?;
        Ok(())
    }
}
