//! Services that speak one of the four protocols in a form of their own.

use crate::{Prompt, Protocol, bedrock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    /// Vertex AI: Messages or Gemini, with the model in the path.
    Vertex,
    /// Microsoft Foundry: Messages below `/anthropic`. Only the key's header differs.
    Foundry,
    /// Gemini CLI's Google login: Gemini inside an envelope.
    CodeAssist,
    /// Ollama's own API. The simulator keeps its history as Chat's, which says the same.
    Ollama,
    /// Claude behind Bedrock's InvokeModel.
    BedrockInvoke,
    /// Bedrock's Converse. The simulator keeps its history as Messages, which says the same.
    BedrockConverse,
}

impl Cloud {
    /// Foundry is not known by its path, which other vendors have too.
    pub(crate) fn of(path: &str) -> Option<Self> {
        let path = path.split('?').next()?;
        if path.contains("/publishers/") {
            Some(Self::Vertex)
        } else if path.contains("/v1internal:") {
            Some(Self::CodeAssist)
        } else if path.ends_with("/api/chat") {
            Some(Self::Ollama)
        } else {
            bedrock::cloud(path)
        }
    }

    pub const BEDROCK: [Self; 2] = [Self::BedrockInvoke, Self::BedrockConverse];

    pub(crate) fn is_bedrock(&self) -> bool {
        Self::BEDROCK.contains(self)
    }

    /// Each with the protocol that it is a form of. Gemini on Vertex is left out, as only its rules differ,
    /// and so is [`Cloud::BEDROCK`].
    pub const ALL: [(Self, Protocol); 4] = [
        (Self::Vertex, Protocol::Anthropic),
        (Self::Foundry, Protocol::Anthropic),
        (Self::CodeAssist, Protocol::Gemini),
        (Self::Ollama, Protocol::Chat),
    ];
}

impl Prompt {
    pub fn cloud(&self) -> Option<Cloud> {
        Cloud::of(&self.path)
    }
}

/// What Claude on Vertex demands as `anthropic_version`.
pub(crate) const VERTEX_VERSION: &str = "vertex-2023-10-16";
