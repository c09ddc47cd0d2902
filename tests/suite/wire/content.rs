//! What a history can hold besides text and calls: documents, settings, references and broken JSON.

use pleat_sim::{Client, Dialect, Habit, LONE_SURROGATE, Options, Protocol, Reply, Role, pdf};
use serde_json::json;

use super::status;
use crate::harness::{Pleat, Rig};

#[tokio::test]
async fn only_valid_json_is_replayed_and_the_model_sees_what_it_wrote() {
    let pleat = Pleat::start().await;
    let slips = [
        (r#"{"query":"the "old" map"}"#.to_owned(), "old"),
        (r#"{"query":["bracket"}"#.to_owned(), "bracket"),
        (r#"{"query":"inner \ud99c"}"#.to_owned(), "inner"),
        (format!(r#"{{"query":"outer {LONE_SURROGATE}"}}"#), "outer"),
    ];
    for protocol in Protocol::ALL {
        let options = Options::new().dialect(Dialect::ParsesArguments);
        let mut rig = Rig::with(&pleat, (protocol, true), options);
        // Gemini's arguments are an object on the wire, so only their strings can be wrong.
        let skipped = if protocol == Protocol::Gemini { 2 } else { 0 };
        for (arguments, word) in &slips[skipped..] {
            let search = || Reply::new().call("search_context", arguments);
            rig.play([search(), search().call("bash", "{}")]).await;
            rig.work(1).await;
            let prompt = rig.provider.last_prompt();
            let replayed = prompt.calls_named("search_context");
            assert!(replayed.last().unwrap().arguments.contains(word));
        }
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_folded_document_comes_back_as_a_document() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = Rig::new(&pleat, mode);
        rig.provider.play([Rig::next_step()]);
        rig.client.send().await.unwrap();
        rig.client
            .results_with_document("The manual.", &pdf(3, 180_000));
        rig.work(14).await;
        assert_eq!(rig.provider.last_prompt().pages(), 3);
        rig.fold("m00002", "m00004", "Early work.").await;
        assert_eq!(rig.provider.last_prompt().pages(), 0);

        let open = Reply::new().call("decompress", json!({"blockId": "m00002"}));
        rig.play([open, Rig::next_step()]).await;
        let prompt = rig.provider.last_prompt();
        assert_eq!(prompt.pages(), 3);
        assert!(prompt.last_result("decompress").unwrap().text.len() < 2000);
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_result_that_is_one_large_table_is_cut() {
    let pleat = Pleat::launch()
        .args(["--context-window", "20000"])
        .start()
        .await;
    let mut rig = Rig::with(
        &pleat,
        (Protocol::Gemini, true),
        Options::new().window(20_000),
    );
    rig.work(1).await;
    let result = &mut rig.client.history.last_mut().unwrap()["parts"][0]["functionResponse"];
    result["response"] = json!({"rows": Vec::from_iter((0..30_000).map(|row| [row, row * 7]))});
    rig.work(2).await;
    let prompt = rig.provider.last_prompt();
    let table = &prompt.results()[0].text;
    assert!(
        table.contains("[1,7]") && table.contains("[29999,209993]") && table.contains("decompress")
    );
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn a_change_of_effort_stays_in_force_after_a_fold() {
    let pleat = Pleat::start().await;
    for protocol in [Protocol::Anthropic, Protocol::Responses] {
        let mut rig = Rig::new(&pleat, (protocol, true));
        rig.work(2).await;
        rig.client.set_effort("high");
        rig.work(16).await;
        rig.fold("m00002", "m00007", "Early work.").await;
        let prompt = rig.provider.last_prompt();
        assert!(!prompt.contains("output-3-begins"));
        assert_eq!(prompt.effort.as_deref(), Some("high"));
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn items_that_come_back_as_references_keep_their_folds_and_name_nothing_of_pleats() {
    let pleat = Pleat::start().await;
    for habit in [Habit::ItemReferences, Habit::CallReferences] {
        for is_streamed in [true, false] {
            print!("{habit:?}: ");
            let storing = |client: Client| client.field("store", true).habit(habit);
            let mut rig = Rig::new(&pleat, (Protocol::Responses, is_streamed)).client(storing);
            rig.work(14).await;
            let fold = Reply::new()
                .reasoning("Fold.")
                .compress("m00002", "m00004", "Early work.");
            let bare_call = Reply::new().reasoning("Go on.").call("bash", "{}");
            rig.play([fold, bare_call]).await;
            rig.play([status(), Reply::new().reasoning("Done.").text("Fixed.")])
                .await;
            rig.client.user("Now the tests.");
            rig.work(2).await;

            let prompt = rig.provider.last_prompt();
            assert_eq!(
                (
                    prompt.recaps().len(),
                    prompt.results_named("acp_status").len()
                ),
                (1, 1)
            );
            let sent = rig.client.body().to_string();
            assert!(sent.contains("item_reference") && !sent.contains("msg_pleat"));
            assert_eq!(rig.provider.breaks().len(), 1);
            rig.provider.assert_no_rejections();
        }
    }
}

#[tokio::test]
async fn a_reference_to_an_item_that_pleat_once_named_does_not_go_upstream() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Responses, true));
    rig.client
        .history
        .push(json!({"type": "item_reference", "id": "msg_pleat1n1"}));
    rig.client.user("Go on.");
    rig.work(2).await;
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn only_a_line_that_starts_with_the_name_and_a_space_is_a_marker() {
    let pleat = Pleat::start().await;
    let text = "[pleat]\nkey = 1\n[pleat](https://example.com)";
    for mode in Protocol::modes() {
        let mut rig = Rig::new(&pleat, mode);
        let turn = rig
            .play([status(), Reply::new().text(text).call("bash", "{}")])
            .await;
        assert!(turn.text.contains(text));
        rig.work(1).await;
        assert_eq!(rig.provider.last_prompt().texts(Role::Assistant), [text]);
    }
}

#[tokio::test]
async fn usage_that_is_summed_over_a_server_tool_does_not_pass_for_a_full_window() {
    let pleat = Pleat::launch()
        .args(["--context-window", "20000"])
        .start()
        .await;
    for is_streamed in [true, false] {
        let mut rig = Rig::new(&pleat, (Protocol::Anthropic, is_streamed));
        rig.work(16).await;
        let searching = Reply::new().web_search("make").web_search("gcc");
        let turn = rig.play([searching.call("bash", "{}")]).await;
        assert!(turn.usage.uncached + turn.usage.cache_read + turn.usage.cache_write > 20_000);
        rig.work(1).await;
        assert_eq!(rig.provider.breaks(), []);
    }
}
