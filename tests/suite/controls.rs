//! `pleat conversations unfold`, `rewrite`, `pin`, `pause` and `resume`: what the upstream gets next.

use std::io::Write as _;
use std::process::{Output, Stdio};
use std::sync::Arc;

use pleat_sim::{Options, Prompt, Protocol, Reply};

use crate::harness::{Launch, Pleat, Rig, obedient};

const MODE: (Protocol, bool) = (Protocol::Anthropic, true);
const SUMMARY: &str = "Five checks passed.";

fn launch() -> Launch {
    Pleat::launch().config("[context]\nrecent_tokens = 400")
}

/// A proxy that nudges after about twenty steps.
fn tight() -> Launch {
    launch().args(["--context-window", "30000"])
}

async fn attempt(pleat: &Pleat, launch: &Launch, words: &str, input: &str) -> Output {
    // Asking the proxy makes it store all that it has.
    pleat.json("/_pleat/api/conversations").await;
    let mut command = launch.command();
    command.arg("conversations").args(words.split(' '));
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = piped.stderr(Stdio::piped()).spawn().unwrap();
    // A command that is refused may not read its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

pub async fn order(pleat: &Pleat, words: &str, input: &str) -> String {
    let output = attempt(pleat, &pleat.launch, words, input).await;
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The steps m00002 to m00006, whose outputs have the numbers 0 to 4, are in b1.
async fn folded(mut rig: Rig) -> Rig {
    rig.work(8).await;
    rig.fold("m00002", "m00006", SUMMARY).await;
    rig.work(2).await;
    rig
}

async fn next(rig: &mut Rig) -> Arc<Prompt> {
    rig.work(1).await;
    rig.provider.assert_no_rejections();
    rig.provider.last_prompt()
}

/// Which of the first five outputs the model sees whole.
fn seen(rig: &Rig, prompt: &Prompt) -> Vec<usize> {
    (0..5)
        .filter(|&at| prompt.contains(&rig.outputs[at]))
        .collect()
}

#[tokio::test]
async fn each_control_changes_the_next_request_and_only_that_breaks_the_cache() {
    let pleat = launch().start().await;
    for rig in Rig::each_form(&pleat) {
        let mut rig = folded(rig).await;
        for (words, outputs, has_summary) in [
            ("rewrite last b1", &[][..], true),
            ("pin last m4", &[2], true),
            ("unfold last b1", &[0, 1, 2, 3, 4], false),
        ] {
            order(&pleat, words, "The port is 5433.\n").await;
            let prompt = next(&mut rig).await;
            assert_eq!(seen(&rig, &prompt), outputs, "{words}");
            assert_eq!(prompt.contains("The port is 5433."), has_summary);
            assert!(!prompt.contains(SUMMARY), "{words}");
            let later = next(&mut rig).await;
            assert_eq!(later.divergence(&prompt), None, "{words}");
        }
    }
}

#[tokio::test]
async fn controls_reach_another_proxy_and_survive_a_restart_and_a_rewind() {
    let mut pleat = tight().start().await;
    let other = pleat.launch.clone().start().await;
    let mut rig = folded(Rig::new(&pleat, MODE)).await;
    rig.fold("m00007", "m00009", "Three more.").await;
    rig.work(1).await;
    let (before, id) = (rig.client.clone(), order(&pleat, "show last", "").await);
    let id = &id[..16];
    // It goes on in a fork, whose id the user need not know.
    rig.work(1).await;
    rig.client = before.clone();
    rig.client.user("Try another way.");
    rig.work(1).await;
    for words in ["rewrite ID b1", "pin ID m3", "unfold ID b2", "pause ID"] {
        order(&pleat, &words.replace("ID", id), "In my words.").await;
    }
    let check = async |rig: &mut Rig| {
        let prompt = next(rig).await;
        assert_eq!(seen(rig, &prompt), [1]);
        assert!(prompt.contains("In my words.") && !prompt.contains(SUMMARY));
        assert!(prompt.contains(&rig.outputs[6]) && !prompt.contains("Three more."));
        let fold = Reply::new().compress("m00010", "m00011", "Two.");
        rig.play([fold, Rig::next_step()]).await;
        let prompt = rig.provider.last_prompt();
        assert!(
            prompt
                .last_result("compress")
                .unwrap()
                .text
                .contains("paused")
        );
    };

    rig.reconnect(&other);
    check(&mut rig).await;
    other.json("/_pleat/api/conversations").await;
    pleat.restart().await;
    rig.reconnect(&pleat);
    check(&mut rig).await;
    for _ in 0..2 {
        rig.client = before.clone();
        rig.reconnect(&pleat);
        check(&mut rig).await;
    }

    // This branch has a b2 of its own, which nobody has unfolded.
    order(&pleat, "resume last", "").await;
    rig.client.truncate(12);
    rig.fold("m00007", "m00009", "Another three.").await;
    order(&pleat, "unfold last b1", "").await;
    assert!(next(&mut rig).await.contains("Another three."));
}

#[tokio::test]
async fn a_rewritten_summary_is_deleted_with_the_only_branch_that_has_its_block() {
    let pleat = launch().start().await;
    let mut rig = Rig::new(&pleat, MODE);
    rig.work(2).await;
    let early = rig.client.clone();
    let mut rig = folded(rig).await;
    let shown = order(&pleat, "show last", "").await;
    let (id, late) = (&shown[..16], rig.client.clone());
    for mut fork in [early, late] {
        rig.work(1).await;
        fork.user("Try another way.");
        fork.send().await.unwrap();
    }
    order(&pleat, &format!("rewrite {id} b1"), "The port is 5433.").await;
    order(&pleat, &format!("delete {id}"), "").await;
    assert!(order(&pleat, "show last", "").await.contains("5433"));
    order(&pleat, "delete last", "").await;
    assert!(order(&pleat, "show last", "").await.contains("another way"));
    let controls = crate::journal::sql(&pleat.launch, "SELECT controls FROM conversations");
    assert_eq!(controls, "[]");
}

#[tokio::test]
async fn a_paused_conversation_keeps_its_folds_and_gets_none_until_it_is_resumed() {
    let pleat = tight().start().await;
    let mut rig = folded(Rig::new(&pleat, MODE)).await;
    let mut twin = rig.client.clone();
    order(&pleat, "pause last", "").await;
    let first = next(&mut rig).await;
    rig.provider.set_model(obedient);
    for _ in 0..45 {
        rig.step().await;
    }
    let prompt = rig.provider.last_prompt();
    assert!(prompt.nudge().is_none() && prompt.contains(SUMMARY));
    assert_eq!(prompt.divergence(&first), None);
    assert!(
        order(&pleat, "status-line last", "")
            .await
            .contains("1 active fold, paused")
    );

    order(&pleat, "resume last", "").await;
    rig.step().await;
    assert!(rig.provider.last_prompt().tokens() < prompt.tokens());

    // Another chat that only begins with the same words is not paused with it.
    order(&pleat, "pause last", "").await;
    twin.truncate(1);
    rig.client = twin;
    rig.work(8).await;
    order(&pleat, "pin last m7", "").await;
    rig.fold("m00002", "m00004", "Its own.").await;
}

#[tokio::test]
async fn a_pause_gives_way_only_where_the_request_would_be_refused() {
    let pleat = tight().start().await;
    let mut rig = Rig::with(&pleat, MODE, Options::new().window(30_000));
    rig.work(2).await;
    order(&pleat, "pause last", "").await;
    rig.work(70).await;
    assert!(rig.provider.refused() > 0);
    assert!(!rig.provider.last_prompt().contains(&rig.outputs[0]));
}

#[tokio::test]
async fn a_pinned_step_outlasts_every_fold_and_an_unfolded_one_the_next_few() {
    let pleat = tight().start().await;
    let mut rig = folded(Rig::new(&pleat, MODE)).await;
    order(&pleat, "unfold last b1", "").await;
    order(&pleat, "pin last m00004", "").await;
    let mut go_on = async |steps, model: fn(&Prompt) -> Reply| {
        rig.provider.set_model(model);
        for _ in 0..steps {
            rig.step().await;
        }
        rig.provider.assert_no_rejections();
        let prompt = rig.provider.last_prompt();
        assert!(!prompt.recaps().is_empty());
        seen(&rig, &prompt)
    };
    assert_eq!(go_on(28, obedient).await, [0, 1, 2, 3, 4]);
    assert_eq!(go_on(40, obedient).await, [2]);
    assert_eq!(go_on(60, |_| Rig::next_step()).await, [2]);
    order(&pleat, "pin last m00004 --undo", "").await;
    assert_eq!(go_on(80, obedient).await, [0; 0]);
}

#[tokio::test]
async fn what_is_unfolded_past_the_window_is_folded_again() {
    let pleat = tight().start().await;
    let mut rig = Rig::with(&pleat, MODE, Options::new().window(30_000));
    rig.provider.set_model(obedient);
    for _ in 0..70 {
        rig.step().await;
    }
    rig.client.user("Keep to the old API.");
    rig.work(2).await;
    let url = "/_pleat/api/conversations/last";
    while let Some(block) = pleat.json(url).await["blocks"][0]["id"].as_str() {
        order(&pleat, &format!("unfold last {block}"), "").await;
    }
    assert!(next(&mut rig).await.contains("Keep to the old API."));
}

#[tokio::test]
async fn a_control_says_what_it_does_or_why_it_cannot() {
    let pleat = launch().start().await;
    let refusal = async |words, input: &str| {
        let output = attempt(&pleat, &pleat.launch, words, input).await;
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(refusal("pause last", "").await.contains("no conversations"));
    let mut rig = folded(Rig::new(&pleat, MODE)).await;
    rig.fold("m00007", "m00007", "One.").await;
    rig.fold("b1", "b2", "Both.").await;
    for (words, input, cause) in [
        ("unfold last b9", "", "the model sees b3"),
        ("unfold last m2", "", "such as b3"),
        ("pin last b1", "", "such as m00012"),
        ("pin last m99", "", "no m00099"),
        ("rewrite last b1", "New.", "rewrite b3"),
        ("rewrite last b3", " \n", "empty"),
        ("rewrite last b3", "", "empty"),
        ("rewrite last b3", "\u{feff}\r\n", "empty"),
        ("rewrite last b3", &"long ".repeat(14_000), "64 KiB"),
        ("pause last --tenant other", "", "no conversations"),
    ] {
        let said = refusal(words, input).await;
        assert!(said.contains(cause), "{words}: {said}");
    }
    assert!(next(&mut rig).await.contains("Both."));

    order(&pleat, "rewrite last b3", "\u{feff}Both.\r\nTwo.\r\n").await;
    let prompt = next(&mut rig).await;
    assert!(prompt.contains("Both.\nTwo.") && !prompt.contains("\u{feff}"));

    for (editor, words) in [
        ("", "set $EDITOR"),
        ("true", "nothing was changed"),
        ("sed -i 's/Both/All zorblax/'", "sees your summary"),
    ] {
        let terminal = std::fs::File::open("/dev/ptmx").unwrap();
        let mut command = pleat.launch.command();
        command.args(["conversations", "rewrite", "last", "b3"]);
        let output = command
            .env("EDITOR", editor)
            .stdin(terminal)
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(said.contains(words), "{said}");
    }
    for _ in 0..2 {
        assert!(
            order(&pleat, "show last", "")
                .await
                .contains("All zorblax.")
        );
        assert!(
            order(&pleat, "search zorblax", "")
                .await
                .contains("b3 summary")
        );
        assert!(next(&mut rig).await.contains("All zorblax."));
    }

    // Its only step leaves b2.
    let said = order(&pleat, "pin last m7", "").await;
    assert!(
        said.contains("b2 ends") && said.contains("b3 ends"),
        "{said}"
    );
    let prompt = next(&mut rig).await;
    assert!(prompt.contains(&rig.outputs[5]) && prompt.contains(SUMMARY));
}
