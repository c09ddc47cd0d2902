//! What to send in the next round.

use super::relief::is_too_full;
use super::{MAX_ROUNDS, Turn};
use crate::journal::{Event, Kind, Mode, Note, NoteKind};
use crate::survey::Survey;
use crate::tools::{Declaration, Tool};
use crate::view::{self, Entry, Viewer};
use crate::{Class, Form, InsertedCalls, nudge, prompt};

#[derive(Debug, Default)]
pub struct Plan {
    /// The client's own bytes are sent, and the other fields are empty.
    pub is_original: bool,
    pub entries: Vec<Entry>,
    pub prompt: Option<String>,
    pub tools: Vec<Declaration>,
    pub forbid_tools: bool,
    /// The id of the stored response to continue, in place of the client's.
    pub continues: Option<String>,
    /// The response will be read, not relayed.
    pub is_read: bool,
    /// The input tokens that the upstream is expected to count, or 0 if the history was not sized.
    pub tokens: u32,
}

/// The request in flight.
#[derive(Clone, Copy, Default)]
pub(super) struct Sent {
    /// Its size before the gauge corrects it, and after.
    pub estimated: u32,
    pub tokens: u32,
    pub forbids_tools: bool,
}

impl Turn {
    /// Whether another upstream request may be sent.
    pub(super) fn has_rounds_left(&self) -> bool {
        self.rounds_sent < MAX_ROUNDS
    }

    /// Plans the next upstream request. A retry is planned again.
    pub(super) fn plan(&mut self) -> Plan {
        self.rounds_sent += 1;
        let is_last = !self.has_rounds_left() && !self.usage.is_empty();
        self.sent = Sent::default();
        let mut plan = match &self.link {
            None if self.descent.drops_reasoning => Plan {
                entries: view::without_reasoning(&self.history),
                ..Plan::default()
            },
            _ if self.form == Form::Original => Plan {
                is_original: true,
                ..Plan::default()
            },
            Some(link) => self.plan_continued(link, is_last),
            None => self.plan_history(is_last),
        };
        plan.forbid_tools = is_last
            && self.mode() == Some(Mode::Tools)
            && !self.descent.allows_tools
            && !self.request.cannot_forbid_tools;
        plan.is_read = self.reads_response();
        plan.tokens = self.sent.tokens;
        self.sent.forbids_tools = plan.forbid_tools;
        plan
    }

    fn plan_history(&mut self, is_last: bool) -> Plan {
        if self.mode().is_some() {
            self.keep_media_within_limits();
        }
        let mut survey = self.survey();
        if let Some(relief) = self.old_output(&survey) {
            self.set_old_output_aside(relief);
            survey = self.survey();
        }
        if self.reads_response() && is_too_full(&survey) {
            let usable = survey.budget.usable;
            self.relieve(survey.budget.safety, usable / 20);
            survey = self.survey();
        }
        if let Some(note) = self.note(&survey, is_last) {
            let before = Box::new(self.state.clone());
            self.record(Event::Injection(note));
            self.before_note = Some(before);
            survey = self.survey();
        }
        let plan = Plan {
            entries: self.entries(&survey),
            prompt: self.prompt.clone(),
            tools: self.declarations(),
            ..Plan::default()
        };
        (self.sent.estimated, self.sent.tokens) = (survey.estimated, survey.total);
        plan
    }

    pub(super) fn entries(&self, survey: &Survey) -> Vec<Entry> {
        let viewer = Viewer {
            context: self.context(),
            history: &self.history,
            request: &self.request,
            toolbox: self.toolbox,
            form: self.form,
            text_recaps: self.policy.text_recaps || self.mode() == Some(Mode::Text),
            annotates: self.prompt.is_some(),
        };
        let items: Vec<_> = survey.items.iter().map(|sized| sized.item).collect();
        viewer.entries(&items)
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
        } else if is_last_round && !has(NoteKind::LastRound) {
            Some(Note {
                kind: NoteKind::LastRound,
                text: prompt::LAST_ROUND.into(),
            })
        } else {
            (self.writes() && self.rounds_sent == 1).then(|| self.nudge(survey))?
        }
    }

    fn nudge(&self, survey: &Survey) -> Option<Note> {
        if self.request.class != Class::Turn || !self.takes_user_text() || self.context().is_paused
        {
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
                has_tools: self.mode() == Some(Mode::Tools),
                custom: self.policy.nudge.as_deref(),
            },
        )
    }
}
