//! A journal that an earlier pleat wrote, which every later one must go on from.
//!
//! Until format 1 is released, this writes the fixture anew:
//! `cargo test --test suite write_the_fixture -- --ignored`

use std::fs;
use std::path::Path;

use pleat_engine::Digest;
use pleat_sim::{Options, Protocol, Reply, Signatures};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/journal/format-1");

#[derive(Serialize, Deserialize)]
struct Conversation {
    /// The client's history.
    history: Vec<Value>,
    /// The history that the upstream gets for it.
    upstream: Value,
}

fn output(number: usize) -> String {
    format!(
        "check-{number} passed\n\t\"naïve\" 折\r\n{}",
        "and so on ".repeat(30)
    )
}

/// The signatures in the fixture are another provider's.
fn rig(pleat: &Pleat) -> Rig {
    let options = Options::new().signatures(Signatures::Off);
    Rig::with(pleat, (Protocol::Anthropic, true), options)
}

/// Keys are scoped by the upstream's origin, and the provider has a new port in each run.
fn move_to_upstream(store: &Connection, origin: &str) {
    let sql = "SELECT tenant, upstream FROM conversations";
    let (tenant, old): (String, String) = store
        .query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
        .unwrap();
    let scope =
        |origin: &str| u128::from_be_bytes(Digest::of(&[tenant.as_bytes(), origin.as_bytes()]).0);
    let mut keys = store.prepare("SELECT key FROM anchors").unwrap();
    let keys = keys.query_map([], |row| row.get(0)).unwrap();
    for key in keys.collect::<Result<Vec<String>, _>>().unwrap() {
        let moved = u128::from_str_radix(&key, 16).unwrap() ^ scope(&old) ^ scope(origin);
        let sql = "UPDATE anchors SET key = ?2 WHERE key = ?1";
        store.execute(sql, [key, format!("{moved:032x}")]).unwrap();
    }
}

#[tokio::test]
async fn a_journal_of_format_1_is_continued() {
    let (launch, folder) = (launch().on_sqlite(), Path::new(FOLDER));
    fs::create_dir_all(launch.data_dir()).unwrap();
    fs::copy(folder.join("journal.sqlite"), store_path(&launch)).unwrap();
    let stored: Conversation =
        serde_json::from_slice(&fs::read(folder.join("conversation.json")).unwrap()).unwrap();
    let pleat = launch.start().await;
    let mut rig = rig(&pleat);
    move_to_upstream(&open_store(&pleat.launch), &rig.provider.url());
    rig.client.history = stored.history;

    let prompt = peek(&rig, &rig.client).await;
    assert!(prompt.recaps()[0].contains(SUMMARY));
    assert_eq!(prompt.json()["messages"], stored.upstream);
    let found = answer_to(&mut rig, "search_context", json!({"query": "check-2"})).await;
    assert!(found.contains("m00004 (in b1)"), "{found}");
    let opened = answer_to(&mut rig, "decompress", json!({"blockId": "b1"})).await;
    assert!(
        (0..3).all(|number| opened.contains(&output(number))),
        "{opened}"
    );
    rig.provider.assert_no_rejections();
}

#[tokio::test]
#[ignore = "it replaces the fixture"]
async fn write_the_fixture() {
    let mut pleat = launch().on_sqlite().start().await;
    let mut rig = rig(&pleat);
    // With no reasoning, what goes upstream does not depend on the wording of pleat's prompt.
    let work = || Reply::say("Checking.").call("bash", json!({"command": "make"}));
    let fold = Reply::new().compress("m00002", "m00004", SUMMARY);
    let search = Reply::new().call("search_context", json!({"query": "check-1"}));
    let turns = [
        vec![work()],
        vec![work()],
        vec![work()],
        vec![work()],
        vec![fold, work()],
        vec![search, work()],
    ];
    for (number, replies) in turns.into_iter().enumerate() {
        rig.provider.play(replies);
        rig.client.send().await.unwrap();
        rig.client.results([output(number)]);
    }
    let conversation = Conversation {
        upstream: peek(&rig, &rig.client).await.json()["messages"].take(),
        history: rig.client.history.clone(),
    };
    pleat.kill();

    let folder = Path::new(FOLDER);
    fs::create_dir_all(folder).unwrap();
    let json = serde_json::to_string_pretty(&conversation).unwrap() + "\n";
    fs::write(folder.join("conversation.json"), json).unwrap();
    let shrink =
        "PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM; PRAGMA journal_mode = WAL;";
    open_store(&pleat.launch).execute_batch(shrink).unwrap();
    fs::copy(store_path(&pleat.launch), folder.join("journal.sqlite")).unwrap();
}
