//! Writes the client's stream: one id, one role, calls numbered without gaps, and one ending.

use pleat_adapter_sdk::json::{Json, Splice, quote};
use pleat_adapter_sdk::types::Completion;
use pleat_adapter_sdk::{sse, usage};

use crate::entries::placeholder_signature;
use crate::message::{DONE, choice};
use crate::stream::{Ending, text_of};

#[derive(Default)]
pub struct Emitter {
    identity: Option<Identity>,
    rounds: u32,
    wrote_role: bool,
    /// The round and the position in it of each call that the client has.
    calls: Vec<(u32, u32)>,
}

/// What the first chunk called the response, as JSON.
struct Identity {
    id: String,
    created: u32,
    model: String,
}

impl Emitter {
    pub fn begin_round(&mut self) {
        self.rounds += 1;
    }

    /// Learns from the upstream's frames, since the client may not get any of the first round's.
    pub fn adopt_identity(&mut self, frame: &str) {
        if self.identity.is_none() {
            let identity = |chunk: Json| {
                (!chunk.get("id").is_empty()).then(|| Identity {
                    id: chunk.get("id").raw().to_owned(),
                    created: chunk.get("created").count(),
                    model: quote(&chunk.get("model").str()),
                })
            };
            self.identity = sse::read(frame, identity).flatten();
        }
    }

    pub fn text(&mut self, text: &str, frame: &str, out: &mut String) {
        if frame.is_empty() {
            let chunk = self.chunk(&format!(r#"{{"content":{}}}"#, quote(text)), "null");
            return self.pass(if text.is_empty() { "" } else { &chunk }, out);
        }
        self.write(frame, out, |chunk, splice| {
            let delta = choice(chunk).get("delta");
            let value = if delta.get("content").is_empty() {
                delta.get("refusal")
            } else {
                delta.get("content")
            };
            if !value.is(text) && text_of(value) != text {
                splice.replace(value, quote(text));
            }
        });
    }

    /// Gemini signs only the first call of a step. If that was pleat's, the client's first call needs a
    /// signature, or the upstream would refuse the client's own history.
    pub fn call(&mut self, frame: &str, round_is_signed: bool, out: &mut String) {
        let needs_signature = round_is_signed && self.calls.is_empty();
        self.write(frame, out, |chunk, splice| {
            let call = choice(chunk).get("delta").get("tool_calls").first();
            if needs_signature
                && call.get("index").count() > 0
                && !call.get("extra_content").is_set()
            {
                splice.set(call, "extra_content", placeholder_signature());
            }
        });
    }

    pub fn pass(&mut self, frame: &str, out: &mut String) {
        let opens_again = |chunk: Json| {
            choice(chunk)
                .get("delta")
                .members()
                .all(|(key, value)| key.is("role") || value.is_empty())
        };
        if !(self.rounds > 1 && self.wrote_role && sse::read(frame, opens_again) == Some(true)) {
            self.write(frame, out, |_, _| {});
        }
    }

    pub fn complete(&mut self, ending: &Ending, completion: Completion, out: &mut String) {
        let has_calls = !self.calls.is_empty();
        if !ending.has_finish_reason {
            let chunk = self.chunk("{}", &quote(if has_calls { "tool_calls" } else { "stop" }));
            self.write(&chunk, out, |_, _| {});
        }
        for frame in &ending.chunks {
            self.write(frame, out, |chunk, splice| {
                let reason = choice(chunk).get("finish_reason");
                if reason.is("tool_calls") && !has_calls {
                    splice.replace_text(reason, "stop");
                } else if reason.is("stop") && has_calls {
                    splice.replace_text(reason, "tool_calls");
                }
                let counts =
                    ["completion_tokens", "total_tokens"].map(|key| chunk.get("usage").get(key));
                usage::raise(splice, counts, completion.earlier_output_tokens);
            });
        }
        out.push_str(DONE);
    }

    fn write(
        &mut self,
        frame: &str,
        out: &mut String,
        edit: impl for<'a> FnOnce(Json<'a>, &mut Splice<'a>),
    ) {
        out.push_str(&sse::edit(frame, |chunk, splice| {
            edit(chunk, splice);
            if let Some(identity) = self.identity.as_ref().filter(|_| self.rounds > 1) {
                splice.replace(chunk.get("id"), &identity.id);
            }
            let delta = choice(chunk).get("delta");
            if !self.wrote_role {
                splice.set(delta, "role", quote("assistant"));
                self.wrote_role = delta.is_object();
            } else if self.rounds > 1 {
                // OpenAI's SDK would join the two into "assistantassistant".
                splice.unset(delta, "role");
            }
            for fragment in delta.get("tool_calls").items() {
                let call = (self.rounds, fragment.get("index").count());
                let index = self
                    .calls
                    .iter()
                    .position(|&known| known == call)
                    .unwrap_or_else(|| {
                        self.calls.push(call);
                        self.calls.len() - 1
                    });
                splice.set(fragment, "index", index.to_string());
            }
        }));
    }

    fn chunk(&self, delta: &str, finish_reason: &str) -> String {
        let (id, created, model) = match &self.identity {
            Some(Identity { id, created, model }) => (id.as_str(), *created, model.as_str()),
            None => (r#""chatcmpl-pleat""#, 0, r#""""#),
        };
        let choice = format!(r#"{{"index":0,"delta":{delta},"finish_reason":{finish_reason}}}"#);
        sse::frame(
            "",
            &format!(
                r#"{{"id":{id},"object":"chat.completion.chunk","created":{created},"model":{model},"choices":[{choice}]}}"#
            ),
        )
    }
}
