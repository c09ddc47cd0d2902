//! Keeping a request small, and within the tightest of its limits, with no help from the model.

use std::time::Duration;

use super::{Stance, Turn};
use crate::journal::{Event, Mode};
use crate::load::Load;
use crate::safety_net::{self, Relief};
use crate::set_aside::{self, Occasion};
use crate::survey::Survey;
use crate::{Class, InsertedCalls, Limit};

/// How much of the room for foldable content the safety net leaves in use, so that it is not needed
/// again at once.
const RELIEVED_PERCENT: u64 = 50;
/// An upstream that caches by itself does not say for how long. Few keep an entry longer than this.
const UNMARKED_LIFETIME: Duration = Duration::from_secs(3600);

impl Turn {
    /// Brings the request well below `limit` tokens, as gently as it can, by changes that each free
    /// at least `least`. Returns whether it changed anything.
    pub(super) fn relieve(&mut self, limit: u32, least: u32) -> bool {
        let budget = self.budget();
        let room = limit
            .saturating_sub(self.survey().keeping_files().fixed_tokens())
            .max(limit / 10);
        let target = limit - (u64::from(room) * (100 - RELIEVED_PERCENT) / 100) as u32;
        let mut deeds = 0;
        loop {
            let survey = self.survey().keeping_files();
            let Some(excess) = survey
                .total
                .checked_sub(target)
                .filter(|&excess| excess > 0)
            else {
                break;
            };
            // The working set, the recent steps and at last the user's older words give way only if
            // the request would not fit otherwise.
            let is_desperate = least == 0 && deeds == 0 || survey.total > budget.safety;
            let fold = |budget, keeps_standing| {
                let mut survey = self.survey_within(budget);
                if keeps_standing {
                    survey.keep_standing();
                }
                safety_net::fold_oldest(&survey, excess, least, self.reply)
            };
            let last_resort = || {
                let giant = (budget.usable / 10).min(survey.total / 10).max(least);
                fold(budget, true)
                    .or_else(|| fold(budget.without_recent(), true))
                    .or_else(|| safety_net::clip(&survey, giant))
                    .or_else(|| fold(budget.without_recent(), false))
            };
            let relief = safety_net::clip(&survey, budget.usable / 2)
                .or_else(|| safety_net::fold_oldest(&survey, excess, least, self.reply))
                .or_else(|| is_desperate.then(last_resort)?);
            let Some(relief) = relief else { break };
            self.take_relief(relief);
            deeds += 1;
        }
        deeds > 0
    }

    pub(super) fn take_relief(&mut self, relief: Relief) {
        if self.stance == Stance::Dormant {
            self.take_stance(Stance::Writing(Mode::Text));
        }
        relief
            .events
            .into_iter()
            .for_each(|event| self.record(event));
        self.record_break();
        self.untold.push(relief.deed);
    }

    pub(super) fn set_old_output_aside(&mut self, relief: Relief) {
        self.take_relief(relief);
        // The final turn may have lost the reasoning that it must open with.
        if self.request.inserted_calls == InsertedCalls::BeforeFinalTurn && !self.binds_reasoning()
        {
            self.record(Event::Break { refused: false });
        }
    }

    pub(super) fn old_output(&self, survey: &Survey) -> Option<Relief> {
        let is_turn = self.writes() && self.request.class == Class::Turn;
        if !is_turn || self.rounds_sent > 1 || self.context().is_paused {
            return None;
        }
        let mut steps = self.context().slots.iter().map(|slot| &slot.step);
        let last_reply = steps.rfind(|step| !step.rounds.is_empty())?;
        let pause = Duration::from_millis(self.time.saturating_sub(last_reply.time));
        let lifetime = self.history.cache_lifetime().unwrap_or(UNMARKED_LIFETIME);
        let occasion = Occasion::of(survey, pause > lifetime)?;
        set_aside::due(survey, occasion, self.reply)
    }

    pub(super) fn load(&self) -> Load {
        let survey = self.survey();
        survey.load(survey.items.len(), self.envelope_bytes())
    }

    /// Treats `most` bytes of text as a window, so that the model is nudged before it is reached.
    pub(super) fn limit_bytes(&mut self, most: u32) {
        let (tokens, bytes) = (self.survey().total, self.load().text_bytes().max(1));
        let ceiling = u64::from(tokens) * u64::from(most) / u64::from(bytes);
        self.ceiling = Some(ceiling.try_into().unwrap_or(u32::MAX));
    }

    pub(super) fn keep_media_within_limits(&mut self) {
        let limits = [self.request.lesson.bytes, self.request.lesson.media].map(Limit::certain);
        if limits == [None; 2] {
            return;
        }
        let ([most_bytes, most_media], load) =
            (limits.map(|most| most.unwrap_or(u32::MAX)), self.load());
        if load.bytes <= most_bytes && load.media <= most_media {
            return;
        }
        // Half of the room is freed, since each change breaks the cache.
        let room = most_bytes.saturating_sub(load.text_bytes());
        let fits = |left: Load| left.media <= most_media / 2 && left.media_bytes <= room / 2;
        if let Some(relief) = self.survey().set_media_aside(1, fits) {
            self.take_relief(relief);
        }
    }
}

/// A paused conversation is relieved only once the upstream has refused it.
pub(super) fn is_too_full(survey: &Survey) -> bool {
    survey.budget.is_certain && !survey.context.is_paused && survey.total > survey.budget.safety
}
