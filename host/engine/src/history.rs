//! The history that a request holds, grouped into steps.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::anchor::{Chain, looks_random};
use crate::journal::{Kind, Outline};
use crate::marker::{self, Stamp, Wording};
use crate::part::opening_of;
use crate::{Digest, Part, tokens};

/// Content by its digest.
pub type Parts = HashMap<Digest, Part>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    System,
    User,
    Assistant,
    /// Holds at least one tool result.
    Tool,
}

/// One entry of the history, as the adapter read it.
#[derive(Clone, Debug)]
pub struct Message {
    pub span: Range<u32>,
    pub role: Role,
    pub parts: Vec<Part>,
    pub joins_previous: bool,
    pub pinned: bool,
    pub wants_only_results: bool,
    pub cache_markers: Vec<String>,
}

/// What is remembered of a message once its parts are stored.
#[derive(Debug)]
pub(crate) struct HeldMessage {
    pub span: Range<u32>,
    pub role: Role,
    pub has_marker: bool,
    pub has_reasoning: bool,
    pub cache_markers: Box<[Arc<str>]>,
}

/// One user or system message, or one reply with its tool results.
#[derive(Debug)]
pub struct HeldStep {
    pub(crate) messages: Box<[HeldMessage]>,
    pub(crate) outline: Arc<Outline>,
    pub(crate) call_ids: Box<[String]>,
    pub(crate) tool_names: Box<[String]>,
    pub(crate) stamps: Box<[Stamp]>,
    /// Something random in the reply that no other conversation can hold.
    pub(crate) evidence: Option<Digest>,
    pub(crate) reasoning_tokens: u32,
    /// The size of each tool result's text.
    pub(crate) results: Box<[ResultSize]>,
    /// Folding it would break the request or change what the upstream does.
    pub(crate) pinned: bool,
    pub(crate) wants_only_results: bool,
    /// One line about it, for a digest made without a model.
    pub(crate) gist: Box<str>,
    /// The first line of the user's own words, which stays when a client takes its reminder off.
    pub(crate) first_line: Option<Digest>,
    /// The last part that holds the user's own words.
    last_words: Option<Digest>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ResultSize {
    pub bytes: u32,
    pub tokens: u32,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    pub steps: Vec<Arc<HeldStep>>,
    /// Covers all but the last few steps, so that a turn hashes only those.
    pub(crate) settled: Box<Chain>,
}

impl History {
    /// Adds `messages`, which begin with a new step, and moves their content into `parts`.
    pub fn extend(&mut self, messages: impl IntoIterator<Item = Message>, parts: &mut Parts) {
        let mut draft = Draft::default();
        for message in messages {
            if !draft.messages.is_empty() && !draft.takes(&message) {
                self.steps
                    .push(Arc::new(std::mem::take(&mut draft).finish()));
            }
            draft.push(message, parts);
        }
        if !draft.messages.is_empty() {
            self.steps.push(Arc::new(draft.finish()));
        }
        // Clients go back this far to move their cache markers.
        const UNSETTLED_STEPS: usize = 6;
        let settled = self.steps.len().saturating_sub(UNSETTLED_STEPS);
        let newly_settled = self.steps.get(self.settled.len..settled);
        self.settled.extend(newly_settled.unwrap_or_default());
    }

    /// About how much memory this holds.
    pub fn approximate_bytes(&self) -> usize {
        const PER_STEP: usize = 900;
        self.steps.len() * PER_STEP
    }

    /// Keeps the first `steps` steps.
    pub fn truncate(&mut self, steps: usize) {
        self.steps.truncate(steps);
        if self.settled.len > steps {
            *self.settled = Chain::default();
        }
    }

    /// The last step at which reading can resume in a body that is the same for `shared` bytes. The
    /// steps before it hold there too, because the message that ended them is unchanged.
    pub fn resume_point(&self, shared: usize) -> usize {
        let intact = self
            .steps
            .partition_point(|step| step.first_span().end as usize <= shared);
        // An adapter takes system entries at the head of a history for part of the envelope.
        self.steps[..intact]
            .iter()
            .rposition(|step| step.outline.kind != Kind::System)
            .unwrap_or(0)
    }

    /// The bytes from the first message to the last.
    pub fn span(&self) -> Option<Range<u32>> {
        Some(self.steps.first()?.first_span().start..self.steps.last()?.messages.last()?.span.end)
    }

    pub fn has_reply(&self) -> bool {
        (self.steps.iter()).any(|step| step.outline.kind == Kind::Assistant)
    }

    /// The part that best names the conversation: the user's last words before the first reply.
    pub fn opening(&self) -> Option<Digest> {
        let before_reply = self
            .steps
            .iter()
            .take_while(|step| step.outline.kind != Kind::Assistant);
        before_reply
            .filter(|step| step.outline.kind == Kind::User)
            .filter_map(|step| step.last_words)
            .last()
    }

    pub(crate) fn has_tool_calls(&self) -> bool {
        self.steps.iter().any(|step| !step.call_ids.is_empty())
    }
}

impl HeldStep {
    pub fn message_count(&self) -> usize {
        self.messages.len()
    }

    pub fn first_span(&self) -> Range<u32> {
        self.messages[0].span.clone()
    }

    /// Whether the model is asked to go on from this step rather than to answer it.
    pub(crate) fn ends_with_assistant(&self) -> bool {
        self.messages
            .last()
            .is_some_and(|message| message.role == Role::Assistant)
    }
}

#[derive(Default)]
struct Draft {
    messages: Vec<HeldMessage>,
    parts: Vec<Digest>,
    /// The parts that identify the step: clients drop reasoning and reorder results.
    identifying: Vec<Digest>,
    said: Wording,
    said_to_marker: Option<Digest>,
    user_words: Option<Wording>,
    call_ids: Vec<String>,
    result_ids: Vec<String>,
    tool_names: Vec<String>,
    stamps: Vec<Stamp>,
    tokens: u32,
    reasoning_tokens: u32,
    results: Vec<ResultSize>,
    pinned: bool,
    wants_only_results: bool,
    gist: Vec<String>,
    first_line: Option<Digest>,
    last_words: Option<Digest>,
}

impl Draft {
    fn takes(&self, message: &Message) -> bool {
        if self.messages[0].role != Role::Assistant {
            return false;
        }
        let awaits_results = self.call_ids.len() > self.result_ids.len();
        match message.role {
            Role::Tool => true,
            Role::Assistant => {
                message.joins_previous
                    && (awaits_results || self.last_role() == Some(Role::Assistant))
            }
            Role::System => awaits_results,
            Role::User => awaits_results || self.is_image_carrier(message),
        }
    }

    fn last_role(&self) -> Option<Role> {
        self.messages.last().map(|message| message.role)
    }

    /// Where results cannot hold images, clients send them next, in a user message with a caption.
    fn is_image_carrier(&self, message: &Message) -> bool {
        const CAPTION_BYTES: usize = 80;
        let text: usize = message
            .parts
            .iter()
            .map(|part| part.searchable_text().len())
            .sum();
        self.last_role() == Some(Role::Tool)
            && message
                .parts
                .iter()
                .any(|part| matches!(part, Part::Image(_)))
            && text <= CAPTION_BYTES
    }

    fn push(&mut self, message: Message, parts: &mut Parts) {
        let is_caption = message.role == Role::User && self.is_image_carrier(&message);
        let mut held = HeldMessage {
            span: message.span,
            role: message.role,
            has_marker: false,
            has_reasoning: false,
            cache_markers: message.cache_markers.into_iter().map(Arc::from).collect(),
        };
        self.pinned |= message.pinned || message.role == Role::System;
        self.wants_only_results |= message.wants_only_results;
        self.tokens += tokens::PER_MESSAGE;
        for part in message.parts {
            let part = match part {
                Part::Text(text) if held.role == Role::Assistant => {
                    Part::Text(self.read_reply(text, &mut held))
                }
                part => part,
            };
            let (size, digest) = (part.tokens(), part.digest());
            self.tokens += size;
            match &part {
                Part::Text(text) if text.trim().is_empty() => continue,
                Part::Text(text) if held.role != Role::Assistant && !is_caption => {
                    self.user_words.get_or_insert_default().push(text);
                    self.first_line.get_or_insert_with(|| {
                        let line = text.trim_start().lines().next().unwrap_or_default();
                        Digest::of(&[line.trim_end().as_bytes()])
                    });
                    self.last_words = Some(digest);
                    self.gist.push(format!("User: {}", opening_of(text, 200)));
                }
                Part::Text(text) => self.gist.push(opening_of(text, 100)),
                Part::Reasoning(text) => {
                    held.has_reasoning = true;
                    self.reasoning_tokens += size;
                    if text.is_empty() {
                        continue;
                    }
                }
                Part::Call(call) => {
                    self.call_ids.push(call.id.clone());
                    self.tool_names.push(call.name.clone());
                    self.gist.push(format!(
                        "{} {}",
                        call.name,
                        opening_of(&call.arguments, 100)
                    ));
                }
                Part::Result(result) => {
                    self.result_ids.push(result.call_id.clone());
                    let images: u32 = result.images.iter().map(tokens::in_image).sum();
                    self.results.push(ResultSize {
                        bytes: result.text.len() as u32,
                        tokens: size - images,
                    });
                    if result.is_error {
                        self.gist
                            .push(format!("failed: {}", opening_of(&result.text, 100)));
                    }
                }
                Part::Reminder(_) | Part::Image(_) | Part::Other(_) => {}
            }
            if !matches!(part, Part::Reasoning(_)) {
                self.identifying.push(digest);
            }
            self.parts.push(digest);
            parts.insert(digest, part);
        }
        self.messages.push(held);
    }

    /// Notes what the client was shown, and returns what the model wrote.
    fn read_reply(&mut self, text: String, held: &mut HeldMessage) -> String {
        if !text.lines().any(marker::is_marker) {
            self.said.push(&text);
            return text;
        }
        held.has_marker = true;
        for line in text.lines() {
            self.said.push(line);
            if marker::is_marker(line) {
                self.said_to_marker = Some(self.said.digest());
                self.stamps.extend(Stamp::of_line(line));
            }
        }
        marker::strip(&text)
    }

    /// Whether each call here has its result here, and each result its call.
    fn is_self_contained(&self) -> bool {
        self.call_ids.len() == self.result_ids.len()
            && (self.call_ids.iter().any(String::is_empty)
                || self
                    .result_ids
                    .iter()
                    .all(|id| id.is_empty() || self.call_ids.contains(id)))
    }

    fn finish(mut self) -> HeldStep {
        let kind = match self.messages[0].role {
            Role::System => Kind::System,
            Role::Assistant => Kind::Assistant,
            Role::User | Role::Tool => Kind::User,
        };
        let said = self.said.digest();
        let pinned = self.pinned || !self.is_self_contained();
        self.identifying.push(said);
        self.parts.shrink_to_fit();
        let outline = Outline {
            kind,
            identity: Digest::of_set(self.identifying),
            user_words: self.user_words.map(|words| words.digest()),
            said: (kind == Kind::Assistant).then_some(said),
            said_to_marker: self.said_to_marker,
            calls: self.call_ids.len() as u32,
            first_call: self.call_ids.first().map(|id| Digest::of(&[id.as_bytes()])),
            parts: self.parts,
            tokens: self.tokens,
        };
        HeldStep {
            evidence: evidence(self.stamps.last().copied(), &self.call_ids),
            messages: self.messages.into(),
            outline: Arc::new(outline),
            call_ids: self.call_ids.into(),
            tool_names: self.tool_names.into(),
            stamps: self.stamps.into(),
            reasoning_tokens: self.reasoning_tokens,
            results: self.results.into(),
            pinned,
            wants_only_results: self.wants_only_results,
            gist: self.gist.join(" | ").into(),
            first_line: self.first_line,
            last_words: self.last_words,
        }
    }
}

/// What singles out a reply: its last marker's stamp, or else its first call's id if that is random.
pub(crate) fn evidence(stamp: Option<Stamp>, call_ids: &[String]) -> Option<Digest> {
    let random_id = || call_ids.first().filter(|id| looks_random(id));
    stamp
        .map(Stamp::evidence)
        .or_else(|| random_id().map(|id| Digest::of(&[b"call", id.as_bytes()])))
}
