//! The same conversation without pleat, followed from request to request: it grows as the real one
//! does, compacts where the client would, and loses its cache when the real one does by itself.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::journal::{Kind, Slot};
use crate::policy::ASSUMED_WINDOW;
use crate::tokens::{Gauge, Reading, Usage};
use crate::{HeldStep, History, Policy};

/// However large the window, an unknown client is taken to compact where Claude Code does.
const USUAL_LIMIT: u32 = 367_000;
/// The least time for which upstreams keep a cache.
const SHORTEST_CACHE: Duration = Duration::from_secs(300);

/// What a client's compaction takes, and what it leaves of the history, in tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keeps {
    /// The words that ask for the summary.
    pub prompt: u32,
    /// What stands before the first reply comes again, up to this size.
    pub opening: u32,
    pub summary: u32,
    /// The latest steps, whole, until they are this large.
    pub tail: u32,
}

impl Default for Keeps {
    fn default() -> Self {
        Self {
            prompt: 0,
            opening: 0,
            summary: 4000,
            tail: 20_000,
        }
    }
}

/// Where the conversation without pleat stands after a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// The size of its request, and of the system text and tools in that.
    tokens: u32,
    envelope: u32,
    /// The estimate of the client's whole request.
    held: u32,
    /// The real request of the last round.
    sent: Reading,
    /// The largest size that the client has been told and has not compacted at.
    outlasted: u32,
    /// pleat left the real cache short of its last round, so the next miss is its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_disturbed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    never_cached: bool,
}

/// What a turn really sent and was billed.
pub(crate) struct Observed<'a> {
    pub policy: &'a Policy,
    pub window: Option<u32>,
    pub history: &'a History,
    /// What the model is shown of each step.
    pub slots: &'a [Slot],
    pub gauge: Gauge,
    /// Estimates of the client's system text and tools, and of its whole request.
    pub envelope: u32,
    pub held: u32,
    /// The usage of the first and the last round, and pleat's estimate of each request.
    pub first: (Usage, u32),
    pub last: (Usage, u32),
    pub has_hidden_rounds: bool,
    /// The output of the last round, without its calls to pleat's tools.
    pub output: u32,
    /// Since the last reply.
    pub pause: Duration,
    /// pleat changed what the upstream had cached, so the first round's miss is not the client's.
    pub pleat_broke_cache: bool,
    /// It extends the conversation, so the client may compact before it.
    pub is_step: bool,
}

/// What the client would have been billed for a turn.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Unaided {
    pub request: Usage,
    /// It follows a second read, without which the client would have had this reply at once.
    pub is_needless: bool,
    pub compaction: Usage,
}

impl Observed<'_> {
    pub fn without_pleat(&self, before: Option<Baseline>) -> (Unaided, Baseline) {
        let (last, estimated) = self.last;
        let cached = last.cache_read.saturating_add(last.cache_write);
        let (unaided, next) = match before {
            Some(before) => self.after(before),
            None => self.at_first(),
        };
        let next = Baseline {
            tokens: unaided.request.context(),
            held: self.held,
            sent: Reading {
                counted: last.context(),
                estimated,
            },
            is_disturbed: self.has_hidden_rounds
                && self.history.cache_lifetime().is_some()
                && cached < last.context() / 10 * 9,
            never_cached: cached == 0 && before.is_none_or(|before| before.never_cached),
            ..next
        };
        (unaided, next)
    }

    /// With no earlier request to go by, sizes are in proportion to the real one.
    fn at_first(&self) -> (Unaided, Baseline) {
        let (first, estimated) = self.first;
        let rate = f64::from(first.context()) / f64::from(estimated.max(1));
        let [whole, envelope] = [self.held, self.envelope].map(|it| (f64::from(it) * rate) as u32);
        let next = Baseline {
            envelope,
            outlasted: first.context(),
            ..Baseline::default()
        };
        // A history that is folded already may have been through any number of compactions.
        let tokens = match self.limit(next.outlasted) {
            Some(limit) if whole > limit => {
                let kept = envelope.saturating_add(self.keeps(limit).tail).min(limit);
                kept + (whole - limit) % (limit - kept).max(1)
            }
            _ => whole,
        };
        let missed = match first.cache_read {
            _ if self.pleat_broke_cache && self.history.has_reply() => self.latest_steps(1),
            0 => tokens,
            read => (first.context() - read).min(tokens.saturating_sub(read)),
        };
        let unaided = Unaided {
            request: self.usage(tokens, missed, self.output),
            ..Unaided::default()
        };
        (unaided, next)
    }

    fn after(&self, mut before: Baseline) -> (Unaided, Baseline) {
        let (again, is_needless) = self.read_again(before.tokens.saturating_sub(before.envelope));
        let tokens = self.grown(&before);
        let tokens = tokens.saturating_sub(again).max(tokens.min(before.tokens));
        let growth = tokens.saturating_sub(before.tokens);
        let missed = self.missed(&before, tokens);
        if self.held >= before.held && self.is_step {
            before.outlasted = before.outlasted.max(before.sent.counted);
        }
        let limit = self.limit(before.outlasted);
        let compacted = limit.filter(|&limit| self.is_step && tokens >= limit);
        let compacted = compacted.and_then(|limit| {
            let Keeps {
                prompt,
                opening,
                summary,
                tail,
            } = self.keeps(limit);
            let steps = self.history.steps.iter().map(|step| &step.outline);
            let first = steps.take_while(|step| step.kind != Kind::Assistant);
            let first = first.map(|step| step.tokens).fold(0, u32::saturating_add);
            let opening = self.gauge.scale(first).min(opening);
            let tail = self.latest_steps(tail).min(limit / 2);
            let kept = before.envelope.saturating_add(opening + summary + tail);
            let missed = kept - before.envelope.min(tokens - missed);
            (kept < limit).then(|| Unaided {
                request: self.usage(kept, missed, self.output),
                is_needless: false,
                // The cheapest way: from a warm cache, and with nothing written to it.
                compaction: Usage {
                    input: growth.saturating_add(prompt),
                    cache_read: tokens - growth,
                    cache_write: 0,
                    output: summary,
                },
            })
        });
        let unaided = compacted.unwrap_or(Unaided {
            request: self.usage(tokens, missed, self.output),
            is_needless,
            ..Unaided::default()
        });
        (unaided, before)
    }

    /// The size of the last step's results that only bring back what pleat put out of view, and that
    /// a history of `reach` tokens may still show. Also whether the step has no others.
    fn read_again(&self, reach: u32) -> (u32, bool) {
        // A short answer, such as that a build passed, is asked for again in any case.
        const LEAST_BYTES: u32 = 200;
        let Some((last, earlier)) = self.history.steps.split_last() else {
            return (0, false);
        };
        let is_again = |&at: &usize| {
            let text =
                |step: &HeldStep, at: usize| (step.results[at].bytes, step.result_openings[at]);
            let sought = text(last, at);
            let mut distance = 0_u32;
            let mut near = earlier
                .iter()
                .zip(self.slots)
                .rev()
                .take_while(|(step, _)| {
                    distance = distance.saturating_add(step.outline.tokens);
                    sought.0 >= LEAST_BYTES && self.gauge.scale(distance) / 5 * 4 <= reach
                });
            let latest =
                near.find(|(step, _)| (0..step.results.len()).any(|at| text(step, at) == sought));
            latest.is_some_and(|(_, slot)| slot.is_out_of_view())
        };
        let again: Vec<usize> = (0..last.results.len()).filter(is_again).collect();
        let is_all = !again.is_empty() && again.len() == last.results.len();
        let tokens = again.iter().map(|&at| last.results[at].tokens).sum();
        (self.gauge.scale(tokens), is_all)
    }

    /// The size of the request, if the client has not compacted for it.
    fn grown(&self, before: &Baseline) -> u32 {
        let (first, estimated) = self.first;
        let change = |now: u32, then: u32| f64::from(now) - f64::from(then);
        let (counted, rate) = (f64::from(first.context()), self.gauge.rate());
        let added = change(self.held, before.held);
        if added < 0.0 {
            // The client has cut its history by itself, as it would have without pleat.
            let whole = counted + change(self.held, estimated) * rate;
            return before.tokens.min(whole as u32);
        }
        // The upstream's own count is best, unless much of its change is pleat's doing.
        let own = change(estimated, before.sent.estimated) - added;
        let growth = if self.pleat_broke_cache || own.abs() > added {
            added * rate
        } else {
            change(first.context(), before.sent.counted) - own * rate
        };
        (f64::from(before.tokens) + growth).round() as u32
    }

    /// How much of a request of `tokens` is not in the cache.
    fn missed(&self, before: &Baseline, tokens: u32) -> u32 {
        let read = self.first.0.cache_read;
        let lost = before
            .sent
            .counted
            .min(self.first.0.context())
            .saturating_sub(read);
        let is_pleats = self.pleat_broke_cache || before.is_disturbed;
        let has_expired = self.pause > self.history.cache_lifetime().unwrap_or(SHORTEST_CACHE);
        // Other conversations keep the system text in the cache.
        let has_history = read > before.envelope.saturating_add(before.envelope / 4);
        let growth = tokens.saturating_sub(before.tokens);
        let missed = match () {
            _ if read == 0 && (!is_pleats || before.never_cached || has_expired) => tokens,
            _ if is_pleats => growth,
            _ if has_expired && !has_history && lost > read / 4 => tokens.saturating_sub(read),
            _ => growth.saturating_add(lost),
        };
        missed.min(tokens)
    }

    /// Where the client compacts: at the first likely size that it has not been seen to pass.
    fn limit(&self, outlasted: u32) -> Option<u32> {
        let window = self.window.unwrap_or(ASSUMED_WINDOW);
        let full = window - window / 10;
        let most = self.window.unwrap_or(USUAL_LIMIT);
        let stated = self.policy.client_limit.filter(|&limit| limit <= most);
        let likely = stated.into_iter().chain([full.min(USUAL_LIMIT), full]);
        likely.into_iter().find(|&limit| limit > outlasted)
    }

    fn keeps(&self, limit: u32) -> Keeps {
        let keeps = self.policy.client_keeps;
        Keeps {
            opening: keeps.opening.min(limit / 16),
            summary: keeps.summary.min(limit / 40),
            tail: keeps.tail.min(limit / 8),
            ..keeps
        }
    }

    /// The size of the fewest last steps that hold `least` tokens.
    fn latest_steps(&self, least: u32) -> u32 {
        let (mut steps, mut sum) = (self.history.steps.iter().rev(), 0_u32);
        while let Some(step) = steps.next().filter(|_| sum < least) {
            sum = sum.saturating_add(self.gauge.scale(step.outline.tokens));
        }
        sum
    }

    /// What misses the cache is written to it, as far as it was in the real request.
    fn usage(&self, tokens: u32, missed: u32, output: u32) -> Usage {
        let (first, missed) = (self.first.0, missed.min(tokens));
        let input = match first.cache_write {
            0 => missed,
            _ => first.input.min(missed),
        };
        Usage {
            input,
            cache_read: tokens - missed,
            cache_write: missed - input,
            output,
        }
    }
}
