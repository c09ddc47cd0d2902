//! Services that speak one of the four protocols in a form of their own.

use crate::{Prompt, Protocol};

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
}

impl Cloud {
    /// Foundry is not known by its path, which other vendors have too.
    pub(crate) fn of(path: &str) -> Option<Self> {
        let path = path.split('?').next()?;
        if path.contains("/publishers/") {
            Some(Self::Vertex)
        } else if path.contains("/v1internal:") {
            Some(Self::CodeAssist)
        } else {
            path.ends_with("/api/chat").then_some(Self::Ollama)
        }
    }

    /// Each with the protocol that it is a form of. Gemini on Vertex is left out, as only its rules differ.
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
