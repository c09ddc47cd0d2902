//! How full pleat takes the window to be.

use pleat_sim::{Dialect, Options, PNG, Protocol, Quirk, Reply, Usage};
use serde_json::json;

use super::{ANY, answer, assert_says, begun, begun_with, with_window};
use crate::harness::{Pleat, Rig, obedient};

#[tokio::test]
async fn the_count_starts_from_reported_usage_with_cache_reads_and_writes() {
    let pleat = with_window(200_000).await;
    for mode in Protocol::modes() {
        let mut rig = begun(&pleat, mode, 4);
        let written = if mode.0 == Protocol::Anthropic {
            5000
        } else {
            0
        };
        let usage = Usage {
            uncached: 10_000 - written,
            cache_read: 70_000,
            cache_write: written,
            output: 10,
        };
        rig.play([
            Reply::new().call("acp_status", json!({})).usage(usage),
            Rig::next_step(),
        ])
        .await;
        assert_says(&rig.provider.last_prompt().text(), "Context: 80k of 200k");
    }
}

#[tokio::test]
async fn what_was_added_since_the_last_count_is_estimated() {
    let pleat = with_window(200_000).await;
    let mut rig = begun(&pleat, ANY, 4);
    let usage = Usage {
        uncached: 147_000,
        output: 10,
        ..Usage::default()
    };
    rig.play([Rig::next_step().usage(usage)]).await;
    super::add_steps(&mut rig, 20, 2000);
    rig.work(1).await;
    assert_says(
        &rig.provider.last_prompt().fresh_nudge().unwrap().text,
        "Urgent",
    );
}

#[tokio::test]
async fn a_count_that_cannot_be_right_is_not_believed() {
    let pleat = with_window(200_000).await;
    let mut rig = begun(&pleat, ANY, 30);
    let usage = Usage {
        uncached: 10,
        output: 5,
        ..Usage::default()
    };
    rig.play([Rig::next_step().usage(usage)]).await;
    super::add_steps(&mut rig, 25, 2000);
    rig.work(1).await;
    assert!(rig.provider.last_prompt().fresh_nudge().is_some());
}

#[tokio::test]
async fn an_image_counts_by_its_pixels_and_not_by_its_bytes() {
    // A PNG header for 1000 by 750 pixels, and then padding.
    const LARGE: &str = "iVBORw0KGgoAAAANSUhEUgAAA+gAAALuCAYAAAAA";
    let pleat = with_window(200_000).await;
    for protocol in [Protocol::Chat, Protocol::Responses, Protocol::Gemini] {
        let mut rig = begun_with(
            &pleat,
            (protocol, true),
            Options::new().quirk(Quirk::NoUsage),
            0,
        );
        for _ in 0..20 {
            rig.client
                .assistant("Show me.", &[])
                .user_with_image("Here.");
        }
        let history = json!(rig.client.history).to_string();
        let history = history.replace(PNG, &format!("{LARGE}{}", "A".repeat(40_000)));
        rig.client.history = serde_json::from_str(&history).unwrap();
        assert_says(
            &answer(&mut rig, "acp_status", json!({})).await,
            "Context: 21k of",
        );
    }
}

#[tokio::test]
async fn room_is_left_for_the_requested_output() {
    let pleat = with_window(40_000).await;
    let options = Options::new()
        .window(40_000)
        .dialect(Dialect::OutputInWindow);
    let mut rig = begun_with(&pleat, ANY, options, 30);
    rig.client = rig.client.clone().field("max_tokens", 26_000);
    rig.work(2).await;
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn small_windows_never_overflow_whether_or_not_the_model_obeys() {
    for window in [8000, 32_000] {
        let pleat = with_window(window).await;
        for (protocol, obeys) in Protocol::ALL.into_iter().zip([true, false, true, false]) {
            let options = Options::new()
                .window(window.into())
                .dialect(Dialect::OutputInWindow);
            let mut rig = begun_with(&pleat, (protocol, false), options, 0);
            // As a coding agent's own prompt does, it takes a good part of a small window.
            rig.client.system = "Work with care. ".repeat(window as usize / 16);
            if obeys {
                rig.provider.set_model(obedient);
            }
            let mut markers = String::new();
            for _ in 0..24 {
                markers += &rig.step().await.markers().concat();
                super::add_steps(&mut rig, 1, window as usize / 6);
            }
            rig.provider.assert_no_rejections();
            let is_unaided = markers.contains("to fit") || markers.contains("set aside");
            assert!(!markers.is_empty() && is_unaided != obeys, "{markers}");
        }
    }
}

#[tokio::test]
async fn a_request_is_never_refused_on_an_estimate() {
    let pleat = with_window(8000).await;
    let mut rig = begun(&pleat, ANY, 0);
    let question = "Read all of this. ".repeat(4000);
    rig.client.user(&question);
    rig.work(2).await;
    assert!(rig.provider.last_prompt().contains(&question));
}

#[tokio::test]
async fn a_well_known_model_has_its_window_from_the_bundled_table() {
    let pleat = Pleat::start().await;
    for (model, used) in [
        ("claude-haiku-4-5-20251001", " of 200k tokens"),
        ("anthropic/Claude-Opus-4.6", " of 1000k tokens"),
        ("claude-opus-4-6@default", " of 1000k tokens"),
        ("prod-claude-haiku-4-5-eastus", " of 200k tokens"),
        (
            "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-opus-4-6-v1",
            " of 1000k tokens",
        ),
        ("gpt-4o-2024-08-06", " of 128k tokens"),
        ("gpt-4o-homemade", " tokens. System"),
    ] {
        let mut rig = begun(&pleat, (Protocol::Chat, true), 1);
        rig.client.model = model.into();
        let status = answer(&mut rig, "acp_status", json!({})).await;
        assert!(
            status.contains(used) && status.contains("%)") == used.contains(" of "),
            "{status}"
        );
    }
}
