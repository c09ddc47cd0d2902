//! The store grows with what is new, not with what is sent.

use pleat_sim::{At, Generator, Prompt, Protocol, Reply};

use super::*;

fn bytes(store: &Connection) -> i64 {
    count(
        store,
        "SELECT (SELECT sum(length(content)) FROM parts) + (SELECT sum(length(events)) FROM nodes)",
    )
}

fn copies(store: &Connection, text: &str) -> i64 {
    let texts = "SELECT content AS text FROM parts UNION ALL SELECT events FROM nodes";
    count(
        store,
        &format!("SELECT count(*) FROM ({texts}) WHERE instr(text, '{text}')"),
    )
}

#[tokio::test]
async fn each_message_is_stored_once_and_late_turns_cost_what_early_ones_did() {
    for protocol in Protocol::ALL {
        let pleat = launch().on_sqlite().start().await;
        let (mut rig, store) = (
            Rig::new(&pleat, (protocol, true)),
            open_store(&pleat.launch),
        );
        let mut sizes = Vec::new();
        for replies in [10, 20, 30] {
            rig.work(10).await;
            wait_for_replies(&store, replies).await;
            sizes.push(bytes(&store));
        }
        assert!(
            sizes[2] - sizes[1] < (sizes[1] - sizes[0]) * 11 / 10,
            "{sizes:?}"
        );
        assert!(sizes[2] < 2 * 30 * 2000, "{sizes:?}");

        // Refused, then cut, then given up by the client, each several times.
        let cut = || Rig::next_step().cut(At::Ending);
        for reply in [Reply::error(500), Reply::error(429), cut(), cut(), cut()] {
            rig.provider.play([reply]);
            rig.client.send().await.unwrap_err();
        }
        let nodes = count(&store, "SELECT count(*) FROM nodes");
        for _ in 0..3 {
            rig.provider.play([Rig::next_step()]);
            rig.client.clone().send().await.unwrap();
        }
        wait_for_replies(&store, 33).await;
        assert!(nodes <= 61);
        assert_eq!(count(&store, "SELECT count(*) FROM nodes"), 64);

        rig.client.key = "sk-rotated".into();
        rig.client.truncate(20).rewrite_user(0, "Mend the build.");
        rig.fold("m00002", "m00015", SUMMARY).await;
        for text in ["Fix the build.", "output-3-begins", "output-29-begins"] {
            assert_eq!(copies(&store, text), 1, "{text}");
        }
    }
}

/// A model without tools, which ignores nudges for a long time and then obeys one.
fn reluctant(prompt: &Prompt) -> Reply {
    let task = prompt.text().rsplit_once("Task ").unwrap().1[..2]
        .parse()
        .unwrap();
    match prompt.fresh_nudge().filter(|_| task >= 20) {
        Some(nudge) => {
            let (start, end) = &nudge.ranges[0];
            let range = json!({"startId": start, "endId": end, "summary": SUMMARY});
            Reply::say(format!(
                "<acp_compress>{}</acp_compress>",
                json!({"content": [range]})
            ))
        }
        None => Reply::say(format!(
            "Change {task}. {}",
            Generator::new(task).prose(1200)
        )),
    }
}

#[tokio::test]
async fn a_client_that_moves_its_files_and_its_reminder_stays_one_conversation() {
    let settings = "[context]\nrecent_tokens = 500\nmin_fold_tokens = 2000";
    for protocol in Protocol::ALL {
        let pleat = Pleat::launch()
            .on_sqlite()
            .config(settings)
            .with_all_markers()
            .start()
            .await;
        let rig = Rig::new(&pleat, (protocol, true));
        rig.provider.set_model(reluctant);
        let mut done = rig.client.clone().tools(&[]);
        done.assistant("Ok.", &[]);
        let mut folded_at = None;
        for task in 0..45 {
            let mut client = done.clone();
            client
                .user("These are the files.")
                .assistant("I have them.", &[]);
            let prompt = format!("Task {task:02}.");
            let turn = client
                .ask(&format!("{prompt}\n\nMind the format."))
                .await
                .unwrap();
            done.user(&prompt).assistant(&turn.text, &[]);
            if folded_at.is_some() {
                assert!(rig.provider.last_prompt().contains(SUMMARY));
            }
            folded_at = folded_at.or((!turn.markers().is_empty()).then_some(task));
        }
        assert!(folded_at.is_some());
        let early = &rig.provider.prompts()[..20];
        let nudges = early.iter().filter(|prompt| prompt.fresh_nudge().is_some());
        assert!((1..=3).contains(&nudges.count()));

        let store = open_store(&pleat.launch);
        assert_eq!(count(&store, "SELECT count(*) FROM conversations"), 1);
        assert_eq!(copies(&store, "These are the files."), 1);
        let long = "SELECT count(*) FROM nodes WHERE instr(events, '\"message\":{') AND length(events) > 3000";
        assert_eq!(
            count(&store, long),
            1,
            "only the first request holds every step"
        );
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_reply_that_trickles_in_is_found_again_by_its_words() {
    for (protocol, options) in servers_without_random_ids() {
        let pleat = launch().on_sqlite().start().await;
        let mut rig = Rig::with(&pleat, (protocol, true), options);
        let reply = Reply::say("Checking the build.").call("bash", json!({"command": "make"}));
        for chunk_bytes in [700, 900, 1100] {
            let pause = std::time::Duration::from_millis(2);
            rig.play([reply
                .clone()
                .deltas_of(2)
                .chunked(chunk_bytes)
                .spaced(pause)])
                .await;
        }
        let store = open_store(&pleat.launch);
        wait_for_replies(&store, 3).await;
        assert_eq!(count(&store, "SELECT count(*) FROM conversations"), 1);
    }
}

#[tokio::test]
async fn the_log_is_moved_into_the_file_as_it_fills() {
    let pleat = launch().on_sqlite().start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true));
    for seed in 0..20 {
        rig.client
            .truncate(0)
            .user(&Generator::new(seed).source(500_000));
        rig.play([Reply::say("Read.")]).await;
    }
    wait_for_replies(&open_store(&pleat.launch), 20).await;
    let size = |extension| {
        store_path(&pleat.launch)
            .with_extension(extension)
            .metadata()
            .unwrap()
            .len()
    };
    assert!(size("sqlite") > 4_000_000, "{}", size("sqlite"));
    assert!(size("sqlite-wal") < 8_000_000, "{}", size("sqlite-wal"));
}
