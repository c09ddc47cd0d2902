//! What a turn cost, and an estimate of what it would have cost without pleat.

mod baseline;
mod saving;

use serde::{Deserialize, Serialize};

pub use baseline::{Baseline, Keeps};
pub(crate) use baseline::{Observed, Unaided};
pub use saving::Saving;

use crate::Prices;
use crate::tokens::Usage;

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
    pub(crate) fn new(
        rounds: &[Usage],
        unaided: Unaided,
        prices: Prices,
        dollars_per_million: Option<f64>,
    ) -> Self {
        let add = |sum, &round| combine(sum, round, u32::saturating_add);
        let usage = rounds.iter().fold(Usage::default(), add);
        let cost = prices.cost(usage);
        let request = Usage {
            cache_read: if unaided.is_needless {
                0
            } else {
                unaided.request.cache_read
            },
            ..unaided.request
        };
        let baseline_cost = prices.cost(request) + prices.cost(unaided.compaction);
        Self {
            rounds: rounds.len() as u32,
            usage,
            context_tokens: rounds.last().map_or(0, Usage::context),
            baseline_tokens: unaided.request.context(),
            cost,
            baseline_cost,
            dollars_saved: dollars_per_million.map(|price| (baseline_cost - cost) * price / 1e6),
        }
    }

    /// What has been added since the same turn's bill was `earlier`.
    pub(crate) fn since(&self, earlier: &Self) -> Self {
        let dollars_before = earlier.dollars_saved.unwrap_or(0.0);
        Self {
            rounds: self.rounds - earlier.rounds,
            usage: combine(self.usage, earlier.usage, u32::saturating_sub),
            context_tokens: self.context_tokens,
            baseline_tokens: self.baseline_tokens.saturating_sub(earlier.baseline_tokens),
            cost: self.cost - earlier.cost,
            baseline_cost: self.baseline_cost - earlier.baseline_cost,
            dollars_saved: self.dollars_saved.map(|dollars| dollars - dollars_before),
        }
    }
}

fn combine(a: Usage, b: Usage, operation: fn(u32, u32) -> u32) -> Usage {
    Usage {
        input: operation(a.input, b.input),
        cache_read: operation(a.cache_read, b.cache_read),
        cache_write: operation(a.cache_write, b.cache_write),
        output: operation(a.output, b.output),
    }
}
