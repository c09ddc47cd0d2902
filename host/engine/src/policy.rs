//! Settings, and the token budget that follows from them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Request;
use crate::bill::Keeps;
use crate::journal::Context;
use crate::tokens::{Gauge, Usage};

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
    /// Where writing to the cache costs extra, an entry that lives for an hour costs double.
    pub fn for_cache(mut self, lifetime: Option<Duration>) -> Self {
        if self.cache_write > 1.0 && lifetime >= Some(Duration::from_secs(3600)) {
            self.cache_write = self.cache_write.max(2.0);
        }
        self
    }

    /// The cost of `usage`, in uncached input tokens.
    pub fn cost(&self, usage: Usage) -> f64 {
        f64::from(usage.input)
            + f64::from(usage.cache_read) * self.cache_read
            + f64::from(usage.cache_write) * self.cache_write
            + f64::from(usage.output) * self.output
    }
}

/// Which replies tell the user what pleat did.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ShowMarkers {
    /// Those that call a tool. One that ends the turn is the model's answer, and holds nothing else.
    Auto,
    Always,
    Never,
}

/// How readily pleat trades detail for a smaller context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Folding {
    /// Smaller folds, and less of the working set.
    Eager,
    #[default]
    Balanced,
    /// Only near the limit.
    Late,
}

/// The settings for one model at one upstream. Sizes that are `None` follow from the window.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// None if unknown: pleat then folds by itself only after the upstream reports an overflow.
    pub window: Option<u32>,
    /// The reported size of the context at which the client compacts it, or stops.
    pub client_limit: Option<u32>,
    pub client_keeps: Keeps,
    pub markers: ShowMarkers,
    pub folding: Folding,
    pub prices: Prices,
    /// The price of a million uncached input tokens, if it is known.
    pub dollars_per_million: Option<f64>,
    pub min_fold_tokens: Option<u32>,
    pub recent_tokens: Option<u32>,
    /// The user's long messages stay in view too, within a budget. Short ones always do.
    pub keeps_long_messages: bool,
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
            client_limit: None,
            client_keeps: Keeps::default(),
            markers: ShowMarkers::Auto,
            folding: Folding::Balanced,
            prices: Prices::default(),
            dollars_per_million: None,
            min_fold_tokens: None,
            recent_tokens: None,
            keeps_long_messages: true,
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

/// Stands in for a window that is not known.
pub(crate) const ASSUMED_WINDOW: u32 = 200_000;

const MOST_WORKING_SET: u32 = 15_000;

/// Thresholds in the upstream's tokens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub window: Option<u32>,
    /// `usable` rests on a known limit, not on the assumed window.
    pub is_certain: bool,
    /// What the tightest limit leaves for input.
    pub usable: u32,
    pub urgent: u32,
    pub safety: u32,
    /// The least that is worth folding while there is no pressure.
    pub min_fold: u32,
    /// The same as the prices would have it, whatever the settings say.
    pub usual_fold: u32,
    pub folding: Folding,
    /// The most that stays in view for the sake of the files in hand.
    pub working_set: u32,
    pub keeps_long_messages: bool,
    /// More than this in summaries crowds out the work.
    pub most_summaries: u32,
    pub recent: u32,
    /// Measures the recent steps. It stays as it was when the request came, so that a range in a
    /// nudge is still good when the model answers.
    pub opening_gauge: Gauge,
    /// None where the settings fix `min_fold`.
    economy: Option<Economy>,
}

impl Budget {
    /// `ceiling` is the most tokens that the upstream's limit on bytes leaves room for.
    pub fn new(
        policy: &Policy,
        prices: Prices,
        request: &Request,
        context: &Context,
        opening_gauge: Gauge,
        ceiling: Option<u32>,
    ) -> Self {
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
        let usable = match window {
            Some(window) => usable(window, request),
            None => usable(size, request).max(size / 4 * 3),
        };
        let other_limit = policy.client_limit.into_iter().chain(ceiling).min();
        let [size, usable] =
            [size, usable].map(|tokens| tokens.min(other_limit.unwrap_or(u32::MAX)));
        let share = |percent: u32| (u64::from(usable) * u64::from(percent) / 100) as u32;
        let recent = policy
            .recent_tokens
            .unwrap_or((size / 12).min(usable / 6).min(5000));
        let haste = if policy.folding == Folding::Eager {
            2
        } else {
            1
        };
        let economy = Economy {
            prices,
            haste,
            envelope: request.envelope_tokens,
            most: size / 5,
        };
        let usual_fold = economy.worthwhile_fold(recent, 0);
        let room = usable.saturating_sub(opening_gauge.scale(request.envelope_tokens));
        Self {
            window,
            is_certain: window.is_some() || other_limit == Some(usable),
            usable,
            urgent: share(policy.urgent_percent),
            safety: share(policy.safety_percent),
            min_fold: policy.min_fold_tokens.unwrap_or(usual_fold),
            usual_fold,
            folding: policy.folding,
            working_set: (room / 6).min(MOST_WORKING_SET) / haste,
            keeps_long_messages: policy.keeps_long_messages,
            economy: policy.min_fold_tokens.is_none().then_some(economy),
            most_summaries: (room / 5).max(usable / 20),
            recent,
            opening_gauge,
        }
    }

    /// Keeps only the last step as it is.
    pub fn without_recent(self) -> Self {
        Self { recent: 0, ..self }
    }

    /// `min_fold`, or more in a conversation that grows fast or whose `kept` steps, which a fold has
    /// the cache write again, are large.
    pub fn worthwhile_fold(&self, kept: u32, growth: u32) -> u32 {
        self.economy
            .map_or(0, |economy| economy.worthwhile_fold(kept, growth))
            .max(self.min_fold)
    }
}

/// Set aside for the output of a request that names no limit, on a large window.
const UNSTATED_OUTPUT: u32 = 16_000;

/// What `window` leaves for input.
fn usable(window: u32, request: &Request) -> u32 {
    window
        - match request.max_output_tokens {
            Some(asked) if asked <= window / 4 * 3 => asked,
            // The client asks for so much that the upstream is unlikely to be setting it aside.
            Some(_) => window / 4,
            None => (window / 8).min(UNSTATED_OUTPUT),
        }
}

/// The window to work with after an input of `refused` tokens overflowed. It is the `stated` one,
/// unless it took the requested output to fill that: then, or with none stated, it is one that
/// leaves somewhat less than `refused` for input, and no less than was `accepted`.
pub(crate) fn window_after_overflow(
    stated: Option<u32>,
    refused: u32,
    accepted: u32,
    request: &Request,
) -> u32 {
    let asked = request.max_output_tokens;
    let hides_output = |window: u32| {
        asked.is_some_and(|asked| asked > window / 4 * 3 && asked < window)
            && refused < usable(window, request)
    };
    stated
        .filter(|&window| !hides_output(window))
        .unwrap_or_else(|| {
            let input = accepted.clamp(refused / 5 * 4, refused);
            input.saturating_add(match asked {
                Some(asked) if asked / 3 < input => asked,
                Some(_) => input / 3,
                None => (input / 7).min(UNSTATED_OUTPUT),
            })
        })
}

/// What decides how large a fold must be to pay for itself.
#[derive(Clone, Copy, Debug)]
struct Economy {
    prices: Prices,
    /// Folds are this many times smaller than would cost least.
    haste: u32,
    envelope: u32,
    most: u32,
}

impl Economy {
    /// Folding every `S` tokens costs `overhead * growth / S` a request, and carrying them until then
    /// costs `cache_read * S / 2`. The sum is least where the two are equal.
    fn worthwhile_fold(self, kept: u32, growth: u32) -> u32 {
        const USUAL_GROWTH: u32 = 1000;
        const SUMMARY_TOKENS: f64 = 1000.0;
        // Smaller folds would save a little money, and cost the model detail that it still needs.
        const LEAST: u32 = 20_000;
        let rewritten = f64::from(kept) + 2.0 * SUMMARY_TOKENS;
        let overhead = self.prices.cache_write * rewritten
            + self.prices.cache_read * f64::from(self.envelope)
            + self.prices.output * SUMMARY_TOKENS;
        let growth = f64::from(growth.max(USUAL_GROWTH));
        let cheapest = (2.0 * overhead * growth / self.prices.cache_read).sqrt() as u32;
        cheapest.max(LEAST).min(self.most) / self.haste
    }
}
