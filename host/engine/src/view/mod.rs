//! The live view: the entries that the adapter turns into the upstream request's history.

mod entries;
mod shape;

use std::ops::Range;
use std::sync::Arc;

pub use shape::shape;

use crate::anchor::looks_random;
use crate::history::{HeldMessage, HeldStep};
use crate::journal::{Block, Context, Exchange, Item, Kind, Link, NoteKind, Round, Step};
use crate::tools::{Tool, Toolbox};
use crate::{Form, History, InsertedCalls, Ref, Request, Role, ToolCall, ToolResult, prompt};
use entries::{Entries, Neighbours, Owed};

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
    fn unedited(message: &HeldMessage) -> Self {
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
    fn role(&self) -> Role {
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
    fn new(content: Content) -> Self {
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

    fn holds_results(&self) -> bool {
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

    fn takes_notes(&self) -> bool {
        self.content.role() == Role::User
    }
}

impl Step {
    /// The rounds that stand in for the client's copy of this reply, and whether they are all of it.
    /// A client that was cut off holds only the rounds up to some marker, and text after that.
    pub fn replayed(&self, protocol: Option<&str>) -> (&[Arc<Round>], bool) {
        let none = (&self.rounds[..0], false);
        let is_replayable = |round: &Arc<Round>| {
            round
                .replay()
                .is_some_and(|replay| protocol.is_none_or(|name| name == replay.protocol))
        };
        if self.rounds.is_empty() || !self.rounds.iter().all(is_replayable) {
            return none;
        }
        let Some(outline) = &self.outline else {
            return (&self.rounds, true);
        };
        let said = |round: &Arc<Round>| round.ending.as_ref().map(|ending| ending.said);
        let last = &self.rounds[self.rounds.len() - 1];
        let is_same_text = self.has_said(outline.said) || outline.is_by_reference;
        if is_same_text && last.client_calls() == outline.calls {
            return (&self.rounds, true);
        }
        match self
            .rounds
            .iter()
            .rposition(|round| said(round) == outline.said_to_marker && round.client_calls() == 0)
        {
            Some(end) => (&self.rounds[..=end], false),
            None => none,
        }
    }
}

/// Lays out `context`, which is aligned with `history`.
pub(crate) struct Viewer<'a> {
    pub context: &'a Context,
    pub history: &'a History,
    pub request: &'a Request,
    pub toolbox: Toolbox,
    pub form: Form,
    pub text_recaps: bool,
    /// Whether to write ref tags and notes.
    pub annotates: bool,
}

impl Viewer<'_> {
    pub fn entries(&self, items: &[Item]) -> Vec<Entry> {
        let mut out = Entries::default();
        out.list.reserve(items.len() * 2);
        let mut last_recap = None;
        let (mut follows_recap, mut follows_gap, mut next) = (false, false, 0);
        for item in items {
            match *item {
                Item::Recap(id) => {
                    self.recap(&self.context.blocks[&id].block, &mut out);
                    follows_recap = true;
                    last_recap = out.list.iter().rposition(Entry::takes_notes);
                }
                Item::Step(at) => {
                    let step = &self.context.slots[at].step;
                    follows_gap |= std::mem::replace(&mut next, at + 1) != at;
                    if step.kind() == Kind::System {
                        self.system(at, &mut out);
                        continue;
                    }
                    if follows_recap && step.kind() == Kind::User && out.open_turn().is_some() {
                        out.acknowledge();
                    } else if follows_gap && !follows_recap {
                        out.bridge(step.kind());
                    }
                    (follows_recap, follows_gap) = (false, false);
                    self.step(
                        step,
                        self.history.steps.get(at).map(|held| &**held),
                        &mut out,
                    );
                }
            }
        }
        if self.form < Form::Plain {
            self.spend_spare_cache_markers(items, last_recap, &mut out.list);
        }
        out.list
    }

    fn system(&self, at: usize, out: &mut Entries) {
        let (before, [held, after @ ..]) = self.history.steps.split_at(at) else {
            return;
        };
        let is_spoken = |step: &&Arc<HeldStep>| step.outline.kind != Kind::System;
        let mut run_before = before.iter().rev().take_while(|step| !is_spoken(step));
        let neighbours = Neighbours {
            follows_user: before
                .iter()
                .rfind(is_spoken)
                .is_some_and(|step| !step.ends_with_assistant()),
            follows_prompt: before
                .iter()
                .rfind(is_spoken)
                .is_some_and(|step| step.outline.kind == Kind::User),
            precedes_reply: after
                .iter()
                .find(is_spoken)
                .is_none_or(|step| step.outline.kind == Kind::Assistant),
            stands_apart: held.pinned && !run_before.any(|step| step.pinned),
        };
        let content = Content::Client(ClientEntry::unedited(&held.messages[0]));
        out.push_system(content, neighbours, held.pinned);
    }

    /// Each of pleat's markers copies a neighbour of the client's, which keeps their lifetimes in order.
    fn spend_spare_cache_markers(
        &self,
        items: &[Item],
        last_recap: Option<usize>,
        entries: &mut [Entry],
    ) {
        let markers = |items: &[Item]| -> Vec<&Arc<str>> {
            let steps = items.iter().filter_map(|item| match item {
                Item::Step(at) => self.history.steps.get(*at),
                Item::Recap(_) => None,
            });
            steps
                .flat_map(|step| &step.messages)
                .flat_map(|message| &message.cache_markers)
                .collect()
        };
        // The client's markers end before this reply's hidden rounds, which would be paid for twice.
        let is_mid_reply = self.context.slots.len() > self.history.steps.len();
        let last_answers = (entries.len().checked_sub(1))
            .filter(|&last| is_mid_reply && matches!(entries[last].content, Content::Answers(_)));
        if last_recap.is_none() && last_answers.is_none() {
            return;
        }
        let is_recap = |item: &Item| matches!(item, Item::Recap(_));
        let (before, after) = items.split_at(items.iter().rposition(is_recap).unwrap_or(0));
        let (before, after) = (markers(before), markers(after));
        let spare = (self.request.cache_marker_room).saturating_sub(before.len() + after.len());
        // The next fold changes only what follows the last recap, so all before it can stay cached.
        let wanted = [
            last_recap.zip(after.first()),
            last_answers.zip(after.last()),
        ];
        for (at, &marker) in wanted.into_iter().flatten().take(spare) {
            entries[at].cache_marker = Some(marker.clone());
        }
    }

    fn recap(&self, block: &Block, out: &mut Entries) {
        let is_call_legal = match self.request.inserted_calls {
            InsertedCalls::Anywhere => !out.list.is_empty(),
            InsertedCalls::AfterUser => out.open_turn().is_some(),
            InsertedCalls::BeforeFinalTurn => !out.list.is_empty() && !block.in_final_turn,
            InsertedCalls::Never => false,
        };
        if self.text_recaps || self.form > Form::Full || !is_call_legal {
            return out.note(prompt::recap_as_note(block).into());
        }
        if out.open_turn().is_none() {
            out.note(prompt::BEFORE_RECAP.into());
        }
        let name = self.toolbox.name(Tool::Recap);
        let id = self.call_id(&name, block.id.0);
        let arguments = format!(r#"{{"blockId":"{}"}}"#, block.id);
        let result = ToolResult {
            call_id: id.clone(),
            name: name.clone(),
            text: prompt::recap(block),
            ..ToolResult::default()
        };
        out.push(Content::Call(Box::new(ToolCall {
            id,
            name,
            arguments,
        })));
        out.push(Content::Answers(vec![PlacedResult {
            position: 0,
            result,
        }]));
    }

    /// Some models read a call's tool from its id, as in `functions.read:3`, so such a form is kept.
    fn call_id(&self, tool: &str, number: u32) -> String {
        let held = (self.history.steps.iter())
            .find_map(|step| step.call_ids.first().zip(step.tool_names.first()));
        let rounds = self.context.slots.iter().flat_map(|slot| &slot.step.rounds);
        let mut own = rounds
            .flat_map(|round| &round.exchanges)
            .map(|it| (&it.call.id, &it.call.name));
        let around_name = (held.or_else(|| own.next()))
            .filter(|(id, name)| !name.is_empty() && !looks_random(id))
            .and_then(|(id, name)| id.split_once(&**name));
        match around_name {
            Some((start, end)) => {
                let separator = end.trim_end_matches(|c: char| c.is_ascii_digit());
                format!("{start}{tool}{separator}{number}")
            }
            // Nine alphanumerics is the one form that every other server takes.
            None => format!("acpb{number:05}"),
        }
    }

    fn step(&self, step: &Step, held: Option<&HeldStep>, out: &mut Entries) {
        let (mut rounds, mut is_whole) = step.replayed(Some(&self.request.protocol));
        let has_own_calls = |round: &Arc<Round>| {
            round.replay().is_some_and(|replay| !replay.textual)
                && round.exchanges.iter().any(|it| it.tool.is_some())
        };
        let mut owed = if self.form >= Form::Plain && rounds.iter().any(has_own_calls) {
            is_whole = false;
            self.rounds_as_notes(step, std::mem::take(&mut rounds), out)
        } else {
            self.rounds(step, rounds, is_whole, held, out)
        };
        let Some(held) = held else { return };

        let era = step.rounds.get(rounds.len()).map_or(step.era, |it| it.era);
        let is_stale = self.context.drops_reasoning(step, era);
        let drops_reasoning = is_stale && held.messages.iter().any(|message| message.has_reasoning);
        let last_marker = held
            .messages
            .iter()
            .rposition(|message| message.has_marker)
            .filter(|_| !rounds.is_empty());
        let is_marked = held.last_stamp.is_some() && step.owns_markers();
        let mut tag = Some(step.name).filter(|_| self.annotates);
        for (index, message) in held.messages.iter().enumerate() {
            let is_reply = message.role == Role::Assistant;
            if is_reply && (is_whole || last_marker.is_some_and(|last| index < last)) {
                continue;
            }
            let is_result = message.role == Role::Tool;
            out.push(Content::Client(ClientEntry {
                span: message.span.clone(),
                role: message.role,
                tag: tag.take_if(|_| is_result || message.role == Role::User),
                reasoning: if is_reply && drops_reasoning {
                    Reasoning::Stale
                } else {
                    Reasoning::Keep
                },
                markers: match message.has_marker && is_marked {
                    true if last_marker == Some(index) => Markers::SkipPastLast,
                    true => Markers::Strip,
                    false => Markers::Keep,
                },
                clip: step
                    .clip_bytes
                    .filter(|_| !is_reply)
                    .map(|keep_bytes| Clip {
                        step: step.name,
                        keep_bytes,
                    }),
                answers: if is_result {
                    std::mem::take(&mut owed.results)
                } else {
                    Vec::new()
                },
            }));
        }
        out.answer(owed);
        self.notes(step, None, out);
    }

    /// Tells what came of `rounds` without showing them. Returns what must follow the client's results.
    fn rounds_as_notes(&self, step: &Step, rounds: &[Arc<Round>], out: &mut Entries) -> Owed {
        for (index, round) in rounds.iter().enumerate() {
            let shown = round
                .exchanges
                .iter()
                .filter(|exchange| self.context.shows(round, exchange));
            let note = |exchange: &Exchange| {
                let result = &exchange.answer.as_ref()?.result;
                Some(prompt::exchange_as_note(exchange.tool?, &exchange.call, result).into())
            };
            let owed = Owed {
                notes: shown.filter_map(note).collect(),
                ..Owed::default()
            };
            if round.client_calls() > 0 {
                return owed;
            }
            out.answer(owed);
            self.notes(step, Some(index), out);
        }
        Owed::default()
    }

    /// Lays out `rounds`, and returns the answers that must go with the client's tool results.
    fn rounds(
        &self,
        step: &Step,
        rounds: &[Arc<Round>],
        is_whole: bool,
        held: Option<&HeldStep>,
        out: &mut Entries,
    ) -> Owed {
        let replies = || {
            held.into_iter()
                .flat_map(|held| &held.messages)
                .filter(|message| message.role == Role::Assistant)
        };
        let mut lead = String::new();
        for (index, round) in rounds.iter().enumerate() {
            let Some(replay) = round.replay() else {
                continue;
            };
            let is_last = held.is_some() && is_whole && index + 1 == rounds.len();
            let shown = |exchange: &Exchange| self.context.shows(round, exchange);
            if !is_last && !round.exchanges.iter().any(shown) {
                lead.push_str(&replay.shown);
                if !lead.is_empty() && !lead.ends_with('\n') {
                    lead.push('\n');
                }
                continue;
            }

            let mut client_ids = held.into_iter().flat_map(|held| &held.call_ids);
            let (mut calls, mut owed) = (Vec::new(), Owed::default());
            for exchange in &round.exchanges {
                let answer = exchange
                    .answer
                    .as_ref()
                    .filter(|_| shown(exchange))
                    .map(|answer| answer.result.clone());
                match (exchange.tool, answer) {
                    (None, _) => calls.push(client_ids.next().cloned()),
                    (Some(_), Some(result)) if replay.textual => owed
                        .notes
                        .push(prompt::textual_result(&result.name, &result.text).into()),
                    (Some(_), None) if replay.textual => {}
                    (Some(_), None) => calls.push(None),
                    (Some(_), Some(result)) => {
                        owed.results.push(PlacedResult {
                            position: calls.iter().flatten().count() as u32,
                            result,
                        });
                        calls.push(Some(exchange.call.id.clone()));
                    }
                }
            }
            let reasoning = if self.context.drops_reasoning(step, round.era) {
                Reasoning::Stale
            } else if !replay.lacks_reasoning
                && held.is_some()
                && !replies().any(|message| message.has_reasoning)
            {
                Reasoning::Omit
            } else {
                Reasoning::Keep
            };
            let lead = std::mem::take(&mut lead) + &replay.added;
            let entry = out.push(Content::Round(Box::new(RoundEntry {
                message: replay.message.clone(),
                lead,
                reasoning,
                calls,
            })));
            if is_last {
                entry.cache_marker = replies()
                    .flat_map(|message| &message.cache_markers)
                    .next_back()
                    .cloned();
                return owed;
            }
            out.answer(owed);
            self.notes(step, Some(index), out);
        }
        if held.is_some() && !lead.trim().is_empty() {
            out.push(Content::Text {
                role: Role::Assistant,
                text: lead.into(),
            });
        }
        Owed::default()
    }

    fn nudges_as_system(&self) -> bool {
        self.request.takes_system_entries && self.form == Form::Full
    }

    fn notes(&self, step: &Step, after_round: Option<usize>, out: &mut Entries) {
        for placed in self
            .context
            .notes(step)
            .filter(|placed| self.annotates && placed.after_round == after_round)
        {
            let text = placed.note.text.clone();
            match placed.note.kind {
                NoteKind::Resume => {
                    // User text right after results would be merged with them, and begin no turn.
                    out.acknowledge();
                    out.note(text);
                }
                NoteKind::Nudge { .. } if self.nudges_as_system() => {
                    let neighbours = Neighbours {
                        follows_user: true,
                        follows_prompt: false,
                        precedes_reply: true,
                        stands_apart: false,
                    };
                    let role = Role::System;
                    out.push_system(Content::Text { role, text }, neighbours, false);
                }
                NoteKind::Nudge { .. } | NoteKind::LastRound => out.note(text),
            }
        }
    }
}

/// The client's history as it is, but for its reasoning.
pub(crate) fn without_reasoning(history: &History) -> Vec<Entry> {
    let entry = |message: &HeldMessage| {
        Entry::new(Content::Client(ClientEntry {
            reasoning: if message.has_reasoning {
                Reasoning::Stale
            } else {
                Reasoning::Keep
            },
            ..ClientEntry::unedited(message)
        }))
    };
    history
        .steps
        .iter()
        .flat_map(|step| &step.messages)
        .map(entry)
        .collect()
}

/// What follows a history that the upstream keeps: the results that pleat owes, and `messages`.
pub(crate) fn continued<'a>(
    messages: impl Iterator<Item = &'a HeldMessage>,
    link: &Link,
    note: Option<&str>,
) -> Vec<Entry> {
    let (mut out, mut owed) = (Entries::default(), Owed::default());
    for (position, result) in (0..).zip(link.owed.iter().cloned()) {
        if link.textual {
            let note = prompt::textual_result(&result.name, &result.text);
            owed.notes.push(note.into());
        } else {
            owed.results.push(PlacedResult { position, result });
        }
    }
    for message in messages {
        let answers = std::mem::take(&mut owed.results);
        let answers = if message.role == Role::Tool || answers.is_empty() {
            answers
        } else {
            out.push(Content::Answers(answers));
            Vec::new()
        };
        out.push(Content::Client(ClientEntry {
            answers,
            // As an edit, this also has the adapter turn a history of one bare string into an entry.
            markers: Markers::Strip,
            ..ClientEntry::unedited(message)
        }));
    }
    owed.notes.extend(note.map(Arc::from));
    out.answer(owed);
    out.list
}
