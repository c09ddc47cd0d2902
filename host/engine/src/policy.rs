//! Settings, and the token budget that follows from them.

use serde::{Deserialize, Serialize};

use crate::Request;
use crate::journal::Context;
use crate::tokens::Usage;

/// Multiples of the price of an uncached input token.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub cache_read: f64,
    pub cache_write: f64,
    pub output: f64,
}

impl Default for Prices {
    fn default() -> Self {
        Self {
            cache_read: 0.1,
            cache_write: 1.25,
            output: 5.0,
        }
    }
}

impl Prices {
    /// The cost of `usage`, in uncached input tokens.
    pub fn cost(&self, usage: Usage) -> f64 {
        f64::from(usage.input)
            + f64::from(usage.cache_read) * self.cache_read
            + f64::from(usage.cache_write) * self.cache_write
            + f64::from(usage.output) * self.output
    }
}

/// The settings for one model at one upstream. Sizes that are `None` follow from the window.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// None if unknown: pleat then folds by itself only after the upstream reports an overflow.
    pub window: Option<u32>,
    pub prices: Prices,
    /// The price of a million uncached input tokens, if it is known.
    pub dollars_per_million: Option<f64>,
    pub min_fold_tokens: Option<u32>,
    pub recent_tokens: Option<u32>,
    pub urgent_percent: u32,
    pub safety_percent: u32,
    /// Steps that call these are never folded. Case does not matter.
    pub protected_tools: Vec<String>,
    /// Show summaries as notes even where a tool call is legal.
    pub text_recaps: bool,
    /// None uses the text protocol only for clients that declare no tools.
    pub text_protocol: Option<bool>,
    pub prompt: Option<String>,
    pub nudge: Option<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            window: None,
            prices: Prices::default(),
            dollars_per_million: None,
            min_fold_tokens: None,
            recent_tokens: None,
            urgent_percent: 75,
            safety_percent: 92,
            protected_tools: ["skill", "activate_skill", "load_skill", "use_skill"]
                .map(String::from)
                .into(),
            text_recaps: false,
            text_protocol: None,
            prompt: None,
            nudge: None,
        }
    }
}

/// Thresholds in the upstream's tokens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub window: Option<u32>,
    /// Kept free for the output.
    pub reserve: u32,
    /// The window less the reserve.
    pub usable: u32,
    pub urgent: u32,
    pub safety: u32,
    /// The least that is worth folding while there is no pressure.
    pub min_fold: u32,
    pub recent: u32,
}

impl Budget {
    pub fn new(policy: &Policy, request: &Request, context: &Context) -> Self {
        const ASSUMED_WINDOW: u32 = 200_000;
        let learned = context
            .learned_window
            .as_ref()
            .filter(|(model, _)| *model == request.model);
        let window = policy
            .window
            .into_iter()
            .chain(learned.map(|&(_, tokens)| tokens))
            .min();
        let size = window.unwrap_or(ASSUMED_WINDOW);
        let reserve = match request.max_output_tokens {
            Some(asked) if window.is_some() && asked <= size / 4 * 3 => asked,
            // The client asks for so much that the upstream cannot be setting it aside.
            Some(asked) => asked.min(size / 4),
            None => (size / 8).min(16_000),
        };
        let usable = size - reserve;
        let share = |percent: u32| (u64::from(usable) * u64::from(percent) / 100) as u32;
        let recent = policy.recent_tokens.unwrap_or((size / 12).min(5000));
        let worthwhile =
            || worthwhile_fold(policy.prices, request.envelope_tokens, recent).min(size / 5);
        Self {
            window,
            reserve,
            usable,
            urgent: share(policy.urgent_percent),
            safety: share(policy.safety_percent),
            min_fold: policy.min_fold_tokens.unwrap_or_else(worthwhile),
            recent,
        }
    }
}

/// Folding every `S` tokens costs `overhead * growth / S` a request, and carrying them until then
/// costs `cache_read * S / 2`. The sum is least where the two are equal.
fn worthwhile_fold(prices: Prices, envelope: u32, recent: u32) -> u32 {
    const GROWTH_PER_REQUEST: f64 = 1000.0;
    const SUMMARY_TOKENS: f64 = 1000.0;
    // Smaller folds would save a little money, and cost the model detail that it still needs.
    const LEAST: u32 = 20_000;
    let rewritten = f64::from(recent) + 2.0 * SUMMARY_TOKENS;
    let overhead = prices.cache_write * rewritten
        + prices.cache_read * f64::from(envelope)
        + prices.output * SUMMARY_TOKENS;
    ((2.0 * overhead * GROWTH_PER_REQUEST / prices.cache_read).sqrt() as u32).max(LEAST)
}
