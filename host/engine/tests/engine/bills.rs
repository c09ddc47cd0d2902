//! What a turn costs, and the estimate of what it would have cost without pleat.

use pleat_engine::bill::{Baseline, Bill};
use pleat_engine::tokens::Usage;
use pleat_engine::view::Content;
use pleat_engine::{Policy, Role};
use serde_json::json;

use crate::driver::{Chat, Output, text_message};

fn baseline(tokens: u32) -> Baseline {
    Baseline {
        tokens,
        new_tokens: 1000,
        envelope_tokens: 16_000,
        window: Some(200_000),
        pleat_broke_cache: false,
    }
}

fn bill(baseline: Baseline, cache_read: u32, cache_write: u32) -> Bill {
    let usage = Usage {
        cache_read,
        cache_write,
        ..Usage::default()
    };
    Bill::new(&[usage], baseline, &Policy::default())
}

#[test]
fn a_miss_that_the_client_caused_is_in_the_baseline_too() {
    let unfolded = bill(baseline(50_000), 10_000, 40_000);
    assert_eq!(unfolded.baseline_cost, unfolded.cost);
    let folded = bill(baseline(90_000), 10_000, 40_000);
    assert_eq!(folded.baseline_cost, 5000.0 + 1.25 * 40_000.0);
    assert_eq!(bill(baseline(90_000), 0, 50_000).baseline_cost, 112_500.0);
}

#[test]
fn a_miss_that_pleat_caused_is_not() {
    let baseline = Baseline {
        pleat_broke_cache: true,
        ..baseline(90_000)
    };
    assert_eq!(
        bill(baseline, 10_000, 40_000).baseline_cost,
        8900.0 + 1250.0
    );
}

#[test]
fn the_miss_is_pleats_only_in_the_first_round_after_a_change_of_its_own() {
    let is_pleats = |chat: &Chat| chat.begin().0.baseline().pleat_broke_cache;
    let mut chat = Chat::new();
    chat.request.binds_reasoning = true;
    chat.work(4).fold("m00002", "m00003", "Checked.");
    assert!(!is_pleats(&chat), "the fold's second round wrote the cache");
    chat.messages[0] = text_message(Role::User, "Mend the build.");
    assert!(!is_pleats(&chat));
    chat.play([Output::compress("m00004", "m00005", "Again.").call("bash", json!({}))]);
    assert!(is_pleats(&chat));
    assert!(!is_pleats(chat.work(1)));
    chat.messages.drain(1..3);
    assert!(is_pleats(&chat), "a block has ended");
}

#[test]
fn a_client_without_pleat_compacts_near_its_window_and_grows_again() {
    let without = |tokens| {
        let bill = bill(baseline(tokens), 30_000, 1000);
        (bill.baseline_tokens, bill.baseline_cost.round())
    };
    assert_eq!(without(179_000), (179_000, 17_800.0 + 1250.0));
    let compaction = 18_000.0 + 5.0 * 4000.0;
    assert_eq!(without(180_000), (40_000, compaction + 1600.0 + 30_000.0));
    assert_eq!(without(181_000), (41_000, 4000.0 + 1250.0));
    assert_eq!(without(319_000), without(179_000));
    assert_eq!(without(320_000), without(180_000));
}

#[test]
fn a_window_that_the_system_text_fills_is_only_a_cap() {
    let baseline = Baseline {
        window: Some(16_000),
        ..baseline(90_000)
    };
    assert_eq!(bill(baseline, 0, 0).baseline_tokens, 16_000);
}

#[test]
fn spare_cache_markers_go_to_the_last_recap_and_then_to_a_hidden_round() {
    for (room, expected) in [
        (1, vec![]),
        (2, vec!["acp_context_recap"]),
        (4, vec!["acp_context_recap", "compress"]),
    ] {
        let mut chat = Chat::new();
        chat.request.cache_marker_room = room;
        chat.work(4).messages.last_mut().unwrap().cache_markers = vec!["{}".into()];
        let served = chat.fold("m00002", "m00003", "Checked.");
        let entries = served.last().plan.entries.iter();
        let marked = entries.filter(|entry| entry.cache_marker.is_some());
        let tools = marked.map(|entry| match &entry.content {
            Content::Answers(answers) => &answers[0].result.name,
            other => panic!("{other:?} is marked"),
        });
        assert_eq!(tools.collect::<Vec<_>>(), expected);
    }
}
