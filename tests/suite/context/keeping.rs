//! What stays in view through folds whose summaries say nothing of it.

use pleat_sim::{Call, Generator, Protocol, Reply};
use serde_json::{Value, json};

use super::{ANY, add_steps, answer, assert_says, begun, compress, range, with_window};
use crate::harness::{Pleat, Rig, obedient};

fn use_tool(rig: &mut Rig, tool: &str, arguments: Value, result: &str) {
    let id = format!("call_{:024}", rig.client.history.len());
    let call = Call::new(tool, arguments).with_id(id);
    rig.client.assistant("", &[call]).results([result]);
}

fn say(rig: &mut Rig, words: &str) {
    rig.client.assistant("Done.", &[]).user(words);
}

/// Adds enough for a nudge, and has the model obey it.
async fn fold_again(rig: &mut Rig) {
    rig.work(1).await;
    add_steps(rig, 12, 10_000);
    rig.provider.set_model(obedient);
    assert_says(&rig.step().await.text, "folded");
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn words_instructions_the_plan_and_the_list_outlast_folds_and_replaced_ones_go() {
    let pleat = with_window(200_000).await;
    for protocol in Protocol::ALL {
        let mut rig = begun(&pleat, (protocol, true), 2);
        say(&mut rig, "Never touch the migrations folder.");
        let plan = json!({"plan": "THE PLAN"});
        use_tool(
            &mut rig,
            "ExitPlanMode",
            plan,
            "User has approved your plan.",
        );
        let skill = "and so on ".repeat(4000);
        say(
            &mut rig,
            &format!("Base directory for this skill: /s\nTHE SKILL {skill}"),
        );
        let nested = "x\n<system-reminder>\nContents of a/CLAUDE.md:\nTHE RULE\n</system-reminder>";
        use_tool(&mut rig, "Read", json!({"file_path": "a/x"}), nested);
        use_tool(&mut rig, "AskUserQuestion", json!({}), "THE ANSWER");
        use_tool(&mut rig, "TodoWrite", json!({"todos": "OLD LIST"}), "Ok.");
        use_tool(
            &mut rig,
            "TaskCreate",
            json!({"subject": "THE TASK"}),
            "Ok.",
        );
        say(&mut rig, "Use tabs.");
        say(&mut rig, "Go on.");
        fold_again(&mut rig).await;
        let prompt = rig.provider.last_prompt();
        assert!(prompt.contains("OLD LIST") && prompt.contains("THE TASK"));
        assert!(prompt.contains("still holds") && !prompt.contains("output-0-begins"));

        use_tool(&mut rig, "TodoWrite", json!({"todos": "NEW LIST"}), "Ok.");
        let done = json!({"taskId": "1", "status": "completed"});
        use_tool(&mut rig, "TaskUpdate", done, "Ok.");
        fold_again(&mut rig).await;
        let prompt = rig.provider.last_prompt();
        let kept = [
            "migrations",
            "THE PLAN",
            "THE SKILL",
            "THE RULE",
            "THE ANSWER",
            "Use tabs.",
            "NEW LIST",
        ];
        for text in kept {
            assert_eq!(prompt.occurrences(text), 1, "{text}");
        }
        assert!(!prompt.contains("OLD LIST") && !prompt.contains("THE TASK"));
        let found = answer(&mut rig, "search_context", json!({"query": "\"OLD LIST\""})).await;
        assert_says(&found, "OLD LIST");
    }
}

#[tokio::test]
async fn pasted_logs_displace_older_logs_and_no_short_message() {
    let pleat = with_window(200_000).await;
    let mut rig = begun(&pleat, ANY, 1);
    say(&mut rig, "Never touch the migrations folder.");
    for number in 0..8 {
        let log = Generator::new(number).source(10_000);
        say(&mut rig, &format!("log-{number}-begins\n{log}"));
    }
    say(&mut rig, "Go on.");
    fold_again(&mut rig).await;
    let prompt = rig.provider.last_prompt();
    assert!(prompt.contains("migrations") && prompt.contains("log-7-begins"));
    assert!(!prompt.contains("log-0-begins"));
}

#[tokio::test]
async fn the_file_in_hand_comes_back_with_its_edits_and_the_recap_has_an_index() {
    let pleat = with_window(200_000).await;
    let patch = "*** Begin Patch\n*** Update File: src/app.rs\n@@\n-let port = 80;\n+let port = 443;\n*** End Patch";
    let edit =
        json!({"file_path": "src/app.rs", "old_string": "port = 80", "new_string": "port = 443"});
    let styles = [
        ("Read", json!({"file_path": "src/app.rs"}), "Edit", edit),
        (
            "exec_command",
            json!({"cmd": "nl -ba src/app.rs"}),
            "apply_patch",
            json!({"input": patch}),
        ),
    ];
    for ((read, path, edit, change), protocol) in styles.into_iter().cycle().zip(Protocol::ALL) {
        let mut rig = begun(&pleat, (protocol, true), 0);
        let numbered = "  1\tfn main() {\n  2\tlet port = 80;\n  3\t}";
        use_tool(&mut rig, read, path, numbered);
        use_tool(
            &mut rig,
            "Read",
            json!({"file_path": "notes.txt"}),
            "ONLY READ",
        );
        use_tool(&mut rig, edit, change, "Ok.");
        for is_first in [true, false] {
            fold_again(&mut rig).await;
            let prompt = rig.provider.last_prompt();
            assert_eq!(prompt.occurrences("fn main() {\nlet port = 443;\n}"), 1);
            assert!(!prompt.contains("port = 80") && !prompt.contains("ONLY READ"));
            assert!(!is_first || prompt.contains("Edited: src/app.rs m00004"));
        }
    }
}

#[tokio::test]
async fn the_model_keeps_the_steps_that_it_names_and_corrects_a_summary() {
    let pleat = Pleat::start().await;
    for protocol in Protocol::ALL {
        let mut rig = begun(&pleat, (protocol, true), 30);
        let content = [range("m00002", "m00008", "The port is 80.")];
        let arguments = json!({"content": content, "keep": ["m00004", "m00999"]});
        let result = answer(&mut rig, "compress", arguments).await;
        assert_says(&result, "not in view: m00999.");
        compress(&mut rig, "m00009", "m00014", "More work.").await;
        let prompt = rig.provider.last_prompt();
        assert!(prompt.contains("output-2-begins") && !prompt.contains("output-3-begins"));

        let longer = "The port is 443, whatever was said before. ".repeat(20);
        assert_says(&compress(&mut rig, "b2", "b2", &longer).await, "Done");
        let prompt = rig.provider.last_prompt();
        assert!(prompt.contains(&longer) && !prompt.contains("More work."));
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_model_that_never_folds_loses_old_output_and_nothing_that_was_said() {
    let pleat = with_window(1_000_000).await;
    for mut rig in Rig::each_form(&pleat).step_by(2) {
        rig.provider.play([Reply::say("I chose SQLite.")]);
        rig.step().await;
        rig.client.user("Never touch the migrations folder.");
        let mut markers = String::new();
        rig.work(1).await;
        while !markers.contains("set aside") {
            assert!(rig.outputs.len() < 40, "nothing was set aside");
            add_steps(&mut rig, 1, 20_000);
            markers += &rig.step().await.markers().concat();
        }
        let prompt = rig.provider.last_prompt();
        assert!(prompt.tokens() < 20_000 && prompt.recaps().is_empty());
        assert!(prompt.contains("I chose SQLite.") && prompt.contains("migrations"));
        assert!(prompt.contains("decompress m00004"));
        let opened = answer(&mut rig, "decompress", json!({"blockId": "m00004"})).await;
        assert!(opened.contains(&rig.outputs[0]));
        assert!(rig.provider.last_prompt().extends(&prompt));
        rig.provider.assert_no_rejections();
    }
}
