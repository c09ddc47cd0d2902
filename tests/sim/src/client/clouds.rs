//! Puts the client's requests in the form that a [`Cloud`] takes.

use serde_json::{Value, json};

use crate::bedrock::{self, to_converse};
use crate::cloud::VERTEX_VERSION;
use crate::json::{Fields, blocks};
use crate::{Call, Client, Cloud, Protocol};

const CLAUDE_MODELS: &str = "/v1/projects/made-up/locations/global/publishers/anthropic/models";

impl Client {
    /// Uses that service's paths and forms, and so gets its rules.
    pub fn on(self, cloud: Cloud) -> Self {
        Self {
            cloud: Some(cloud),
            ..self
        }
    }

    /// What becomes of the protocol's own `path`.
    pub(super) fn cloud_path(&self, path: String) -> String {
        let verb = if self.stream {
            "streamRawPredict"
        } else {
            "rawPredict"
        };
        match (self.cloud, self.protocol) {
            (Some(Cloud::Vertex), Protocol::Anthropic) if path.ends_with("/count_tokens") => {
                format!("{CLAUDE_MODELS}/count-tokens:rawPredict")
            }
            (Some(Cloud::Vertex), Protocol::Anthropic) => {
                format!("{CLAUDE_MODELS}/{}:{verb}", self.model)
            }
            (Some(Cloud::Foundry), _) => format!("/anthropic{path}"),
            (Some(Cloud::CodeAssist), _) => {
                format!("/v1internal:{}", path.rsplit(':').next().unwrap_or(""))
            }
            (Some(Cloud::Ollama), _) => "/api/chat".into(),
            (Some(cloud), _) if cloud.is_bedrock() => {
                let counts = path.ends_with("/count_tokens");
                bedrock::path(cloud, &self.model, self.stream, counts)
            }
            _ => path,
        }
    }

    /// The header that holds the key, where it is not the protocol's own.
    pub(super) fn cloud_key(&self) -> Option<(&'static str, String)> {
        match (self.cloud?, self.protocol) {
            (Cloud::Vertex, Protocol::Anthropic)
            | (Cloud::CodeAssist | Cloud::BedrockInvoke | Cloud::BedrockConverse, _) => {
                Some(("authorization", format!("Bearer {}", self.key)))
            }
            (Cloud::Foundry, _) => Some(("api-key", self.key.clone())),
            _ => None,
        }
    }

    /// What becomes of the protocol's own `body`.
    pub(super) fn cloud_body(&self, mut body: Value) -> Value {
        match (self.cloud, self.protocol) {
            (Some(Cloud::Vertex), Protocol::Anthropic) => {
                body.remove("model");
                body["anthropic_version"] = VERTEX_VERSION.into();
                body
            }
            (Some(Cloud::CodeAssist), _) => {
                body["session_id"] = "made-up".into();
                let prompt_id = format!("made-up########{}", self.requests);
                json!({"model": self.model, "project": "made-up", "user_prompt_id": prompt_id, "request": body})
            }
            (Some(Cloud::Ollama), _) => ollama_body(body),
            (Some(Cloud::BedrockInvoke), _) => {
                body.remove("model");
                body.remove("stream");
                body["anthropic_version"] = bedrock::VERSION.into();
                body
            }
            (Some(Cloud::BedrockConverse), _) => to_converse::request(&body),
            _ => body,
        }
    }

    /// The body of a token count on Bedrock, for this body of Messages.
    pub(super) fn bedrock_count(&self, body: Value) -> Value {
        let mut body = self.cloud_body(body);
        if self.cloud == Some(Cloud::BedrockInvoke) {
            let body = bedrock::frames::to_base64(&body.to_string());
            return json!({"input": {"invokeModel": {"body": body}}});
        }
        body.remove("inferenceConfig");
        json!({"input": {"converse": body}})
    }
}

fn ollama_body(mut body: Value) -> Value {
    let mut calls = Vec::new();
    let messages = body.list("messages").iter();
    body["messages"] = messages.map(|it| ollama_message(it, &mut calls)).collect();
    body["options"] = json!({"num_predict": body["max_completion_tokens"]});
    if body.has("reasoning_effort") {
        body["think"] = true.into();
    }
    if body.has("response_format") {
        body["format"] = "json".into();
    }
    for key in [
        "max_completion_tokens",
        "reasoning_effort",
        "response_format",
        "stream_options",
    ] {
        body.remove(key);
    }
    // Streaming is the default.
    if body["stream"] == true {
        body.remove("stream");
    }
    body
}

/// `calls` are those that have no result yet.
fn ollama_message(chat: &Value, calls: &mut Vec<Call>) -> Value {
    let content = blocks(&chat["content"]);
    let texts = content.iter().filter_map(|block| block["text"].as_str());
    let role = chat.role().replace("developer", "system");
    let mut message = json!({"role": role, "content": Vec::from_iter(texts).join("\n")});
    for block in content.iter() {
        if let Some((_, data)) = block["image_url"].text("url").split_once("base64,") {
            message.push("images", data.into());
        }
    }
    if chat.has("reasoning_content") {
        message["thinking"] = chat["reasoning_content"].clone();
    }
    for call in chat.list("tool_calls") {
        let call = calls.push_mut(Call::from_native(Protocol::Chat, call));
        message.push("tool_calls", call.to_ollama());
    }
    let id = chat.text("tool_call_id");
    if let Some(place) = (calls.iter()).position(|call| role == "tool" && call.id == id) {
        message["tool_name"] = calls.remove(place).name.into();
        if !id.is_empty() {
            message["tool_call_id"] = id.into();
        }
    }
    message
}
