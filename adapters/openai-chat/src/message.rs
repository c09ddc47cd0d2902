//! A whole response and its stream say the same. This turns each into the other.

use pleat_adapter_sdk::content::text_block;
use pleat_adapter_sdk::json::{Json, Merged, Splice, array, quote};
use pleat_adapter_sdk::{Result, sse};

use crate::request::{REASONING_KEYS, function};

pub const DONE: &str = "data: [DONE]\n\n";

pub fn choice(chunk: Json) -> Json {
    chunk.get("choices").first()
}

/// The whole message as one delta.
pub fn split(body: Json) -> Result<Vec<String>> {
    let message = choice(body).get("message");
    if !message.is_object() && !body.get("error").is_set() {
        return Err("the response has no message".to_owned());
    }
    let mut delta = Splice::new(message);
    for (index, call) in message.get("tool_calls").items().enumerate() {
        delta.set(call, "index", index.to_string());
    }
    let mut chunk = Splice::new(body);
    chunk.replace_text(body.get("object"), "chat.completion.chunk");
    chunk.unset(choice(body), "message");
    chunk.set(choice(body), "delta", delta.text());
    Ok(vec![sse::frame("", &chunk.text()), DONE.to_owned()])
}

pub fn join(frames: &[String]) -> String {
    let (mut body, mut first_choice, mut message) =
        (Merged::default(), Merged::default(), Assembly::default());
    for frame in frames {
        sse::read(frame, |chunk| {
            body.update(chunk);
            first_choice.update(choice(chunk));
            let delta = choice(chunk).get("delta");
            message.add(delta);
            for fragment in delta.get("tool_calls").items() {
                message.add_fragment(fragment.get("index").count() as usize, fragment);
            }
        });
    }
    first_choice.remove("delta");
    first_choice.set_json("message", message.json());
    body.set_json("object", quote("chat.completion"));
    body.set_json("choices", array(&[first_choice.json()]));
    body.json()
}

/// The message that the deltas so far add up to.
#[derive(Default)]
pub struct Assembly {
    fields: Merged,
    /// Content, once a server has sent it as a list.
    blocks: Vec<String>,
    /// OpenRouter's `reasoning_details`, each with its type and index.
    details: Vec<(String, Merged)>,
    pub calls: Vec<Call>,
}

#[derive(Default)]
pub struct Call {
    pub fields: Merged,
    pub function: Merged,
    custom: bool,
}

impl Assembly {
    /// Adds all of a delta but its calls.
    pub fn add(&mut self, delta: Json) {
        for (key, value) in delta.members() {
            match &*key.str() {
                "role" | "tool_calls" => {}
                "content" if value.is_array() => {
                    self.blocks.extend(self.pending_text());
                    self.fields.remove("content");
                    self.blocks
                        .extend(value.items().map(|block| block.raw().to_owned()));
                }
                "reasoning_details" if !value.is_empty() => {
                    value.items().for_each(|detail| self.add_detail(detail))
                }
                key if key == "content" || key == "refusal" || REASONING_KEYS.contains(&key) => {
                    self.fields.append(key, value)
                }
                // An unknown string is a label if it repeats, and otherwise a text that grows.
                key if value.is(&self.fields.text(key)) => self.fields.set(key, value),
                key => self.fields.append(key, value),
            }
        }
    }

    fn pending_text(&self) -> Option<String> {
        Some(self.fields.text("content"))
            .filter(|text| !text.is_empty())
            .map(|text| text_block("text", &text))
    }

    fn add_detail(&mut self, detail: Json) {
        let identity = [detail.get("type").raw(), detail.get("index").raw()].concat();
        let continues = |(last, merged): &&mut (String, Merged)| {
            *last == identity && !detail.get("data").is_set() && !merged.has_text("signature")
        };
        let Some((_, merged)) = self.details.last_mut().filter(continues) else {
            return self.details.push((identity, Merged::of(detail)));
        };
        for (key, value) in detail.members() {
            match &*key.str() {
                key @ ("text" | "summary") => merged.append(key, value),
                key => merged.set(key, value),
            }
        }
    }

    /// Adds a fragment to the call at `position`, or starts the next call with it.
    pub fn add_fragment(&mut self, position: usize, fragment: Json) {
        let position = position.min(self.calls.len());
        if position == self.calls.len() {
            self.calls.push(Call::default());
        }
        let call = &mut self.calls[position];
        call.custom |= fragment.get("custom").is_set();
        for (key, value) in fragment.members().filter(|(_, value)| !value.is_empty()) {
            match &*key.str() {
                "index" | "function" | "custom" => {}
                "id" if call.fields.has("id") => {}
                key => call.fields.set(key, value),
            }
        }
        let was_named = call.is_named();
        for (key, value) in function(fragment)
            .members()
            .filter(|(_, value)| value.is_set())
        {
            match &*key.str() {
                "name" if was_named || value.is(&call.name()) => {}
                "arguments" if !value.is_string() => {
                    call.function.set_text("arguments", value.raw())
                }
                key => call.function.append(key, value),
            }
        }
    }

    pub fn json(&self) -> String {
        let mut fields = self.fields.clone();
        fields.set_json("role", quote("assistant"));
        if !self.blocks.is_empty() {
            let blocks = self.blocks.iter().cloned().chain(self.pending_text());
            fields.set_json("content", array(&Vec::from_iter(blocks)));
        } else if !fields.has_text("content") {
            let has_calls = !self.calls.is_empty();
            fields.set_json("content", if has_calls { "null" } else { r#""""# });
        }
        for (_, detail) in &self.details {
            fields.push("reasoning_details", &detail.json());
        }
        for call in &self.calls {
            fields.push("tool_calls", &call.json());
        }
        fields.json()
    }
}

impl Call {
    pub fn name(&self) -> String {
        self.function.text("name")
    }

    /// A name may come in pieces, so it is complete only when the arguments have begun.
    pub fn is_named(&self) -> bool {
        self.function.has_text("name")
            && (self.function.has_text("arguments") || self.function.has_text("input"))
    }

    pub fn arguments(&self) -> String {
        self.function
            .text(if self.custom { "input" } else { "arguments" })
    }

    pub fn kind(&self) -> &'static str {
        if self.custom { "custom" } else { "function" }
    }

    fn json(&self) -> String {
        let mut fields = self.fields.clone();
        fields.set_json("type", quote(self.kind()));
        fields.set_json(self.kind(), self.function.json());
        fields.json()
    }
}
