//! Adds to the native history, and finds its steps.

use serde_json::{Value, json};

use crate::json::Fields;
use crate::{Call, Client, Protocol, SKIP_SIGNATURE};

/// The image that the client sends: one pixel, in base64.
pub const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/// Opens the extra user message in which Chat carries a result's image or document.
const IMAGE_CARRIER: &str = "Attached image(s) from tool result:";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    User,
    Assistant,
    Result,
}

pub(super) fn is_call(value: &Value) -> bool {
    matches!(
        value.kind(),
        "tool_use" | "function" | "function_call" | "custom_tool_call"
    ) || value.has("functionCall")
}

pub(super) fn is_result(value: &Value) -> bool {
    value.kind() == "tool_result"
        || value.kind().ends_with("_output")
        || value.role() == "tool"
        || value.has("functionResponse")
}

/// An entry, and the blocks, parts and calls in it.
fn values(entry: &Value) -> impl Iterator<Item = &Value> {
    [entry].into_iter().chain(
        ["content", "parts", "tool_calls"]
            .into_iter()
            .flat_map(|list| entry.list(list)),
    )
}

pub(super) fn kind(entry: &Value) -> Kind {
    match entry.role() {
        _ if values(entry).any(is_result) || entry["content"][0]["text"] == IMAGE_CARRIER => {
            Kind::Result
        }
        "user" | "system" | "developer" => Kind::User,
        _ if entry.kind() == "configuration_update" => Kind::User,
        _ => Kind::Assistant,
    }
}

impl Client {
    pub fn user(&mut self, text: &str) -> &mut Self {
        self.push_user(vec![self.text_block(text)])
    }

    pub fn user_with_image(&mut self, text: &str) -> &mut Self {
        self.push_user(vec![self.text_block(text), self.image_block()])
    }

    /// `pdf` is in base64; see [`pdf`](crate::pdf).
    pub fn user_with_document(&mut self, text: &str, pdf: &str) -> &mut Self {
        self.push_user(vec![self.text_block(text), self.document_block(pdf)])
    }

    /// Adds a system entry on Anthropic, a developer message on OpenAI's protocols, and user text on Gemini.
    pub fn instruct(&mut self, text: &str) -> &mut Self {
        let role = match self.protocol {
            Protocol::Anthropic => "system",
            Protocol::Chat | Protocol::Responses => "developer",
            Protocol::Gemini => "user",
        };
        self.user(text)
            .history
            .last_mut()
            .expect("it was just added")["role"] = role.into();
        self
    }

    /// Changes the effort from here on, in the history. Chat and Gemini have no way to, and get nothing.
    pub fn set_effort(&mut self, effort: &str) -> &mut Self {
        self.history.extend(match self.protocol {
            Protocol::Anthropic => {
                Some(json!({"role": "system", "content": [], "output_config": {"effort": effort}}))
            }
            Protocol::Responses => {
                Some(json!({"type": "configuration_update", "reasoning": {"effort": effort}}))
            }
            Protocol::Chat | Protocol::Gemini => None,
        });
        self
    }

    /// Adds an assistant message that no provider wrote, such as a partial reply. Either part may be empty.
    pub fn assistant(&mut self, text: &str, calls: &[Call]) -> &mut Self {
        let text = Some(text).filter(|text| !text.is_empty());
        let mut calls: Vec<_> = calls
            .iter()
            .map(|call| call.to_native(self.protocol))
            .collect();
        if self.protocol == Protocol::Gemini
            && let Some(first) = calls.first_mut()
        {
            first["thoughtSignature"] = SKIP_SIGNATURE.into();
        }
        let blocks = |calls| {
            text.map(|text| self.text_block(text))
                .into_iter()
                .chain(calls)
                .collect::<Vec<_>>()
        };
        let entries = match self.protocol {
            Protocol::Anthropic => vec![json!({"role": "assistant", "content": blocks(calls)})],
            Protocol::Gemini => vec![json!({"role": "model", "parts": blocks(calls)})],
            Protocol::Chat if calls.is_empty() => {
                vec![json!({"role": "assistant", "content": text})]
            }
            Protocol::Chat => {
                vec![json!({"role": "assistant", "content": text, "tool_calls": calls})]
            }
            Protocol::Responses => {
                let message = |text| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
                text.map(message).into_iter().chain(calls).collect()
            }
        };
        self.history.extend(entries);
        self
    }

    /// The calls at the end of the history, which wait for results.
    pub fn pending_calls(&self) -> Vec<Call> {
        let start = self
            .history
            .iter()
            .rposition(|entry| kind(entry) != Kind::Assistant)
            .map_or(0, |index| index + 1);
        let calls = self.history[start..]
            .iter()
            .flat_map(values)
            .filter(|value| is_call(value));
        calls
            .map(|call| Call::from_native(self.protocol, call))
            .collect()
    }

    /// Answers the pending calls in order, one output each.
    #[track_caller]
    pub fn results(&mut self, outputs: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Self {
        self.push_results(
            outputs
                .into_iter()
                .map(|output| output.as_ref().into())
                .collect(),
            None,
        )
    }

    /// Answers every pending call with what `run` makes of it.
    #[track_caller]
    pub fn results_by(&mut self, run: impl FnMut(&Call) -> String) -> &mut Self {
        self.push_results(self.pending_calls().iter().map(run).collect(), None)
    }

    /// Answers every pending call with `text` and an image.
    #[track_caller]
    pub fn results_with_image(&mut self, text: &str) -> &mut Self {
        self.push_results(
            vec![text.into(); self.pending_calls().len()],
            Some(self.image_block()),
        )
    }

    /// Answers every pending call with `text` and a PDF in base64.
    #[track_caller]
    pub fn results_with_document(&mut self, text: &str, pdf: &str) -> &mut Self {
        self.push_results(
            vec![text.into(); self.pending_calls().len()],
            Some(self.document_block(pdf)),
        )
    }

    /// How many steps the history has. A step is a user message, or an assistant message with its results.
    pub fn steps(&self) -> usize {
        self.step_starts().len()
    }

    pub(super) fn step_starts(&self) -> Vec<usize> {
        let kinds: Vec<_> = self.history.iter().map(kind).collect();
        let starts = |index: &usize| match kinds[*index] {
            Kind::User => true,
            Kind::Assistant => kinds[..*index].last() != Some(&Kind::Assistant),
            Kind::Result => false,
        };
        (0..kinds.len()).filter(starts).collect()
    }

    #[track_caller]
    fn push_results(&mut self, outputs: Vec<String>, media: Option<Value>) -> &mut Self {
        let calls = self.pending_calls();
        assert!(
            !calls.is_empty() && calls.len() == outputs.len(),
            "{} outputs for the pending calls {calls:?}",
            outputs.len()
        );
        let results: Vec<_> = calls
            .iter()
            .zip(&outputs)
            .map(|(call, output)| self.result(call, output, media.as_ref()))
            .collect();
        match self.protocol {
            Protocol::Anthropic | Protocol::Gemini => return self.push_user(results),
            Protocol::Chat | Protocol::Responses => self.history.extend(results),
        }
        if let Some(media) = media.filter(|_| self.protocol == Protocol::Chat) {
            self.push_user(vec![self.text_block(IMAGE_CARRIER), media]);
        }
        self
    }

    fn result(&self, call: &Call, text: &str, media: Option<&Value>) -> Value {
        let content = if let Some(media) = media {
            json!([self.text_block(text), media])
        } else {
            json!(text)
        };
        match self.protocol {
            Protocol::Anthropic => {
                json!({"tool_use_id": call.id, "type": "tool_result", "content": content})
            }
            Protocol::Chat => json!({"role": "tool", "content": text, "tool_call_id": call.id}),
            Protocol::Responses => {
                let kind = if call.custom {
                    "custom_tool_call_output"
                } else {
                    "function_call_output"
                };
                json!({"type": kind, "call_id": call.id, "output": content})
            }
            Protocol::Gemini => {
                let mut response =
                    json!({"id": call.id, "name": call.name, "response": {"output": text}});
                if call.id.is_empty() {
                    response.remove("id");
                }
                if let Some(media) = media {
                    response.push("parts", media.clone());
                }
                json!({"functionResponse": response})
            }
        }
    }

    fn push_user(&mut self, blocks: Vec<Value>) -> &mut Self {
        self.history.push(match self.protocol {
            Protocol::Chat if blocks.len() == 1 => {
                json!({"role": "user", "content": blocks[0]["text"]})
            }
            Protocol::Anthropic | Protocol::Chat => json!({"role": "user", "content": blocks}),
            Protocol::Responses => json!({"type": "message", "role": "user", "content": blocks}),
            Protocol::Gemini => json!({"role": "user", "parts": blocks}),
        });
        self
    }

    fn text_block(&self, text: &str) -> Value {
        match self.protocol {
            Protocol::Anthropic | Protocol::Chat => json!({"type": "text", "text": text}),
            Protocol::Responses => json!({"type": "input_text", "text": text}),
            Protocol::Gemini => json!({"text": text}),
        }
    }

    fn document_block(&self, pdf: &str) -> Value {
        let url = || format!("data:application/pdf;base64,{pdf}");
        match self.protocol {
            Protocol::Anthropic => {
                json!({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": pdf}})
            }
            Protocol::Chat => {
                json!({"type": "file", "file": {"filename": "report.pdf", "file_data": url()}})
            }
            Protocol::Responses => {
                json!({"type": "input_file", "filename": "report.pdf", "file_data": url()})
            }
            Protocol::Gemini => json!({"inlineData": {"mimeType": "application/pdf", "data": pdf}}),
        }
    }

    fn image_block(&self) -> Value {
        let url = || format!("data:image/png;base64,{PNG}");
        match self.protocol {
            Protocol::Anthropic => {
                json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}})
            }
            Protocol::Chat => json!({"type": "image_url", "image_url": {"url": url()}}),
            Protocol::Responses => json!({"type": "input_image", "image_url": url()}),
            Protocol::Gemini => json!({"inlineData": {"mimeType": "image/png", "data": PNG}}),
        }
    }
}
