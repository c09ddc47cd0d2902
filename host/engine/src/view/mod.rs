//! The live view: the entries that the adapter turns into the upstream request's history.

mod entries;
mod entry;
mod rounds;
mod shape;

use std::sync::Arc;

pub use entry::{ClientEntry, Clip, Content, Entry, Markers, PlacedResult, Reasoning, RoundEntry};
pub use shape::shape;

use crate::anchor::looks_random;
use crate::history::{HeldMessage, HeldStep};
use crate::journal::{Block, Context, Item, Kind, Link, NoteKind, Round, Step};
use crate::tools::{Tool, Toolbox};
use crate::{Form, History, InsertedCalls, Request, Role, ToolCall, ToolResult, prompt};
use entries::{Entries, Neighbours, Owed};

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
        let previous = before.iter().rfind(is_spoken);
        let neighbours = Neighbours {
            follows_user: previous.is_some_and(|step| !step.ends_with_assistant()),
            follows_prompt: previous.is_some_and(|step| step.outline.kind == Kind::User),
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
        let last_result = (held.messages.iter()).rposition(|message| message.role == Role::Tool);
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
                answers: match is_result {
                    true if last_result == Some(index) => std::mem::take(&mut owed.results),
                    true => owed.before_next_result(),
                    false => Vec::new(),
                },
            }));
        }
        out.answer(owed);
        self.notes(step, None, out);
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
