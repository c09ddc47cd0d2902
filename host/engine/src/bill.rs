//! What a turn cost, and an estimate of what it would have cost without pleat.

use serde::{Deserialize, Serialize};

use crate::Policy;
use crate::tokens::Usage;

/// The request as the client sent it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Baseline {
    pub tokens: u32,
    /// The part that the request before it did not have.
    pub new_tokens: u32,
    /// The system text and the tools.
    pub envelope_tokens: u32,
    /// Without pleat, the client would compact its history to stay within this.
    pub window: Option<u32>,
    /// pleat changed what the upstream had cached, so the first round's miss is not the client's.
    pub pleat_broke_cache: bool,
}

impl Baseline {
    /// The size that the request would have had, and the usage of a compaction just before it. The
    /// client compacts at 90% of its window, to a summary of 2% and a tail of 10%, and grows again.
    fn compacted(&self) -> (u32, Option<Usage>) {
        let Some(window) = self.window else {
            return (self.tokens, None);
        };
        let (full, summary) = (window - window / 10, window / 50);
        let kept = self.envelope_tokens.saturating_add(summary + window / 10);
        let Some(growth) = full.checked_sub(kept).filter(|&growth| growth > 0) else {
            return (self.tokens.min(window), None);
        };
        let Some(excess) = self.tokens.checked_sub(full) else {
            return (self.tokens, None);
        };
        let compaction = Usage {
            cache_read: full,
            output: summary,
            ..Usage::default()
        };
        let regrown = excess % growth;
        (
            kept + regrown,
            (regrown < self.new_tokens).then_some(compaction),
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    pub rounds: u32,
    /// The sum over all rounds.
    pub usage: Usage,
    /// The size of the last round's request.
    pub context_tokens: u32,
    pub baseline_tokens: u32,
    /// In uncached input tokens.
    pub cost: f64,
    pub baseline_cost: f64,
    /// Negative when pleat cost money. None if the model's price is not known.
    pub dollars_saved: Option<f64>,
}

impl Bill {
    /// `rounds` is the usage of each round, in order.
    pub fn new(rounds: &[Usage], baseline: Baseline, policy: &Policy) -> Self {
        let usage = rounds.iter().fold(Usage::default(), |sum, round| Usage {
            input: sum.input.saturating_add(round.input),
            cache_read: sum.cache_read.saturating_add(round.cache_read),
            cache_write: sum.cache_write.saturating_add(round.cache_write),
            output: sum.output.saturating_add(round.output),
        });
        let (first, last) = (
            rounds.first().copied().unwrap_or_default(),
            rounds.last().copied().unwrap_or_default(),
        );
        let (tokens, compaction) = baseline.compacted();
        let really_missed = first.context() - first.cache_read;
        let missed = if first.cache_read == 0 {
            tokens
        } else if compaction.is_some() {
            tokens - baseline.envelope_tokens
        } else if baseline.pleat_broke_cache {
            baseline.new_tokens.min(really_missed)
        } else {
            really_missed
        };
        let uncached = missed.min(tokens);
        let cache_write = if first.cache_write > 0 { uncached } else { 0 };
        let without = Usage {
            input: uncached - cache_write,
            cache_read: tokens - uncached,
            cache_write,
            output: last.output,
        };
        let cost = policy.prices.cost(usage);
        let baseline_cost =
            policy.prices.cost(without) + policy.prices.cost(compaction.unwrap_or_default());
        Self {
            rounds: rounds.len() as u32,
            usage,
            context_tokens: last.context(),
            baseline_tokens: tokens,
            cost,
            baseline_cost,
            dollars_saved: policy
                .dollars_per_million
                .map(|price| (baseline_cost - cost) * price / 1e6),
        }
    }
}
