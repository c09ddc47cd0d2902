//! A saving reads the same on a run's last line and in the list.

use pleat_sim::{Client, Protocol, Provider, Reply};
use serde_json::json;

use super::Machine;
use crate::harness::eventually;

/// The end of the last line of a run with one turn on each of `models`, in which the model gives `replies`.
async fn estimate(models: &[&str], replies: &[Reply]) -> String {
    let provider = Provider::start(|_| Reply::say("Done."));
    let machine = Machine::new().env("ANTHROPIC_BASE_URL", &provider.url());
    let run = machine.run(&["claude"]).await;
    for model in models {
        if !replies.is_empty() {
            provider.play(replies.to_vec());
        }
        let mut client = Client::new(Protocol::Anthropic, run.base_url()).model(model);
        let answer = client.ask(&format!("{model}, go. ").repeat(500)).await;
        assert_eq!(answer.is_ok(), replies.is_empty());
    }
    let line = run.end().await.1;
    let (_, words) = line.trim_end().split_once(". Estimate: ").expect(&line);
    eventually(&format!("the list says {words}"), async || {
        let list = machine.command(&["conversations", "list"]).output().await;
        let list = String::from_utf8(list.unwrap().stdout).unwrap();
        (list.ends_with(&format!(". Estimate: {words}.\n"))).then_some(())
    })
    .await;
    words.into()
}

#[tokio::test]
async fn a_saving_has_one_wording_which_says_what_has_no_price() {
    let (known, unknown) = ("claude-opus-5-6", "homemade");
    for (models, money) in [
        (&[known][..], "(under $0.01)"),
        (&[unknown], "(price unknown)"),
        (
            &[known, unknown],
            "(under $0.01; price unknown for 1 request)",
        ),
    ] {
        let words = estimate(models, &[]).await;
        let is_a_loss = words.starts_with("cost ") && words.ends_with(&format!("% more {money}"));
        assert!(is_a_loss, "{words}");
    }
}

#[tokio::test]
async fn a_run_whose_only_turn_failed_says_what_it_cost() {
    let status = Reply::new().call("acp_status", json!({}));
    let words = estimate(&["claude-opus-5-6"], &[status, Reply::error(401)]).await;
    assert!(words.starts_with("cost more ($0.0"), "{words}");
}
