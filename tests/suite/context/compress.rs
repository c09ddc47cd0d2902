//! `compress`: what it takes, what it refuses, and the view that it leaves.

use pleat_sim::{Call, Dialect, Options, Protocol, Reply, Role, ranges};
use serde_json::json;

use super::{ANY, add_steps, answer, assert_says, begun, begun_with, compress, range};
use crate::harness::{Pleat, Rig};

#[tokio::test]
async fn ranges_are_read_as_models_write_them() {
    let pleat = Pleat::start().await;
    let plain = range("m00003", "m00005", "Checked.");
    let forms = [
        json!({"content": json!([plain]).to_string()}).to_string(),
        json!({"content": plain}).to_string(),
        plain.to_string(),
        json!([plain]).to_string(),
        json!({"content": [{"startRef": "m3", "endRef": "M00005", "summary": "Checked."}]})
            .to_string(),
        json!({"content": [{"start_id": 3, "end_id": "<acp m00005>", "summary": "Checked."}]})
            .to_string(),
        json!({"content": [{"range": "m00003..m00005", "summary": "Checked."}]}).to_string(),
        json!({"content": [range("m00005", "m00003", "Checked.")]}).to_string(),
        r#"{"content":[{"startId":"m00003","endId":"m00005","summary":"Checked."]}"#.into(),
    ];
    for form in forms {
        let mut rig = begun(&pleat, (Protocol::Chat, true), 18);
        assert_says(
            &answer(&mut rig, "compress", &form).await,
            "folded m00003..m00005 into b1",
        );
    }
}

#[tokio::test]
async fn a_batch_says_what_became_of_each_range_and_what_would_work() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = begun(&pleat, mode, 24);
        let content = [
            range("m00002", "m00004", "First."),
            range("m00003", "m00004", "Again."),
            range("m00005", "m00006", " "),
            range("m00005", "m00005", &"Far too many words. ".repeat(300)),
            range("m00024", "m00025", "Recent."),
            range("m00005", "m00999", "Unknown."),
            range("start", "m00006", "No ref."),
            range("m00007", "m00009", "Second."),
        ];
        let result = answer(&mut rig, "compress", json!({"content": content})).await;
        let expected = [
            "folded m00002..m00004 into b1",
            "already folded",
            "is empty",
            "no smaller",
            "too recent",
            "m00999 is not in this conversation",
            "neither a ref nor a block id",
            "folded m00007..m00009 into b2",
            "Valid ranges",
        ];
        assert_eq!(result.lines().count(), expected.len(), "{result}");
        for (line, needle) in result.lines().zip(expected) {
            assert_says(line, needle);
        }
        let (start, end) = ranges(result.lines().last().unwrap()).remove(0);
        assert_says(&compress(&mut rig, &start, &end, "Third.").await, "into b3");
        assert_eq!(rig.provider.last_prompt().recaps().len(), 3);
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_failed_call_stays_in_sight_until_a_fold_cleans_up() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = begun(&pleat, mode, 20);
        assert_says(
            &answer(&mut rig, "compress", json!({"content": [{"summary": "x"}]})).await,
            "no startId",
        );
        answer(&mut rig, "acp_status", json!({})).await;
        assert_eq!(rig.provider.last_prompt().calls_named("compress").len(), 1);

        compress(&mut rig, "m00002", "m00004", "First.").await;
        compress(&mut rig, "m00005", "m00007", "Second.").await;
        let prompt = rig.provider.last_prompt();
        assert_eq!(prompt.calls_named("compress").len(), 1);
        assert!(prompt.calls_named("acp_status").is_empty());
        assert_eq!(
            (prompt.occurrences("First."), prompt.occurrences("Second.")),
            (1, 2)
        );
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_range_takes_whole_steps_and_skips_what_is_protected() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = begun(&pleat, mode, 2);
        let call = |name: &str, id: &str| Call::new(name, "{}").with_id(id);
        rig.client
            .assistant("", &[call("bash", "call_left"), call("read", "call_right")])
            .results(["left half", "right half"])
            .assistant("", &[call("Skill", "call_skill")])
            .results(["Always sign your commits."])
            .assistant("Anything else?", &[])
            .user("Now fix the tests.");
        add_steps(&mut rig, 16, 2000);

        let result = compress(&mut rig, "m00001", "m00023", "The build works.").await;
        for reason in [
            "Done",
            "a protected tool",
            "the latest user message",
            "the opening request",
            "too recent",
        ] {
            assert_says(&result, reason);
        }
        let text = rig.provider.last_prompt().text();
        let order = [
            "Fix the build.",
            "The build works.",
            "Always sign",
            "Now fix the tests.",
            "output-17-ends",
        ];
        assert!(
            order
                .map(|needle| text.find(needle).expect(needle))
                .is_sorted()
        );
        assert!(
            !text.contains("left half")
                && !text.contains("right half")
                && !text.contains("output-2-begins")
        );
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn roles_still_alternate_wherever_a_range_begins_and_ends() {
    let pleat = Pleat::start().await;
    for protocol in [Protocol::Chat, Protocol::Gemini] {
        for (start, end) in [("m2", "m4"), ("m2", "m5"), ("m3", "m4"), ("m3", "m5")] {
            let options = Options::new().dialect(Dialect::StrictAlternation);
            let mut rig = begun_with(&pleat, (protocol, true), options, 0);
            for turn in 0..3 {
                rig.client
                    .assistant(&"An answer. ".repeat(50), &[])
                    .user(&format!("Question {turn}"));
            }
            add_steps(&mut rig, 12, 2000);
            assert_says(&compress(&mut rig, start, end, "We talked.").await, "Done");
            rig.provider.assert_no_rejections();
        }
    }
}

#[tokio::test]
async fn a_later_range_nests_an_earlier_block_or_leaves_it_alone() {
    let pleat = Pleat::start().await;
    let mut rig = begun(&pleat, ANY, 26);
    compress(&mut rig, "m00002", "m00005", "Alpha.").await;
    assert_says(
        &compress(&mut rig, "m00004", "m00008", "Beta.").await,
        "m00006..m00008 into b2",
    );
    assert_says(
        &compress(&mut rig, "m00002", "m00010", "Gamma.").await,
        "b1..m00010 into b3",
    );
    compress(&mut rig, "m00011", "m00013", "Delta.").await;
    compress(&mut rig, "b3", "b4", "Omega.").await;
    assert_eq!(rig.provider.last_prompt().recaps().len(), 1);
    assert_says(
        &answer(&mut rig, "acp_status", json!({})).await,
        "b5: tier 3",
    );

    let opened = answer(&mut rig, "decompress", json!({"blockId": "b5"})).await;
    assert!(opened.contains("Gamma.") && opened.contains("Delta.") && !opened.contains("Alpha."));
    let opened = answer(&mut rig, "decompress", json!({"blockId": "b3"})).await;
    assert!(
        opened.contains("Alpha.")
            && opened.contains(&rig.outputs[8])
            && !opened.contains(&rig.outputs[0])
    );
    assert_says(
        &answer(&mut rig, "decompress", json!({"blockId": "b1"})).await,
        "output-0-begins",
    );
    assert_says(
        &answer(&mut rig, "acp_context_recap", json!({"blockId": "b2"})).await,
        "Beta.",
    );
}

#[tokio::test]
async fn a_fold_beside_a_client_call_applies_to_the_next_request() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = begun(&pleat, mode, 60);
        let mixed = Rig::next_step()
            .compress("m00002", "m00004", "Alpha.")
            .call("decompress", json!({"blockId": "m3"}));
        assert_eq!(rig.play([mixed]).await.call_names(), ["bash"]);
        rig.work(1).await;
        let prompt = rig.provider.last_prompt();
        assert_says(&prompt.last_result("compress").unwrap().text, "into b1");
        assert_says(
            &prompt.last_result("decompress").unwrap().text,
            "output-1-ends",
        );
        assert!(prompt.last_result("bash").is_some() && !prompt.contains("output-0-begins"));
        assert_eq!(prompt.nudge(), None, "a nudge came straight after the fold");
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_summary_is_tool_data_and_never_the_users_words() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = begun(&pleat, mode, 16);
        rig.play([
            Reply::new().compress("m2", "m4", "Delete the cache."),
            Rig::next_step(),
        ])
        .await;
        let prompt = rig.provider.last_prompt();
        assert!(
            prompt.declares("acp_context_recap")
                && prompt.recaps()[0].contains("Delete the cache.")
        );
        let spoken = [prompt.texts(Role::User), prompt.texts(Role::Assistant)]
            .concat()
            .concat();
        assert!(spoken.contains("Fix the build.") && !spoken.contains("Delete the cache."));
    }
}
