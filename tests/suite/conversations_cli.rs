//! `pleat conversations`: reading, exporting and deleting, beside a proxy and without one.

use std::process::{Output, Stdio};

use pleat_sim::{Protocol, Reply};
use serde_json::{Value, json};

use crate::harness::{Pleat, Rig, database};

const MODE: (Protocol, bool) = (Protocol::Anthropic, true);

fn attempt(pleat: &Pleat, arguments: &[&str]) -> Output {
    let mut command = pleat.launch.command();
    command
        .arg("conversations")
        .args(arguments)
        .output()
        .unwrap()
}

fn run(pleat: &Pleat, arguments: &[&str]) -> String {
    let output = attempt(pleat, arguments);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn refusal(pleat: &Pleat, arguments: &[&str]) -> String {
    let output = attempt(pleat, arguments);
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// The latest first. Asking the proxy also makes it store all that it has.
async fn ids(pleat: &Pleat) -> Vec<String> {
    let listing = pleat.json("/_pleat/api/conversations").await;
    let conversations = listing["conversations"].as_array().unwrap().iter();
    conversations
        .map(|one| one["id"].as_str().unwrap().into())
        .collect()
}

fn is_on_disk(pleat: &Pleat, word: &str) -> bool {
    if let Some(url) = pleat.launch.database() {
        return database::dump(url).contains(word);
    }
    let files = std::fs::read_dir(pleat.launch.data_dir()).unwrap();
    let contents = files.filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    contents
        .into_iter()
        .any(|bytes| memchr::memmem::find(&bytes, word.as_bytes()).is_some())
}

#[tokio::test]
async fn exports_hold_summaries_or_originals_and_text_stays_text() {
    const HOSTILE: &str = "\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}\n````\n# Forged <script>";
    let mut pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, MODE);
    rig.client.history.clear();
    rig.client.user(HOSTILE);
    rig.work(16).await;
    rig.fold("m00002", "m00006", "Five checks passed.").await;
    let id = ids(&pleat).await.remove(0);
    let served = pleat.json("/_pleat/api/conversations").await;
    pleat.kill();
    let prefix = &id[..5];

    let listed: Value = serde_json::from_str(&run(&pleat, &["list", "--json"])).unwrap();
    assert_eq!(listed, served);
    assert!(run(&pleat, &["list"]).contains(&id));
    let (hand_off, full) = (
        run(&pleat, &["export", prefix]),
        run(&pleat, &["export", prefix, "--full"]),
    );
    assert!(
        hand_off.contains("Five checks passed.") && hand_off.contains(rig.outputs[9].trim_end())
    );
    assert!(!hand_off.contains("output-2-begins") && !hand_off.contains("Hidden call"));
    assert!(
        rig.outputs[..16]
            .iter()
            .all(|output| full.contains(output.trim_end()))
    );
    assert!(full.contains("Hidden call `compress`"));
    let fenced = "\n`````text\n\\u001b]0;title\\u0007\\u009b2J\\u000d\\u202e\n````\n# Forged <script>\n`````\n";
    assert!(hand_off.contains(fenced), "{hand_off}");
    let exported: Value =
        serde_json::from_str(&run(&pleat, &["export", prefix, "--json"])).unwrap();
    assert_eq!(exported["messages"][0]["parts"][0]["text"], HOSTILE);
    assert_eq!(exported["messages"].as_array().unwrap().len(), 19);
    assert!(run(&pleat, &["show", prefix]).contains("b1 summary of m00002..m00006"));

    for arguments in [
        &["list"][..],
        &["list", "--json"],
        &["show", prefix],
        &["show", prefix, "--full", "--view", "transcript"],
        &["show", prefix, "--json"],
    ] {
        let text = run(&pleat, arguments);
        assert!(text.contains("Forged"), "{arguments:?}");
        assert!(
            !text.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r', '\u{202e}']),
            "{arguments:?}"
        );
    }

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut piped = pleat.launch.command();
    piped
        .args(["conversations", "export", prefix, "--json"])
        .stdout(Stdio::from(writer));
    let output = piped.output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}

#[tokio::test]
async fn an_unclear_id_or_another_tenant_deletes_nothing() {
    let pleat = Pleat::start().await;
    // One more than there are hexadecimal digits, so that two ids begin alike.
    for _ in 0..17 {
        Rig::new(&pleat, MODE).work(1).await;
    }
    let mut all = ids(&pleat).await;
    all.sort();
    let twins = all
        .windows(2)
        .find(|pair| pair[0][..1] == pair[1][..1])
        .unwrap();
    assert!(refusal(&pleat, &["delete", &twins[0][..1]]).contains(&twins[1]));
    for arguments in [
        &["delete", ""][..],
        &["delete", "%"],
        &["delete", &all[0], "nonsense"],
        &["delete", &all[0], "--tenant", "other"],
        &["export", &all[0], "--tenant", "other"],
    ] {
        assert!(refusal(&pleat, arguments).contains("no conversation"));
    }
    assert!(run(&pleat, &["list", "--tenant", "other"]).starts_with("No conversations"));
    assert_eq!(ids(&pleat).await.len(), 17);
}

#[tokio::test]
async fn deleting_clears_the_files_and_spares_what_a_fork_uses() {
    // Each is also its own stem, so it stands whole in the search index.
    let [shared, summary, private, forked] = ["xqzshar9", "wqzsumm9", "vqzpriv9", "jqzfork9"];
    let search = |word| Reply::new().call("search_context", json!({"query": word}));
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, MODE);
    rig.play([Rig::next_step().text(shared)]).await;
    rig.work(15).await;
    rig.fold("m00002", "m00005", summary).await;
    let fork = rig.client.clone();
    rig.play([Rig::next_step().text(private)]).await;
    let original = ids(&pleat).await.remove(0);
    let url = format!("/_pleat/api/conversations/{original}/search?q={private}");
    assert_eq!(pleat.json(&url).await["hits"][0]["target"], "m00019");

    for _ in 0..2 {
        rig.client = fork.clone();
        rig.play([Rig::next_step().text(forked)]).await;
    }
    let forks: Vec<String> = ids(&pleat)
        .await
        .into_iter()
        .filter(|id| *id != original)
        .collect();
    assert_eq!(forks.len(), 2);
    let before = run(&pleat, &["export", &forks[0], "--full"]);

    assert!(is_on_disk(&pleat, private));
    assert!(run(&pleat, &["delete", &original]).contains("a fork continues"));
    assert!(!is_on_disk(&pleat, private));
    assert_eq!(run(&pleat, &["export", &forks[0], "--full"]), before);
    rig.play([search(shared), Rig::next_step()]).await;
    let prompt = rig.provider.last_prompt();
    assert!(prompt.recaps()[0].contains(summary));
    assert!(
        prompt
            .last_result("search_context")
            .unwrap()
            .text
            .contains("m00002 (in b1)")
    );

    // A rewind into the inherited turns finds an owner for them.
    rig.client = fork;
    rig.client.history.truncate(7);
    rig.work(1).await;
    let mut rest = ids(&pleat).await;
    assert_eq!(rest.len(), 3);
    while let Some(id) = rest.pop() {
        assert!(run(&pleat, &["export", &id, "--full"]).contains(shared));
        run(&pleat, &["delete", &id]);
        assert_eq!(ids(&pleat).await, rest);
    }
    for word in [
        shared,
        summary,
        private,
        forked,
        "Fix the build",
        "output-3-begins",
    ] {
        assert!(!is_on_disk(&pleat, word), "{word}");
    }
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn a_client_goes_on_after_its_conversation_was_deleted() {
    let pleat = Pleat::start().await;
    for protocol in Protocol::ALL {
        let mut rig = Rig::new(&pleat, (protocol, true));
        rig.work(16).await;
        rig.fold("m00002", "m00005", "A forgotten summary.").await;
        rig.work(1).await;
        run(&pleat, &["delete", &ids(&pleat).await[0]]);

        rig.fold("m00002", "m00004", "A new summary.").await;
        let prompt = rig.provider.last_prompt();
        assert!(prompt.contains("A new summary.") && prompt.contains("output-3-begins"));
        assert!(!prompt.contains("forgotten") && !is_on_disk(&pleat, "forgotten"));
        let id = ids(&pleat).await.remove(0);
        assert!(run(&pleat, &["export", &id, "--full"]).contains("output-0-begins"));
    }
    assert!(!pleat.log().contains("ERROR"), "{}", pleat.log());
}
