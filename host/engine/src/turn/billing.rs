//! A turn's bill, from the usage of its rounds.

use std::time::Duration;

use super::Turn;
use crate::Part;
use crate::bill::{Baseline, Bill, Observed, Unaided};
use crate::tokens::{self, Usage};

/// What the bill needs to know besides the usage.
#[derive(Default)]
pub(super) struct Meter {
    /// As the last reply left it, and how long ago that was.
    before: Option<Baseline>,
    pause: Duration,
    /// pleat's estimates of the first and the latest round's request.
    estimates: Option<[u32; 2]>,
    /// The latest round's output, without its calls to pleat's tools.
    output: u32,
    /// Set once the last round has ended.
    unaided: Unaided,
    /// What the batches so far have been charged.
    charged: Bill,
}

impl Meter {
    pub fn new(last: Option<(Baseline, u64)>, time: u64) -> Self {
        Self {
            before: last.map(|(baseline, _)| baseline),
            pause: Duration::from_millis(last.map_or(0, |(_, then)| time.saturating_sub(then))),
            ..Self::default()
        }
    }
}

impl Turn {
    /// Notes the usage of the round that has just ended.
    pub(super) fn meter_round(&mut self) {
        let usage = self.round.usage;
        self.usage.push(Usage {
            // Some servers report no usage.
            input: if usage.context() == 0 {
                self.sent.tokens
            } else {
                usage.input
            },
            ..usage
        });
        self.meter.output = usage.output - self.own_output(usage.output);
        let estimated = self.sent.estimated;
        self.meter.estimates.get_or_insert([estimated; 2])[1] = estimated;
    }

    /// How much of the round's `output` went into calls to pleat's tools, with a like share of any
    /// reasoning that the response does not show.
    fn own_output(&self, output: u32) -> u32 {
        let parts = &self.round.output.parts;
        let is_own =
            |part: &&Part| matches!(part, Part::Call(call) if self.own_tool(&call.name).is_some());
        let commands = self.round.commands.iter();
        let commands = commands.map(|(_, arguments)| tokens::in_text(arguments));
        let own: u32 = (parts.iter().filter(is_own).map(Part::tokens))
            .chain(commands)
            .sum();
        if own == 0 {
            return 0;
        }
        let all: u32 = parts.iter().map(Part::tokens).sum();
        (u64::from(output) * u64::from(own) / u64::from(all.max(own))) as u32
    }

    /// Works out what the turn would have cost without pleat, once its last round has ended. Returns
    /// what the next turn needs for the same.
    pub(super) fn settle(&mut self) -> Option<Baseline> {
        let (first, last) = (*self.usage.first()?, *self.usage.last()?);
        if self.is_continuation() {
            // Without pleat, the request would have been just the same.
            let output = self.meter.output;
            self.meter.unaided.request = Usage { output, ..first };
            return None;
        }
        let envelope = self.request.envelope_tokens;
        let steps = self.history.steps.iter().map(|step| step.outline.tokens);
        let held = steps.fold(envelope, u32::saturating_add);
        // The client's own bytes are sent with no estimate.
        let estimates = (self.meter.estimates?).map(|it| if it == 0 { held } else { it });
        let observed = Observed {
            policy: &self.policy,
            window: self.budget().window,
            history: &self.history,
            slots: &self.context().slots,
            gauge: self.context().gauge,
            envelope,
            held,
            first: (first, estimates[0]),
            last: (last, estimates[1]),
            has_hidden_rounds: self.usage.len() > 1,
            output: self.meter.output,
            pause: self.meter.pause,
            pleat_broke_cache: self.broke_cache,
            is_step: self.writes(),
        };
        let (unaided, next) = observed.without_pleat(self.meter.before);
        self.meter.unaided = unaided;
        Some(next)
    }

    /// How many rounds have ended, and so have been paid for.
    pub fn rounds_ended(&self) -> usize {
        self.usage.len()
    }

    /// The bill so far. Until the reply is complete the client has had nothing for it, so all of it
    /// counts against pleat.
    pub fn bill(&self) -> Bill {
        let prices = self.policy.prices.for_cache(self.history.cache_lifetime());
        let dollars = self.policy.dollars_per_million;
        Bill::new(&self.usage, self.meter.unaided, prices, dollars)
    }

    /// The part of the bill that no batch has carried yet.
    pub(super) fn take_charge(&mut self) -> Bill {
        if self.usage.is_empty() {
            return Bill::default();
        }
        let bill = self.bill();
        bill.since(&std::mem::replace(&mut self.meter.charged, bill))
    }
}
