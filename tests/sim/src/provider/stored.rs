//! What a provider keeps between requests: histories, items, its model's calls and idempotency keys.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::answer::{Answer, Event};
use super::objection::{self, MadeCalls};
use super::rejection::{Verdict, require};
use crate::json::Fields;
use crate::{Objection, Options, Part, Prompt, Protocol, Signatures, parse_response};

#[derive(Default)]
pub(crate) struct Stored {
    /// Each request with its response's output added, by the response's id.
    histories: HashMap<String, Value>,
    /// The output of Responses with `store` on, by item id.
    items: HashMap<String, Value>,
    calls: MadeCalls,
    bodies_by_key: HashMap<String, blake3::Hash>,
}

impl Stored {
    /// Fills in what the request only refers to.
    pub fn expand(&mut self, request: &mut Value, options: &Options) -> Verdict {
        self.resolve_items(request, options)?;
        if options.keeps_histories {
            self.prepend_history(request)?;
        }
        Ok(())
    }

    fn resolve_items(&self, request: &mut Value, options: &Options) -> Verdict {
        let hint = if request["store"] == false {
            " Items are not persisted when `store` is set to false."
        } else {
            ""
        };
        let items = request.get_mut("input").and_then(Value::as_array_mut);
        for item in items.into_iter().flatten() {
            let is_reference = match item.kind() {
                "item_reference" => true,
                "" => item.has("id") && !item.has("role"),
                "reasoning" => {
                    item.has("id")
                        && !item.has("encrypted_content")
                        && options.signatures != Signatures::Off
                }
                _ => false,
            };
            if is_reference {
                let id = item.text("id");
                require!(
                    self.items.contains_key(id),
                    NotFound,
                    "Item with id '{id}' not found.{hint}"
                );
                *item = self.items[id].clone();
            }
        }
        Ok(())
    }

    fn prepend_history(&mut self, request: &mut Value) -> Verdict {
        let (key, earlier) = if let Some(id) = request["previous_response_id"].as_str() {
            ("input", self.histories.get(id).cloned())
        } else if let Some(id) = request["thread"]["previous_message_id"].as_str() {
            // A thread's message can be continued once.
            ("messages", self.histories.remove(id))
        } else {
            return Ok(());
        };
        require!(
            earlier.is_some(),
            Id,
            "The previous response was not found."
        );
        let earlier = earlier.unwrap_or_default();
        request[key] = [entries(&earlier[key]), entries(&request[key])]
            .concat()
            .into();
        for inherited in ["system", "tools"] {
            if key == "messages" && !request.has(inherited) && earlier.has(inherited) {
                request[inherited] = earlier[inherited].clone();
            }
        }
        request.remove("previous_response_id");
        request.remove("thread");
        Ok(())
    }

    /// The rules that depend on earlier requests.
    pub fn check(&mut self, prompt: &Prompt, options: &Options) -> Verdict {
        if let Some(key) = prompt.header("idempotency-key") {
            let body = blake3::hash(&prompt.body);
            require!(
                *self.bodies_by_key.entry(key.into()).or_insert(body) == body,
                Idempotency,
                "Keys for idempotent requests can only be used with the same parameters they were first used with."
            );
        }
        objection::check(prompt, options, &self.calls)
    }

    pub fn keep_calls(&mut self, answer: &Answer) {
        let mut objections = answer.options.objections.iter();
        if objections.any(|(objection, ..)| matches!(objection, Objection::ForeignCalls)) {
            for part in &answer.parts {
                if let Part::Call(call) = part {
                    self.calls.add(call);
                }
            }
        }
    }

    pub fn keep_output(&mut self, answer: &Answer, events: &[Event]) {
        let keeps_histories = answer.options.keeps_histories;
        let (key, prefix) = match answer.prompt.protocol {
            Protocol::Anthropic if keeps_histories => ("messages", "msg_"),
            Protocol::Responses if answer.request["store"] != false => ("input", "resp_"),
            _ => return,
        };
        let body: String = events.iter().map(|event| event.bytes.as_str()).collect();
        let Ok(turn) = parse_response(answer.prompt.protocol, answer.framing, body.as_bytes())
        else {
            return;
        };
        let named = turn.native.iter().filter(|item| item.has("id"));
        self.items
            .extend(named.map(|item| (item.text("id").into(), item.clone())));
        if keeps_histories && let Some(id) = body.split('"').find(|word| word.starts_with(prefix)) {
            let mut request = answer.request.clone();
            let mut history = [entries(&request[key]), turn.native].concat();
            // A cache marker belongs to the request that carries it.
            let lists = history
                .iter_mut()
                .filter_map(|entry| entry.get_mut("content")?.as_array_mut());
            for block in lists.flatten() {
                block.remove("cache_control");
            }
            request[key] = history.into();
            self.histories.insert(id.into(), request);
        }
    }
}

fn entries(history: &Value) -> Vec<Value> {
    match history {
        Value::String(text) => vec![json!({"role": "user", "content": text})],
        list => list.as_array().cloned().unwrap_or_default(),
    }
}
