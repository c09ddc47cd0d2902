//! One entry of the view: what it holds, and the edits that the adapter makes to it.

use std::ops::Range;
use std::sync::Arc;

use crate::history::HeldMessage;
use crate::{Ref, Role, ToolCall, ToolResult, prompt};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub content: Content,
    /// User text to add after the content.
    pub notes: Vec<Arc<str>>,
    pub cache_marker: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Client(ClientEntry),
    Round(Box<RoundEntry>),
    Call(Box<ToolCall>),
    Answers(Vec<PlacedResult>),
    Text { role: Role, text: Arc<str> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClientEntry {
    pub span: Range<u32>,
    pub role: Role,
    pub tag: Option<Ref>,
    pub reasoning: Reasoning,
    pub markers: Markers,
    pub clip: Option<Clip>,
    pub answers: Vec<PlacedResult>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RoundEntry {
    pub message: Arc<str>,
    /// Text of earlier rounds that are no longer shown.
    pub lead: String,
    pub reasoning: Reasoning,
    /// The id to keep each call under, or none to remove it.
    pub calls: Vec<Option<String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlacedResult {
    /// The place of its call among the calls of the entry before.
    pub position: u32,
    pub result: ToolResult,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reasoning {
    Keep,
    /// The client has dropped it.
    Omit,
    Stale,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Markers {
    Keep,
    Strip,
    SkipPastLast,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clip {
    pub step: Ref,
    pub keep_bytes: u32,
}

impl ClientEntry {
    pub(super) fn unedited(message: &HeldMessage) -> Self {
        Self {
            span: message.span.clone(),
            role: message.role,
            tag: None,
            reasoning: Reasoning::Keep,
            markers: Markers::Keep,
            clip: None,
            answers: Vec::new(),
        }
    }
}

impl Clip {
    pub fn notice(&self) -> String {
        prompt::clip_notice(self.step, self.keep_bytes)
    }
}

impl Content {
    /// Tool results count as the user's.
    pub(super) fn role(&self) -> Role {
        match self {
            Self::Client(ClientEntry {
                role: Role::Tool, ..
            })
            | Self::Answers(_) => Role::User,
            Self::Client(ClientEntry { role, .. }) | Self::Text { role, .. } => *role,
            Self::Round(_) | Self::Call(_) => Role::Assistant,
        }
    }
}

impl Entry {
    pub(super) fn new(content: Content) -> Self {
        Self {
            content,
            notes: Vec::new(),
            cache_marker: None,
        }
    }

    /// The client's bytes, if they go out as they are.
    pub fn verbatim(&self) -> Option<Range<u32>> {
        let Content::Client(client) = &self.content else {
            return None;
        };
        let is_unedited = client.tag.is_none()
            && client.reasoning == Reasoning::Keep
            && client.markers == Markers::Keep
            && client.clip.is_none()
            && client.answers.is_empty();
        (is_unedited && self.notes.is_empty() && self.cache_marker.is_none())
            .then(|| client.span.clone())
    }

    pub(super) fn holds_results(&self) -> bool {
        matches!(
            self.content,
            Content::Answers(_)
                | Content::Client(ClientEntry {
                    role: Role::Tool,
                    ..
                })
        )
    }

    /// What [`Form::Notes`] shows as user text.
    pub(crate) fn is_inserted_call_or_system(&self) -> bool {
        matches!(
            self.content,
            Content::Call(_)
                | Content::Text {
                    role: Role::System,
                    ..
                }
        )
    }

    pub(super) fn takes_notes(&self) -> bool {
        self.content.role() == Role::User
    }
}
