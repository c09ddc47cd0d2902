//! The loop: hidden rounds, folds and their replay, on each protocol, streamed and not.

use pleat_sim::{Cloud, Prompt, Protocol, Reply, Stop, ToolChoice};
use serde_json::json;

use crate::harness::{Pleat, Rig, obedient};

fn each_form(pleat: &Pleat) -> impl Iterator<Item = Rig> {
    Rig::each_form(pleat).chain(crate::bedrock::rigs(pleat))
}

#[tokio::test]
async fn a_fold_applies_from_the_next_round_and_can_be_opened_again() {
    let mut pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = Rig::new(&pleat, mode);
        rig.work(20).await;
        let before = rig.provider.last_prompt().tokens();
        rig.fold("m00002", "m00008", "The first seven checks passed.")
            .await;
        let after = rig.provider.last_prompt();
        assert!(after.tokens() < before - 2000);
        assert!(after.recaps()[0].contains("The first seven checks passed."));
        assert!(!after.contains("output-3-begins"));

        pleat.restart().await;
        rig.reconnect(&pleat);
        let search = Reply::new().call("search_context", json!({"query": "output-3-begins"}));
        rig.play([
            search,
            Reply::new().call("decompress", json!({"blockId": "b1"})),
            Rig::next_step(),
        ])
        .await;
        let last = rig.provider.last_prompt();
        assert!(last.extends(&after), "{:?}", last.divergence(&after));
        assert!(
            last.results_named("search_context")[0]
                .text
                .contains("m00005 (in b1) tool: bash(command: «make») → output-3-begins")
        );
        let opened = &last.last_result("decompress").unwrap().text;
        assert!(
            rig.outputs[..7]
                .iter()
                .all(|output| opened.contains(output))
        );
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_long_conversation_is_append_only_between_folds() {
    let pleat = Pleat::launch()
        .args(["--context-window", "60000"])
        .start()
        .await;
    for mut rig in each_form(&pleat) {
        let mut folds = 0;
        for step in 0..150 {
            rig.provider.set_model(move |prompt| {
                let is_curious = step % 20 == 7 && prompt.last_result("bash").is_some();
                match prompt.fresh_nudge() {
                    None if is_curious => Reply::new()
                        .reasoning("How full is it?")
                        .call("acp_status", "{}"),
                    _ => obedient(prompt),
                }
            });
            folds += rig.step().await.text.matches("[pleat] folded").count();
        }
        rig.provider.assert_no_rejections();
        assert!(folds >= 3);
        assert_eq!(
            rig.provider.breaks().len(),
            folds,
            "{:?}",
            rig.provider.breaks()
        );
        assert!(
            rig.provider
                .prompts()
                .iter()
                .all(|prompt| !prompt.contains("[pleat]"))
        );
    }
}

/// Words that stand in pleat's prompt and nowhere else.
const PROMPT: &str = "This conversation can be folded";

#[tokio::test]
async fn a_round_of_one_context_tool_shows_a_marker_and_is_asked_again() {
    let pleat = Pleat::start().await;
    let range =
        json!({"content": [{"startId": "m00002", "endId": "m00004", "summary": "Early work."}]});
    let calls = [
        ("compress", range, "b1"),
        ("acp_status", json!({}), "b1"),
        (
            "search_context",
            json!({"query": "output-1-begins"}),
            "m00003",
        ),
        ("decompress", json!({"blockId": "b1"}), "output-2-begins"),
        ("acp_context_recap", json!({"blockId": "b1"}), "Early work."),
    ];
    for mut rig in each_form(&pleat) {
        rig.work(14).await;
        for (tool, arguments, expected) in &calls {
            let before = rig.provider.requests();
            let turn = rig
                .play([Reply::new().call(tool, arguments), Rig::next_step()])
                .await;
            assert_eq!(rig.provider.requests(), before + 2, "{tool}");
            assert_eq!(
                (turn.markers().len(), &*turn.prose()),
                (1, "Checking."),
                "{tool}"
            );
            assert_eq!(turn.call_names(), ["bash"]);
            let asked = rig.provider.last_prompt();
            assert!(
                asked
                    .results_named(tool)
                    .last()
                    .unwrap()
                    .text
                    .contains(expected),
                "{tool}"
            );
        }
        for prompt in rig.provider.prompts() {
            assert_eq!(prompt.occurrences(PROMPT), 1);
            assert!(prompt.system_text().contains(PROMPT));
            assert_eq!(prompt.occurrences("[pleat]"), 0);
        }
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn blocks_stand_in_order_and_spent_calls_are_hidden() {
    let pleat = Pleat::start().await;
    let are_in_order = |prompt: &Prompt| {
        let places = ["First part.", "Second part."].map(|summary| {
            let text = prompt.text();
            text.find(&format!(":\n{summary}")).expect(summary)
        });
        places.is_sorted()
    };
    for mut rig in each_form(&pleat) {
        rig.work(18).await;
        rig.play([Reply::new().call("acp_status", "{}"), Rig::next_step()])
            .await;
        rig.fold("m00006", "m00008", "Second part.").await;
        rig.fold("m00002", "m00004", "First part.").await;
        let folded = rig.provider.last_prompt();
        assert!(are_in_order(&folded));
        assert!(folded.calls_named("acp_status").is_empty());
        let kept = folded.calls_named("compress");
        assert!(
            kept.len() == 1 && kept[0].arguments.contains("First part."),
            "{kept:?}"
        );

        for _ in 0..2 {
            let open = Reply::new().call("decompress", json!({"blockId": "b2"}));
            rig.play([open, Rig::next_step()]).await;
            let asked = rig.provider.last_prompt();
            let opened = &asked.last_result("decompress").unwrap().text;
            assert!(
                rig.outputs[..3]
                    .iter()
                    .all(|output| opened.contains(output))
            );
            assert!(are_in_order(&asked) && asked.extends(&folded));
        }
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_model_that_asks_for_the_status_for_ever_costs_ten_rounds() {
    let pleat = Pleat::start().await;
    for mut rig in each_form(&pleat) {
        rig.provider
            .set_model(|_| Reply::new().call("acp_status", "{}"));
        let turn = rig.step().await;
        assert_eq!(rig.provider.requests(), 10);
        // These have no way to forbid tools.
        assert_eq!(
            rig.provider.last_prompt().tool_choice == ToolChoice::None,
            !matches!(
                rig.client.cloud,
                Some(Cloud::Ollama | Cloud::BedrockConverse)
            )
        );
        assert!(!turn.prose().is_empty() && turn.calls.is_empty());
        assert_eq!(turn.stop, Stop::End);

        rig.client.user("Go on.");
        rig.work(2).await;
        rig.provider.assert_no_rejections();
        assert_eq!(rig.provider.breaks(), []);
    }
}

#[tokio::test]
async fn a_mixed_round_folds_at_once_and_the_model_sees_both_results_next_time() {
    let pleat = Pleat::start().await;
    for mut rig in each_form(&pleat) {
        rig.work(14).await;
        assert_eq!(
            rig.provider.requests(),
            14,
            "a client's call needs no second round"
        );
        let mixed = Reply::new()
            .reasoning("Both at once.")
            .call("read", json!({"path": "a"}))
            .compress("m00002", "m00004", "Early work.")
            .call("bash", json!({"command": "make"}));
        let turn = rig.play([mixed]).await;
        assert_eq!(turn.call_names(), ["read", "bash"]);
        assert_eq!((turn.markers().len(), rig.provider.requests()), (1, 15));

        rig.work(1).await;
        let next = rig.provider.last_prompt();
        let results = next.results();
        let names: Vec<_> = results
            .iter()
            .rev()
            .take(3)
            .map(|result| &*result.name)
            .collect();
        assert!(
            ["read", "compress", "bash"]
                .iter()
                .all(|name| names.contains(name))
        );
        assert!(!next.contains("output-1-begins"));
        rig.work(1).await;
        assert!(rig.provider.last_prompt().extends(&next));
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn results_stand_in_the_order_of_their_calls_where_servers_pair_them_so() {
    let pleat = Pleat::start().await;
    let pairs_by_order = |rig: &Rig| {
        rig.client.protocol == Protocol::Gemini || rig.client.path().ends_with("/api/chat")
    };
    for mut rig in each_form(&pleat).filter(pairs_by_order) {
        rig.work(1).await;
        let status = "acp_status";
        let names = [status, "read", "bash", status, "read", status];
        let call = |reply: Reply, name: &&str| reply.call(name, json!({}));
        rig.play([names.iter().fold(Reply::new(), call)]).await;

        rig.work(1).await;
        let next = rig.provider.last_prompt();
        let results = next.results();
        let read: Vec<_> = results.iter().skip(1).map(|it| &*it.name).collect();
        assert_eq!(read, names);
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_search_in_the_round_that_folds_finds_the_originals() {
    let pleat = Pleat::start().await;
    for mut rig in each_form(&pleat) {
        rig.work(20).await;
        let both = Reply::new()
            .reasoning("Both.")
            .compress("m2", "m5", "Four checks passed.")
            .call("search_context", json!({"query": "output-1-begins"}));
        rig.play([both, Rig::next_step()]).await;
        let prompt = rig.provider.last_prompt();
        assert!(
            prompt.results_named("search_context")[0]
                .text
                .contains("m00003 (in b1)")
        );
    }
}

#[tokio::test]
async fn tools_declared_late_in_a_responses_history_stay_where_they_are() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Responses, true));
    let late = json!({"type": "additional_tools", "role": "developer", "tools": []});
    let padding = "A message that is longer than the declaration. ".repeat(4);
    rig.client
        .rewrite_user(0, &padding)
        .assistant(&padding, &[]);
    rig.client.history.push(late.clone());
    rig.client.user(&padding);
    rig.work(1).await;
    let prompt = rig.provider.last_prompt();
    assert!(prompt.declares("compress"));
    assert!(prompt.json()["input"].as_array().unwrap().contains(&late));
}
