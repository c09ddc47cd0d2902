//! The rounds of a reply that pleat recorded, shown in place of the client's copy.

use std::sync::Arc;

use super::entries::{Entries, Owed};
use super::{Content, PlacedResult, Reasoning, RoundEntry, Viewer};
use crate::history::HeldStep;
use crate::journal::{Exchange, Round, Step};
use crate::{Role, prompt};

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

impl Viewer<'_> {
    /// Tells what came of `rounds` without showing them. Returns what must follow the client's results.
    pub(super) fn rounds_as_notes(
        &self,
        step: &Step,
        rounds: &[Arc<Round>],
        out: &mut Entries,
    ) -> Owed {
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
    pub(super) fn rounds(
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
}
