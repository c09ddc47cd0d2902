//! Swapping adapters under live traffic: candidates, baselines, roll-back and shadows.

use pleat_sim::{Protocol, Provider, Reply};
use serde_json::{Value, json};

use crate::harness::{Component, Pleat, Rig, greeter};

/// Reads the same requests as the built-in, but finds no cache reads in a response.
fn miscounting() -> Component {
    Component::built("anthropic").patched("cache_read_input_tokens", "cache_read_wrong_tokens")
}

/// Declares pleat's tools wrongly, which its referee stops. A request without tools gets none.
fn misdeclaring() -> Component {
    Component::built("anthropic").patched(r#","input_schema":"#, r#","input_scheme":"#)
}

async fn succeed(pleat: &Pleat, provider: &Provider) -> String {
    let turn = pleat.caller(provider).tools(&[]).send().await.unwrap();
    turn.header("x-pleat-adapter").unwrap().to_owned()
}

#[tokio::test]
async fn a_header_sends_one_request_through_a_candidate() {
    let (pleat, provider) = (Pleat::start().await, greeter());
    let candidate = Component::built("anthropic").edition('a');
    pleat.install("next", &candidate).await;
    let turn = pleat
        .caller(&provider)
        .header("x-pleat-adapter", "next")
        .send()
        .await
        .unwrap();
    assert_eq!(
        turn.header("x-pleat-adapter").unwrap(),
        format!("next@{}", candidate.digest())
    );
    assert!(provider.last_prompt().declares("compress"));
    assert_eq!(provider.last_prompt().header("x-pleat-adapter"), None);
    assert!(pleat.answerer(&provider).await.starts_with("anthropic@"));

    let unknown = pleat
        .caller(&provider)
        .header("x-pleat-adapter", "nxet")
        .send()
        .await
        .unwrap_err();
    assert_eq!(unknown.status(), Some(400));
    assert!(
        ["nxet", "next", "anthropic"]
            .iter()
            .all(|name| unknown.to_string().contains(name))
    );
}

#[tokio::test]
async fn bypass_and_passthrough_give_the_untouched_baseline() {
    let provider = greeter();
    let (pleat, passing) = (
        Pleat::start().await,
        Pleat::launch().args(["--passthrough"]).start().await,
    );
    let mut direct = pleat.caller(&provider);
    direct.base_url = provider.url();
    direct.send().await.unwrap();
    let baseline = provider.last_prompt().body.clone();
    for mut client in [
        pleat.caller(&provider).header("x-pleat-bypass", "1"),
        passing.caller(&provider),
    ] {
        assert_eq!(client.send().await.unwrap().header("x-pleat-adapter"), None);
        assert_eq!(provider.last_prompt().body, baseline);
    }
}

#[tokio::test]
async fn a_new_version_that_keeps_failing_is_rolled_back() {
    let (pleat, provider) = (Pleat::start().await, greeter());
    let good = Component::built("anthropic").edition('a');
    let (untried, bad) = (good.clone().edition('b'), misdeclaring());
    pleat.install("anthropic", &good).await;
    pleat.answerer(&provider).await;
    pleat.install("anthropic", &untried).await;
    pleat.install("anthropic", &bad).await;
    let fail = async |times: usize| {
        for _ in 0..times {
            let failure = pleat.caller(&provider).send().await.unwrap_err();
            assert_eq!(failure.status(), Some(502));
        }
    };

    fail(2).await;
    assert_eq!(
        succeed(&pleat, &provider).await,
        format!("anthropic@{}", bad.digest())
    );
    pleat
        .adapter_when("anthropic", |adapter| adapter["successes"] == 1)
        .await;
    fail(3).await;
    assert_eq!(
        pleat.answerer(&provider).await,
        format!("anthropic@{}", good.digest())
    );
    pleat.wait_for_log("rolled back").await;

    // Looking at the folder again must not bring the bad version back.
    pleat
        .install("bystander", &Component::built("hostile"))
        .await;
    let report = pleat.adapter("anthropic").await;
    assert_eq!(
        (&report["health"], &report["digest"]),
        (&json!("stale"), &json!(good.digest()))
    );
    assert!(
        report["last_error"]
            .as_str()
            .unwrap()
            .contains("input_schema")
    );
    pleat.install("anthropic", &untried).await;
}

#[tokio::test]
async fn a_version_that_has_proved_itself_is_not_rolled_back() {
    let pleat = Pleat::launch()
        .config("[adapters]\nprobation_requests = 2")
        .start()
        .await;
    let (proved, provider) = (misdeclaring(), greeter());
    pleat.install("anthropic", &proved).await;
    succeed(&pleat, &provider).await;
    succeed(&pleat, &provider).await;
    pleat
        .adapter_when("anthropic", |adapter| adapter["successes"] == 2)
        .await;
    for _ in 0..4 {
        pleat.caller(&provider).send().await.unwrap_err();
    }
    let report = pleat.adapter("anthropic").await;
    assert_eq!(
        (&report["health"], &report["digest"]),
        (&json!("failing"), &json!(proved.digest()))
    );
}

#[tokio::test]
async fn shadows_report_their_differences_and_change_nothing() {
    let pleat = Pleat::launch()
        .config("[adapters.shadows]\nwrong = \"anthropic\"\nbroken = \"anthropic\"")
        .start()
        .await;
    pleat
        .install(
            "anthropic.shadow",
            &Component::built("anthropic").edition('a'),
        )
        .await;
    pleat.install("wrong", &miscounting()).await;
    assert_eq!(
        pleat.install("broken", &Component::built("hostile")).await["routes"],
        json!([])
    );

    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true));
    rig.work(2).await;
    let turn = rig
        .play([
            Reply::say("Private words.").call("acp_status", "{}"),
            Rig::next_step(),
        ])
        .await;
    assert!(
        turn.header("x-pleat-adapter")
            .unwrap()
            .starts_with("anthropic@")
    );
    assert_eq!(rig.provider.requests(), 4);

    let shadow = async |name: &str| -> Value {
        pleat
            .adapter_when(name, |adapter| adapter["shadow"]["compared"] == 3)
            .await["shadow"]
            .take()
    };
    assert_eq!(shadow("anthropic.shadow").await["differences"], json!([]));
    let wrong = shadow("wrong").await["differences"].to_string();
    assert!(
        wrong.contains(".usage.cache_read_tokens is 0 instead of"),
        "{wrong}"
    );
    assert!(!wrong.contains("Private"));
    let broken = shadow("broken").await;
    assert_eq!(broken["differed"], 3);
    assert!(
        broken["differences"][0]
            .as_str()
            .unwrap()
            .contains("only the candidate failed")
    );
}

#[tokio::test]
async fn a_swap_in_the_middle_of_a_conversation_keeps_its_folds() {
    // Under a referee, the built-in's reading would be the one that counts.
    let settings = "[adapters]\nunrefereed = [\"anthropic\"]";
    let pleat = Pleat::launch().config(settings).start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true));
    rig.work(4).await;
    rig.play([Reply::say("Shall I go on?")]).await;
    rig.client
        .user("Yes. <system-reminder>It is late.</system-reminder>");
    rig.work(20).await;
    rig.fold("m00002", "m00010", "Seven checks passed.").await;

    // This version knows no reminders, so it gives a message inside the fold another identity.
    let edition = Component::built("anthropic").patched("</system-reminder>", "</system-REMINDER>");
    pleat.install("anthropic", &edition).await;
    let turn = rig
        .play([
            Reply::new().call("decompress", json!({"blockId": "b1"})),
            Rig::next_step(),
        ])
        .await;
    assert!(
        turn.header("x-pleat-adapter")
            .unwrap()
            .ends_with(&edition.digest())
    );
    let prompt = rig.provider.last_prompt();
    assert!(prompt.recaps()[0].contains("Seven checks passed."));
    assert!(
        prompt
            .last_result("decompress")
            .unwrap()
            .text
            .contains(&rig.outputs[3])
    );
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn a_running_proxy_gains_a_protocol_from_a_file() {
    // A pin that nothing matches keeps the built-in out.
    let pleat = Pleat::launch()
        .config(&format!("[adapters.pins]\ngemini = \"{}\"", "0".repeat(64)))
        .start()
        .await;
    let mut rig = Rig::new(&pleat, (Protocol::Gemini, true));
    assert_eq!(rig.step().await.header("x-pleat-adapter"), None);
    assert!(!rig.provider.last_prompt().declares("compress"));

    pleat.install("vertex", &Component::built("gemini")).await;
    rig.work(20).await;
    let turn = rig.fold("m00002", "m00008", "Seven checks passed.").await;
    assert!(
        turn.header("x-pleat-adapter")
            .unwrap()
            .starts_with("vertex@")
    );
    assert!(rig.provider.last_prompt().contains("Seven checks passed."));
    assert!(!rig.provider.last_prompt().contains("output-3-begins"));
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn a_file_brings_a_route_of_its_own() {
    let pleat = Pleat::start().await;
    let renamed = Component::built("gemini").patched(":generateContent", ":generateAnswers");
    let routes = pleat.install("answers", &renamed).await["routes"].take();
    assert_eq!(routes, json!([":generateAnswers"]));

    // The simulator has no such method, so it only notes what it was sent.
    let mut rig = Rig::new(&pleat, (Protocol::Gemini, false));
    rig.step().await;
    let body = rig.client.body().to_string();
    let _ = rig
        .client
        .post("/v1beta/models/gemini:generateAnswers", body)
        .await;
    let sent = rig.provider.echoes().pop().unwrap().body;
    assert!(String::from_utf8_lossy(&sent).contains("acp_context_recap"));
}
