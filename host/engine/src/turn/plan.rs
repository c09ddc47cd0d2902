//! What to send in the next round.

use super::{MAX_ROUNDS, Turn};
use crate::journal::{Event, Kind, Mode, Note, NoteKind};
use crate::survey::Survey;
use crate::tools::{Declaration, Tool};
use crate::view::{Entry, Viewer};
use crate::{Class, InsertedCalls, nudge, prompt, safety_net};

#[derive(Debug)]
pub struct Plan {
    pub entries: Vec<Entry>,
    pub prompt: Option<String>,
    pub tools: Vec<Declaration>,
    pub forbid_tools: bool,
    /// The id of the stored response to continue, in place of the client's.
    pub continues: Option<String>,
    /// The response will be read, not relayed.
    pub is_read: bool,
}

/// The request in flight.
#[derive(Clone, Copy, Default)]
pub(super) struct Sent {
    /// Its size before the gauge corrects it, and after.
    pub estimated: u32,
    pub tokens: u32,
    pub forbids_tools: bool,
}

/// How much of the room for foldable content the safety net leaves in use, so that it is not needed
/// again at once.
const RELIEVED_PERCENT: u64 = 50;

impl Turn {
    /// Whether another upstream request may be sent.
    pub(super) fn has_rounds_left(&self) -> bool {
        self.rounds_sent < MAX_ROUNDS
    }

    /// Plans the next upstream request. A retry is planned again, and counts.
    pub(super) fn plan(&mut self) -> Plan {
        self.rounds_sent += 1;
        if let Some(link) = &self.link {
            let plan = self.plan_continued(link);
            self.sent.forbids_tools = plan.forbid_tools;
            return plan;
        }
        let forbid_tools = !self.has_rounds_left() && self.is_mid_reply();
        let mut survey = self.survey();
        if self.reads_response() && is_too_full(&survey) {
            let usable = survey.budget.usable;
            self.relieve(survey.budget.safety, usable / 20);
            survey = self.survey();
        }
        if let Some(note) = self.note(&survey, forbid_tools) {
            self.record(Event::Injection(note));
            survey = self.survey();
        }
        let viewer = Viewer {
            context: self.context(),
            history: &self.history,
            request: &self.request,
            toolbox: self.toolbox,
            text_recaps: self.policy.text_recaps || self.mode() == Some(Mode::Text),
            annotates: self.prompt.is_some(),
        };
        let items: Vec<_> = survey.items.iter().map(|sized| sized.item).collect();
        let plan = Plan {
            entries: viewer.entries(&items),
            prompt: self.prompt.clone(),
            tools: self.declarations(),
            forbid_tools: forbid_tools && self.mode() == Some(Mode::Tools),
            continues: None,
            is_read: self.reads_response(),
        };
        self.sent = Sent {
            estimated: survey.estimated,
            tokens: survey.total,
            forbids_tools: plan.forbid_tools,
        };
        plan
    }

    pub(super) fn declarations(&self) -> Vec<Declaration> {
        let declares = self.mode() == Some(Mode::Tools) && self.request.class != Class::Rewrite;
        if declares {
            self.toolbox.declarations()
        } else {
            Vec::new()
        }
    }

    /// Whether a conversation that pleat has left alone has grown enough to need it.
    pub(super) fn needs_attention(&self) -> bool {
        let survey = self.survey();
        self.nudge(&survey).is_some() || (is_too_full(&survey) && !survey.step_runs().is_empty())
    }

    /// Whether a round of this reply has already ended.
    pub(super) fn is_mid_reply(&self) -> bool {
        self.context().slots.len() > self.history.steps.len()
    }

    /// Whether the model is to go on from tool results. User text right after them begins no turn.
    fn is_mid_turn(&self) -> bool {
        let mut steps = self.history.steps.iter();
        let last_reply = steps.rfind(|step| step.outline.kind == Kind::Assistant);
        self.is_mid_reply() || last_reply.is_some_and(|step| !step.ends_with_assistant())
    }

    fn takes_user_text(&self) -> bool {
        let last = self
            .history
            .steps
            .iter()
            .rfind(|step| step.outline.kind != Kind::System);
        self.is_mid_reply()
            || last.is_some_and(|step| !step.ends_with_assistant() && !step.wants_only_results)
    }

    fn note(&self, survey: &Survey, is_last_round: bool) -> Option<Note> {
        let context = self.context();
        let last = &context
            .slots
            .iter()
            .rfind(|slot| slot.step.kind() != Kind::System)?
            .step;
        let place = last
            .rounds
            .len()
            .checked_sub(1)
            .filter(|_| self.is_mid_reply());
        let has = |kind: NoteKind| {
            context
                .notes(last)
                .any(|placed| placed.after_round == place && placed.note.kind == kind)
        };
        let opens_without_reasoning = self.request.inserted_calls == InsertedCalls::BeforeFinalTurn
            && context.just_broken
            && self.is_mid_turn();
        if !self.takes_user_text() {
            None
        } else if opens_without_reasoning && !has(NoteKind::Resume) {
            Some(Note {
                kind: NoteKind::Resume,
                text: prompt::RESUME.into(),
            })
        } else if is_last_round {
            Some(Note {
                kind: NoteKind::LastRound,
                text: prompt::LAST_ROUND.into(),
            })
        } else {
            (self.writes() && self.rounds_sent == 1).then(|| self.nudge(survey))?
        }
    }

    fn nudge(&self, survey: &Survey) -> Option<Note> {
        if self.request.class != Class::Turn || !self.takes_user_text() {
            return None;
        }
        let command = match self.mode() {
            Some(Mode::Tools) => format!("{} call", self.toolbox.name(Tool::Compress)),
            _ => "acp_compress command".into(),
        };
        nudge::due(
            survey,
            nudge::Voice {
                command: &command,
                custom: self.policy.nudge.as_deref(),
            },
        )
    }

    /// Brings the request well below `limit` tokens, as gently as it can, by changes that each free
    /// at least `least`. Returns whether it changed anything.
    pub(super) fn relieve(&mut self, limit: u32, least: u32) -> bool {
        let budget = self.budget();
        let room = limit
            .saturating_sub(self.survey().fixed_tokens())
            .max(limit / 10);
        let target = limit - (u64::from(room) * (100 - RELIEVED_PERCENT) / 100) as u32;
        let before = self.untold.len();
        loop {
            let survey = self.survey();
            let Some(excess) = survey
                .total
                .checked_sub(target)
                .filter(|&excess| excess > 0)
            else {
                break;
            };
            // Recent steps give way only if the request would not fit otherwise.
            let is_desperate =
                least == 0 && self.untold.len() == before || survey.total > budget.safety;
            let last_resort = || {
                safety_net::fold_oldest(
                    &self.survey_within(budget.without_recent()),
                    excess,
                    least,
                    self.author(),
                )
                .or_else(|| {
                    safety_net::clip(
                        &survey,
                        (budget.usable / 10).min(survey.total / 10).max(least),
                    )
                })
            };
            let relief = safety_net::clip(&survey, budget.usable / 2)
                .or_else(|| safety_net::fold_oldest(&survey, excess, least, self.author()))
                .or_else(|| is_desperate.then(last_resort)?);
            let Some(relief) = relief else { break };
            self.record(relief.event);
            self.untold.push(relief.deed);
        }
        let is_changed = self.untold.len() > before;
        if is_changed {
            self.record_break();
        }
        is_changed
    }
}

fn is_too_full(survey: &Survey) -> bool {
    survey.budget.is_certain && survey.total > survey.budget.safety
}
