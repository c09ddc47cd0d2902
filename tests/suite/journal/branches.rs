//! Rewinds, forks, retries and twins: histories that share a beginning.

use pleat_sim::{At, Gate, Prompt, Protocol, Reply, Size};
use serde_json::json;

use super::*;

fn folding(summary: &str) -> Reply {
    Reply::new().compress("m00002", "m00008", summary)
}

#[tokio::test]
async fn a_rewind_into_a_fold_brings_back_what_survives_and_nothing_later() {
    let pleat = launch().start().await;
    for (protocol, options) in servers() {
        let mut rig = folded(&pleat, protocol, options).await;
        let abandoned = rig.client.clone();
        rig.client.truncate(5).user("The debug one.");
        rig.work(2).await;
        let prompt = rig.provider.last_prompt();
        assert_unfolded(&prompt);
        assert!(!prompt.contains("output-3-begins") && !prompt.contains("release"));

        let opened = answer_to(&mut rig, "decompress", json!({"blockId": "b1"})).await;
        assert!(opened.contains("Nothing is folded"), "{opened}");
        rig.fold("m00002", "m00008", "Another way.").await;
        let found = answer_to(&mut rig, "search_context", json!({"query": "release"})).await;
        assert!(!found.contains("The release one"), "{found}");

        let prompt = peek(&rig, &abandoned).await;
        assert_folded(&prompt);
        assert!(!prompt.contains("Another way."));
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_conversation_that_pleat_joined_can_be_rewound_to_either_side_of_that() {
    let pleat = launch().start().await;
    for (protocol, options) in servers() {
        let mut rig = Rig::with(&pleat, (protocol, true), options);
        rig.client.base_url = rig.provider.url();
        rig.work(8).await;
        rig.reconnect(&pleat);
        rig.work(1).await;
        rig.fold("m00002", "m00008", SUMMARY).await;
        rig.work(2).await;

        rig.client.truncate(12);
        assert_folded(&*peek(&rig, &rig.client).await);
        for steps in [10, 4] {
            rig.client.truncate(steps);
            rig.work(2).await;
            let prompt = rig.provider.last_prompt();
            assert_unfolded(&prompt);
            assert!(!prompt.contains(&format!("output-{}-begins", steps - 1)));
        }
    }
}

#[tokio::test]
async fn a_fork_inherits_the_folds_it_shares_and_goes_its_own_way() {
    let pleat = launch().start().await;
    for (protocol, options) in servers() {
        let mut rig = folded(&pleat, protocol, options).await;
        let parent = rig.client.clone();
        rig.client = (parent.clone().header("x-acp-session", "sub-agent"))
            .system("You are a sub-agent.")
            .tools(&["bash"]);
        rig.client.user("Look at the tests.");
        rig.work(3).await;
        assert_folded(&rig.provider.last_prompt());
        rig.fold("m00014", "m00015", "The child's work.").await;

        let child = std::mem::replace(&mut rig.client, parent);
        rig.work(3).await;
        rig.fold("m00013", "m00014", "The parent's work.").await;
        for (client, own, other) in [
            (&child, "child's", "parent's"),
            (&rig.client, "parent's", "child's"),
        ] {
            let prompt = peek(&rig, client).await;
            assert_folded(&prompt);
            assert!(prompt.recaps()[1].contains(own) && !prompt.contains(other));
        }
    }
}

#[tokio::test]
async fn a_retry_never_sees_the_rounds_of_the_attempt_before() {
    let pleat = launch().start().await;
    for (protocol, options) in servers() {
        let mut rig = worked(&pleat, protocol, options).await;
        let first = peek(&rig, &rig.client).await;
        rig.provider
            .play([folding(SUMMARY), Rig::next_step().cut(At::Ending)]);
        let failure = rig.client.send().await.unwrap_err();
        assert_eq!(failure.partial().unwrap().markers().len(), 1);

        assert_eq!(peek(&rig, &rig.client).await.body, first.body);
        let mut reminded = rig.client.clone();
        reminded.user("\n<system-reminder>Your last reply was cut off.</system-reminder>");
        assert_unfolded(&*peek(&rig, &reminded).await);

        rig.client.stream = false;
        rig.work(2).await;
        assert_unfolded(&rig.provider.last_prompt());
        assert!(rig.provider.last_prompt().extends(&first));
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_retry_with_a_reminder_on_the_last_user_message_keeps_earlier_folds() {
    let pleat = launch().start().await;
    for (protocol, options) in servers() {
        let mut rig = folded(&pleat, protocol, options).await;
        rig.play([Reply::say("All green.")]).await;
        let attempt = Reply::new().compress("b1", "m00011", "Never heard of.");
        rig.provider
            .play([attempt, Reply::say("Tagging it.").cut(At::Ending)]);
        rig.client.ask("Release it.").await.unwrap_err();

        let reminded = "Release it.\n<system-reminder>The reply was cut off.</system-reminder>";
        rig.client.rewrite_user(3, reminded);
        rig.work(2).await;
        let prompt = rig.provider.last_prompt();
        assert_folded(&prompt);
        assert!(prompt.contains("The reply was cut off") && !prompt.contains("Never heard of"));
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_partial_reply_that_is_resent_has_the_fold_only_if_it_has_the_marker() {
    let pleat = launch().with_all_markers().start().await;
    for (protocol, options) in servers() {
        let mut rig = worked(&pleat, protocol, options).await;
        let opening = Reply::say("First I tidy up.").compress("m00002", "m00008", SUMMARY);
        rig.provider
            .play([opening, Reply::say("And now I").cut(At::Ending)]);
        let failure = rig.client.send().await.unwrap_err();

        let mut early = rig.client.clone();
        early.assistant("First I tidy up.", &[]).user("Go on.");
        assert_unfolded(&*peek(&rig, &early).await);

        rig.client.assistant(&failure.partial().unwrap().text, &[]);
        // These two refuse a history that ends in a reply.
        if matches!(protocol, Protocol::Anthropic | Protocol::Gemini) {
            rig.client.user("Go on.");
        }
        rig.work(3).await;
        let prompt = rig.provider.last_prompt();
        assert_folded(&prompt);
        assert_eq!(prompt.occurrences("First I tidy up."), 1);
        assert_eq!(prompt.occurrences("And now I"), 1);
    }
}

#[tokio::test]
async fn twins_under_one_conversation_id_run_in_parallel_and_stay_apart() {
    let pleat = launch().start().await;
    for (protocol, options) in servers_without_random_ids() {
        let mut rig = worked(&pleat, protocol, options).await;
        rig.client
            .headers
            .push(("x-acp-session".into(), "shared".into()));
        let (mut left, mut right) = (rig.client.clone(), rig.client.clone());
        let (gate, summaries) = (Gate::new(), ["Left twin.", "Right twin."]);
        let firsts = summaries.map(|summary| folding(summary).hold(At::Headers, &gate));
        rig.provider.play(
            firsts
                .into_iter()
                .chain([Rig::next_step(), Rig::next_step()]),
        );
        let (one, other, ()) = tokio::join!(left.send(), right.send(), async {
            gate.reached(2).await;
            gate.release();
        });
        assert_eq!(one.unwrap().prose(), other.unwrap().prose());

        let mut seen = Vec::new();
        for twin in [&mut left, &mut right] {
            let prompt = peek(&rig, twin.results(["ok"])).await;
            seen.push(summaries.map(|summary| prompt.contains(summary)));
        }
        seen.sort_unstable();
        assert_eq!(seen, [[false, true], [true, false]]);
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn chats_that_are_the_same_but_for_a_fold_do_not_share_it() {
    let pleat = launch().start().await;
    for (protocol, options) in servers_without_random_ids() {
        let mut rig = folded(&pleat, protocol, options).await;
        let first = rig.client.clone();
        // The same opener, replies and outputs, to the same upstream.
        rig.client.truncate(1);
        rig.outputs.clear();
        work_ten_steps(&mut rig).await;
        rig.work(2).await;
        assert_unfolded(&rig.provider.last_prompt());
        rig.client.shorten_old_output(1, 100);
        let opened = answer_to(&mut rig, "decompress", json!({"blockId": "b1"})).await;
        assert!(opened.contains("Nothing is folded"), "{opened}");
        assert_folded(&*peek(&rig, &first).await);
    }
}

#[tokio::test]
async fn fifty_identical_messages_stay_fifty() {
    let mut pleat = launch().start().await;
    let mut rigs = Protocol::ALL.map(|protocol| Rig::new(&pleat, (protocol, true)));
    for rig in &mut rigs {
        rig.provider
            .set_model(|_: &Prompt| Reply::say("Nothing is left to do."));
        rig.step().await;
        for _ in 0..50 {
            rig.client.ask("continue").await.unwrap();
        }
        assert_eq!(
            rig.provider
                .last_prompt()
                .text()
                .matches("continue")
                .count(),
            50
        );
        assert_eq!(rig.provider.breaks(), []);
    }
    pleat.restart().await;
    for rig in &mut rigs {
        rig.reconnect(&pleat);
        rig.client.user("Sum up.");
        rig.fold("m00002", "m00102", "It went round.").await;
        let opened = answer_to(rig, "decompress", json!({"blockId": "b1"})).await;
        assert_eq!(opened.matches("continue").count(), 50);
    }
}

#[tokio::test]
async fn pleat_can_join_a_conversation_that_is_already_over_the_window() {
    const WINDOW: u64 = 30_000;
    let told = Pleat::launch().args(["--context-window", &WINDOW.to_string()]);
    for (pleat, knows_window) in [(told.start().await, true), (Pleat::start().await, false)] {
        for protocol in Protocol::ALL {
            let mut rig = Rig::with(&pleat, (protocol, true), Options::new().window(WINDOW));
            rig.client.user("The password is swordfish.");
            rig.client
                .assistant("Noted: marlin.", &[])
                .user("Carry on.");
            rig.client = rig.client.clone().with_history(7, Size::Bytes(400_000));
            let reply = || Reply::say("Checking.").call("bash", json!({"command": "make"}));
            assert_eq!(rig.play([reply()]).await.markers().len(), 1);
            let first = rig.provider.last_prompt();
            rig.work(2).await;
            assert!(rig.provider.last_prompt().extends(&first));
            assert_eq!(rig.provider.rejections().is_empty(), knows_window);

            let found = answer_to(&mut rig, "search_context", json!({"query": "marlin"})).await;
            assert!(
                found.contains("m00003 (in b1) assistant: Noted: marlin."),
                "{found}"
            );
        }
    }
}
