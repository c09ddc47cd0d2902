//! The lifecycle of a Gemini stream.

use serde_json::{Value, json};

use super::{Check, Decoder, ensure, inclusive_usage, natural_stop};
use crate::json::Fields;
use crate::{Call, Protocol, Stop, Turn};

pub struct Stream(Value);

impl Default for Stream {
    fn default() -> Self {
        Self(json!({"candidates": [{"content": {"role": "model", "parts": []}}]}))
    }
}

/// Text that has nothing but its thought flag may be joined with its like.
fn is_plain(part: &Value) -> bool {
    part["text"].is_string()
        && part
            .as_object()
            .is_some_and(|part| part.keys().all(|key| key == "text" || key == "thought"))
}

impl Decoder for Stream {
    fn event(&mut self, data: &Value, text: &mut String) -> Check {
        ensure!(
            self.assembled().is_none(),
            "a chunk follows the finish reason"
        );
        ensure!(
            data.list("candidates").len() <= 1,
            "a chunk has several candidates"
        );
        if data.has("usageMetadata") {
            self.0["usageMetadata"] = data["usageMetadata"].clone();
        }
        let (candidate, own) = (&data["candidates"][0], &mut self.0["candidates"][0]);
        let parts = candidate["content"].list("parts");
        ensure!(
            parts.is_empty() || candidate["content"].role() == "model",
            "a chunk's role is not model"
        );
        for part in parts {
            if part["thought"] != true {
                text.push_str(part.text("text"));
            }
            own["content"].push("parts", part.clone());
        }
        own["finishReason"] = candidate["finishReason"].clone();
        Ok(())
    }

    fn assembled(&self) -> Option<&Value> {
        self.0["candidates"][0]
            .has("finishReason")
            .then_some(&self.0)
    }

    fn read(&self, response: &Value, turn: &mut Turn) -> Check {
        let candidate = &response["candidates"][0];
        let mut parts: Vec<Value> = Vec::new();
        for part in candidate["content"].list("parts") {
            if part.has("functionCall") {
                turn.calls.push(Call::from_native(Protocol::Gemini, part));
            }
            if part["thought"] == true {
                &mut turn.reasoning
            } else {
                &mut turn.text
            }
            .push_str(part.text("text"));
            match parts.last_mut() {
                _ if is_plain(part) && part["text"] == "" => {}
                Some(last)
                    if is_plain(last) && is_plain(part) && last["thought"] == part["thought"] =>
                {
                    last.append("text", part.text("text"))
                }
                _ => parts.push(part.clone()),
            }
        }
        turn.stop = match candidate["finishReason"]
            .as_str()
            .ok_or("the response has no finish reason")?
        {
            "STOP" => natural_stop(turn),
            "MAX_TOKENS" => Stop::MaxTokens,
            other => Stop::Other(other.into()),
        };
        let usage = &response["usageMetadata"];
        let output = usage.count("candidatesTokenCount") + usage.count("thoughtsTokenCount");
        turn.usage = inclusive_usage(
            usage.count("promptTokenCount"),
            usage.count("cachedContentTokenCount"),
            output,
        )?;
        if !parts.is_empty() {
            ensure!(
                candidate["content"].role() == "model",
                "the content's role is not model"
            );
            turn.native.push(json!({"role": "model", "parts": parts}));
        }
        Ok(())
    }
}
