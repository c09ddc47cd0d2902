//! Requests that are not turns: they may read the live view, and they write nothing.

use pleat_sim::{Client, Options, Protocol, Reply};
use serde_json::json;

use super::*;

const QUESTION: &str = "What has happened so far?";

/// The ways in which agents on this protocol ask for a summary or a suggestion.
fn asides(client: &Client) -> Vec<Client> {
    // Reasoning can be bound to the tools that it was made with.
    let mut bare = client.clone().tools(&[]);
    bare.drop_thinking();
    let opencode = bare.clone().header("user-agent", "opencode/1.19.5");
    let mut asides = vec![(opencode, ""), (bare, "")];
    match client.protocol {
        Protocol::Anthropic => asides.extend(
            ["CRITICAL: Respond with TEXT ONLY. ", "[SUGGESTION MODE: "]
                .map(|opener| (client.clone(), opener)),
        ),
        Protocol::Responses => {
            let metadata = r#"{"request_kind":"compaction"}"#;
            asides.push((client.clone().header("x-codex-turn-metadata", metadata), ""));
        }
        Protocol::Chat | Protocol::Gemini => {}
    }
    let asked = asides.into_iter().map(|(mut aside, opener)| {
        aside.user(&format!("{opener}{QUESTION}"));
        aside
    });
    asked.collect()
}

#[tokio::test]
async fn summaries_and_suggestions_get_the_live_view_and_no_nudge_and_leave_no_trace() {
    let settings = "[context]\nrecent_tokens = 1\nmin_fold_tokens = 6000";
    let pleat = Pleat::launch().on_sqlite().config(settings).start().await;
    let store = open_store(&pleat.launch);
    for protocol in Protocol::ALL {
        let mut rig = folded(&pleat, protocol, Options::new()).await;
        rig.provider.play([Rig::next_step()]);
        rig.client.send().await.unwrap();
        rig.client.results(["a long log\n".repeat(4000)]);
        rig.play([Reply::say("That was long.")]).await;
        let mut next = rig.client.clone();
        let before = peek(&rig, next.user("Go on.")).await;
        assert!(before.fresh_nudge().is_some());

        for mut aside in asides(&rig.client) {
            rig.provider.play([Reply::say("A summary.")]);
            assert_eq!(aside.send().await.unwrap().text, "A summary.");
            let prompt = rig.provider.last_prompt();
            assert!(prompt.contains(SUMMARY) && !prompt.contains("output-1-begins"));
            assert_eq!(prompt.fresh_nudge(), None);
        }
        assert_eq!(peek(&rig, &next).await.body, before.body);
        rig.client = next;
        // It has a hidden round, so it is stored, with all before it, when it ends.
        answer_to(&mut rig, "acp_status", json!({})).await;
        rig.provider.assert_no_rejections();
    }
    let traces = format!(
        "SELECT count(*) FROM parts WHERE instr(content, '{QUESTION}') OR instr(content, 'A summary.')"
    );
    assert_eq!(count(&store, &traces), 0);
    assert_eq!(count(&store, "SELECT count(*) FROM conversations"), 4);
}

#[tokio::test]
async fn title_and_routing_requests_go_out_as_they_came() {
    let pleat = launch().on_sqlite().start().await;
    for protocol in Protocol::ALL {
        let mut rig = folded(&pleat, protocol, Options::new()).await;
        let mut title = rig.client.clone().tools(&[]).system("Name this chat.");
        title.truncate(1);
        let (field, format) = match protocol {
            Protocol::Anthropic => (
                "output_config",
                json!({"format": {"type": "json_schema", "schema": {}}}),
            ),
            Protocol::Chat => ("response_format", json!({"type": "json_object"})),
            Protocol::Responses => ("text", json!({"format": {"type": "json_object"}})),
            Protocol::Gemini => (
                "generationConfig",
                json!({"responseMimeType": "application/json"}),
            ),
        };
        let routing = title.clone().streaming(false).field(field, format);
        for mut client in [title, routing] {
            let sent = client.body().to_string();
            rig.provider.play([Reply::say("{}")]);
            client.send().await.unwrap();
            assert_eq!(rig.provider.last_prompt().body, sent);
        }
        answer_to(&mut rig, "acp_status", json!({})).await;
    }
    let store = open_store(&pleat.launch);
    assert_eq!(count(&store, "SELECT count(*) FROM conversations"), 4);
}

#[tokio::test]
async fn a_token_count_measures_the_folded_view() {
    let pleat = launch().start().await;
    for protocol in [Protocol::Anthropic, Protocol::Gemini] {
        let rig = folded(&pleat, protocol, Options::new()).await;
        let counted = rig.client.count_tokens().await.unwrap();
        assert_folded(&rig.provider.last_prompt());
        assert_eq!(counted, peek(&rig, &rig.client).await.tokens());
    }
}
