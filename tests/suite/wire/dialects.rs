//! Servers that imitate a provider, each through a fold and hidden rounds.

use pleat_sim::{CallIds, Client, Dialect, Options, Protocol, Quirk, Reply, Stop};
use serde_json::json;

use super::status;
use crate::harness::{Pleat, Rig, obedient};

/// A fold, look-ups, a mixed round with parallel calls, and a new user turn with another fold.
async fn exercise(mut rig: Rig) {
    rig.work(16).await;
    rig.fold("m00002", "m00004", "Early work, 折りたたみ.")
        .await;
    let search = status().call("search_context", json!({"query": "output-1-begins"}));
    let open = Reply::new()
        .text("Reading. ")
        .call("decompress", json!({"blockId": "b1"}));
    let mixed = Rig::next_step()
        .call("acp_status", "{}")
        .call("read", json!({"path": "é"}));
    let turn = rig.play([search, open, mixed]).await;
    assert_eq!(turn.call_names(), ["bash", "read"]);
    assert_eq!(turn.calls[1].json(), json!({"path": "é"}));
    rig.play([Reply::say("Fixed.")]).await;
    let prompt = rig.provider.last_prompt();
    assert_eq!(prompt.last_results().len(), 3);
    assert!(
        prompt.results_named("decompress")[0]
            .text
            .contains(&rig.outputs[1])
    );
    assert_eq!(
        rig.provider.breaks().len(),
        1,
        "{:?}",
        rig.provider.breaks()
    );

    rig.client.user("Now the tests.");
    rig.fold("m00005", "m00007", "Later work.").await;
    rig.work(1).await;
    let prompt = rig.provider.last_prompt();
    assert!(prompt.contains("折りたたみ") && !prompt.contains("output-4-begins"));
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn each_servers_own_rules_are_kept() {
    let pleat = Pleat::start().await;
    let servers = [
        (Protocol::Chat, Dialect::DeepSeek, "deepseek-chat"),
        (Protocol::Chat, Dialect::DeepSeek, "vendor/deepseek-v4"),
        (Protocol::Chat, Dialect::Kimi, "kimi-k3"),
        (Protocol::Chat, Dialect::Mistral, "devstral-latest"),
        (Protocol::Chat, Dialect::Qwen, "qwen3-coder"),
        (Protocol::Chat, Dialect::OpenRouter, "google/gemini-3-pro"),
        (Protocol::Chat, Dialect::StrictAlternation, "gemma-3"),
        (Protocol::Chat, Dialect::OnlyAutoToolChoice, "glm-5"),
        (Protocol::Gemini, Dialect::StrictAlternation, "gemini-sim"),
        (Protocol::Gemini, Dialect::Vertex, "gemini-sim"),
        (Protocol::Gemini, Dialect::RefusesCallIds, "gemini-sim"),
        (Protocol::Anthropic, Dialect::Kimi, "kimi-k3"),
        (Protocol::Anthropic, Dialect::DeepSeek, "deepseek-v4-pro"),
        (
            Protocol::Anthropic,
            Dialect::Bedrock,
            "us.anthropic.claude-opus-5-6-v1:0",
        ),
    ];
    for (protocol, dialect, model) in servers {
        for is_streamed in [true, false] {
            print!("{dialect:?} with {model}: ");
            let rig = Rig::with(
                &pleat,
                (protocol, is_streamed),
                Options::new().dialect(dialect),
            );
            exercise(rig.client(|client| client.model(model))).await;
        }
    }
}

#[tokio::test]
async fn the_settings_can_give_an_alias_its_traits() {
    let settings = "[models.house]\ntraits = [\"needs-reasoning\"]";
    let pleat = Pleat::launch().config(settings).start().await;
    for protocol in [Protocol::Anthropic, Protocol::Chat] {
        let rig = Rig::with(
            &pleat,
            (protocol, true),
            Options::new().dialect(Dialect::Kimi),
        );
        exercise(rig.client(|client| client.model("house"))).await;
    }
}

#[tokio::test]
async fn a_nudge_after_function_responses_passes_on_vertex() {
    let pleat = Pleat::launch()
        .args(["--context-window", "16000"])
        .start()
        .await;
    let mut rig = Rig::new(&pleat, (Protocol::Gemini, true)).client(Client::vertex);
    rig.provider.set_model(obedient);
    for _ in 0..30 {
        rig.step().await;
    }
    assert!(!rig.provider.last_prompt().recaps().is_empty());
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn each_oddity_of_a_stream_is_smoothed_out_where_pleat_has_work() {
    let pleat = Pleat::start().await;
    let others = [
        (Protocol::Responses, Quirk::EmptyCompletedOutput),
        (Protocol::Responses, Quirk::NoUsage),
        (Protocol::Chat, Quirk::NoUsage),
        (Protocol::Gemini, Quirk::NoUsage),
    ];
    for (protocol, quirk) in Quirk::CHAT
        .map(|quirk| (Protocol::Chat, quirk))
        .into_iter()
        .chain(others)
    {
        print!("{quirk:?}: ");
        let mut rig = Rig::with(&pleat, (protocol, true), Options::new().quirk(quirk));
        let mixed = Rig::next_step()
            .call("acp_status", "{}")
            .call("read", json!({"path": "é"}));
        for replies in [vec![mixed.clone()], vec![status(), mixed]] {
            let turn = rig.play(replies).await;
            assert_eq!(
                (turn.call_names(), &*turn.prose()),
                (vec!["bash", "read"], "Checking.")
            );
            assert_eq!(turn.calls[1].json(), json!({"path": "é"}));
        }
        let turn = rig.play([status(), Reply::say("Fixed.")]).await;
        assert_eq!(turn.prose(), "Fixed.");
        assert_eq!(rig.provider.breaks(), []);
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn call_ids_may_count_or_be_absent() {
    let pleat = Pleat::start().await;
    let counting = Protocol::ALL.map(|protocol| (protocol, CallIds::Counting));
    for (protocol, ids) in counting
        .into_iter()
        .chain([(Protocol::Gemini, CallIds::Absent)])
    {
        exercise(Rig::with(
            &pleat,
            (protocol, true),
            Options::new().call_ids(ids),
        ))
        .await;
    }
}

#[tokio::test]
async fn a_server_that_cannot_forbid_tools_still_gives_the_client_a_reply() {
    let pleat = Pleat::start().await;
    for dialect in [Dialect::IgnoresToolChoice, Dialect::OnlyAutoToolChoice] {
        for mode in Protocol::modes() {
            print!("{dialect:?}: ");
            let mut rig = Rig::with(&pleat, mode, Options::new().dialect(dialect));
            rig.provider.set_model(|_| status());
            let turn = rig.step().await;
            let accepted = rig.provider.requests() - rig.provider.refused();
            assert_eq!((accepted, &turn.stop), (10, &Stop::End));
            assert!(rig.provider.refused() <= 1);
            assert!(!turn.prose().is_empty() && turn.calls.is_empty());

            let refused = rig.provider.rejections().len();
            rig.client.user("Go on.");
            rig.work(2).await;
            assert_eq!(rig.provider.rejections().len(), refused);
        }
    }
}

#[tokio::test]
async fn a_delta_of_a_block_that_was_never_started_gets_its_start() {
    let pleat = Pleat::start().await;
    let usage = json!({"input_tokens": 9, "output_tokens": 1});
    let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage});
    let stream = super::events(&[
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_delta", "index": 3, "delta": {"type": "text_delta", "text": "Hello."}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]);
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true));
    let turn = rig.play([status(), Reply::http(200, stream)]).await;
    assert_eq!(turn.prose(), "Hello.");
}
