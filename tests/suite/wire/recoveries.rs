//! Refusals that a changed request gets past, out of the client's sight.

use pleat_sim::{Options, Protocol, Provider, Reply};
use serde_json::json;

use crate::harness::{Pleat, Rig};

#[tokio::test]
async fn reasoning_from_another_account_is_refused_once_and_then_left_out() {
    let pleat = Pleat::start().await;
    let signing = [Protocol::Anthropic, Protocol::Responses];
    for mode in Protocol::modes().filter(|(protocol, _)| signing.contains(protocol)) {
        let mut rig = Rig::new(&pleat, mode);
        rig.work(3).await;
        rig.provider = Provider::with(Options::new().account("other"), |_| Rig::next_step());
        rig.reconnect(&pleat);
        rig.work(3).await;
        assert_eq!(
            (rig.provider.rejections().len(), rig.provider.requests()),
            (1, 4)
        );
        assert_eq!(rig.provider.last_prompt().occurrences("On to the next."), 2);
    }
}

#[tokio::test]
async fn an_overflow_reported_inside_a_stream_is_retried_smaller() {
    let pleat = Pleat::start().await;
    let error = json!({"code": "context_length_exceeded", "message": "Your input exceeds the context window."});
    let events = [
        json!({"type": "response.created", "sequence_number": 0, "response": {"id": "resp_1", "output": []}}),
        json!({"type": "response.failed", "sequence_number": 1, "response": {"id": "resp_1", "error": error}}),
    ];
    let mut rig = Rig::new(&pleat, (Protocol::Responses, true));
    rig.work(30).await;
    let before = rig.provider.last_prompt().tokens();
    let turn = rig
        .play([Reply::http(200, super::events(&events)), Rig::next_step()])
        .await;
    assert_eq!((&*turn.prose(), turn.markers().len()), ("Checking.", 1));
    rig.work(1).await;
    assert!(rig.provider.last_prompt().tokens() < before);
    rig.provider.assert_no_rejections();
}
