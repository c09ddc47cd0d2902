//! The history that a request holds, grouped into steps.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::anchor::{Chain, looks_random};
use crate::journal::{Kind, Outline};
use crate::marker::{self, Stamp, Wording};
use crate::part::opening_of;
use crate::purpose::Purpose;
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

impl Message {
    /// Whether it begins a step whatever comes before it.
    pub fn opens_reply(&self) -> bool {
        self.role == Role::Assistant && !self.joins_previous
    }
}

/// What is remembered of a message once its parts are stored.
#[derive(Debug)]
pub(crate) struct HeldMessage {
    pub span: Range<u32>,
    pub role: Role,
    /// A line of it is a marker, or a quotation of one.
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
    /// That of the reply's last marker, or of a quotation of one.
    pub(crate) last_stamp: Option<Stamp>,
    /// An id in the reply that is so random that no other conversation can hold it.
    pub(crate) evidence: Option<Digest>,
    /// The names and arguments of its calls.
    pub(crate) asked: Digest,
    pub(crate) media: Media,
    pub(crate) reasoning_tokens: u32,
    /// The size of each tool result's text.
    pub(crate) results: Box<[ResultSize]>,
    /// How each begins. With its size, that tells a text that comes again.
    pub(crate) result_openings: Box<[Digest]>,
    /// Folding it would break the request or change what the upstream does.
    pub(crate) pinned: bool,
    pub(crate) wants_only_results: bool,
    /// One line about it, for a digest made without a model.
    pub(crate) gist: Box<str>,
    /// How its results or the user's words begin, which outlasts what clients do to the rest.
    pub(crate) cue: Digest,
    /// How the user's words begin, without their digits.
    pub(crate) letters: Option<Digest>,
    /// The last part that holds the user's own words.
    pub(crate) last_words: Option<Digest>,
    pub(crate) purpose: Purpose,
}

/// The images and documents in a step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Media {
    pub count: u32,
    pub bytes: u32,
    pub tokens: u32,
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
        self.settle();
    }

    /// Adds steps that were grouped apart from these.
    pub fn append(&mut self, later: Self) {
        self.steps.extend(later.steps);
        self.settle();
    }

    fn settle(&mut self) {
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
        self.first_reply().is_some()
    }

    pub fn first_reply(&self) -> Option<&Arc<HeldStep>> {
        (self.steps.iter()).find(|step| step.outline.kind == Kind::Assistant)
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

    /// How long the upstream keeps what the client's last cache marker covers. None without markers.
    pub(crate) fn cache_lifetime(&self) -> Option<Duration> {
        // Clients keep a marker near the end.
        let steps = self.steps.iter().rev().take(8);
        let mut messages = steps.flat_map(|step| step.messages.iter().rev());
        let marker = messages.find_map(|message| message.cache_markers.last())?;
        let minutes = if marker.contains(r#""1h""#) { 60 } else { 5 };
        Some(Duration::from_secs(minutes * 60))
    }

    pub(crate) fn has_tool_calls(&self) -> bool {
        self.steps.iter().any(|step| !step.call_ids.is_empty())
    }
}

impl HeldStep {
    pub fn message_count(&self) -> usize {
        self.messages.len()
    }

    pub(crate) fn bytes(&self) -> u32 {
        self.messages
            .iter()
            .map(|message| message.span.len() as u32)
            .sum()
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
    last_stamp: Option<Stamp>,
    item_id: Option<String>,
    is_by_reference: bool,
    asked: Vec<Digest>,
    media: Media,
    tokens: u32,
    reasoning_tokens: u32,
    results: Vec<ResultSize>,
    pinned: bool,
    wants_only_results: bool,
    gist: Vec<String>,
    first_line: Option<Digest>,
    letters: Option<Digest>,
    result_openings: Vec<Digest>,
    last_words: Option<Digest>,
    purpose: Purpose,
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
        let is_text = |part: &Part| matches!(part, Part::Text(_) | Part::Reminder(_));
        self.pinned |=
            message.pinned || (held.role == Role::System && !message.parts.iter().all(is_text));
        self.is_by_reference |= held.role == Role::Assistant && is_reference(&message.parts);
        self.wants_only_results |= message.wants_only_results;
        self.tokens += tokens::PER_MESSAGE;
        for part in message.parts {
            if let Some(id) = part.item_id().filter(|_| held.role == Role::Assistant) {
                self.item_id = Some(id.into());
                continue;
            }
            let (size, digest) = (part.tokens(), part.digest());
            let mut identifying = Some(digest);
            self.tokens += size;
            let mut media_tokens = 0;
            for image in part.images() {
                media_tokens += tokens::in_image(image);
                self.media.count += 1;
                self.media.bytes += image.data.len() as u32;
            }
            self.media.tokens += media_tokens;
            self.purpose.read(&part, held.role);
            match &part {
                Part::Text(text) if text.trim().is_empty() => continue,
                Part::Text(text) if held.role != Role::Assistant && !is_caption => {
                    self.user_words.get_or_insert_default().push(text);
                    let first_line = text.trim_start().lines().next().unwrap_or_default();
                    self.first_line.get_or_insert_with(|| letters(first_line));
                    self.letters.get_or_insert_with(|| letters(text));
                    self.last_words = Some(digest);
                    self.gist.push(format!("User: {}", opening_of(text, 200)));
                }
                Part::Text(text) if held.role == Role::Assistant => {
                    let written = self.read_reply(text, &mut held);
                    self.gist
                        .push(opening_of(written.as_ref().unwrap_or(text), 100));
                    if let Some(written) = written {
                        identifying =
                            (!written.trim().is_empty()).then(|| Part::Text(written).digest());
                    }
                }
                Part::Text(text) => self.gist.push(opening_of(text, 100)),
                Part::Reasoning(text) => {
                    identifying = None;
                    held.has_reasoning = true;
                    self.reasoning_tokens += size;
                    if text.is_empty() {
                        continue;
                    }
                }
                Part::Call(call) => {
                    self.call_ids.push(call.id.clone());
                    self.tool_names.push(call.name.clone());
                    if call.name.is_empty() {
                        continue;
                    }
                    self.asked.push(call.request());
                    self.gist.push(format!(
                        "{} {}",
                        call.name,
                        opening_of(&call.arguments, 100)
                    ));
                }
                Part::Result(result) => {
                    self.result_ids.push(result.call_id.clone());
                    let opening = &result.text.as_bytes()[..result.text.len().min(64)];
                    self.result_openings.push(Digest::of(&[opening]));
                    self.results.push(ResultSize {
                        bytes: result.text.len() as u32,
                        tokens: size - media_tokens,
                    });
                    if result.is_error {
                        self.gist
                            .push(format!("failed: {}", opening_of(&result.text, 100)));
                    }
                }
                Part::Reminder(_) | Part::Image(_) | Part::Other(_) => {}
            }
            self.identifying.extend(identifying);
            self.parts.push(digest);
            parts.insert(digest, part);
        }
        self.messages.push(held);
    }

    /// Notes what the client was shown. Returns the text without its markers, if it seems to have any.
    fn read_reply(&mut self, text: &str, held: &mut HeldMessage) -> Option<String> {
        let Some(last) = text.lines().rfind(|line| Stamp::of_line(line).is_some()) else {
            self.said.push(text);
            return None;
        };
        let (to_marker, rest) =
            text.split_at(last.as_ptr().addr() - text.as_ptr().addr() + last.len());
        self.said.push(to_marker);
        self.said_to_marker = Some(self.said.digest());
        self.said.push(rest);
        (self.last_stamp, held.has_marker) = (Stamp::of_line(last), true);
        Some(marker::strip(text))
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
        // A call that is only referred to has its id on its result.
        let result_id = self.result_ids.first().filter(|_| self.is_by_reference);
        let id = result_id
            .or(self.call_ids.first())
            .or(self.item_id.as_ref());
        let outline = Outline {
            kind,
            identity: Digest::of_set(self.identifying),
            user_words: self.user_words.map(|words| words.digest()),
            said: (kind == Kind::Assistant).then_some(said),
            said_to_marker: self.said_to_marker,
            calls: self.call_ids.len() as u32,
            id: id.map(|id| Digest::of(&[id.as_bytes()])),
            is_by_reference: self.is_by_reference,
            parts: self.parts,
            tokens: self.tokens,
        };
        HeldStep {
            evidence: id.and_then(|id| evidence(id)),
            asked: Digest::of_set(self.asked),
            media: self.media,
            messages: self.messages.into(),
            outline: Arc::new(outline),
            call_ids: self.call_ids.into(),
            tool_names: self.tool_names.into(),
            last_stamp: self.last_stamp,
            reasoning_tokens: self.reasoning_tokens,
            results: self.results.into(),
            pinned,
            wants_only_results: self.wants_only_results,
            result_openings: self.result_openings.as_slice().into(),
            gist: self.gist.join(" | ").into(),
            letters: self.letters,
            cue: match self.first_line {
                Some(line) if kind != Kind::Assistant => line,
                _ => Digest::of_set(self.result_openings),
            },
            last_words: self.last_words,
            purpose: self.purpose,
        }
    }
}

/// The start of a prompt without its digits, since it may hold the time.
fn letters(text: &str) -> Digest {
    let letters = text.chars().take(400).filter(|c| c.is_alphabetic());
    Digest::of(&[letters.collect::<String>().as_bytes()])
}

/// Whether an entry only names something that the upstream keeps.
fn is_reference(parts: &[Part]) -> bool {
    parts.iter().any(|part| part.item_id().is_some())
        && parts.iter().all(|part| match part {
            Part::Call(call) => call.name.is_empty(),
            part => part.item_id().is_some(),
        })
}

/// What singles out the reply that has `id`, if that is random.
pub(crate) fn evidence(id: &str) -> Option<Digest> {
    looks_random(id).then(|| Digest::of(&[b"call", id.as_bytes()]))
}
