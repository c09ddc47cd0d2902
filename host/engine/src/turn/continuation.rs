//! A request that holds only new messages, because the upstream keeps the history.
//!
//! Nothing can be folded there. But the stored history holds pleat's prompt and recaps, so the
//! model's calls to pleat's tools are still answered out of the client's sight.

use std::sync::Arc;

use super::{Anchor, Plan, Stance, Turn};
use crate::journal::{Context, Event, Link, Mode};
use crate::tools::{Toolbox, ToolsRan};
use crate::view::{self, Entry};
use crate::{Class, Form, History, Policy, Request, ToolCall, ToolResult, anchor, prompt};

impl Turn {
    /// `anchor` is the state that [`anchor::response_key`] finds for `id`, the response that the
    /// client continues. `history` is the new messages.
    pub fn continue_stored(
        anchor: Anchor,
        id: String,
        history: Arc<History>,
        request: Request,
        policy: Arc<Policy>,
        time: u64,
    ) -> Box<Self> {
        let state = Arc::unwrap_or_clone(anchor.state);
        let (link, setup) = (state.sink().link(id), state.sink().setup.clone());
        let mut turn = Self::idle(state, history, request, policy, time);
        let mode = setup.as_ref().map_or(Mode::Tools, |setup| setup.mode);
        if turn.request.tool_names.is_empty() {
            turn.toolbox = Toolbox::new(setup.is_some_and(|setup| setup.renames_tools));
        }
        (turn.stance, turn.form) = (Stance::Reading(mode), Form::Full);
        turn.prompt = (turn.request.class != Class::Rewrite).then(|| turn.prompt_text(mode));
        turn.link = Some(link);
        Box::new(turn)
    }

    /// Whether the upstream keeps the history.
    pub(super) fn is_continuation(&self) -> bool {
        self.link.is_some()
    }

    pub(super) fn plan_continued(&self, link: &Link, is_last: bool) -> Plan {
        let is_first = self.response_keys.is_empty();
        let steps = self.history.steps.iter().filter(|_| is_first);
        let entries: Vec<Entry> = view::continued(
            steps.flat_map(|step| &step.messages),
            link,
            is_last.then_some(prompt::LAST_ROUND),
        );
        // A request that names no tools either has none, or inherits pleat's with its own.
        let names_tools = !self.request.tool_names.is_empty();
        Plan {
            entries,
            prompt: self.prompt.clone(),
            tools: if names_tools {
                self.declarations()
            } else {
                Vec::new()
            },
            continues: Some(link.id.clone()),
            ..Plan::default()
        }
    }

    pub(super) fn record_link(&mut self, ran: ToolsRan) {
        let mut answers = ran.answers.into_iter().map(|(_, answer)| answer.result);
        let own = self.calls().into_iter().filter(|(tool, _)| tool.is_some());
        let link = Link {
            id: self.round.output.id.clone(),
            owed: (own.map(|(_, call)| answers.next().unwrap_or_else(|| not_run(&call)))).collect(),
            textual: !self.round.commands.is_empty(),
        };
        self.response_keys
            .push(anchor::response_key(self.request.scope, &link.id));
        if !self.is_followed() {
            self.record(Event::Link(link.clone()));
            self.batch.keys = self.response_keys.clone();
        }
        self.link = Some(link);
    }

    /// Only the end of the reply is journalled.
    pub(super) fn has_link_to_store(&self) -> bool {
        self.is_continuation() && !self.batch.keys.is_empty()
    }
}

impl Context {
    /// The end of the upstream's stored history, for the reply that the client knows as `id`.
    pub fn link(&self, id: String) -> Link {
        if let Some(link) = &self.link {
            return link.clone();
        }
        let last = self.slots.last().and_then(|slot| slot.step.rounds.last());
        let Some((round, replay)) = last.and_then(|round| Some((round, round.replay()?))) else {
            return Link {
                id,
                ..Link::default()
            };
        };
        let own = round
            .exchanges
            .iter()
            .filter(|exchange| exchange.tool.is_some());
        Link {
            id: replay.id.clone(),
            owed: own
                .map(|exchange| match &exchange.answer {
                    Some(answer) => answer.result.clone(),
                    None => not_run(&exchange.call),
                })
                .collect(),
            textual: replay.textual,
        }
    }
}

/// A call in a stored history cannot be taken back, so it needs a result.
fn not_run(call: &ToolCall) -> ToolResult {
    call.failure("Not run: the reply ended first.")
}
