//! The lifecycle of an Ollama stream.

use serde_json::{Value, json};

use super::{Check, Decoder, Leeway, ensure, inclusive_usage, natural_stop};
use crate::json::Fields;
use crate::{Call, Protocol, Stop, Turn};

pub struct Stream(Value);

impl Default for Stream {
    fn default() -> Self {
        Self(json!({"message": {"content": ""}}))
    }
}

/// Clients look these up in every chunk, and fail without them.
fn check_shape(chunk: &Value) -> Check {
    let message = &chunk["message"];
    ensure!(
        chunk["model"].is_string()
            && chunk["created_at"].is_string()
            && chunk["done"].is_boolean()
            && message.role() == "assistant"
            && message["content"].is_string(),
        "a chunk lacks a field: {chunk}"
    );
    Ok(())
}

impl Decoder for Stream {
    fn event(&mut self, data: &Value, text: &mut String, _: &mut Leeway) -> Check {
        ensure!(self.assembled().is_none(), "a chunk follows the last");
        check_shape(data)?;
        let (mut message, more) = (self.0["message"].take(), &data["message"]);
        message["role"] = more["role"].clone();
        for key in ["content", "thinking"] {
            message.append(key, more.text(key));
        }
        for call in more.list("tool_calls") {
            message.push("tool_calls", call.clone());
        }
        text.push_str(more.text("content"));
        self.0 = data.clone();
        self.0["message"] = message;
        Ok(())
    }

    fn assembled(&self) -> Option<&Value> {
        (self.0["done"] == true).then_some(&self.0)
    }

    fn read(&self, response: &Value, turn: &mut Turn, _: &mut Leeway) -> Check {
        check_shape(response)?;
        let message = &response["message"];
        turn.text = message.text("content").into();
        turn.reasoning = message.text("thinking").into();
        let mut native = json!({"role": "assistant", "content": turn.text});
        if !turn.reasoning.is_empty() {
            native["reasoning_content"] = turn.reasoning.as_str().into();
        }
        for wire in message.list("tool_calls") {
            ensure!(
                wire["function"]["arguments"].is_object(),
                "a call's arguments are not an object: {wire}"
            );
            let call = turn.calls.push_mut(Call::from_ollama(wire));
            native.push("tool_calls", call.to_native(Protocol::Chat));
        }
        turn.native.push(native);
        turn.stop = match (response["done"] == true, response.text("done_reason")) {
            (true, "stop") => natural_stop(turn),
            (true, "length") => Stop::MaxTokens,
            (false, _) | (_, "") => return Err("the response is not done".into()),
            (true, other) => Stop::Other(other.into()),
        };
        turn.usage = inclusive_usage(
            response.count("prompt_eval_count"),
            response.count("prompt_eval_cached_count"),
            response.count("eval_count"),
        )?;
        Ok(())
    }
}
