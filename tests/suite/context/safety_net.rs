//! The window is never the end: overflows, giant results and models that ignore nudges.

use pleat_sim::{Dialect, Generator, Options, Protocol, Reply, Wording};
use serde_json::json;

use super::{ANY, add_steps, answer, assert_says, begun_with, with_window};
use crate::harness::{Pleat, Rig};

#[tokio::test]
async fn a_digest_needs_no_model_and_is_remembered() {
    let mut pleat = with_window(20_000).await;
    for mode in Protocol::modes() {
        let mut rig = begun_with(&pleat, mode, Options::new().window(20_000), 60);
        assert_says(rig.step().await.markers()[0], "to fit the window");
        assert_eq!(rig.provider.requests(), 1);
        assert_says(rig.provider.last_prompt().recaps()[0], "automatic digest");
        if mode == ANY {
            pleat.restart().await;
            rig.reconnect(&pleat);
        }
        let opened = answer(&mut rig, "decompress", json!({"blockId": "m00007"})).await;
        assert!(opened.contains(&rig.outputs[5]));
        assert_eq!(rig.provider.breaks(), []);
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn an_overflow_in_any_wording_is_got_past_and_teaches_the_window() {
    use Wording::*;
    let pleat = Pleat::start().await;
    let wordings = [
        Anthropic, Bedrock, OpenAi, OpenRouter, Gemini, LlamaCpp, Glm, Kimi, Qwen,
    ];
    for (wording, mode) in wordings
        .into_iter()
        .zip(Protocol::modes().chain(Protocol::modes()))
    {
        println!("{wording:?}");
        let mut rig = begun_with(
            &pleat,
            mode,
            Options::new().window(12_000).wording(wording),
            15,
        );
        for _ in 0..8 {
            rig.work(1).await;
            add_steps(&mut rig, 3, 2000);
        }
        assert_eq!(rig.provider.rejections().len(), 1);
        if ![Bedrock, OpenAi, Glm].contains(&wording) {
            assert_says(
                &answer(&mut rig, "acp_status", json!({})).await,
                " of 12k tokens",
            );
        }
    }
}

#[tokio::test]
async fn an_overflow_stands_over_a_window_that_was_set_too_large() {
    let pleat = with_window(200_000).await;
    for options in [
        Options::new().window(12_000),
        Options::new().max_body_bytes(60_000),
    ] {
        let mut rig = begun_with(&pleat, ANY, options, 60);
        rig.work(1).await;
        let refused = rig.provider.rejections().len();
        rig.work(3).await;
        assert!(refused > 0 && rig.provider.rejections().len() == refused);
    }
}

#[tokio::test]
async fn output_that_counts_against_the_window_is_learnt_from_one_overflow() {
    let pleat = Pleat::start().await;
    for (wording, asked) in [Wording::Anthropic, Wording::Glm]
        .into_iter()
        .flat_map(|wording| [(wording, 38_000), (wording, 18_000)])
    {
        println!("{wording:?}, {asked}");
        let window = asked + 10_000;
        let options = Options::new()
            .window(window)
            .wording(wording)
            .dialect(Dialect::OutputInWindow);
        let mut rig = begun_with(&pleat, ANY, options, 12);
        rig.client = rig.client.clone().field("max_tokens", asked);
        for _ in 0..12 {
            rig.work(1).await;
            add_steps(&mut rig, 1, 2000);
        }
        assert_eq!(rig.provider.rejections().len(), 1);
    }
}

#[tokio::test]
async fn a_result_larger_than_the_window_is_clipped_and_can_still_be_searched() {
    for (pleat, refusals) in [
        (with_window(16_000).await, 0..1),
        (Pleat::start().await, 1..5),
    ] {
        for mode in Protocol::modes() {
            let mut rig = begun_with(&pleat, mode, Options::new().window(16_000), 2);
            let half = Generator::new(1).log(50_000);
            super::add_step(
                &mut rig,
                format!("The head.\n{half}\nThe needle is 7741.\n{half}\nThe tail."),
            );
            assert_says(&rig.step().await.text, "shortened");
            let prompt = rig.provider.last_prompt();
            for needle in ["The head.", "decompress m00004", "The tail."] {
                assert!(prompt.contains(needle), "{needle}");
            }
            assert_says(
                &answer(&mut rig, "search_context", json!({"query": "needle"})).await,
                "The needle is 7741.",
            );
            assert!(rig.provider.last_prompt().extends(&prompt));
            assert!(refusals.contains(&rig.provider.rejections().len()));
        }
    }
}

#[tokio::test]
async fn parallel_giant_results_share_the_room_and_a_small_one_is_spared() {
    let pleat = with_window(8000).await;
    for protocol in Protocol::ALL {
        let mut rig = begun_with(&pleat, (protocol, true), Options::new().window(8000), 0);
        let reply = (0..12).fold(Reply::new(), |reply, file| {
            reply.call("read", json!({"path": file}))
        });
        rig.provider.play([reply, Rig::next_step()]);
        rig.client.send().await.unwrap();
        let giants =
            (0..11).map(|seed| format!("file-{seed}\n{}", Generator::new(seed).source(12_000)));
        rig.client.results(giants.chain(["No such file.".into()]));
        rig.step().await;
        let prompt = rig.provider.last_prompt();
        assert!((0..11).all(|seed| prompt.contains(&format!("file-{seed}\n"))));
        assert_eq!(prompt.last_results()[11].text, "No such file.");
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn protected_content_that_overflows_alone_gets_the_upstreams_error() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = begun_with(
            &pleat,
            mode,
            Options::new().window(8000).wording(Wording::Anthropic),
            3,
        );
        rig.client.assistant("Done.", &[]);
        let failure = rig
            .client
            .ask(&"Read all of this. ".repeat(4000))
            .await
            .unwrap_err();
        assert_eq!(failure.status(), Some(400));
        assert_says(&failure.to_string(), "prompt is too long");
    }
}
