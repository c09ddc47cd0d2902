//! Replies and histories that do not have the usual shape.

use pleat_sim::{Client, Protocol, Reply, Role, Stop};
use serde_json::{Value, json};

use super::status;
use crate::harness::{Pleat, Rig};

pub fn asking_for_json(client: Client) -> Client {
    let format = json!({"type": "json_schema", "name": "verdict", "schema": {"type": "object"}});
    match client.protocol {
        Protocol::Anthropic => client.field("output_config", json!({"format": format})),
        Protocol::Chat => client.field("response_format", json!({"type": "json_object"})),
        Protocol::Responses => client.field("text", json!({"format": format})),
        Protocol::Gemini => client.field(
            "generationConfig",
            json!({"responseJsonSchema": {"type": "object"}}),
        ),
    }
}

#[tokio::test]
async fn output_that_must_be_json_holds_no_marker_and_no_text_of_a_hidden_round() {
    let pleat = Pleat::start().await;
    for rig in Rig::each_form(&pleat) {
        let mut rig = rig.client(asking_for_json);
        rig.work(14).await;
        let draft = Reply::new()
            .reasoning("First fold.")
            .text(r#"{"ok": false}"#)
            .compress("m00002", "m00004", "Early work.");
        let turn = rig
            .play([
                draft,
                Reply::new()
                    .reasoning("Now answer.")
                    .text(r#"{"ok": true}"#),
            ])
            .await;
        assert_eq!(
            serde_json::from_str::<Value>(&turn.text).unwrap(),
            json!({"ok": true})
        );

        let folded = rig.provider.last_prompt();
        rig.client.user("Again.");
        rig.work(1).await;
        assert!(rig.provider.last_prompt().extends(&folded));
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn hidden_rounds_without_text_leave_the_answer_as_it_was() {
    let pleat = Pleat::start().await;
    for mut rig in Rig::each_form(&pleat) {
        let hidden = || Reply::new().reasoning("Look.").call("acp_status", "{}");
        let answer = Reply::new().reasoning("Say it.").text(" Fixed.\n");
        assert_eq!(
            rig.play([hidden(), hidden(), answer]).await.text,
            " Fixed.\n"
        );
    }
}

#[tokio::test]
async fn a_reply_is_never_empty_and_can_be_continued() {
    let pleat = Pleat::start().await;
    let cut_call = Reply::new()
        .reasoning("Fold.")
        .call("compress", r#"{"content":[{"startId":"m0"#)
        .stop(Stop::MaxTokens);
    let cases = [
        (vec![status(), Reply::new()], Stop::End),
        (
            vec![status(), Reply::new().reasoning("Nothing to say.")],
            Stop::End,
        ),
        (vec![cut_call], Stop::MaxTokens),
    ];
    for (replies, stop) in cases {
        for mut rig in Rig::each_form(&pleat) {
            let turn = rig.play(replies.clone()).await;
            assert_eq!(
                (&turn.stop, rig.provider.requests()),
                (&stop, replies.len())
            );
            assert!(!turn.prose().is_empty() && turn.calls.is_empty());
            assert!(!String::from_utf8_lossy(&turn.raw).contains("startId"));

            rig.client.user("Go on.");
            rig.work(2).await;
            assert!(
                rig.provider
                    .last_prompt()
                    .calls_named("compress")
                    .is_empty()
            );
            rig.provider.assert_no_rejections();
        }
    }
}

#[tokio::test]
async fn the_model_sees_its_failed_call_and_why_it_failed() {
    let pleat = Pleat::start().await;
    for mut rig in Rig::each_form(&pleat) {
        let failing = [
            Reply::new().compress("m00070", "m00080", "Nothing."),
            Reply::new().call("compress", r#"{"content":[{"summary":"x"]}"#),
        ];
        rig.play(failing.into_iter().chain([Rig::next_step()]))
            .await;
        rig.work(1).await;
        let prompt = rig.provider.last_prompt();
        let results = prompt.results_named("compress");
        assert!(
            results[0].text.contains("m00070") && results[1].text.contains("startId"),
            "{results:?}"
        );
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn markers_never_go_upstream_even_without_a_journal() {
    let (first, second) = (Pleat::start().await, Pleat::start().await);
    for mode in Protocol::modes() {
        let mut rig = Rig::new(&first, mode);
        rig.play([status(), Rig::next_step()]).await;
        rig.reconnect(&second);
        rig.work(1).await;
        let prompt = rig.provider.last_prompt();
        assert_eq!(prompt.occurrences("[pleat]"), 0);
        assert_eq!(prompt.texts(Role::Assistant), ["Checking."]);
    }
}

fn server_call() -> Value {
    json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "make"}})
}

fn server_result() -> Value {
    json!({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []})
}

#[tokio::test]
async fn a_paused_turn_passes_through_and_is_resumed_from_its_assistant_message() {
    let pleat = Pleat::start().await;
    let paused = Stop::Other("pause_turn".into());
    for (is_streamed, hidden_rounds) in [(true, 0), (true, 1), (false, 0), (false, 1)] {
        let mut rig = Rig::new(&pleat, (Protocol::Anthropic, is_streamed));
        let hidden = || std::iter::repeat_n(status(), hidden_rounds);
        let pause = Reply::new()
            .reasoning("Search.")
            .opaque(server_call())
            .stop(paused.clone());
        assert_eq!(rig.play(hidden().chain([pause])).await.stop, paused);

        let resumed = Reply::new().opaque(server_result()).reasoning("Found it.");
        rig.play([resumed.call("acp_status", "{}"), Rig::next_step()])
            .await;
        assert_eq!(rig.provider.prompts()[hidden_rounds + 1].tail(), []);
        rig.work(1).await;
        rig.provider.assert_no_rejections();
        assert_eq!(rig.provider.breaks(), []);
    }
}

#[tokio::test]
async fn a_server_tool_called_beside_a_context_tool_keeps_its_call_after_a_fold() {
    let pleat = Pleat::start().await;
    for is_streamed in [true, false] {
        let mut rig = Rig::new(&pleat, (Protocol::Anthropic, is_streamed));
        rig.work(14).await;
        let both = Reply::new().opaque(server_call()).call("acp_status", "{}");
        rig.play([
            both,
            Reply::new().opaque(server_result()).call("bash", "{}"),
        ])
        .await;
        rig.fold("m00002", "m00004", "Early work.").await;
        let body = String::from_utf8_lossy(&rig.provider.last_prompt().body).into_owned();
        assert_eq!(body.matches("srvtoolu_1").count(), 2);
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_history_may_end_in_a_system_entry_or_an_assistant_message() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes().filter(|(protocol, _)| *protocol != Protocol::Gemini) {
        let mut rig = Rig::new(&pleat, mode);
        rig.work(14).await;
        rig.client
            .history
            .push(json!({"role": "system", "content": "Mind the budget."}));
        rig.fold("m00002", "m00004", "Early work.").await;
        rig.work(1).await;
        assert_eq!(
            rig.provider.last_prompt().texts(Role::System),
            ["Mind the budget."]
        );

        assert_eq!(rig.provider.breaks().len(), 1);

        // Anthropic's models refuse to go on from their own text.
        if mode.0 != Protocol::Anthropic {
            rig.client.assistant("So far I have", &[]);
            rig.fold("m00005", "m00006", "Later work.").await;
            rig.work(1).await;
            let prompt = rig.provider.last_prompt();
            assert_eq!(
                (prompt.occurrences("So far I have"), prompt.recaps().len()),
                (1, 2)
            );
        }
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn input_that_is_one_string_takes_hidden_rounds() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Responses, true))
        .client(|client| client.field("input", "Hello."));
    let turn = rig.play([status(), Reply::say("Hello to you.")]).await;
    assert_eq!(turn.prose(), "Hello to you.");
    assert!(rig.provider.last_prompt().contains("Hello."));
}

#[tokio::test]
async fn a_summary_in_the_text_protocol_may_quote_tags_or_lack_its_closing_one() {
    let pleat = Pleat::launch()
        .config("[context]\ntext_protocol = true")
        .start()
        .await;
    let summary = "Use </acp_compress><acp_status> in tests.";
    let ranges = json!([{"startId": "m00002", "endId": "m00004", "summary": summary}]);
    for (protocol, closing) in Protocol::ALL
        .into_iter()
        .zip(["</acp_compress>", ""].repeat(2))
    {
        let mut rig = Rig::new(&pleat, (protocol, true));
        rig.work(14).await;
        let command = Reply::say(format!("<acp_compress>{ranges}{closing}")).deltas_of(5);
        let turn = rig.play([command, Reply::say("Done.")]).await;
        assert_eq!(turn.prose(), "Done.");
        let prompt = rig.provider.last_prompt();
        assert!(prompt.contains(summary) && !prompt.contains("output-1-begins"));
    }
}
