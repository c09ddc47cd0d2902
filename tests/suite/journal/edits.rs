//! What agents do to their own past, and what becomes of a fold.

use pleat_sim::{CallIds, Client, Options, Protocol, Reply};
use serde_json::{Value, json};

use super::*;

type Edit = (&'static str, fn(&mut Client));

const HARMLESS: [Edit; 13] = [
    ("a rotated key", |client| client.key = "sk-rotated".into()),
    ("a new date in the system prompt", |client| {
        client.system += " Today is Tuesday."
    }),
    ("a tool loaded in the middle", |client| {
        client.tools.insert(1, "fetch".into())
    }),
    ("reordered results", |client| _ = client.reorder_results()),
    ("text moved before calls", |client| {
        _ = client.move_text_before_calls()
    }),
    ("merged text", |client| _ = client.merge_adjacent_text()),
    ("rewritten tool input", |client| {
        client.rewrite_tool_input(|input| input["timeout"] = 120.into());
    }),
    ("shortened old output", |client| {
        _ = client.shorten_old_output(2, 900)
    }),
    ("output shortened again", |client| {
        _ = client.shorten_old_output(1, 90)
    }),
    ("a rewritten first message", |client| {
        _ = client.rewrite_user(0, "Mend the build.")
    }),
    ("history inserted into the fold", |client| {
        _ = client.insert_history(5, "A file.", "Ok.")
    }),
    ("a resume", resume),
    ("another model", switch_model),
];

fn edit_strings(value: &mut Value, edit: &impl Fn(&str, &mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| edit_strings(item, edit)),
        Value::Object(members) => members.iter_mut().for_each(|(key, member)| match member {
            Value::String(text) => edit(key, text),
            member => edit_strings(member, edit),
        }),
        _ => {}
    }
}

/// As Gemini CLI resumes: text is trimmed, and reasoning and signatures are gone.
fn resume(client: &mut Client) {
    for entry in &mut client.drop_thinking().history {
        edit_strings(entry, &|key, text| {
            if matches!(key, "text" | "content") && !text.trim().is_empty() {
                *text = text.trim().into();
            }
        });
    }
}

/// As Claude Code switches: reminders move into the user's messages, and thinking is dropped.
fn switch_model(client: &mut Client) {
    let reminded = |text| format!("<system-reminder>Be brief.</system-reminder>\n{text}");
    client.model += "-2";
    client.history.retain(|entry| entry["role"] != "system");
    client
        .drop_thinking()
        .rewrite_user(0, &reminded("Fix the build."));
    for entry in &mut client.history {
        edit_strings(entry, &|_, text| {
            if text == "The release one." {
                *text = reminded("The release one.");
            }
        });
    }
}

/// A fold over parallel calls, text after a call and text in two pieces, and two steps after it.
async fn folded_with_odd_steps(pleat: &Pleat, protocol: Protocol, options: Options) -> Rig {
    let odd = || {
        let reply = Reply::new()
            .reasoning("Two at once.")
            .text(" One, ")
            .text("two. ");
        let reply = reply.call("bash", json!({"command": "ls"}));
        reply
            .call("read", json!({"path": "a"}))
            .text("Both sent.\n")
    };
    let mut rig = worked(pleat, protocol, options).await;
    rig.play([odd()]).await;
    rig.work(1).await;
    rig.play([Reply::new().compress("m00002", "m00012", SUMMARY), odd()])
        .await;
    rig.play([odd()]).await;
    rig.work(1).await;
    rig
}

#[tokio::test]
async fn folds_survive_each_edit_that_clients_make_and_all_of_them_together() {
    let pleat = launch().start().await;
    for (protocol, options) in servers() {
        let mut rig = folded_with_odd_steps(&pleat, protocol, options).await;
        for (name, edit) in HARMLESS {
            println!("{name}");
            let mut edited = rig.client.clone();
            edit(&mut edited);
            assert_folded(&*peek(&rig, &edited).await);
        }
        for (name, edit) in HARMLESS {
            println!("and then {name}");
            edit(&mut rig.client);
            rig.work(1).await;
            assert_folded(&rig.provider.last_prompt());
        }
        let before = rig.provider.last_prompt();
        let opened = answer_to(&mut rig, "decompress", json!({"blockId": "b1"})).await;
        assert!(
            rig.outputs[..8]
                .iter()
                .all(|output| opened.contains(output))
        );
        assert!(rig.provider.last_prompt().extends(&before));
    }
}

#[tokio::test]
async fn folds_survive_system_entries_that_a_model_switch_adds_and_removes() {
    let pleat = launch().start().await;
    for protocol in [Protocol::Anthropic, Protocol::Chat, Protocol::Responses] {
        let mut rig = folded(&pleat, protocol, Options::new()).await;
        let prompts = (0..rig.client.history.len()).filter(|&at| {
            let entry = rig.client.history[at].to_string();
            entry.contains("Fix the build.") || entry.contains("The release one.")
        });
        for at in prompts.rev().collect::<Vec<_>>() {
            let entry = json!({"role": "system", "content": "Be brief."});
            rig.client.history.insert(at + 1, entry);
        }
        rig.client.drop_thinking();
        for _ in 0..2 {
            rig.work(2).await;
            assert_folded(&rig.provider.last_prompt());
            assert_eq!(
                rig.provider
                    .last_prompt()
                    .text()
                    .matches("Be brief.")
                    .count(),
                2
            );
            switch_model(&mut rig.client);
        }
    }
}

#[tokio::test]
async fn folds_survive_call_ids_that_the_client_invents() {
    let pleat = launch().start().await;
    let options = Options::new().call_ids(CallIds::Absent);
    let mut rig = folded(&pleat, Protocol::Gemini, options).await;
    for started in [1_798_871_981_300u64, 1_798_872_467_519] {
        for (at, entry) in rig.client.history.iter_mut().enumerate() {
            for part in entry["parts"].as_array_mut().unwrap() {
                for (kind, call) in [("functionCall", at), ("functionResponse", at.max(1) - 1)] {
                    if let Some(exchange) = part.get_mut(kind) {
                        exchange["id"] = format!("bash_{started}_{call}").into();
                    }
                }
            }
        }
        rig.work(2).await;
        assert_folded(&rig.provider.last_prompt());
    }
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn changed_user_text_inside_a_fold_ends_it() {
    let pleat = launch().start().await;
    for (protocol, options) in servers() {
        let mut rig = folded(&pleat, protocol, options).await;
        rig.client.rewrite_user(1, "The debug one.");
        rig.work(2).await;
        assert_unfolded(&rig.provider.last_prompt());
        assert!(rig.provider.last_prompt().contains("The debug one."));
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn after_the_clients_compaction_old_names_hide_nothing_and_are_not_given_again() {
    let pleat = launch().start().await;
    for (protocol, options) in servers() {
        let mut rig = folded(&pleat, protocol, options).await;
        rig.work(1).await;
        let whole = rig.client.history.clone();
        let tail_start = rig.client.clone().truncate(11).history.len();
        for tail in [&[], &whole[tail_start..]] {
            rig.client.history.clear();
            rig.client
                .user("So far: b1 has the checks, and m00003 to m00012 went well.");
            rig.client.history.extend_from_slice(tail);
            let first = rig.outputs.len();
            rig.work(9).await;
            let prompt = rig.provider.last_prompt();
            assert!(prompt.recaps().is_empty() && !prompt.contains(SUMMARY));
            assert!(
                rig.outputs[first..first + 8]
                    .iter()
                    .all(|output| prompt.contains(output))
            );

            let range = json!({"startId": "m00003", "endId": "m00005", "summary": "Stale."});
            let refusal = answer_to(&mut rig, "compress", json!({"content": [range]})).await;
            assert!(
                refusal.contains("m00003 is not in this conversation"),
                "{refusal}"
            );
            let (start, end) = pleat_sim::ranges(&refusal).pop().unwrap();
            rig.fold(&start, &end, "New work.").await;
            // The old name leads to what it named, if the new history can be told to follow the old.
            let opened = answer_to(&mut rig, "decompress", json!({"blockId": "b1"})).await;
            let is_old = opened.contains("output-1-begins");
            assert!(
                opened.contains("b1 is not a block") || (is_old && !tail.is_empty()),
                "{opened}"
            );
        }
    }
}
