//! The saving that pleat reports is the one that the same task shows with and without it.

use serde_json::Value;

use super::agents::*;
use super::bench::{Bench, Way};
use super::long::{DEAF, dense};
use super::reader::{Habits, READ_ON, Reader};
use crate::harness::bills::{assert_true_saving, cost};

cases! {
    claude_on_its_default_model => compare(async || claude(dense(), "default"), 64, [0.05, 1.25, 5.0]),
    claude_on_sonnet_4_6 => compare(async || claude(dense(), SONNET_4_6), 64, [0.1, 1.25, 5.0]),
    codex => compare(async || codex_built_in(dense(), None).await, 64, [0.05, 1.25, 5.0]),
}

/// Long enough for the agent to compact without pleat.
async fn compare(bench: impl AsyncFn() -> Bench, steps: u64, prices: [f64; 3]) {
    let habits = Habits {
        obeys_nudges: true,
        file_bytes: 14_000,
        ..DEAF
    };
    let run = async |way| {
        let bench = bench().await;
        let reader = Reader::new(&bench, habits);
        bench.ask(way, reader.expect(steps, READ_ON)).await;
        assert_eq!(reader.compactions() > 0, way == Way::Direct);
        (cost(bench.provider.total_usage(), prices), bench)
    };
    let (without, _) = run(Way::Direct).await;
    let (with, bench) = run(Way::ThroughPleat).await;
    bench.provider.assert_no_rejections();
    let list = bench.pleat(&["conversations", "list", "--json"]);
    let listing: Value = serde_json::from_str(&bench.finish(list, "").await.0).unwrap();
    assert_eq!(listing["totals"]["unpriced_requests"], 0);
    assert_true_saving(&listing["totals"], with, without);
}
