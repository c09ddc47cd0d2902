//! What some agents do to their history each time that they send it. The kept history stays as it is.

use serde_json::{Value, json};

use super::edits::{edit_lists, first_text, is_text};
use super::history::{Kind, is_call, is_result, kind};
use super::turn::is_marker;
use crate::json::Fields;
use crate::{Client, Protocol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Habit {
    /// Anthropic: a system entry follows the first user turn, as in Claude Code.
    OpeningSystemEntry,
    /// Anthropic: a system entry follows every turn of tool results, as in Claude Code on Haiku.
    SystemEntryAfterResults,
    /// Lines of assistant text that start with `[pleat]` are left out.
    StripsMarkers,
    /// The first user message opens with a time that differs in each request.
    TimeStamp,
    /// Calls are numbered `call_1`, `call_2` and so on, whatever the provider named them.
    OwnCallIds,
    /// Responses: `store` is on, and messages and reasoning go back as `item_reference`, as in the Vercel AI SDK.
    ItemReferences,
    /// Responses: calls go back as references too, as in some versions of that SDK. It implies the one above.
    CallReferences,
}

impl Client {
    pub fn habit(mut self, habit: Habit) -> Self {
        self.habits.push(habit);
        self
    }

    fn tends_to(&self, habit: Habit) -> bool {
        self.habits.contains(&habit)
    }

    pub(super) fn refers_to_items(&self) -> bool {
        self.tends_to(Habit::ItemReferences) || self.tends_to(Habit::CallReferences)
    }

    /// The history as it goes into a request.
    pub(super) fn outgoing_history(&self) -> Vec<Value> {
        let mut history = self.history.clone();
        if self.tends_to(Habit::StripsMarkers) {
            strip_markers(&mut history);
        }
        if self.tends_to(Habit::OwnCallIds) {
            number_calls(&mut history, self.protocol);
        }
        if self.tends_to(Habit::TimeStamp)
            && let Some(text) = history.first_mut().and_then(first_text)
        {
            let (minutes, seconds) = (self.requests / 60, self.requests % 60);
            text.insert_str(0, &format!("The time is 09:{minutes:02}:{seconds:02}.\n"));
        }
        match self.protocol {
            Protocol::Anthropic => self.add_system_entries(history),
            Protocol::Responses if self.refers_to_items() => {
                history.into_iter().map(|item| self.refer(item)).collect()
            }
            _ => history,
        }
    }

    fn refer(&self, item: Value) -> Value {
        if item.has("id") && (!is_call(&item) || self.tends_to(Habit::CallReferences)) {
            json!({"type": "item_reference", "id": item["id"]})
        } else {
            item
        }
    }

    fn add_system_entries(&self, history: Vec<Value>) -> Vec<Value> {
        let (mut entries, mut due, mut notices) = (Vec::new(), None, 0);
        if self.tends_to(Habit::OpeningSystemEntry) {
            let text = "# Environment\nThe working directory is /project.";
            due = Some(
                json!({"role": "system", "content": text, "output_config": {"effort": "high"}}),
            );
        }
        for entry in history {
            match kind(&entry) {
                Kind::Assistant => entries.extend(due.take()),
                Kind::Result if self.tends_to(Habit::SystemEntryAfterResults) => {
                    notices += 1;
                    due = Some(
                        json!({"role": "system", "content": format!("Tool rounds so far: {notices}.")}),
                    );
                }
                _ => {}
            }
            entries.push(entry);
        }
        entries.extend(due);
        entries
    }
}

fn strip_markers(history: &mut Vec<Value>) {
    // Whether any text is left.
    let strip = |value: &mut Value| {
        first_text(value).is_none_or(|text| {
            *text = text
                .split_inclusive('\n')
                .filter(|line| !is_marker(line))
                .collect();
            !text.trim().is_empty()
        })
    };
    history.retain_mut(|entry| {
        if kind(entry) != Kind::Assistant {
            return true;
        }
        let field = if entry.has("parts") {
            "parts"
        } else {
            "content"
        };
        let has_calls = entry.has("tool_calls");
        match entry.get_mut(field) {
            Some(Value::Array(blocks)) if !blocks.is_empty() => {
                blocks.retain_mut(|block| !is_text(block) || strip(block));
                !blocks.is_empty()
            }
            Some(text @ Value::String(_)) => strip(text) || has_calls,
            _ => true,
        }
    });
}

fn number_calls(history: &mut Vec<Value>, protocol: Protocol) {
    let (call_field, result_field) = match protocol {
        Protocol::Anthropic => ("id", "tool_use_id"),
        Protocol::Chat => ("id", "tool_call_id"),
        Protocol::Responses => ("call_id", "call_id"),
        Protocol::Gemini => ("id", "id"),
    };
    // The old and the new id of each call that waits for its result.
    let (mut open, mut count) = (Vec::<(Value, Value)>::new(), 0);
    for entry in history {
        let mut alone = vec![entry.take()];
        edit_lists(&mut alone, |list| {
            for value in list {
                if is_call(value) {
                    count += 1;
                    let id = &mut holder(value, "functionCall")[call_field];
                    let new = Value::from(format!("call_{count}"));
                    open.push((std::mem::replace(id, new.clone()), new));
                } else if is_result(value) {
                    let id = &mut holder(value, "functionResponse")[result_field];
                    if let Some(index) = open.iter().position(|(old, _)| old == id) {
                        *id = open.remove(index).1;
                    }
                }
            }
        });
        *entry = alone.remove(0);
    }
}

/// Gemini keeps a call's or a result's fields one level down.
fn holder<'a>(value: &'a mut Value, wrapper: &str) -> &'a mut Value {
    if value.has(wrapper) {
        &mut value[wrapper]
    } else {
        value
    }
}
