//! What follows a request that failed. Any belief about an upstream can be wrong, so a refusal in any
//! words leads to plainer forms, to a smaller request, and at last to the client's own bytes.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Action, Cause, End, Refused, Setback, Stance, Turn};
use crate::journal::{Event, Item, Mode};
use crate::load::Load;
use crate::policy::window_after_overflow;
use crate::view::{self, Content};
use crate::{Class, Form, Limit};

/// After so many refusals in a row, the client's own bytes are next.
const MOST_REFUSALS: u32 = 6;
/// The waits before a hidden round is sent again.
const BACKOFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Errors of login and billing that come with status 400.
const ABOUT_THE_ACCOUNT: &[&str] = &[
    "api key not valid",
    "api_key_invalid",
    "arrearage",
    "billing account",
    "billing details",
    "billing_error",
    "billing_hard_limit",
    "billing_not_active",
    "budget_exceeded",
    "credit balance",
    "extra usage",
    "insufficient balance",
    "insufficient credit",
    "insufficient_quota",
    "invalid api key",
    "requires more credits",
    "spend limit",
    "spending limit",
    "usage limit",
    "usage_limit",
];

/// One change to a refused request. It is skipped if it would change nothing.
#[derive(Clone, Copy)]
enum Attempt {
    Plainer(Form),
    Smaller,
    /// Smaller, and back in the usual form: if size was the cause, no plainer form was needed.
    SmallerInUsualForm,
    /// Smaller and in the text protocol, in case both are needed.
    SmallerAsText,
}

const FORMS: [Attempt; 3] = [
    Attempt::Plainer(Form::Notes),
    Attempt::Plainer(Form::Plain),
    Attempt::Plainer(Form::Text),
];
const SIZES: [Attempt; 3] = [
    Attempt::SmallerInUsualForm,
    Attempt::Smaller,
    Attempt::SmallerAsText,
];

/// What has been tried since a round was last accepted.
#[derive(Default)]
pub(super) struct Descent {
    refusals: u32,
    first: Refused,
    untried: VecDeque<Attempt>,
    /// The size of the last request that the upstream took in this conversation.
    accepted: Load,
    /// What the last attempt reduced, and the size before it did.
    shrunk: Option<(Measure, Load)>,
    /// The upstream said that size was the cause.
    names_size: bool,
    /// The form that is expected to pass once the request is small enough.
    usual_form: Form,
    /// The client's own request goes without its reasoning.
    pub drops_reasoning: bool,
    /// Some servers cannot be told to use no tool.
    pub allows_tools: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Bytes,
    Media,
}

impl Setback {
    fn says(&self, phrases: &[&str]) -> bool {
        let words = self.words.to_ascii_lowercase();
        phrases.iter().any(|phrase| words.contains(phrase))
    }

    /// Whether the error is about login, billing or rate, which no change to the request would help.
    fn is_for_the_client(&self) -> bool {
        matches!(self.status, 0..=399 | 401..=403 | 407 | 429) || self.says(ABOUT_THE_ACCOUNT)
    }
}

impl Turn {
    pub(super) fn handle_failure(&mut self, setback: &Setback) {
        let has_shown_content =
            std::mem::take(&mut self.is_reading) && self.round.has_shown_content;
        // Some servers and gateways answer 500 or 502 to a request that they cannot read. A lost
        // connection has no words, and says nothing of the request.
        let may_be_refusal = matches!(setback.status, 500 | 502)
            && self.request.keeps_failing
            && !setback.words.is_empty();
        let goes_on = match setback.cause {
            _ if has_shown_content => false,
            Cause::Transient if !may_be_refusal => self.retry_later(setback.retry_after),
            _ => !setback.is_for_the_client() && self.step_down(setback),
        };
        if !goes_on {
            self.end(End::Fail);
        }
    }

    /// Only hidden rounds are retried. If the first round fails, the client retries by itself.
    fn retry_later(&mut self, asked: Option<Duration>) -> bool {
        let is_hidden = !self.usage.is_empty() && self.has_rounds_left();
        let backoff = BACKOFF.get(self.retries).filter(|_| is_hidden);
        let wait = backoff.map(|&backoff| asked.unwrap_or(backoff));
        let wait = wait.filter(|&wait| wait <= LONGEST_WAIT);
        self.retries += 1;
        self.actions.extend(wait.map(Action::Wait));
        wait.is_some()
    }

    /// Changes the request. Returns false if the client's own has been refused, and nothing is left.
    fn step_down(&mut self, setback: &Setback) -> bool {
        if self.descent.refusals == 0 {
            self.begin_descent(setback);
        }
        self.descent.refusals += 1;
        // A refused request does not count towards the limit on rounds.
        self.rounds_sent -= 1;
        if matches!(self.stance, Stance::Aloof | Stance::Listening)
            && setback.cause != Cause::StaleReasoning
        {
            return false;
        }
        if self.form == Form::Original {
            // The client's reasoning may depend on what pleat had added, so try once without it.
            let is_stale = setback.cause == Cause::StaleReasoning && !self.is_continuation();
            if is_stale && !std::mem::replace(&mut self.descent.drops_reasoning, true) {
                return true;
            }
            // An earlier lesson chose the client's own bytes. They may now be too large, so try folding
            // again.
            let was_first_try = self.descent.refusals == 1 && self.usage.is_empty();
            if !was_first_try || self.stance == Stance::Listening {
                return false;
            }
            self.take_form(Form::Full);
            if self.mode().is_some() {
                return true;
            }
        }
        if self.sent.forbids_tools && !std::mem::replace(&mut self.descent.allows_tools, true) {
            return true;
        }
        let was_clients_own = self.mode().is_none() && !self.context().just_broken;
        let has_forms = !self.is_continuation() && self.request.class != Class::Count;
        let is_changed = has_forms
            && self.descent.refusals < MOST_REFUSALS
            && match setback.cause {
                Cause::Overflow(window) => {
                    self.fit_window(window) || self.take_plainer_form(Form::Text)
                }
                Cause::StaleReasoning if self.drop_reasoning() => true,
                _ => self.stance != Stance::Aloof && self.make_next_attempt(setback),
            };
        if !is_changed && !was_clients_own {
            self.form = Form::Original;
            return true;
        }
        is_changed
    }

    fn begin_descent(&mut self, setback: &Setback) {
        let (load, lesson) = (self.load(), self.request.lesson);
        let is_over = |limit: Option<Limit>, size| limit.is_some_and(|limit| size > limit.passed);
        let names_media = load.media > 0 && setback.says(&["too much media", "too many images"]);
        let names_size = setback.status == 413 || names_media;
        let suspects_size =
            names_size || is_over(lesson.bytes, load.bytes) || is_over(lesson.media, load.media);
        // A plainer form is also a little smaller, so near a limit it may have passed only for that.
        let was_taught_here =
            load.bytes.abs_diff(lesson.taught_at_bytes) < load.bytes / 4 && !suspects_size;
        self.descent = Descent {
            first: Refused {
                shape: self.shape(),
                setback: setback.clone(),
            },
            untried: if suspects_size {
                [SIZES, FORMS]
            } else {
                [FORMS, SIZES]
            }
            .concat()
            .into(),
            accepted: self.accepted_load(),
            names_size,
            usual_form: if was_taught_here || self.form == Form::Original {
                Form::Full
            } else {
                self.form
            },
            ..Descent::default()
        };
    }

    /// The upstream has not said what would help, or not in words that pleat knows.
    fn make_next_attempt(&mut self, setback: &Setback) -> bool {
        while let Some(attempt) = self.descent.untried.pop_front() {
            let is_last = self.descent.refusals + 1 == MOST_REFUSALS;
            let is_made = match attempt {
                Attempt::Plainer(form) => self.take_plainer_form(form),
                Attempt::SmallerInUsualForm => {
                    let is_smaller = self.shrink(setback, is_last);
                    if is_smaller {
                        self.take_form(self.descent.usual_form);
                    }
                    is_smaller
                }
                Attempt::Smaller => !is_last && self.shrink(setback, false),
                Attempt::SmallerAsText => {
                    self.descent.shrunk.is_some()
                        && (self.shrink(setback, true) | self.take_plainer_form(Form::Text))
                }
            };
            if is_made {
                return true;
            }
        }
        false
    }

    /// Returns false if the request would be the same in that form.
    fn take_plainer_form(&mut self, form: Form) -> bool {
        let has = |is_it: fn(&view::Entry) -> bool| self.entries(&self.survey()).iter().any(is_it);
        let differs = match form {
            _ if form <= self.form => false,
            Form::Notes => has(view::Entry::is_inserted_call_or_system),
            Form::Plain => {
                has(|entry| {
                    entry.cache_marker.is_some() || matches!(entry.content, Content::Round(_))
                }) || (!self.binds_reasoning() && self.is_changed_under_reasoning())
            }
            _ => self.mode() == Some(Mode::Tools) && self.request.class != Class::Rewrite,
        };
        if differs {
            self.take_form(form);
        }
        differs
    }

    fn take_form(&mut self, form: Form) {
        // Take back this request's note, since its words depend on the form.
        if let Some(before) = self.before_note.take() {
            self.state = *before;
            self.batch.events.pop();
        }
        self.form = form;
        self.take_stance(self.stance);
    }

    fn holds_reasoning(&self) -> bool {
        let mut messages = self.history.steps.iter().flat_map(|step| &step.messages);
        self.is_mid_reply() || messages.any(|message| message.has_reasoning)
    }

    fn is_changed_under_reasoning(&self) -> bool {
        self.holds_reasoning()
            && self
                .context()
                .slots
                .iter()
                .any(|slot| slot.is_out_of_view())
    }

    fn drop_reasoning(&mut self) -> bool {
        let is_tried = self.context().just_broken && self.context().binds_reasoning;
        let can_help = !is_tried && self.holds_reasoning();
        if can_help {
            self.record(Event::Break { refused: true });
        }
        can_help
    }

    fn fit_window(&mut self, stated: Option<u32>) -> bool {
        self.descent.names_size = true;
        let (refused, accepted) = (self.survey().total, self.context().gauge.last_count());
        let window = window_after_overflow(stated, refused, accepted, &self.request);
        if self.budget().window.is_none_or(|known| window < known) {
            self.record(Event::Window {
                model: self.request.model.clone(),
                tokens: window,
            });
        }
        self.relieve(refused.min(self.budget().safety), 0)
    }

    /// Makes the request smaller, if it is larger than one that has passed. A limit that is not known
    /// to be on tokens is taken to be on bytes or on images, so that it says nothing of the window.
    fn shrink(&mut self, setback: &Setback, is_last_try: bool) -> bool {
        let (load, accepted, is_named) =
            (self.load(), self.descent.accepted, self.descent.names_size);
        let has_more_bytes = is_named || load.bytes > accepted.bytes;
        let is_mostly_media = load.media_bytes > load.text_bytes();
        let has_more_media = setback.status != 413
            && load.media > accepted.media.max(1)
            && (is_named || (self.descent.shrunk.is_none() && !is_mostly_media));
        let mut set_aside = |fits: &dyn Fn(Load) -> bool| {
            let survey = self.survey();
            let relief =
                (survey.set_media_aside(1, fits)).or_else(|| survey.set_media_aside(0, fits));
            relief.map(|relief| self.take_relief(relief)).is_some()
        };
        let measure = if has_more_media {
            set_aside(&|left| left.media <= load.media / 2).then_some(Measure::Media)
        } else if has_more_bytes && is_mostly_media {
            set_aside(&|left| left.media_bytes <= load.media_bytes / 2).then_some(Measure::Bytes)
        } else if has_more_bytes {
            // Relief goes well below its limit, so the first try only asks for less than was refused.
            let (refused, passed) = (load.text_bytes(), accepted.text_bytes());
            self.limit_bytes(match self.descent.shrunk {
                _ if is_last_try && (1..refused).contains(&passed) => passed,
                None => refused,
                Some(_) => refused / 2,
            });
            self.relieve(self.budget().safety, 0)
                .then_some(Measure::Bytes)
        } else {
            None
        };
        self.descent.shrunk = measure
            .map(|measure| (measure, load))
            .or(self.descent.shrunk);
        measure.is_some()
    }

    /// The view as it was before the latest reply that the upstream gave.
    fn accepted_load(&self) -> Load {
        let survey = self.survey();
        let is_relayed = |item| matches!(item, Item::Step(at) if !self.context().slots[at].step.rounds.is_empty());
        let last = survey
            .items
            .iter()
            .rposition(|sized| is_relayed(sized.item));
        last.map_or(Load::default(), |last| {
            survey.load(last, self.envelope_bytes())
        })
    }

    fn shape(&self) -> String {
        if self.form == Form::Original || self.is_continuation() {
            return "as the client sent it".into();
        }
        let (survey, load) = (self.survey(), self.load());
        format!(
            "{} KB, {} images, {} tools and {} of pleat's; {}",
            load.bytes / 1000,
            load.media,
            self.request.tool_names.len(),
            self.declarations().len(),
            view::shape(&self.entries(&survey))
        )
    }

    /// The upstream has taken the request in its present form.
    pub(super) fn learn(&mut self) {
        let descent = std::mem::take(&mut self.descent);
        // Only ordinary turns teach: a side request may be refused for reasons of its own.
        let is_ordinary = matches!(self.stance, Stance::Writing(_) | Stance::Dormant);
        if descent.refusals == 0 || !is_ordinary || descent.allows_tools {
            return;
        }
        let (known, tools, load) = (
            self.request.lesson,
            self.request.tool_names.len(),
            self.load(),
        );
        let mut lesson = known;
        if self.form == Form::Original {
            // What pleat adds may be just too much for one request.
            if descent.names_size || self.request.class != Class::Turn {
                return;
            }
        } else if let Some((measure, refused)) = descent.shrunk {
            let (limit, size): (_, fn(Load) -> u32) = match measure {
                Measure::Bytes => (&mut lesson.bytes, |load| load.bytes),
                Measure::Media => (&mut lesson.media, |load| load.media),
            };
            let new = Limit {
                passed: size(load).max(size(descent.accepted)),
                refused: size(refused),
                is_certain: descent.names_size,
            };
            *limit = Some(new.after(*limit));
        }
        if self.form != known.form_beside(tools) {
            lesson.taught_at_bytes = load.bytes;
            match self.form {
                Form::Text if known.form == Form::Original => {
                    (lesson.form, lesson.crowded_tools) = (Form::Full, Some(tools as u32))
                }
                Form::Text => lesson.crowded_tools = Some(tools as u32),
                form => (lesson.form, lesson.crowded_tools) = (form, None),
            }
        }
        if lesson != known {
            self.request.lesson = lesson;
            self.actions.push_back(Action::Learn(lesson, descent.first));
        }
    }
}
