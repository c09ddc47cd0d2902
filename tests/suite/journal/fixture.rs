//! Journals that a release wrote, on both stores, and that every later pleat must go on from.
//!
//! To write those of a format, with `PLEAT_RELEASE` naming the release's binary, run
//! `write_the_fixture --ignored` once through `cargo test` and once through `.ci/postgres`.

use std::collections::BTreeMap;
use std::fs;

use pleat_engine::Digest;
use pleat_sim::Signatures;
use serde::{Deserialize, Serialize};

use super::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/journal/format-1");

/// What the release said of its journal.
#[derive(Serialize, Deserialize)]
pub struct Fixture {
    /// One for each protocol.
    chats: Vec<Chat>,
    listing: Vec<Value>,
    /// Of each conversation, the text of every part in its transcript.
    texts: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize, Deserialize)]
struct Chat {
    origin: String,
    /// The client's history.
    history: Vec<Value>,
    /// What the upstream gets after the opening request.
    upstream: Vec<Value>,
}

fn file(launch: &Launch, extension: &str) -> PathBuf {
    let store = launch.database().map_or("sqlite", |_| "postgres");
    PathBuf::from(format!("{FOLDER}/{store}.{extension}"))
}

fn output(number: usize) -> String {
    format!(
        "check-{number} passed\n\t\"naïve\" 折\r\n\0{}",
        "and so on ".repeat(30)
    )
}

/// The signatures in the fixture are another provider's.
fn rig(pleat: &Pleat, protocol: Protocol) -> Rig {
    let options = Options::new().signatures(Signatures::Off);
    Rig::with(pleat, (protocol, true), options)
}

/// Without pleat's prompt, whose wording may change.
async fn upstream_history(rig: &Rig) -> Vec<Value> {
    let body = peek(rig, &rig.client).await.json();
    let lists = ["messages", "input", "contents"].map(|name| body[name].as_array());
    let history = lists.into_iter().flatten().flatten();
    let is_opening = |entry: &&Value| entry.to_string().contains("Fix the build.");
    history.skip_while(|it| !is_opening(it)).cloned().collect()
}

pub fn texts(launch: &Launch, id: &str) -> Vec<String> {
    let export = conversations(launch, &["export", id, "--json"]);
    let export: Value = serde_json::from_str(&export).unwrap();
    let steps = export["messages"].as_array().unwrap().iter();
    let parts = steps.filter_map(|step| step["parts"].as_array()).flatten();
    parts.map(|part| part["text"].to_string()).collect()
}

/// Keys are scoped by the upstream's origin, and a provider has a new port in each run.
fn move_to_upstream(launch: &Launch, old: &str, new: &str) {
    let scope = |origin: &str| u128::from_be_bytes(Digest::of(&[b"local", origin.as_bytes()]).0);
    let keys = format!(
        "SELECT key FROM anchors JOIN nodes n ON n.id = node JOIN conversations c ON c.id = n.conversation
         WHERE upstream = '{old}'"
    );
    let mut cases = String::new();
    for key in sql(launch, &keys).lines() {
        let moved = u128::from_str_radix(key, 16).unwrap() ^ scope(old) ^ scope(new);
        cases += &format!("WHEN '{key}' THEN '{moved:032x}' ");
    }
    let update = format!("UPDATE anchors SET key = CASE key {cases} ELSE key END");
    sql(launch, &update);
}

impl Fixture {
    /// Puts the journal where `launch` will find it.
    pub fn install(launch: &Launch) -> Self {
        if let Some(url) = launch.database() {
            database::restore(url, &file(launch, "sql"));
        } else {
            fs::create_dir_all(launch.data_dir()).unwrap();
            fs::copy(file(launch, "db"), store_path(launch)).unwrap();
        }
        serde_json::from_slice(&fs::read(file(launch, "json")).unwrap()).unwrap()
    }

    /// Checks all that the release said, and goes on with each conversation.
    pub async fn assert_whole(&self, pleat: &Pleat) {
        let listing = listed(&pleat.launch);
        assert_eq!(listing.len(), self.listing.len());
        for (now, then) in listing.iter().zip(&self.listing) {
            let fields =
                "/id /title /model /updated /totals/requests /totals/folds /totals/sent_tokens";
            for field in fields.split(' ') {
                assert_eq!(now.pointer(field).unwrap(), then.pointer(field).unwrap());
            }
        }
        for (id, then) in &self.texts {
            assert_eq!(&texts(&pleat.launch, id), then);
        }
        for (protocol, chat) in Protocol::ALL.into_iter().zip(&self.chats) {
            let mut rig = rig(pleat, protocol);
            move_to_upstream(&pleat.launch, &chat.origin, &rig.provider.url());
            rig.client.history = chat.history.clone();
            // How a recap is written is up to the adapter of the day.
            let [now, then] =
                [upstream_history(&rig).await, chat.upstream.clone()].map(|mut all| {
                    all.retain(|entry| !entry.to_string().contains("acp_context_recap"));
                    all
                });
            assert!(then.len() > 8 && now == then, "{}", json!(now));
            assert!(rig.provider.last_prompt().recaps()[0].contains(SUMMARY));
            let found = answer_to(&mut rig, "search_context", json!({"query": "check-2"})).await;
            assert!(found.contains("m00004 (in b1)"), "{found}");
            let opened = answer_to(&mut rig, "decompress", json!({"blockId": "b1"})).await;
            assert!((0..3).all(|at| opened.contains(&output(at))), "{opened}");
            rig.fold("m00005", "m00007", "More checks passed.").await;
            rig.provider.assert_no_rejections();
        }
        pleat.json("/_pleat/api/conversations").await;
        assert_eq!(listed(&pleat.launch).len(), listing.len(), "one has forked");
    }
}

#[tokio::test]
#[ignore = "it replaces the fixture"]
async fn write_the_fixture() {
    let release = std::env::var("PLEAT_RELEASE").expect("PLEAT_RELEASE names a binary");
    let in_its_place = ["/bin/sh", "-c", r#"exec "$RELEASE" "$@""#];
    let launch = launch().env("RELEASE", release).under(in_its_place);
    let mut pleat = launch.clone().start().await;
    // With no reasoning, what goes upstream does not depend on the wording of pleat's prompt.
    let work = || Reply::say("Checking.").call("bash", json!({"command": "make"}));
    let (mut chats, mut rigs) = (Vec::new(), Vec::new());
    for protocol in Protocol::ALL {
        let (mut rig, mut past) = (rig(&pleat, protocol), Vec::new());
        for number in 0..6 {
            rig.provider.play(match number {
                4 => vec![Reply::new().compress("m00002", "m00004", SUMMARY), work()],
                5 => vec![
                    Reply::new().call("search_context", json!({"query": "check-1"})),
                    work(),
                ],
                _ => vec![work()],
            });
            rig.client.send().await.unwrap();
            past.push(rig.client.results([output(number)]).clone());
        }
        chats.push(Chat {
            origin: rig.provider.url(),
            upstream: upstream_history(&rig).await,
            history: rig.client.history.clone(),
        });
        rigs.push((rig, past));
    }

    // Forks, one with an edit and an image.
    let (rig, past) = &mut rigs[0];
    for mut client in [past[1].clone(), past[4].clone()] {
        rig.provider.play([Reply::say("Another way.")]);
        client.shorten_old_output(1, 40).user_with_image("Look.");
        client.send().await.unwrap();
    }
    // Forks of a deleted conversation, of which one inherits turns that the other needs.
    let mut rig = self::rig(&pleat, Protocol::Chat);
    let mut past = Vec::new();
    for _ in 0..4 {
        rig.play([work()]).await;
        past.push(rig.client.clone());
    }
    pleat.json("/_pleat/api/conversations").await;
    let original = listed(&launch).remove(0);
    for client in [2, 0, 1].map(|at| past[at].clone()) {
        rig.client = client;
        rig.play([Reply::say("A fork.")]).await;
    }
    pleat.json("/_pleat/api/conversations").await;
    conversations(&launch, &["delete", original["id"].as_str().unwrap()]);
    pleat.kill();

    let listing = listed(&launch);
    let ids = listing.iter().map(|it| it["id"].as_str().unwrap());
    let fixture = Fixture {
        texts: ids.map(|id| (id.into(), texts(&launch, id))).collect(),
        chats,
        listing,
    };
    fs::write(file(&launch, "json"), json!(fixture).to_string() + "\n").unwrap();
    if let Some(url) = launch.database() {
        fs::write(file(&launch, "sql"), database::dump(url)).unwrap();
    } else {
        count(&open_store(&launch), "PRAGMA wal_checkpoint(TRUNCATE)");
        fs::copy(store_path(&launch), file(&launch, "db")).unwrap();
    }
}
