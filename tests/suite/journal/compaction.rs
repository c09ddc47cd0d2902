//! After the client compacts its history, all that came before can still be searched and opened.

use pleat_sim::{Client, Protocol, Reply};
use serde_json::json;

use super::*;

const DIGEST: &str = "The release build was checked nine times, and each check passed";

/// Asks for a summary as this protocol's agents do, and begins a new history with it.
async fn compact(rig: &mut Rig) {
    let mut asking = match rig.client.protocol {
        Protocol::Responses => {
            let metadata = r#"{"request_kind":"compaction"}"#;
            rig.client.clone().header("x-codex-turn-metadata", metadata)
        }
        Protocol::Anthropic => rig.client.clone(),
        Protocol::Chat | Protocol::Gemini => rig.client.clone().tools(&[]),
    };
    let answer = format!("<analysis>Let me think.</analysis><summary>{DIGEST}.</summary>");
    rig.provider.play([Reply::say(answer)]);
    asking
        .ask("CRITICAL: Respond with TEXT ONLY.")
        .await
        .unwrap();
    begin_anew(&mut rig.client);
}

fn begin_anew(client: &mut Client) {
    client.history.clear();
    client.user(&format!(
        "This goes on from earlier. Summary: {DIGEST}.\nContinue."
    ));
}

async fn finds(rig: &mut Rig, output: usize) -> bool {
    let query = json!({"query": format!("output-{output}-begins"), "limit": 1});
    let found = answer_to(rig, "search_context", query).await;
    let Some(name) = found.lines().nth(1).and_then(|hit| hit.get(..6)) else {
        return false;
    };
    let opened = answer_to(rig, "decompress", json!({"blockId": name})).await;
    opened.contains(&rig.outputs[output])
}

#[tokio::test]
async fn what_came_before_two_compactions_and_a_restart_is_found_and_opened() {
    let mut pleat = launch().start().await;
    for (protocol, options) in servers() {
        let mut rig = folded(&pleat, protocol, options).await;
        let last = rig.outputs.len() - 1;
        compact(&mut rig).await;
        pleat.restart().await;
        rig.reconnect(&pleat);
        rig.work(9).await;
        assert!(!rig.provider.last_prompt().contains(SUMMARY));
        let status = answer_to(&mut rig, "acp_status", json!({})).await;
        let (start, end) = pleat_sim::ranges(&status).pop().unwrap();
        rig.fold(&start, &end, "New work.").await;
        compact(&mut rig).await;
        for output in [1, 6, last, last + 1] {
            assert!(finds(&mut rig, output).await, "output {output}");
        }
        let block = answer_to(&mut rig, "decompress", json!({"blockId": "b1"})).await;
        assert!(block.contains("output-1-begins"));
    }
}

#[tokio::test]
async fn a_summary_that_is_pasted_into_another_conversation_opens_nothing() {
    let pleat = launch().start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true))
        .client(|client| client.header("x-claude-code-session-id", "first"));
    rig.work(3).await;
    compact(&mut rig).await;
    assert!(finds(&mut rig, 1).await);
    rig.client.headers[0].1 = "second".into();
    begin_anew(&mut rig.client);
    assert!(!finds(&mut rig, 1).await);
}

#[tokio::test]
async fn a_conversation_that_was_never_folded_is_found_too_but_not_by_one_quoted_sentence() {
    const TASK: &str = "Make the release build pass on every one of the machines";
    let pleat = launch().start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Chat, true));
    rig.work(3).await;
    let summary =
        format!("{TASK}.\n{DIGEST}.\nNothing else is left to be done on this branch for now.");
    rig.provider.play([Reply::say(&summary)]);
    let mut asking = rig.client.clone().tools(&[]);
    let sent = asking.user("Sum it up.").body().to_string();
    asking.send().await.unwrap();
    assert_eq!(rig.provider.last_prompt().body, sent);
    for (opener, is_found) in [(TASK, false), (&summary, true)] {
        rig.client.history.clear();
        rig.client.user(opener);
        assert_eq!(finds(&mut rig, 1).await, is_found);
    }
}
