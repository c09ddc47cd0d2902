//! The lifecycle of a Chat Completions stream.

use serde_json::{Value, json};

use super::{Check, Decoder, ensure, inclusive_usage};
use crate::json::Fields;
use crate::{Call, Protocol, Stop, Turn};

pub struct Stream {
    response: Value,
    done: bool,
}

impl Default for Stream {
    fn default() -> Self {
        Self {
            response: json!({"choices": [{"message": {"content": null}}]}),
            done: false,
        }
    }
}

fn call_fragment(message: &mut Value, fragment: &Value) -> Check {
    let index = fragment["index"].as_u64().ok_or("a call has no index")? as usize;
    let (count, function) = (message.list("tool_calls").len(), &fragment["function"]);
    ensure!(index <= count, "call index {index} leaves a gap");
    if index == count {
        message.push(
            "tool_calls",
            Call::new(function.text("name"), "")
                .with_id(fragment.text("id"))
                .to_native(Protocol::Chat),
        );
    } else {
        ensure!(
            fragment.text("id").is_empty() && function.text("name").is_empty(),
            "call {index} gets a second id or name"
        );
    }
    let call = &mut message["tool_calls"][index];
    call["function"].append("arguments", function.text("arguments"));
    if fragment.has("extra_content") {
        call["extra_content"] = fragment["extra_content"].clone();
    }
    Ok(())
}

impl Decoder for Stream {
    fn event(&mut self, data: &Value, text: &mut String) -> Check {
        ensure!(!self.done, "a chunk follows [DONE]");
        ensure!(
            data["choices"].is_array() && data.list("choices").len() <= 1,
            "a chunk needs at most one choice: {data}"
        );
        ensure!(
            !self.response.has("id") || self.response["id"] == data["id"],
            "the id changes to {}",
            data["id"]
        );
        self.response["id"] = data["id"].clone();
        if data.has("usage") {
            self.response["usage"] = data["usage"].clone();
        }
        let Some(choice) = data.list("choices").first() else {
            return Ok(());
        };
        let own = &mut self.response["choices"][0];
        ensure!(
            !own.has("finish_reason"),
            "a choice follows the finish reason"
        );
        ensure!(
            choice["index"] == 0,
            "a choice has index {}",
            choice["index"]
        );
        own["finish_reason"] = choice["finish_reason"].clone();
        let message = &mut own["message"];
        for (key, value) in choice["delta"].as_object().ok_or("a choice has no delta")? {
            match (key.as_str(), value) {
                (_, Value::Null) => {}
                ("tool_calls", Value::Array(fragments)) => fragments
                    .iter()
                    .try_for_each(|fragment| call_fragment(message, fragment))?,
                ("role", _) => message[key] = value.clone(),
                (_, Value::String(more)) if more.is_empty() => {}
                (_, Value::String(more)) => message.append(key, more),
                (_, Value::Array(more)) => more
                    .iter()
                    .for_each(|entry| message.push(key, entry.clone())),
                _ => message[key] = value.clone(),
            }
        }
        text.push_str(choice["delta"].text("content"));
        Ok(())
    }

    fn sentinel(&mut self) -> Check {
        ensure!(!self.done, "[DONE] comes twice");
        self.done = true;
        Ok(())
    }

    fn assembled(&self) -> Option<&Value> {
        self.done.then_some(&self.response)
    }

    fn read(&self, response: &Value, turn: &mut Turn) -> Check {
        let choice = &response["choices"][0];
        let mut message = choice["message"].clone();
        ensure!(
            message.role() == "assistant" && response.has("id"),
            "the response lacks its role or id"
        );
        turn.text = message.text("content").into();
        turn.reasoning = [message.text("reasoning_content"), message.text("reasoning")].concat();
        turn.calls = message
            .list("tool_calls")
            .iter()
            .map(|call| Call::from_native(Protocol::Chat, call))
            .collect();
        turn.stop = match choice["finish_reason"]
            .as_str()
            .ok_or("the response has no finish reason")?
        {
            "stop" => Stop::End,
            "tool_calls" => Stop::ToolUse,
            "length" => Stop::MaxTokens,
            other => Stop::Other(other.into()),
        };
        let usage = &response["usage"];
        turn.usage = inclusive_usage(
            usage.count("prompt_tokens"),
            usage["prompt_tokens_details"].count("cached_tokens"),
            usage.count("completion_tokens"),
        )?;
        if turn.calls.is_empty() {
            message.append("content", "");
        }
        turn.native.push(message);
        Ok(())
    }
}
