//! Requests that ask about a conversation without extending it.

use pleat_sim::{Protocol, Reply};
use serde_json::json;

use super::status;
use crate::harness::{Pleat, Rig};

async fn folded(pleat: &Pleat, mode: (Protocol, bool)) -> Rig {
    let mut rig = Rig::new(pleat, mode);
    rig.work(14).await;
    rig.fold("m00002", "m00004", "Early work.").await;
    rig
}

#[tokio::test]
async fn a_clients_compaction_sees_the_folds_and_leaves_no_trace() {
    let pleat = Pleat::start().await;
    for mode in [
        (Protocol::Anthropic, true),
        (Protocol::Anthropic, false),
        (Protocol::Responses, true),
    ] {
        let mut rig = folded(&pleat, mode).await;
        let before = rig.provider.last_prompt();
        let mut aside = rig.client.clone();
        if mode.0 == Protocol::Anthropic {
            aside.user("CRITICAL: Respond with TEXT ONLY");
            rig.provider.play([status(), Reply::say("The summary.")]);
        } else {
            // The upstream answers this one without running any tool.
            aside.history.push(json!({"type": "compaction_trigger"}));
            rig.provider.play([Reply::say("The summary.")]);
        }
        assert_eq!(aside.send().await.unwrap().text, "The summary.");
        assert!(rig.provider.last_prompt().extends(&before));

        rig.work(1).await;
        let after = rig.provider.last_prompt();
        assert!(after.extends(&before) && after.calls_named("acp_status").is_empty());
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_token_count_is_that_of_the_next_request() {
    let pleat = Pleat::start().await;
    for protocol in [Protocol::Anthropic, Protocol::Gemini] {
        let mut rig = folded(&pleat, (protocol, true)).await;
        let count = rig.client.count_tokens().await.unwrap();
        rig.work(1).await;
        assert_eq!(count, rig.provider.last_prompt().tokens());
    }
}
