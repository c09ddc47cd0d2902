//! The histories that a provider keeps, for `previous_response_id` and Anthropic's threads.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::answer::{Answer, Event};
use crate::json::Fields;
use crate::{Protocol, Rejection, Rule, parse_response};

/// Each request with its response's output added, by the response's id.
#[derive(Default)]
pub(crate) struct Stored(HashMap<String, Value>);

impl Stored {
    /// The request with its whole history, if it continues one.
    pub fn rebuild(&mut self, body: &[u8]) -> Option<Result<Value, Rejection>> {
        let mut request: Value = serde_json::from_slice(body).ok()?;
        let (key, earlier) = if let Some(id) = request["previous_response_id"].as_str() {
            ("input", self.0.get(id).cloned())
        } else {
            // A thread's message can be continued once.
            let id = request["thread"]["previous_message_id"].as_str()?;
            ("messages", self.0.remove(id))
        };
        let Some(earlier) = earlier else {
            return Some(Err(Rejection {
                rule: Rule::Id,
                message: "The previous response was not found.".into(),
            }));
        };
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
        Some(Ok(request))
    }

    pub fn keep(&mut self, answer: &Answer, events: &[Event]) {
        let (key, prefix) = match answer.prompt.protocol {
            Protocol::Anthropic => ("messages", "msg_"),
            Protocol::Responses if answer.request["store"] != false => ("input", "resp_"),
            _ => return,
        };
        let body: String = events.iter().map(|event| event.bytes.as_str()).collect();
        let turn = parse_response(answer.prompt.protocol, answer.framing, body.as_bytes());
        let id = body.split('"').find(|word| word.starts_with(prefix));
        if let (Ok(turn), Some(id)) = (turn, id) {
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
            self.0.insert(id.into(), request);
        }
    }
}

fn entries(history: &Value) -> Vec<Value> {
    match history {
        Value::String(text) => vec![json!({"role": "user", "content": text})],
        list => list.as_array().cloned().unwrap_or_default(),
    }
}
