//! When the model is asked to fold, and what that does to the prompt cache.

use pleat_sim::{Options, Prompt, Protocol, Reply};
use serde_json::json;

use super::{ANY, add_steps, assert_says, begun, begun_with, compress, range, with_window};
use crate::harness::{Pleat, Rig, obedient};

/// The size of the request that brings the first nudge, growing by about 2,000 tokens a request.
async fn first_nudge(rig: &mut Rig) -> u64 {
    for _ in 0..40 {
        rig.work(1).await;
        let prompt = rig.provider.last_prompt();
        if prompt.nudge().is_some() {
            return prompt.tokens();
        }
        add_steps(rig, 3, 2000);
    }
    panic!("no nudge came");
}

#[tokio::test]
async fn a_large_window_folds_20k_and_keeps_5k_and_cheap_cache_reads_wait_longer() {
    let config = "[context]\nwindow = 200000\n[models.cheap]\ncache_read_price = 0.02";
    let pleat = Pleat::launch().config(config).start().await;
    let mut rig = begun(&pleat, ANY, 30);
    assert!((25_000..29_000).contains(&first_nudge(&mut rig).await));
    let before = rig.provider.last_prompt();
    let (start, end) = before.nudge().unwrap().ranges.remove(0);
    let result = compress(&mut rig, &start, &end, "Done.").await;
    assert_says(&result, &format!("folded {start}..{end}"));
    let after = rig.provider.last_prompt();
    assert!(before.tokens() - after.tokens() > 19_000);
    assert!(after.results_named("bash").len() + after.results_named("read").len() >= 10);

    let mut rig = begun(&pleat, ANY, 30);
    rig.client.model = "cheap".into();
    assert!(first_nudge(&mut rig).await > 38_000);
}

#[tokio::test]
async fn a_conversation_of_huge_steps_is_folded_less_often() {
    let pleat = with_window(200_000).await;
    let mut rig = begun(&pleat, ANY, 0);
    rig.work(1).await;
    for nudged in [false, false, true] {
        add_steps(&mut rig, 1, 88_000);
        rig.work(1).await;
        assert_eq!(rig.provider.last_prompt().nudge().is_some(), nudged);
    }
}

#[tokio::test]
async fn every_listed_range_succeeds_at_once_and_no_nudge_follows_the_fold() {
    let pleat = with_window(16_000).await;
    for protocol in Protocol::ALL {
        let mut rig = begun_with(&pleat, (protocol, true), Options::new().window(16_000), 0);
        rig.provider.set_model(obedient);
        let (mut folds, mut has_just_folded) = (0, false);
        for step in 0..24 {
            let sent = rig.provider.requests();
            rig.step().await;
            let prompts = rig.provider.prompts().split_off(sent);
            let nudge = prompts[0].fresh_nudge();
            assert!(!has_just_folded || nudge.is_none());
            has_just_folded = nudge.is_some();
            for (start, end) in nudge.into_iter().flat_map(|nudge| nudge.ranges) {
                let result = &prompts[1].last_result("compress").unwrap().text;
                assert_says(result, &format!("folded {start}..{end}"));
                assert_eq!((prompts.len(), prompts[1].nudge()), (2, None));
                folds += 1;
            }
            add_steps(&mut rig, 1, [100, 6000, 900][step % 3]);
        }
        assert!(folds >= 4);
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn no_nudge_comes_while_everything_is_protected() {
    let pleat = with_window(16_000).await;
    let mut rig = begun(&pleat, ANY, 0);
    rig.client.user(&"Keep all of this in mind. ".repeat(1700));
    rig.work(3).await;
    assert!(rig.provider.last_prompt().tokens() > 12_000);
    assert_eq!(rig.provider.last_prompt().nudge(), None);
}

#[tokio::test]
async fn ignored_nudges_grow_rarer_and_then_urgent() {
    let pleat = with_window(100_000).await;
    let mut rig = begun(&pleat, ANY, 20);
    while rig.outputs.len() < 160 {
        rig.work(1).await;
        add_steps(&mut rig, 3, 2000);
    }
    let prompts = rig.provider.prompts();
    let nudged = |urgent: bool| -> Vec<u64> {
        let is_kind = |prompt: &Prompt| {
            prompt
                .fresh_nudge()
                .is_some_and(|nudge| nudge.text.contains("Urgent") == urgent)
        };
        prompts
            .iter()
            .filter(|prompt| is_kind(prompt))
            .map(|prompt| prompt.tokens())
            .collect()
    };
    let (calm, urgent) = (nudged(false), nudged(true));
    assert_eq!(calm.len(), 3, "{calm:?}");
    assert!(calm[2] - calm[1] > (calm[1] - calm[0]) * 3 / 2, "{calm:?}");
    assert!(
        (72_000..78_000).contains(&urgent[0]) && urgent.len() > 1,
        "{urgent:?}"
    );
    assert_eq!(rig.provider.breaks(), []);
}

#[tokio::test]
async fn piled_summaries_are_merged_across_scraps_and_each_tier_is_denser() {
    let pleat = Pleat::launch()
        .config("[context]\nmin_fold_tokens = 8000\nrecent_tokens = 0")
        .start()
        .await;
    let mut rig = begun(&pleat, ANY, 0);
    let summary = "All of this went well. ".repeat(100);
    let mut content = Vec::new();
    for block in 0..16 {
        add_steps(&mut rig, 1, 4000);
        add_steps(&mut rig, 1, 10);
        let name = format!("m{}", 2 + 2 * block);
        content.push(range(&name, &name, &summary));
    }
    let fold = |content| {
        [
            Reply::new().call("compress", json!({"content": content})),
            Rig::next_step(),
        ]
    };
    rig.play(fold(content)).await;
    rig.work(2).await;
    let nudge = rig.provider.last_prompt().fresh_nudge().unwrap();
    assert_eq!(nudge.ranges[0], ("b1".into(), "b16".into()));
    assert_says(&nudge.text, "tier 2 summary, at most 1/3");

    let merge = |first: usize| range(&format!("b{first}"), &format!("b{}", first + 3), &summary);
    rig.play(fold([1, 5, 9, 13].map(merge).into())).await;
    add_steps(&mut rig, 18, 2000);
    rig.work(2).await;
    let nudge = rig.provider.last_prompt().fresh_nudge().unwrap();
    assert_eq!(nudge.ranges[0], ("b17".into(), "b20".into()));
    assert_says(&nudge.text, "tier 3 summary, at most 1/4");
}

#[tokio::test]
async fn a_spare_breakpoint_keeps_summaries_cached_across_the_next_fold() {
    let pleat = Pleat::start().await;
    let mut rig = begun(&pleat, (Protocol::Anthropic, true), 36);
    compress(
        &mut rig,
        "m00002",
        "m00012",
        &"A long summary. ".repeat(750),
    )
    .await;
    rig.work(1).await;
    compress(&mut rig, "m00013", "m00024", "A short one.").await;
    let usage = rig.provider.exchanges().pop().unwrap().usage;
    assert!(usage.cache_read > 3000, "{usage:?}");
    rig.provider.assert_no_rejections();

    let mut rig = begun(&pleat, (Protocol::Anthropic, true), 0);
    rig.client = pleat_sim::Client::new(Protocol::Anthropic, &rig.client.base_url);
    rig.client.user("Use no cache.");
    add_steps(&mut rig, 16, 2000);
    compress(&mut rig, "m00002", "m00004", "Done.").await;
    assert!(!String::from_utf8_lossy(&rig.provider.last_prompt().body).contains("cache_control"));
}
