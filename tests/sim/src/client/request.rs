//! Builds the client's requests, with keys in the order in which real agents send them.

use serde_json::{Value, json};

use super::{Client, Thinking};
use crate::json::{Fields, blocks};
use crate::{Cloud, Framing, Protocol};

const MAX_OUTPUT: u64 = 2048;

impl Client {
    /// The path and query that follow the base URL.
    pub fn path(&self) -> String {
        if let Some((path, _)) = &self.template {
            return path.clone();
        }
        self.cloud_path(match (self.protocol, self.framing()) {
            (Protocol::Anthropic, _) => "/v1/messages".into(),
            (Protocol::Chat, _) => "/v1/chat/completions".into(),
            (Protocol::Responses, _) => "/v1/responses".into(),
            (Protocol::Gemini, Framing::Json) => self.gemini_path("generateContent"),
            (Protocol::Gemini, Framing::Sse) => self.gemini_path("streamGenerateContent?alt=sse"),
            (Protocol::Gemini, _) => self.gemini_path("streamGenerateContent"),
        })
    }

    /// The layout of the responses that this client asks for.
    pub fn framing(&self) -> Framing {
        match self.protocol {
            _ if !self.stream => Framing::Json,
            _ if self.cloud == Some(Cloud::Ollama) => Framing::Lines,
            Protocol::Gemini if self.array_stream => Framing::Array,
            _ => Framing::Sse,
        }
    }

    /// Content type, credentials and the extra headers.
    pub fn request_headers(&self) -> Vec<(String, String)> {
        let mut headers = vec![("content-type", "application/json".to_string())];
        match self.protocol {
            _ if let Some(key) = self.cloud_key() => headers.push(key),
            Protocol::Anthropic => headers.extend([
                ("x-api-key", self.key.clone()),
                ("anthropic-version", "2023-06-01".into()),
            ]),
            Protocol::Chat | Protocol::Responses => {
                headers.push(("authorization", format!("Bearer {}", self.key)))
            }
            Protocol::Gemini => headers.push(("x-goog-api-key", self.key.clone())),
        }
        headers
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .chain(self.headers.clone())
            .collect()
    }

    /// The body that [`Client::send`] would send now.
    pub fn body(&self) -> Value {
        self.cloud_body(self.plain_body())
    }

    fn plain_body(&self) -> Value {
        let mut body = match self.protocol {
            protocol if let Some((_, template)) = &self.template => {
                let mut body = template.clone();
                body[protocol.history_field()] = self.outgoing_history().into();
                body
            }
            Protocol::Anthropic => self.anthropic_body(),
            Protocol::Chat => self.chat_body(),
            Protocol::Responses => self.responses_body(),
            Protocol::Gemini => self.gemini_body(),
        };
        for (name, value) in &self.fields {
            body[name] = value.clone();
        }
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        body
    }

    /// The path and body of a token count, and the field of the response that holds it.
    pub(super) fn count_request(&self) -> (String, Value, &'static str) {
        let mut body = self.plain_body();
        match self.protocol {
            _ if self.cloud.is_some_and(|it| it.is_bedrock()) => {
                let path = self.cloud_path("/count_tokens".into());
                (path, self.bedrock_count(body), "inputTokens")
            }
            Protocol::Anthropic => {
                body.remove("max_tokens");
                body.remove("stream");
                let path = self.cloud_path("/v1/messages/count_tokens".into());
                (path, body, "input_tokens")
            }
            Protocol::Gemini if self.cloud == Some(Cloud::CodeAssist) => {
                let model = format!("models/{}", self.model);
                let request = json!({"model": model, "contents": body["contents"]});
                let path = self.cloud_path(self.gemini_path("countTokens"));
                (path, json!({"request": request}), "totalTokens")
            }
            Protocol::Gemini if self.cloud == Some(Cloud::Vertex) => {
                (self.gemini_path("countTokens"), body, "totalTokens")
            }
            Protocol::Gemini => {
                body["model"] = format!("models/{}", self.model).into();
                (
                    self.gemini_path("countTokens"),
                    json!({"generateContentRequest": body}),
                    "totalTokens",
                )
            }
            protocol => panic!("{protocol:?} has no token count; only Anthropic and Gemini do"),
        }
    }

    fn gemini_path(&self, action: &str) -> String {
        let home = if self.cloud == Some(Cloud::Vertex) {
            "/v1beta1/projects/made-up/locations/global/publishers/google"
        } else {
            "/v1beta"
        };
        format!("{home}/models/{}:{action}", self.model)
    }

    fn system_text(&self) -> Option<&str> {
        Some(self.system.as_str()).filter(|text| !text.is_empty())
    }

    fn thinks(&self) -> bool {
        self.thinking != Thinking::Off
    }

    /// Each tool with its schema under `schema_field`, passed through `wrap`.
    fn declarations(
        &self,
        schema_field: &str,
        wrap: impl Fn(Value) -> Value,
    ) -> Option<Vec<Value>> {
        let schema = json!({"type": "object", "properties": {"command": {"type": "string"}, "path": {"type": "string"}}});
        let declare = |name| {
            wrap(
                json!({"name": name, "description": format!("The {name} tool."), schema_field: schema}),
            )
        };
        (!self.tools.is_empty()).then(|| self.tools.iter().map(declare).collect())
    }

    fn anthropic_body(&self) -> Value {
        let mut messages = self.outgoing_history();
        let mut system = self
            .system_text()
            .map(|text| json!([{"type": "text", "text": text}]));
        if self.cache_markers {
            for message in &mut messages {
                if let [block] = message.list("content")
                    && *block == json!({"type": "text", "text": block["text"]})
                {
                    message["content"] = block["text"].clone();
                }
            }
            for content in messages
                .iter_mut()
                .rfind(|message| !message.has("clear_at"))
                .map(|last| &mut last["content"])
                .into_iter()
                .chain(&mut system)
            {
                let mut list = blocks(content).into_owned();
                if let Some(last) = list.last_mut() {
                    last["cache_control"] = json!({"type": "ephemeral"});
                    if self.has_hour_cache {
                        last["cache_control"]["ttl"] = "1h".into();
                    }
                }
                *content = list.into();
            }
        }
        let thinking = match self.thinking {
            Thinking::Off => Value::Null,
            Thinking::Adaptive => json!({"type": "adaptive"}),
            Thinking::Manual => json!({"type": "enabled", "budget_tokens": MAX_OUTPUT / 2}),
        };
        json!({
            "model": self.model, "messages": messages, "system": system, "tools": self.declarations("input_schema", |tool| tool),
            "max_tokens": MAX_OUTPUT, "thinking": thinking, "stream": self.stream,
        })
    }

    fn chat_body(&self) -> Value {
        let system = self
            .system_text()
            .map(|text| json!({"role": "system", "content": text}));
        json!({
            "model": self.model, "messages": system.into_iter().chain(self.outgoing_history()).collect::<Vec<_>>(),
            "stream": self.stream, "stream_options": self.stream.then(|| json!({"include_usage": true})),
            "max_completion_tokens": MAX_OUTPUT,
            "tools": self.declarations("parameters", |tool| json!({"type": "function", "function": tool})),
            "reasoning_effort": self.thinks().then_some("medium"),
        })
    }

    fn responses_body(&self) -> Value {
        let mut instructions = self.system_text();
        let mut tools = self.declarations("parameters", |mut tool| {
            tool["type"] = "function".into();
            tool["strict"] = false.into();
            tool
        });
        let mut head = Vec::new();
        if self.codex {
            head.extend(tools.take().map(|mut tools| {
                tools.insert(0, json!({"type": "custom", "name": "exec", "description": "Runs JavaScript.", "format": {"type": "text"}}));
                let namespace = json!({"type": "namespace", "name": "functions", "description": "", "tools": tools});
                json!({"type": "additional_tools", "id": "at_1", "role": "developer", "tools": [namespace]})
            }));
            head.extend(instructions.take().map(|text| json!({"type": "message", "role": "developer", "content": [{"type": "input_text", "text": text}]})));
        }
        json!({
            "model": self.model, "stream": self.stream, "instructions": instructions,
            "input": head.into_iter().chain(self.outgoing_history()).collect::<Vec<_>>(), "tools": tools,
            "reasoning": self.thinks().then(|| json!({"effort": "medium", "summary": "auto"})),
            "store": self.refers_to_items(), "include": (!self.refers_to_items()).then_some(["reasoning.encrypted_content"]),
        })
    }

    fn gemini_body(&self) -> Value {
        let mut config = json!({"maxOutputTokens": MAX_OUTPUT});
        if self.thinks() {
            config["thinkingConfig"] = json!({"includeThoughts": true});
        }
        json!({
            "contents": self.outgoing_history(),
            "systemInstruction": self.system_text().map(|text| json!({"parts": [{"text": text}], "role": "user"})),
            "tools": self.declarations("parametersJsonSchema", |tool| tool).map(|tools| json!([{"functionDeclarations": tools}])),
            "generationConfig": config,
        })
    }
}
