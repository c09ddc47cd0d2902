//! `/_pleat/metrics`, against what the provider counted.

use pleat_sim::{At, Gate, Protocol, Reply};

use crate::harness::{Pleat, Rig, eventually};

async fn scrape(pleat: &Pleat) -> String {
    String::from_utf8(pleat.get("/_pleat/metrics").await.body().to_vec()).unwrap()
}

/// A request is counted just after the client has its last byte.
async fn wait_for(pleat: &Pleat, line: &str) {
    let has_line = async || scrape(pleat).await.lines().any(|found| found == line);
    eventually(line, async || has_line().await.then_some(())).await;
}

#[tokio::test]
async fn metrics_count_each_outcome_and_name_nothing_from_a_request() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true));
    rig.work(16).await;
    rig.fold("m00002", "m00006", "Five checks passed.").await;
    let usage = rig.provider.total_usage();

    rig.provider
        .play([Reply::error(401), Reply::say("Passed by.")]);
    rig.client.send().await.unwrap_err();
    let mut bypassing = rig.client.clone().header("x-pleat-bypass", "1");
    bypassing.history.truncate(1);
    bypassing.send().await.unwrap();
    wait_for(&pleat, "pleat_streams_in_flight 0").await;
    let gate = Gate::new();
    rig.provider
        .play([Reply::say("Never finished.").hold(At::Ending, &gate)]);
    let mut stream = rig.client.start().await.unwrap();
    assert!(stream.until_text("Never").await);
    wait_for(&pleat, "pleat_streams_in_flight 1").await;
    drop(stream);
    wait_for(&pleat, "pleat_streams_in_flight 0").await;

    let text = scrape(&pleat).await;
    for (series, value) in [
        (
            r#"requests_total{adapter="anthropic",outcome="completed"}"#,
            17,
        ),
        (r#"requests_total{adapter="anthropic",outcome="failed"}"#, 1),
        (
            r#"requests_total{adapter="anthropic",outcome="abandoned"}"#,
            1,
        ),
        (r#"requests_total{adapter="none",outcome="not_folded"}"#, 1),
        (r#"request_duration_seconds_count{adapter="anthropic"}"#, 19),
        (r#"rounds_total{adapter="anthropic"}"#, 18),
        (r#"folds_total{adapter="anthropic"}"#, 1),
        (
            r#"tokens_total{adapter="anthropic",kind="input"}"#,
            usage.uncached,
        ),
        (
            r#"tokens_total{adapter="anthropic",kind="cache_read"}"#,
            usage.cache_read,
        ),
        (
            r#"tokens_total{adapter="anthropic",kind="cache_write"}"#,
            usage.cache_write,
        ),
        (
            r#"tokens_total{adapter="anthropic",kind="output"}"#,
            usage.output,
        ),
        (r#"adapter_health{adapter="gemini",health="ok"}"#, 1),
    ] {
        let line = format!("\npleat_{series} {value}\n");
        assert!(text.contains(&line), "{line} is not in {text}");
    }
    for private in [&rig.client.key, &rig.client.model, "127.0.0.1"] {
        assert!(!text.contains(private), "{private}");
    }
    let traffic = pleat.json("/_pleat/api/traffic").await;
    let reasons = traffic["not_folded"].as_object().unwrap();
    assert_eq!(reasons.values().collect::<Vec<_>>(), [1]);
}

#[tokio::test]
async fn each_line_of_the_log_names_its_request_its_tenant_and_its_conversation() {
    let mut pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Chat, true));
    for _ in 0..2 {
        rig.work(2).await;
        let listing = pleat.json("/_pleat/api/conversations").await;
        let conversation = listing["conversations"][0]["id"].as_str().unwrap();
        let log = pleat.settled_log().await;
        for id in 1..=2 {
            let names = format!("id={id} tenant=local conversation={conversation}");
            assert!(log.contains(&names), "no {names} in {log}");
        }
        pleat.restart().await;
        rig.reconnect(&pleat);
    }
}
