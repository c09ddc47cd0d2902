//! The lifecycle of a Chat Completions stream.

use serde_json::{Value, json};

use super::{Check, Decoder, Leeway, Oddity, ensure, inclusive_usage, natural_stop};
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

fn call_fragment(message: &mut Value, fragment: &Value, leeway: &mut Leeway) -> Check {
    let (count, function) = (message.list("tool_calls").len(), &fragment["function"]);
    ensure!(
        fragment.has("index") || leeway.takes(Oddity::NoCallIndex),
        "a call has no index"
    );
    let implied = count.saturating_sub(usize::from(!fragment.has("id")));
    let index = fragment["index"]
        .as_u64()
        .map_or(implied, |index| index as usize);
    ensure!(index <= count, "call index {index} leaves a gap");
    if index == count {
        message.push(
            "tool_calls",
            Call::new(function.text("name"), "")
                .with_id(fragment.text("id"))
                .to_native(Protocol::Chat),
        );
    } else {
        let first = &message["tool_calls"][index];
        let repeats =
            fragment["id"] == first["id"] && function["name"] == first["function"]["name"];
        ensure!(
            (fragment.text("id").is_empty() && function.text("name").is_empty())
                || (repeats && leeway.takes(Oddity::RepeatedCallName)),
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
    fn event(&mut self, data: &Value, text: &mut String, leeway: &mut Leeway) -> Check {
        ensure!(!self.done, "a chunk follows [DONE]");
        ensure!(data["choices"].is_array(), "a chunk has no choices: {data}");
        ensure!(
            !self.response.has("id")
                || self.response["id"] == data["id"]
                || leeway.takes(Oddity::ChangingIds),
            "the id changes to {}",
            data["id"]
        );
        self.response["id"] = data["id"].clone();
        if data.has("usage") {
            self.response["usage"] = data["usage"].clone();
        }
        let (first, others): (Vec<_>, Vec<_>) = data
            .list("choices")
            .iter()
            .partition(|choice| choice["index"] == 0);
        ensure!(
            first.len() <= 1 && (others.is_empty() || leeway.takes(Oddity::SeveralChoices)),
            "a chunk needs at most one choice, with index 0: {data}"
        );
        let Some(choice) = first.first() else {
            return Ok(());
        };
        let own = &mut self.response["choices"][0];
        if own.has("finish_reason") {
            let delta = &choice["delta"];
            let is_empty = delta.text("content").is_empty() && !delta.has("tool_calls");
            let agrees =
                !choice.has("finish_reason") || choice["finish_reason"] == own["finish_reason"];
            ensure!(
                is_empty && agrees && leeway.takes(Oddity::RepeatedFinish),
                "a choice follows the finish reason"
            );
            return Ok(());
        }
        own["finish_reason"] = choice["finish_reason"].clone();
        let message = &mut own["message"];
        for (key, value) in choice["delta"].as_object().ok_or("a choice has no delta")? {
            match (key.as_str(), value) {
                (_, Value::Null) => {}
                ("tool_calls", Value::Array(fragments)) => fragments
                    .iter()
                    .try_for_each(|fragment| call_fragment(message, fragment, leeway))?,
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

    fn sentinel(&mut self, _: &mut Leeway) -> Check {
        ensure!(!self.done, "[DONE] comes twice");
        self.done = true;
        Ok(())
    }

    fn end(&mut self, leeway: &mut Leeway) {
        self.done = self.done
            || (self.response["choices"][0].has("finish_reason") && leeway.takes(Oddity::NoDone));
    }

    fn assembled(&self) -> Option<&Value> {
        self.done.then_some(&self.response)
    }

    fn read(&self, response: &Value, turn: &mut Turn, leeway: &mut Leeway) -> Check {
        let choice = &response["choices"][0];
        let mut message = choice["message"].clone();
        if !message.has("role") && leeway.takes(Oddity::NoRole) {
            message["role"] = "assistant".into();
        }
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
        turn.stop = match choice["finish_reason"].as_str() {
            Some("stop") => Stop::End,
            Some("tool_calls") => Stop::ToolUse,
            Some("length") => Stop::MaxTokens,
            Some(other) => Stop::Other(other.into()),
            None if leeway.takes(Oddity::NoFinishReason) => natural_stop(turn),
            None => return Err("the response has no finish reason".into()),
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
