//! What follows a request that failed. Any belief about an upstream can be wrong, so a refusal in any
//! words leads to plainer forms, to a smaller request, and at last to the client's own bytes.

use std::time::Duration;

use super::{Action, Cause, End, Refused, Setback, Stance, Turn};
use crate::journal::{Event, Item, Mode};
use crate::load::Load;
use crate::policy::window_after_overflow;
use crate::view::{self, Content};
use crate::{Class, Form, Lesson, Limit};

/// After so many refusals in a row, the client's own bytes are next.
const MOST_REFUSALS: u32 = 6;
const MOST_SHRINKS: u32 = 3;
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
    "credit balance",
    "extra usage",
    "insufficient balance",
    "insufficient credit",
    "insufficient_quota",
    "invalid api key",
    "usage limit",
    "usage_limit",
];

/// What has been tried since a round was last accepted.
#[derive(Default)]
pub(super) struct Descent {
    refusals: u32,
    first: Refused,
    /// That of the last request that the upstream took in this conversation.
    accepted: Load,
    shrinks: u32,
    /// What the last smaller request had less of.
    cut: Option<Cut>,
    /// The upstream said that size was the cause.
    names_size: bool,
    began_with_original: bool,
    /// The client's own request goes without its reasoning.
    pub drops_reasoning: bool,
    /// Some servers cannot be told to use no tool.
    pub allows_tools: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Bytes,
    Media,
}

impl Setback {
    fn says(&self, phrases: &[&str]) -> bool {
        let words = self.words.to_ascii_lowercase();
        phrases.iter().any(|phrase| words.contains(phrase))
    }

    /// No form of the request would fare better.
    fn is_for_the_client(&self) -> bool {
        matches!(self.status, 0..=399 | 401..=403 | 407 | 429) || self.says(ABOUT_THE_ACCOUNT)
    }
}

impl Turn {
    pub(super) fn meet(&mut self, setback: &Setback) {
        let has_shown_content =
            std::mem::take(&mut self.is_reading) && self.round.has_shown_content;
        // Some servers answer 500 to a request that they cannot read.
        let may_be_refusal = setback.status == 500 && self.request.keeps_failing;
        let goes_on = match setback.cause {
            _ if has_shown_content => false,
            Cause::Transient if !may_be_refusal => self.wait(setback.retry_after),
            _ => !setback.is_for_the_client() && self.step_down(setback),
        };
        if !goes_on {
            self.end(End::Fail);
        }
    }

    /// Only hidden rounds are retried. If the first round fails, the client retries by itself.
    fn wait(&mut self, asked: Option<Duration>) -> bool {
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
            self.descent.first = Refused {
                shape: self.shape(),
                setback: setback.clone(),
            };
            self.descent.accepted = self.accepted_load();
        }
        self.descent.refusals += 1;
        // A refusal is no round.
        self.rounds_sent -= 1;
        if self.form == Form::Original {
            // Its reasoning may be bound to what pleat had added.
            let is_stale = setback.cause == Cause::StaleReasoning && !self.is_continuation();
            if is_stale && self.stance != Stance::Aloof && !self.descent.drops_reasoning {
                self.descent.drops_reasoning = true;
                return true;
            }
            // A conversation may have outgrown the client's own bytes since they were the best form.
            let is_remembered = self.descent.refusals == 1 && self.usage.is_empty();
            if !is_remembered || self.stance == Stance::Aloof {
                return false;
            }
            self.descent.began_with_original = true;
            self.take_form(Form::Full);
            if self.mode().is_some() {
                return true;
            }
        }
        if self.sent.forbids_tools && !self.descent.allows_tools {
            self.descent.allows_tools = true;
            return true;
        }
        let was_changed = self.mode().is_some() || self.context().just_broken;
        let has_forms = !self.is_continuation() && self.request.class != Class::Count;
        let is_changed = has_forms
            && self.descent.refusals < MOST_REFUSALS
            && match setback.cause {
                Cause::Overflow(window) => self.fit_window(window),
                Cause::StaleReasoning if self.drop_reasoning() => true,
                _ => self.stance != Stance::Aloof && self.guess(setback),
            };
        if !is_changed && was_changed {
            self.form = Form::Original;
        }
        is_changed || was_changed
    }

    /// The upstream has not said what would help, or not in words that pleat knows.
    fn guess(&mut self, setback: &Setback) -> bool {
        let (load, Lesson { bytes, media, .. }) = (self.load(), self.request.lesson);
        let is_over = |limit: Option<Limit>, size| limit.is_some_and(|limit| size > limit.most);
        let names_media = load.media > 0 && setback.says(&["too much media", "too many images"]);
        self.descent.names_size |= setback.status == 413 || names_media;
        let suspects_size =
            self.descent.names_size || is_over(bytes, load.bytes) || is_over(media, load.media);
        if suspects_size {
            return self.shrink(setback) || self.take_plainer_form();
        }
        if self.descent.shrinks == 0 {
            if self.take_plainer_form() {
                return true;
            }
            // If size is the cause, the plainer forms were not needed.
            let is_smaller = self.shrink(setback);
            if is_smaller {
                self.take_form(Form::Full);
            }
            return is_smaller;
        }
        let is_smaller = self.shrink(setback);
        let is_last =
            self.descent.shrinks == MOST_SHRINKS || self.descent.refusals + 1 == MOST_REFUSALS;
        let takes_text = (!is_smaller || is_last) && self.mode() == Some(Mode::Tools);
        if takes_text {
            self.take_form(Form::Text);
        }
        is_smaller || takes_text
    }

    /// Takes the next form in which the request would differ.
    fn take_plainer_form(&mut self) -> bool {
        let entries = self.entries(&self.survey());
        let has = |is_it: fn(&view::Entry) -> bool| entries.iter().any(is_it);
        let differs = [
            (
                Form::Notes,
                has(|entry| matches!(entry.content, Content::Call(_))),
            ),
            (
                Form::Plain,
                has(|entry| {
                    entry.cache_marker.is_some() || matches!(entry.content, Content::Round(_))
                }) || (!self.binds_reasoning() && self.is_changed_under_reasoning()),
            ),
            (
                Form::Text,
                self.mode() == Some(Mode::Tools) && self.request.class != Class::Rewrite,
            ),
        ];
        let next = differs
            .into_iter()
            .find(|&(form, differs)| differs && form > self.form);
        next.map(|(form, _)| self.take_form(form)).is_some()
    }

    fn take_form(&mut self, form: Form) {
        // The request's note is worded for the form that it was made in.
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
        if self.stance == Stance::Aloof {
            return false;
        }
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
    fn shrink(&mut self, setback: &Setback) -> bool {
        let (load, accepted) = (self.load(), self.descent.accepted);
        let is_named = self.descent.names_size;
        let has_more_bytes = is_named || load.bytes > accepted.bytes;
        let is_mostly_media = load.media_bytes > load.text_bytes();
        let has_more_media = setback.status != 413
            && load.media > accepted.media.max(1)
            && (self.descent.cut.is_none() || is_named)
            && (!is_mostly_media || is_named);
        let set_aside = |turn: &mut Self, fits: &dyn Fn(Load) -> bool| {
            let survey = turn.survey();
            let relief = survey
                .set_media_aside(1, fits)
                .or_else(|| survey.set_media_aside(0, fits));
            relief.map(|relief| turn.take_relief(relief)).is_some()
        };
        let cut = if self.descent.shrinks == MOST_SHRINKS {
            None
        } else if has_more_media {
            set_aside(self, &|left| left.media <= load.media / 2).then_some(Cut::Media)
        } else if has_more_bytes && is_mostly_media {
            set_aside(self, &|left| left.media_bytes <= load.media_bytes / 2).then_some(Cut::Bytes)
        } else if has_more_bytes {
            // Relief goes well below its limit, so the first try only asks for less than was refused.
            let bytes = match (self.descent.shrinks, accepted.text_bytes()) {
                (0, _) => load.text_bytes(),
                (_, passed) if passed > 0 && passed < load.text_bytes() => passed,
                _ => load.text_bytes() / 2,
            };
            self.limit_bytes(bytes);
            self.relieve(self.budget().safety, 0).then_some(Cut::Bytes)
        } else {
            None
        };
        if cut.is_some() {
            (self.descent.cut, self.descent.shrinks) = (cut, self.descent.shrinks + 1);
        }
        cut.is_some()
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
        let is_turn =
            !self.is_continuation() && !matches!(self.request.class, Class::Count | Class::Rewrite);
        if descent.refusals == 0 || !is_turn || descent.allows_tools {
            return;
        }
        let (known, tools) = (self.request.lesson, self.request.tool_names.len());
        let mut lesson = known;
        if descent.began_with_original {
            lesson.form = Form::Full;
        }
        let limit = |known: Option<Limit>, size: fn(Load) -> u32| {
            Some(Limit {
                most: size(self.load()).max(size(descent.accepted)),
                is_certain: descent.names_size || known.is_some(),
            })
        };
        match (self.form, descent.cut) {
            // What pleat adds may be just too much for one request.
            (Form::Original, _) if descent.names_size => return,
            // An odd kind of request is no reason to stop folding the conversation.
            (Form::Original, _) if self.request.class == Class::Side => return,
            (Form::Original, _) => lesson.form = Form::Original,
            (_, Some(Cut::Bytes)) => lesson.bytes = limit(known.bytes, |load| load.bytes),
            (_, Some(Cut::Media)) => lesson.media = limit(known.media, |load| load.media),
            (form, None) if form == known.form_beside(tools) => {}
            (Form::Text, None) => lesson.crowded_tools = Some(tools as u32),
            (form, None) => lesson.form = form,
        }
        if self.form == Form::Full && descent.cut.is_some() {
            (lesson.form, lesson.crowded_tools) = (Form::Full, None);
        }
        if lesson != known {
            self.request.lesson = lesson;
            self.actions.push_back(Action::Learn(lesson, descent.first));
        }
    }
}
