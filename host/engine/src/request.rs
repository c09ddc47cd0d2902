//! What the engine knows of a client request besides its history.

use crate::{Digest, Lesson};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Class {
    #[default]
    Turn,
    /// A turn whose output is forced into a call or a schema: no nudge, and no marker in its text.
    Constrained,
    /// Asks about the conversation without extending it.
    Side,
    /// A token count.
    Count,
    /// The upstream hands the history back, so nothing of pleat's own may be in it but recaps.
    Rewrite,
}

impl Class {
    /// Whether the response is a model's reply.
    pub(crate) fn has_reply(self) -> bool {
        !matches!(self, Self::Count | Self::Rewrite)
    }
}

/// Where the upstream accepts a tool call that its model did not make.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum InsertedCalls {
    #[default]
    Anywhere,
    AfterUser,
    /// The final turn must open with the model's own reasoning.
    BeforeFinalTurn,
    Never,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub class: Class,
    pub model: String,
    /// The form in which the adapter journals rounds.
    pub protocol: String,
    /// The digest of the adapter that read the history.
    pub adapter: String,
    pub tool_names: Vec<String>,
    pub max_output_tokens: Option<u32>,
    /// An estimate of all but the history: system text and the client's tools.
    pub envelope_tokens: u32,
    pub envelope_bytes: u32,
    pub inserted_calls: InsertedCalls,
    pub binds_reasoning: bool,
    /// The model takes a system entry in mid-conversation, and the adapter can write one.
    pub takes_system_entries: bool,
    /// The protocol has no way to add a tool, or to forbid the use of those that are declared.
    pub cannot_inject_tools: bool,
    pub cannot_forbid_tools: bool,
    pub cache_marker_room: usize,
    /// Whose conversations these are. Nothing is found across scopes.
    pub scope: Digest,
    /// Random, and new for each request.
    pub seed: Digest,
    /// The client's name for the conversation, or empty.
    pub label: String,
    /// What the user has asked for in the conversation.
    pub controls: std::sync::Arc<[crate::Control]>,
    /// What this upstream has been found to take for this model.
    pub lesson: Lesson,
    /// The client's retries keep getting server errors, so pleat's changes may be the cause.
    pub keeps_failing: bool,
}
