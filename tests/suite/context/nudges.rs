//! When the model is asked to fold, and what that does to the prompt cache.

use pleat_sim::{Generator, Objection, Options, Prompt, Protocol, Reply, Role};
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
    let mut rig = begun(&pleat, ANY, 0);
    for seed in 0..45 {
        // Words are never set aside, so the context goes on growing.
        rig.provider
            .play([Reply::say(Generator::new(seed).prose(7500))]);
        rig.step().await;
        rig.client.user("Go on.");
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
async fn eager_folds_sooner_and_late_only_near_the_limit() {
    let config = "[context]\nwindow = 100000\n[models.eager]\nfolding = 'eager'\n[models.late]\nfolding = 'late'";
    let pleat = Pleat::launch().config(config).start().await;
    for (model, steps, sizes) in [("eager", 20, 12_000..18_000), ("late", 40, 70_000..78_000)] {
        let mut rig = begun(&pleat, ANY, steps);
        rig.client.model = model.into();
        let size = first_nudge(&mut rig).await;
        assert!(sizes.contains(&size), "{model}: {size}");
    }
}

#[tokio::test]
async fn a_nudge_ends_its_range_with_a_task_and_says_where_that_is() {
    let pleat = with_window(200_000).await;
    let mut rig = begun(&pleat, ANY, 50);
    (rig.client.assistant("The build is green... at last.", &[])).user("Now the docs.");
    add_steps(&mut rig, 15, 2000);
    rig.work(1).await;
    let nudge = rig.provider.last_prompt().fresh_nudge().unwrap();
    assert_eq!(nudge.ranges, [("m00002".into(), "m00052".into())]);
    for words in [
        "to \"The build is green",
        "words.",
        "end a range earlier",
        "beside your next",
    ] {
        assert_says(&nudge.text, words);
    }
}

#[tokio::test]
async fn a_nudge_is_a_system_entry_where_the_model_takes_one_and_else_a_note() {
    let pleat = with_window(200_000).await;
    let nudges_as_system = |prompt: &Prompt| {
        (prompt.texts(Role::System).iter()).any(|text| text.contains("</acp-nudge>"))
    };
    let refusing = Options::new().refuse(Objection::When(nudges_as_system), 400, "No.");
    for (protocol, model, options, is_system) in [
        (Protocol::Anthropic, "claude-opus-4-8", Options::new(), true),
        (
            Protocol::Anthropic,
            "claude-sonnet-4-6",
            Options::new(),
            false,
        ),
        (Protocol::Responses, "gpt-5.4", Options::new(), true),
        (Protocol::Chat, "gpt-5.4", refusing, false),
        (Protocol::Chat, "qwen3", Options::new(), false),
    ] {
        let mut rig = begun_with(&pleat, (protocol, true), options, 80);
        rig.client.model = model.into();
        rig.work(1).await;
        let nudged = rig.provider.last_prompt();
        assert!(nudged.fresh_nudge().is_some() && nudged.declares("compress"));
        assert_eq!(nudges_as_system(&nudged), is_system, "{model}");
        rig.work(1).await;
        assert!(rig.provider.last_prompt().extends(&nudged));
    }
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
