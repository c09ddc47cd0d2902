//! For tests of many cases: runs them side by side, and reports all that fail.

use std::panic::AssertUnwindSafe;

use futures_util::{FutureExt as _, StreamExt as _, stream};
use pleat_sim::{Client, Provider, Tally, Turn};

/// Enough to keep the proxy busy while cases wait.
const AT_ONCE: usize = 8;

pub fn seed() -> u64 {
    std::env::var("PLEAT_SEED").map_or(1, |seed| seed.parse().expect("PLEAT_SEED is not a number"))
}

/// Each case has a name, and gives its outcome in a few words or panics.
/// `PLEAT_CASE` narrows them to the names that hold it, or that it starts with.
pub async fn run<F: Future<Output = &'static str>>(
    tally: &mut Tally,
    cases: impl IntoIterator<Item = (String, F)>,
) {
    let filter = std::env::var("PLEAT_CASE").unwrap_or_default();
    let cases = cases
        .into_iter()
        .filter(|(name, _)| name.contains(&filter) || filter.starts_with(name));
    let mut outcomes = stream::iter(cases)
        .map(async |(name, case)| (name, AssertUnwindSafe(case).catch_unwind().await))
        .buffer_unordered(AT_ONCE);
    while let Some((name, outcome)) = outcomes.next().await {
        match outcome {
            Ok(outcome) => tally.count(outcome),
            Err(panic) => {
                let words = panic.downcast_ref::<String>().map(String::as_str);
                tally.fault(
                    name,
                    words.or(panic.downcast_ref().copied()).unwrap_or_default(),
                );
            }
        }
    }
}

/// One turn in which no request is refused. pleat gets past refusals, so success alone shows little.
pub async fn send_unrefused(client: &mut Client, provider: &Provider) -> Turn {
    let before = provider.requests();
    let turn = client.send().await;
    for exchange in &provider.exchanges()[before..] {
        if let Some(rejection) = &exchange.rejection {
            panic!(
                "refused: {} In: {}",
                rejection.message,
                exchange.prompt.outline()
            );
        }
    }
    turn.unwrap_or_else(|failure| panic!("{failure}"))
}
