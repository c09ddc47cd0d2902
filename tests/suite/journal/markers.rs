//! Markers are for people: where they are shown, and that nothing else hangs on them.

use pleat_sim::{Habit, Options, Protocol, Reply, Role};
use serde_json::json;

use super::*;
use crate::harness::obedient;

async fn with_markers(setting: &str) -> Pleat {
    launch().env("PLEAT_MARKERS", setting).start().await
}

#[tokio::test]
async fn by_default_only_a_reply_that_calls_a_tool_holds_a_marker_and_it_names_the_topic() {
    let range =
        json!({"startId": "m2", "endId": "m8", "summary": SUMMARY, "topic": "build\nchecks"});
    for (setting, in_answer, before_call) in [("auto", 0, 1), ("always", 1, 1), ("never", 0, 0)] {
        let pleat = with_markers(setting).await;
        for (protocol, options) in servers() {
            let mut rig = worked(&pleat, protocol, options).await;
            let start = rig.client.clone();
            for (last, markers) in [
                (Reply::say("42"), in_answer),
                (Rig::next_step(), before_call),
            ] {
                rig.client = start.clone();
                let turn = rig
                    .play([
                        Reply::new().call("compress", json!({"content": [range]})),
                        last,
                    ])
                    .await;
                assert_eq!(turn.markers().len(), markers, "{setting}: {}", turn.text);
                assert!(
                    turn.markers()
                        .iter()
                        .all(|line| line.contains("build checks"))
                );
                if turn.calls.is_empty() {
                    assert!(markers > 0 || turn.text == "42", "{:?}", turn.text);
                    rig.client.user("Why?");
                }
                rig.work(2).await;
                assert_folded(&rig.provider.last_prompt());
            }
            rig.provider.assert_no_rejections();
        }
    }
}

#[tokio::test]
async fn a_conversation_is_one_and_folds_whatever_its_client_does_to_markers_ids_and_the_opener() {
    let settings = "[context]\nmin_fold_tokens = 4000\nrecent_tokens = 1000";
    for habits in [
        &[Habit::StripsMarkers][..],
        &[Habit::TimeStamp],
        &[Habit::StripsMarkers, Habit::TimeStamp, Habit::OwnCallIds],
    ] {
        let pleat = Pleat::launch().config(settings).start().await;
        for (protocol, options) in servers() {
            println!("{habits:?}");
            let mut rig = Rig::with(&pleat, (protocol, true), options).client(|client| {
                habits
                    .iter()
                    .fold(client, |client, &habit| client.habit(habit))
            });
            rig.provider.set_model(obedient);
            for _ in 0..40 {
                rig.step().await;
            }
            let folds = rig.provider.requests() - rig.provider.refused() - 40;
            assert!((3..=6).contains(&folds), "{folds} folds");
            assert!(rig.provider.last_prompt().tokens() < 9000);
        }
        let listed = pleat.json("/_pleat/api/conversations").await;
        assert_eq!(listed["total"], servers().count());
    }
}

#[tokio::test]
async fn a_quoted_marker_changes_nothing() {
    let pleat = launch().start().await;
    for (protocol, options) in servers() {
        let mut rig = worked(&pleat, protocol, options).await;
        let marker = rig.fold("m00002", "m00008", SUMMARY).await.markers()[0].to_owned();
        let quoting = || Reply::say(format!("It said:\n{marker}\n")).call("bash", "{}");
        rig.work(4).await;
        rig.fold("m00010", "m00013", "A later summary.").await;
        rig.play([quoting()]).await;
        rig.client.shorten_old_output(1, 900);
        rig.work(1).await;
        let prompt = rig.provider.last_prompt();
        assert!(
            prompt.contains(SUMMARY)
                && prompt.contains("A later summary.")
                && prompt.contains(&marker)
        );

        // Another chat, with the same run of steps and other results.
        rig.client.truncate(1);
        let first = rig.outputs.len();
        work_ten_steps(&mut rig).await;
        rig.play([quoting()]).await;
        rig.work(1).await;
        let prompt = rig.provider.last_prompt();
        assert!(!prompt.contains(SUMMARY) && prompt.contains(&marker));
        assert!(
            rig.outputs[first..rig.outputs.len() - 1]
                .iter()
                .all(|output| prompt.contains(output))
        );
    }
}

#[tokio::test]
async fn a_chat_that_pleat_never_saw_gets_nothing_of_one_that_differs_in_a_single_word() {
    let pleat = with_markers("never").await;
    for (protocol, options) in servers_without_random_ids() {
        let mut rig = worked(&pleat, protocol, options).await;
        rig.play([Reply::new().compress("m2", "m8", SUMMARY), Rig::next_step()])
            .await;
        rig.work(1).await;
        for (old, new) in [("output-2-begins", "output-X-begins"), ("make", "take")] {
            let mut other = rig.client.clone();
            let history = json!(other.history).to_string().replacen(old, new, 1);
            other.history = serde_json::from_str(&history).unwrap();
            assert_unfolded(&*peek(&rig, other.drop_thinking()).await);
        }
        assert_folded(&*peek(&rig, &rig.client).await);
    }
}

#[tokio::test]
async fn chats_with_one_opener_and_forced_calls_stay_apart_though_the_client_makes_the_ids() {
    let pleat = launch().start().await;
    let rig = Rig::with(&pleat, (Protocol::Chat, true), Options::new()).client(|client| {
        client
            .habit(Habit::OwnCallIds)
            .field("tool_choice", "required")
    });
    let (mut first, mut second) = (rig.client.clone(), rig.client.clone());
    let run = |command: &str| Reply::new().call("bash", json!({"command": command}));
    rig.provider.play([
        run("apples"),
        Reply::new().call("acp_status", "{}"),
        run("pears"),
    ]);
    for client in [&mut first, &mut second] {
        client.send().await.unwrap();
        client.results(["ok"]);
    }
    for is_rewritten in [false, true] {
        if is_rewritten {
            first.rewrite_tool_input(|input| input["timeout"] = 5.into());
        }
        let prompt = peek(&rig, &first).await;
        let names: Vec<_> = prompt
            .calls()
            .iter()
            .map(|call| call.json()["command"].clone())
            .collect();
        assert_eq!(names, ["apples"]);
    }
    assert_eq!(peek(&rig, &second).await.calls_named("acp_status").len(), 1);
}

#[tokio::test]
async fn text_that_only_looks_like_pleats_own_passes_both_ways() {
    const TEXT: &str = "[pleat]\nkey = 1\n[pleat](https://example.com) is a link\n[pleat] is a table\n\
        ```\n<acp m00012>\n\"<acp m00012>\"\n```\nA tag is `<acp m00012>`, or <acp m00003>.";
    let pleat = launch().start().await;
    for mut rig in Rig::each_form(&pleat) {
        assert_eq!(rig.play([Reply::say(TEXT).deltas_of(3)]).await.text, TEXT);
        rig.client.user("Go on.");
        rig.work(1).await;
        assert_eq!(
            rig.provider.last_prompt().texts(Role::Assistant).concat(),
            TEXT
        );
    }
}

#[tokio::test]
async fn a_reply_that_is_only_an_echoed_tag_is_not_left_empty() {
    let pleat = launch().start().await;
    for mut rig in Rig::each_form(&pleat) {
        let text = rig.play([Reply::say("<acp m00002>\n")]).await.text;
        assert!(
            text.contains("no answer") && !text.contains("<acp"),
            "{text:?}"
        );
        rig.client.user("Go on.");
        rig.work(1).await;
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn chats_with_time_stamps_and_the_same_steps_but_other_tasks_stay_apart() {
    let pleat = with_markers("never").await;
    let options = Options::new().call_ids(pleat_sim::CallIds::Counting);
    let mut rig = Rig::with(&pleat, (Protocol::Chat, true), options)
        .client(|client| client.habit(Habit::TimeStamp));
    work_ten_steps(&mut rig).await;
    rig.play([Reply::new().compress("m2", "m8", SUMMARY), Rig::next_step()])
        .await;
    assert_folded(&*peek(&rig, &rig.client).await);
    rig.client
        .rewrite_user(0, "Write a poem about apples and pears.");
    assert_unfolded(&*peek(&rig, &rig.client).await);
}
