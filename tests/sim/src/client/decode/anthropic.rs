//! The lifecycle of a Messages stream.

use serde_json::{Value, json};

use super::{Check, Decoder, Leeway, Oddity, ensure};
use crate::json::Fields;
use crate::{Call, Protocol, Stop, Turn, Usage};

#[derive(Default)]
pub struct Stream {
    message: Value,
    open: Option<Value>,
    arguments: String,
    stopped: bool,
}

impl Stream {
    fn delta(&mut self, delta: &Value, text: &mut String) -> Check {
        let block = self
            .open
            .as_mut()
            .ok_or("a delta for a block that is not open")?;
        match (block.kind(), delta.kind()) {
            ("text", "text_delta") => {
                block.append("text", delta.text("text"));
                text.push_str(delta.text("text"));
            }
            ("thinking", "thinking_delta") => {
                ensure!(
                    block.text("signature").is_empty(),
                    "thinking goes on after its signature"
                );
                block.append("thinking", delta.text("thinking"));
            }
            ("thinking", "signature_delta") => block["signature"] = delta["signature"].clone(),
            ("text", "citations_delta") => block.push("citations", delta["citation"].clone()),
            ("compaction", "compaction_delta") => block["content"] = delta["content"].clone(),
            (kind, "input_json_delta") if kind.ends_with("tool_use") => {
                self.arguments.push_str(delta.text("partial_json"))
            }
            (kind, delta) => return Err(format!("a {delta} in a {kind} block")),
        }
        Ok(())
    }

    fn close(&mut self) -> Check {
        let mut block = self
            .open
            .take()
            .ok_or("a stop for a block that is not open")?;
        let arguments = std::mem::take(&mut self.arguments);
        if !arguments.is_empty() {
            // Models do write broken JSON, and agents wrap it rather than fail.
            block["input"] =
                Call::new("", arguments).to_native(Protocol::Anthropic)["input"].take();
        }
        self.message.push("content", block);
        Ok(())
    }
}

impl Decoder for Stream {
    fn event(&mut self, data: &Value, text: &mut String, leeway: &mut Leeway) -> Check {
        let kind = data.kind();
        ensure!(!self.stopped, "{kind} follows message_stop");
        if kind == "ping" {
            return Ok(());
        }
        ensure!(
            self.message.is_null() == (kind == "message_start"),
            "message_start must come first and once, but got {kind}"
        );
        let ended = self.message.has("stop_reason");
        ensure!(
            !ended || kind == "message_stop",
            "{kind} follows message_delta"
        );
        if kind.starts_with("content_block_") {
            let expected = self.message.list("content").len();
            ensure!(
                data["index"] == expected,
                "{kind} has index {}, not {expected}",
                data["index"]
            );
        }
        match kind {
            "message_start" => {
                self.message = data["message"].clone();
                ensure!(
                    self.message["usage"].is_object()
                        && if self.message.has("stop_reason") {
                            leeway.takes(Oddity::WholeMessageAtStart)
                        } else {
                            self.message["content"] == json!([])
                        },
                    "message_start needs usage and empty content"
                );
            }
            "content_block_start" => {
                ensure!(self.open.is_none(), "a block starts while another is open");
                ensure!(
                    !data["content_block"].kind().is_empty(),
                    "a block has no type"
                );
                text.push_str(data["content_block"].text("text"));
                self.open = Some(data["content_block"].clone());
            }
            "content_block_delta" => self.delta(&data["delta"], text)?,
            "content_block_stop" => self.close()?,
            "message_delta" => {
                ensure!(
                    self.open.is_none(),
                    "the message ends while a block is open"
                );
                ensure!(
                    data["delta"]["stop_reason"].is_string() && data["usage"].has("output_tokens"),
                    "message_delta needs a stop reason and output_tokens"
                );
                self.message["stop_reason"] = data["delta"]["stop_reason"].clone();
                for (key, value) in data["usage"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(_, value)| !value.is_null())
                {
                    self.message["usage"][key] = value.clone();
                }
            }
            "message_stop" => {
                ensure!(ended, "message_stop comes without message_delta");
                self.stopped = true;
            }
            _ => return Err(format!("unknown event {kind}")),
        }
        Ok(())
    }

    fn assembled(&self) -> Option<&Value> {
        self.stopped.then_some(&self.message)
    }

    fn read(&self, message: &Value, turn: &mut Turn, _: &mut Leeway) -> Check {
        ensure!(
            message.kind() == "message" && message.role() == "assistant" && message.has("id"),
            "the message lacks its type, role or id"
        );
        for block in message.list("content") {
            match block.kind() {
                "text" => turn.text.push_str(block.text("text")),
                "thinking" => {
                    ensure!(
                        !block.text("signature").is_empty(),
                        "thinking has no signature"
                    );
                    turn.reasoning.push_str(block.text("thinking"));
                }
                "tool_use" => {
                    ensure!(
                        block["input"].is_object(),
                        "a call's input is not an object"
                    );
                    turn.calls
                        .push(Call::from_native(Protocol::Anthropic, block));
                }
                _ => {}
            }
        }
        turn.stop = match message["stop_reason"]
            .as_str()
            .ok_or("the message has no stop reason")?
        {
            "end_turn" => Stop::End,
            "tool_use" => Stop::ToolUse,
            "max_tokens" => Stop::MaxTokens,
            other => Stop::Other(other.into()),
        };
        let usage = &message["usage"];
        ensure!(
            usage.has("input_tokens") && usage.has("output_tokens"),
            "usage lacks a count"
        );
        turn.usage = Usage {
            uncached: usage.count("input_tokens"),
            cache_read: usage.count("cache_read_input_tokens"),
            cache_write: usage.count("cache_creation_input_tokens"),
            output: usage.count("output_tokens"),
        };
        if !message.list("content").is_empty() {
            turn.native
                .push(json!({"role": "assistant", "content": message["content"]}));
        }
        Ok(())
    }
}
