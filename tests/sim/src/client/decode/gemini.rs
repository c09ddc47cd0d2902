//! The lifecycle of a Gemini stream.

use serde_json::{Value, json};

use super::{Check, Decoder, Leeway, Oddity, ensure, inclusive_usage, natural_stop};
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

/// Adds `partialArgs`, each a value or more of a string at a path such as `$.steps[0].name`.
fn add_arguments(call: &mut Value, piece: &Value) -> Check {
    call.remove("willContinue");
    for argument in piece.list("partialArgs") {
        let mut place = &mut call["args"];
        for step in argument.text("jsonPath").split(['.', '[']).skip(1) {
            let index = step
                .strip_suffix(']')
                .and_then(|index| index.parse::<usize>().ok());
            if place.is_null() {
                *place = if index.is_some() {
                    json!([])
                } else {
                    json!({})
                };
            }
            place = match (place, index) {
                (Value::Array(list), Some(index)) if index <= list.len() => {
                    list.resize(list.len().max(index + 1), Value::Null);
                    &mut list[index]
                }
                (Value::Object(object), None) => object.entry(step).or_insert(Value::Null),
                _ => return Err(format!("an argument is out of place: {argument}")),
            };
        }
        *place = match argument["stringValue"].as_str() {
            Some(more) => format!("{}{more}", place.as_str().unwrap_or_default()).into(),
            None => argument
                .get("numberValue")
                .unwrap_or(&argument["boolValue"])
                .clone(),
        };
    }
    Ok(())
}

impl Decoder for Stream {
    fn event(&mut self, data: &Value, text: &mut String, leeway: &mut Leeway) -> Check {
        ensure!(
            self.assembled().is_none() || leeway.takes(Oddity::EarlyFinish),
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

    fn read(&self, response: &Value, turn: &mut Turn, leeway: &mut Leeway) -> Check {
        let candidate = &response["candidates"][0];
        let mut parts: Vec<Value> = Vec::new();
        for part in candidate["content"].list("parts") {
            let piece = &part["functionCall"];
            if piece.is_object() && !piece.has("name") {
                leeway.allow(Oddity::PartialArguments, "a call has no name")?;
                let call = parts
                    .last_mut()
                    .and_then(|last| last.get_mut("functionCall"));
                add_arguments(call.ok_or("arguments come before their call")?, piece)?;
                continue;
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
        let calls = parts.iter().filter(|part| part.has("functionCall"));
        turn.calls = calls
            .map(|part| Call::from_native(Protocol::Gemini, part))
            .collect();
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
