//! Limits other than the model's window: the client's, and the upstream's on bytes and images.

use pleat_sim::{Generator, Objection, Options, Protocol, Reply, Wording, pdf};
use serde_json::json;

use crate::harness::{Pleat, Rig, obedient};

async fn status(rig: &mut Rig) -> String {
    rig.play([Reply::new().call("acp_status", "{}"), Rig::next_step()])
        .await;
    rig.provider
        .last_prompt()
        .last_result("acp_status")
        .unwrap()
        .text
        .clone()
}

async fn look(rig: &mut Rig, number: usize) {
    rig.client.send().await.unwrap();
    rig.client
        .results_with_image(&format!("screenshot-{number}-begins"));
}

#[tokio::test]
async fn old_images_are_set_aside_when_there_are_too_many_and_can_be_seen_again() {
    let pleat = Pleat::start().await;
    let unknown = Objection::When(|prompt| prompt.images() > 20);
    for protocol in Protocol::ALL {
        for options in [
            Options::new().max_media(20),
            Options::new().refuse(unknown.clone(), 400, "No."),
        ] {
            let mut rig = Rig::with(&pleat, (protocol, true), options);
            for number in 0..70 {
                look(&mut rig, number).await;
            }
            let prompt = rig.provider.last_prompt();
            assert!(prompt.contains("screenshot-0-begins") && prompt.images() > 0);
            assert!((1..=4).contains(&rig.provider.refused()));
            rig.play([
                Reply::new().call("decompress", json!({"blockId": "m2"})),
                Rig::next_step(),
            ])
            .await;
            let opened = rig.provider.last_prompt();
            assert!(
                opened
                    .last_result("decompress")
                    .unwrap()
                    .text
                    .contains("[image]")
            );
        }
    }
}

#[tokio::test]
async fn a_limit_on_bytes_is_relieved_and_leaves_the_window_as_it_was() {
    let pleat = Pleat::launch()
        .args(["--context-window", "200000"])
        .start()
        .await;
    for protocol in Protocol::ALL {
        let mut rig = Rig::with(
            &pleat,
            (protocol, true),
            Options::new().max_body_bytes(1_000_000),
        );
        for number in 0..13 {
            rig.client.send().await.unwrap();
            let text = format!("report-{number}-begins");
            rig.client
                .results_with_document(&text, &pdf(1, 150_000 + number));
        }
        rig.work(60).await;
        let prompt = rig.provider.last_prompt();
        assert!(prompt.contains("report-0-begins") && prompt.contains("output-0-begins"));
        assert!(status(&mut rig).await.contains("of 200k tokens"));
        assert_eq!(rig.provider.refused(), 1);
    }
}

#[tokio::test]
async fn an_overflow_is_got_past_in_any_wording() {
    let pleat = Pleat::start().await;
    for wording in [
        "prompt token count of {size} exceeds the limit of {window}",
        "The input ({size} tokens) is longer than the model's context length ({window} tokens).",
        "invalid params, context window exceeds limit (2013)",
        "Eingabe zu lang",
    ] {
        let options = Options::new()
            .window(12_000)
            .wording(Wording::Custom(wording));
        let mut rig = Rig::with(&pleat, (Protocol::Chat, true), options);
        rig.work(60).await;
        assert!((1..=6).contains(&rig.provider.refused()), "{wording}");
    }
}

#[tokio::test]
async fn the_context_stays_under_the_limit_at_which_the_client_would_compact() {
    let pleat = Pleat::launch()
        .config("[context]\nwindow = 1000000\nclient_limit = 12000")
        .start()
        .await;
    for protocol in Protocol::ALL {
        let mut rig = Rig::new(&pleat, (protocol, true));
        rig.work(50).await;
        assert!(
            rig.provider
                .prompts()
                .iter()
                .all(|prompt| prompt.tokens() < 12_000)
        );
    }
}

#[tokio::test]
async fn instructions_that_are_repeated_or_pile_up_do_not_fill_the_window() {
    let pleat = Pleat::launch()
        .args(["--context-window", "30000"])
        .start()
        .await;
    let skill = format!("Use tabs. {}", Generator::new(1).source(16_000));
    for protocol in [Protocol::Anthropic, Protocol::Responses] {
        let mut rig = Rig::with(&pleat, (protocol, true), Options::new().window(30_000))
            .client(|client| client.tools(&["bash", "skill"]));
        for number in 0..120 {
            if number % 10 == 0 {
                rig.provider
                    .play([Reply::new().call("skill", json!({"name": "style"}))]);
                rig.client.send().await.unwrap();
                rig.client.results([&skill]);
            }
            rig.provider.set_model(obedient);
            rig.step().await;
            assert!(rig.provider.last_prompt().contains("Use tabs."));
        }
        for number in 0..120 {
            let rule = Generator::new(number).source(2000);
            rig.client.instruct(&format!("rule-{number}-begins {rule}"));
            rig.step().await;
        }
        let prompt = rig.provider.last_prompt();
        assert!(prompt.contains("rule-115-begins") && !prompt.contains("rule-5-begins"));
        rig.provider.assert_no_rejections();
    }
}
