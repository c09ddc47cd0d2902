//! What follows a request that failed: a changed one, the same one later, or the failure.

use std::time::Duration;

use super::{Action, Cause, End, Setback, Stance, Turn};
use crate::journal::{Event, Mode};
use crate::policy::window_after_overflow;
use crate::{Class, prompt};

/// The waits before a hidden round is sent again.
const BACKOFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const LONGEST_WAIT: Duration = Duration::from_secs(20);

impl Turn {
    pub(super) fn meet(&mut self, setback: &Setback) {
        let has_shown_content =
            std::mem::take(&mut self.is_reading) && self.round.has_shown_content;
        let can_change = !self.is_continuation() && self.request.class != Class::Count;
        let goes_on = match setback.cause {
            _ if has_shown_content => false,
            // Some servers cannot forbid tools, so the reply ends with what the model has said.
            Cause::Other if self.sent.forbids_tools && matches!(setback.status, 400 | 422) => {
                self.store_end();
                if !self.has_spoken {
                    self.say(prompt::NO_ANSWER.into());
                }
                return self.complete();
            }
            _ if !self.has_rounds_left() => false,
            Cause::Overflow(window) => can_change && self.shrink(window),
            Cause::StaleReasoning => can_change && self.drop_reasoning(),
            Cause::Transient => self.wait(setback.retry_after),
            Cause::Other => false,
        };
        if !goes_on {
            self.end(End::Fail);
        }
    }

    /// Only hidden rounds are retried. If the first round fails, the client retries by itself.
    fn wait(&mut self, asked: Option<Duration>) -> bool {
        let backoff = BACKOFF.get(self.retries).filter(|_| !self.usage.is_empty());
        let wait = backoff.map(|&backoff| asked.unwrap_or(backoff));
        let wait = wait.filter(|&wait| wait <= LONGEST_WAIT);
        self.retries += 1;
        self.actions.extend(wait.map(Action::Wait));
        wait.is_some()
    }

    fn drop_reasoning(&mut self) -> bool {
        let mut messages = self.history.steps.iter().flat_map(|step| &step.messages);
        let holds_reasoning = messages.any(|message| message.has_reasoning);
        let is_tried = self.context().just_broken && self.context().binds_reasoning;
        let can_help = !is_tried && (holds_reasoning || self.is_mid_reply());
        if can_help {
            self.record(Event::Break { refused: true });
        }
        can_help
    }

    fn shrink(&mut self, limit: Option<u32>) -> bool {
        if self.stance == Stance::Aloof {
            return false;
        }
        let refused = self.survey().total;
        let accepted = self.context().gauge.last_count();
        let window = window_after_overflow(limit, refused, accepted, &self.request);
        if self.budget().window.is_none_or(|known| window < known) {
            self.record(Event::Window {
                model: self.request.model.clone(),
                tokens: window,
            });
        }
        let is_relieved = self.relieve(refused.min(self.budget().safety), 0);
        if is_relieved && self.stance == Stance::Dormant {
            self.take_stance(Stance::Writing(Mode::Text));
        }
        is_relieved
    }
}
