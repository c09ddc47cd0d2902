//! The ways in which real agents edit their past, on any protocol.

use serde_json::Value;

use super::history::{Kind, is_call, is_result, kind};
use crate::json::Fields;
use crate::{Call, Client, Protocol, SKIP_SIGNATURE};

fn is_thinking(value: &Value) -> bool {
    matches!(value.kind(), "thinking" | "redacted_thinking" | "reasoning")
        || value["thought"] == true
}

pub(super) fn is_text(value: &Value) -> bool {
    (value["text"].is_string() && !is_thinking(value) && !value.has("thoughtSignature"))
        || (value.kind() == "message" && value.role() == "assistant")
}

/// The string that `value` is, or the first one that it holds as text.
pub(super) fn first_text(value: &mut Value) -> Option<&mut String> {
    match value {
        Value::String(text) => Some(text),
        Value::Array(list) => list.iter_mut().find_map(first_text),
        Value::Object(object) => {
            let holds_text = |key: &str| {
                matches!(
                    key,
                    "text" | "content" | "parts" | "output" | "functionResponse" | "response"
                )
            };
            object
                .iter_mut()
                .filter(|(key, _)| holds_text(key))
                .find_map(|(_, inner)| first_text(inner))
        }
        _ => None,
    }
}

impl Client {
    /// Rewinds: keeps the first `steps` steps.
    pub fn truncate(&mut self, steps: usize) -> &mut Self {
        self.history.truncate(self.step_start(steps));
        self
    }

    /// Drops all reasoning, with the item ids and signatures that refer to it.
    pub fn drop_thinking(&mut self) -> &mut Self {
        self.edit_lists(|list| {
            list.retain(|value| !is_thinking(value));
            for signature in list
                .iter_mut()
                .filter_map(|part| part.get_mut("thoughtSignature"))
            {
                *signature = SKIP_SIGNATURE.into();
            }
        });
        for entry in self
            .history
            .iter_mut()
            .filter(|entry| kind(entry) == Kind::Assistant)
        {
            ["id", "reasoning_content", "reasoning", "reasoning_details"]
                .into_iter()
                .for_each(|field| entry.remove(field));
        }
        self
    }

    /// Reverses the results of each set of parallel calls.
    pub fn reorder_results(&mut self) -> &mut Self {
        self.edit_lists(|list| {
            list.chunk_by_mut(|left, right| is_result(left) && is_result(right))
                .for_each(<[Value]>::reverse)
        })
    }

    /// Passes the arguments of every call, where they are a JSON object, through `edit`, and writes them anew.
    pub fn rewrite_tool_input(&mut self, mut edit: impl FnMut(&mut Value)) -> &mut Self {
        let protocol = self.protocol;
        self.edit_lists(|list| {
            for call in list.iter_mut().filter(|value| is_call(value)) {
                let mut input = Call::from_native(protocol, call).json();
                if !input.is_object() || call.kind() == "custom_tool_call" {
                    continue;
                }
                edit(&mut input);
                match protocol {
                    Protocol::Anthropic => call["input"] = input,
                    Protocol::Chat => call["function"]["arguments"] = input.to_string().into(),
                    Protocol::Responses => call["arguments"] = input.to_string().into(),
                    Protocol::Gemini => call["functionCall"]["args"] = input,
                }
            }
        })
    }

    /// Cuts tool output to `bytes` and a note, except in the last `keep_steps` steps.
    pub fn shorten_old_output(&mut self, keep_steps: usize, bytes: usize) -> &mut Self {
        let recent = self
            .history
            .split_off(self.step_start(self.steps().saturating_sub(keep_steps)));
        self.edit_lists(|list| {
            let outputs = list
                .iter_mut()
                .filter(|value| is_result(value))
                .filter_map(first_text);
            for output in outputs.filter(|output| output.len() > bytes) {
                output.truncate(output.floor_char_boundary(bytes));
                output.push_str("\n[output shortened]");
            }
        });
        self.history.extend(recent);
        self
    }

    /// Replaces the text of the `nth` user message, counting from 0 and skipping tool results.
    #[track_caller]
    pub fn rewrite_user(&mut self, nth: usize, text: &str) -> &mut Self {
        let message = self
            .history
            .iter_mut()
            .filter(|entry| kind(entry) == Kind::User)
            .nth(nth);
        *message
            .and_then(first_text)
            .expect("there is no such user message") = text.into();
        self
    }

    /// Inserts a user message and its answer before step `step`, counting from 0.
    pub fn insert_history(&mut self, step: usize, user: &str, assistant: &str) -> &mut Self {
        let later = self.history.split_off(self.step_start(step));
        self.user(user)
            .assistant(assistant, &[])
            .history
            .extend(later);
        self
    }

    /// Moves text that followed a call in front of it.
    pub fn move_text_before_calls(&mut self) -> &mut Self {
        let movable = |value: &Value| is_call(value) || is_text(value);
        self.edit_lists(|list| {
            list.chunk_by_mut(|left, right| movable(left) && movable(right))
                .for_each(|run| run.sort_by_key(is_call))
        })
    }

    /// Joins neighbouring text blocks, or on Responses neighbouring assistant messages.
    pub fn merge_adjacent_text(&mut self) -> &mut Self {
        self.edit_lists(|list| {
            list.dedup_by(|later, earlier| {
                let both = is_text(earlier) && is_text(later);
                both && first_text(earlier)
                    .zip(first_text(later))
                    .map(|(text, more)| text.push_str(more))
                    .is_some()
            });
        })
    }

    fn step_start(&self, step: usize) -> usize {
        self.step_starts()
            .get(step)
            .copied()
            .unwrap_or(self.history.len())
    }

    fn edit_lists(&mut self, edit: impl FnMut(&mut Vec<Value>)) -> &mut Self {
        edit_lists(&mut self.history, edit);
        self
    }
}

/// Calls `edit` on each list of blocks, parts or calls, and on the history, where OpenAI keeps such things.
pub(super) fn edit_lists(history: &mut Vec<Value>, mut edit: impl FnMut(&mut Vec<Value>)) {
    for entry in history.iter_mut() {
        for name in ["content", "parts", "tool_calls"] {
            if let Some(Value::Array(list)) = entry.get_mut(name) {
                edit(list);
            }
        }
    }
    edit(history);
}
