//! Getting folded content back: search, decompress and status.

use pleat_sim::{Call, Generator, Options, Prompt, Protocol, Reply, Wording};
use serde_json::json;

use super::{
    ANY, add_step, add_steps, answer, assert_says, begun, begun_with, compress, with_window,
};
use crate::harness::{Pleat, Rig};

#[tokio::test]
async fn search_finds_what_only_the_folded_originals_hold() {
    let pleat = Pleat::start().await;
    let facts = [
        ("fn reconcile_ledger_v2(", "reconcile_ledger_v2"),
        ("const x = parseRetryAfterHeader(y);", "retryAfter"),
        ("wrote infra/k8s/ingress-blue.yaml", "k8s/ingress-blue.yaml"),
        ("listening on port 54329123", "54329123"),
        ("commit 9f31c07be55d2a4", "9f31c07"),
        (
            "ECONNRESET: socket hang up (attempt 3/5)",
            "ECONNRESET: socket hang up",
        ),
        ("错误：数据库连接池已耗尽，请稍后重试", "连接池"),
        (
            "The staging certificates expire in March.",
            "When does the staging certificate expire?",
        ),
    ];
    let mut rig = begun(&pleat, ANY, 0);
    for (seed, (fact, _)) in (0..).zip(facts) {
        let mut generator = Generator::new(seed);
        add_step(
            &mut rig,
            format!("{}\n{fact}\n{}", generator.log(1500), generator.prose(1500)),
        );
    }
    add_steps(&mut rig, 14, 2000);
    compress(
        &mut rig,
        "m00002",
        "m00011",
        "We chose the aubergine design.",
    )
    .await;
    for (step, (fact, query)) in (2..).zip(facts) {
        let found = answer(&mut rig, "search_context", json!({"query": query})).await;
        let best = found.lines().nth(1).expect(query);
        assert!(
            best.starts_with(&format!("m{step:05} (in b1)")) && best.contains(fact),
            "{query}: {found}"
        );
        assert!(best.len() < 700);
    }
    assert_says(
        &answer(&mut rig, "search_context", json!({"query": "aubergine"})).await,
        "b1 (summary)",
    );
    let found = answer(
        &mut rig,
        "search_context",
        json!({"query": "cache", "limit": 2}),
    )
    .await;
    assert_eq!(found.lines().count(), 3);
}

#[tokio::test]
async fn any_query_is_only_text() {
    let pleat = Pleat::start().await;
    let mut rig = begun(&pleat, ANY, 16);
    compress(&mut rig, "m00002", "m00004", "Done.").await;
    let long = "zq.".repeat(3000);
    for query in [
        "\"",
        "zq\" OR \"",
        "NEAR(zq, 2) *",
        "text:zq ^-",
        "'; DROP TABLE zq; --",
        "\0zq",
        "\u{301}ั ½ Ⅷ 🚀",
        &long,
    ] {
        let found = answer(&mut rig, "search_context", json!({"query": query})).await;
        assert!(
            found.starts_with("Nothing that is folded") || found.starts_with("Best first"),
            "{found}"
        );
    }
    assert_says(
        &answer(&mut rig, "search_context", json!({})).await,
        "No query",
    );
    assert_says(
        &answer(
            &mut rig,
            "search_context",
            json!({"query": "output-1-ends"}),
        )
        .await,
        "m00003 (in b1)",
    );
}

#[tokio::test]
async fn pages_fit_the_room_left_and_join_up_exactly() {
    let pleat = with_window(32_000).await;
    let mut rig = begun_with(&pleat, ANY, Options::new().window(32_000), 0);
    add_steps(&mut rig, 1, 150_000);
    let mut whole = String::new();
    for page in 1..60 {
        let text = answer(
            &mut rig,
            "decompress",
            json!({"blockId": "m00002", "page": page}),
        )
        .await;
        match text.rsplit_once("\n[Page ") {
            Some((text, _)) => whole += text,
            None => {
                assert!(page > 2 && (whole + &text).contains(&rig.outputs[0]));
                assert_says(
                    &answer(
                        &mut rig,
                        "decompress",
                        json!({"blockId": "m2", "page": 999}),
                    )
                    .await,
                    "no page 999",
                );
                assert_says(
                    &answer(&mut rig, "decompress", json!({"blockId": "b99"})).await,
                    "b99 is not a block",
                );
                return rig.provider.assert_no_rejections();
            }
        }
    }
    panic!("the pages did not end");
}

#[tokio::test]
async fn a_page_that_overflows_an_unknown_window_is_cut_and_can_be_asked_for_again() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = begun_with(
            &pleat,
            mode,
            Options::new().window(24_000).wording(Wording::Anthropic),
            0,
        );
        add_steps(&mut rig, 1, 56_000);
        add_steps(&mut rig, 1, 24_000);
        rig.fold("m00002", "m00002", "Read.").await;
        let open = || Reply::new().call("decompress", json!({"blockId": "m2"}));
        rig.play([
            open().call("decompress", json!({"blockId": "m2"})),
            open(),
            Rig::next_step(),
        ])
        .await;
        let prompt = rig.provider.last_prompt();
        let pages = prompt.results_named("decompress");
        assert_says(&pages[0].text, "Ask for this page again");
        assert!(
            pages[2].text.contains("output-0-begins")
                && !pages[2].text.contains("Ask for this page again")
        );
        let refused = rig.provider.rejections().len();
        rig.work(1).await;
        assert!(refused > 0 && rig.provider.rejections().len() == refused);
    }
}

#[tokio::test]
async fn folded_images_come_back_as_images() {
    let images = |prompt: &Prompt| {
        let beside = prompt
            .parts()
            .filter(|part| **part == pleat_sim::Part::Image)
            .count();
        beside
            + prompt
                .results()
                .iter()
                .map(|result| result.images)
                .sum::<usize>()
    };
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = begun(&pleat, mode, 1);
        rig.client
            .assistant("", &[Call::new("read", "{}").with_id("call_shot")])
            .results_with_image("A screenshot.")
            .assistant("I see it.", &[])
            .user_with_image("And this one?")
            .assistant("That too.", &[])
            .user("Go on.");
        add_steps(&mut rig, 16, 2000);
        compress(&mut rig, "m00002", "m00006", "Two pictures.").await;
        // The user's own stays with their words.
        assert_eq!(images(&rig.provider.last_prompt()), 1);
        answer(&mut rig, "decompress", json!({"blockId": "b1"})).await;
        assert_eq!(images(&rig.provider.last_prompt()), 3);
        rig.work(1).await;
        assert_eq!(images(&rig.provider.last_prompt()), 3);
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn status_shows_the_window_the_tokens_the_blocks_and_what_can_be_folded() {
    let pleat = with_window(100_000).await;
    let mut rig = begun(&pleat, ANY, 24);
    let content =
        json!([{"startId": "m2", "endId": "m5", "summary": "Done.", "topic": "linker errors"}]);
    answer(&mut rig, "compress", json!({"content": content})).await;
    let status = answer(&mut rig, "acp_status", json!({})).await;
    for needle in [
        "of 100k tokens (11%)",
        "recent steps 5.",
        "b1: tier 1",
        "linker errors",
        "Valid ranges: m00006..",
    ] {
        assert_says(&status, needle);
    }
}
