//! What a turn cost, and an estimate of what it would have cost without pleat.

use serde::{Deserialize, Serialize};

use crate::Policy;
use crate::tokens::Usage;

/// The request as the client sent it.
#[derive(Clone, Copy, Debug)]
pub struct Baseline {
    pub tokens: u32,
    /// The part that the request before it did not have.
    pub new_tokens: u32,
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
        // The cache would have been as warm as it was for the first round, but never broken by a fold.
        let cache_read = if first.cache_read > 0 {
            baseline.tokens - baseline.new_tokens
        } else {
            0
        };
        let uncached = baseline.tokens - cache_read;
        let cache_write = if first.cache_write > 0 { uncached } else { 0 };
        let without = Usage {
            input: uncached - cache_write,
            cache_read,
            cache_write,
            output: last.output,
        };
        let (cost, baseline_cost) = (policy.prices.cost(usage), policy.prices.cost(without));
        Self {
            rounds: rounds.len() as u32,
            usage,
            context_tokens: last.context(),
            baseline_tokens: baseline.tokens,
            cost,
            baseline_cost,
            dollars_saved: policy
                .dollars_per_million
                .map(|price| (baseline_cost - cost) * price / 1e6),
        }
    }
}
