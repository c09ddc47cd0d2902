//! The journal: each request gets the state that its history holds, whatever the client, the
//! process or the disk did before.

mod branches;
mod bulk;
mod compaction;
mod crashes;
mod damage;
mod deletion;
mod edits;
mod fast_path;
mod fixture;
mod growth;
mod markers;
mod migration;
mod side_requests;

use std::path::PathBuf;
use std::sync::Arc;

use pleat_sim::{CallIds, Client, Options, Prompt, Protocol, Reply};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::{Value, json};

use crate::harness::{Launch, Pleat, Rig, database, eventually};

const SUMMARY: &str = "The first five checks passed.";

/// Only the last step counts as recent, so that short conversations can fold.
fn launch() -> Launch {
    Pleat::launch().config("[context]\nrecent_tokens = 1")
}

/// Every protocol with random call ids, and the two whose servers often give none that tell.
fn servers() -> impl Iterator<Item = (Protocol, Options)> {
    let random = Protocol::ALL.map(|protocol| (protocol, Options::new()));
    let plain = servers_without_random_ids();
    let common =
        plain.filter(|(protocol, _)| matches!(protocol, Protocol::Chat | Protocol::Gemini));
    random.into_iter().chain(common)
}

fn servers_without_random_ids() -> impl Iterator<Item = (Protocol, Options)> {
    Protocol::ALL.into_iter().map(|protocol| match protocol {
        Protocol::Gemini => (protocol, Options::new().call_ids(CallIds::Absent)),
        _ => (protocol, Options::new().call_ids(CallIds::Counting)),
    })
}

/// Takes a history from one step to eleven. Steps 2 to 8 hold outputs 0 to 4 and a user message.
async fn work_ten_steps(rig: &mut Rig) {
    for (steps, said, answer) in [
        (3, "Which target?", "The release one."),
        (2, "Done.", "Go on."),
    ] {
        rig.work(steps).await;
        rig.play([Reply::say(said)]).await;
        rig.client.user(answer);
    }
    rig.work(1).await;
}

async fn worked(pleat: &Pleat, protocol: Protocol, options: Options) -> Rig {
    let mut rig = Rig::with(pleat, (protocol, true), options);
    work_ten_steps(&mut rig).await;
    rig
}

/// [`worked`], and a twelfth step that folds steps 2 to 8.
async fn folded(pleat: &Pleat, protocol: Protocol, options: Options) -> Rig {
    let mut rig = worked(pleat, protocol, options).await;
    rig.fold("m00002", "m00008", SUMMARY).await;
    rig
}

async fn folded_in_each_protocol(pleat: &Pleat) -> Vec<Rig> {
    let rigs = Protocol::ALL.map(|protocol| folded(pleat, protocol, Options::new()));
    futures_util::future::join_all(rigs).await
}

/// What the upstream is sent for the client's history. It refuses, so nothing is journalled.
async fn peek(rig: &Rig, client: &Client) -> Arc<Prompt> {
    let refusal = json!({"error": {"message": "only looking"}});
    rig.provider.play([Reply::http(403, refusal)]);
    let failure = client.clone().send().await.unwrap_err();
    assert_eq!(failure.status(), Some(403), "{failure}");
    rig.provider.last_prompt()
}

#[track_caller]
fn assert_folded(prompt: &Prompt) {
    assert!(
        prompt.recaps().iter().any(|recap| recap.contains(SUMMARY)),
        "the fold is lost"
    );
    assert!(!prompt.contains("output-1-begins") && !prompt.contains("[pleat]"));
}

#[track_caller]
fn assert_unfolded(prompt: &Prompt) {
    assert!(!prompt.contains(SUMMARY), "the fold is there");
    assert!(prompt.contains("output-1-begins"));
}

/// The answer that the model gets when it calls one of pleat's tools.
async fn answer_to(rig: &mut Rig, tool: &str, arguments: Value) -> String {
    rig.play([Reply::new().call(tool, arguments), Rig::next_step()])
        .await;
    let prompt = rig.provider.last_prompt();
    prompt.last_result(tool).unwrap().text.clone()
}

fn store_path(launch: &Launch) -> PathBuf {
    launch.data_dir().join("journal.sqlite")
}

fn open_store(launch: &Launch) -> Connection {
    Connection::open(store_path(launch)).unwrap()
}

fn count(store: &Connection, sql: &str) -> i64 {
    store.query_row(sql, [], |row| row.get(0)).unwrap()
}

/// Waits until this many replies are stored. Nodes are written in order, so all before them are too.
async fn wait_for_replies(store: &Connection, replies: i64) {
    let stored = async || (count(store, "SELECT count(bill) FROM nodes") >= replies).then_some(());
    eventually("the replies to be stored", stored).await;
}

/// Runs one statement on either kind of store. Returns a line for each row, with `|` between its values.
pub fn sql(launch: &Launch, statement: &str) -> String {
    if let Some(url) = launch.database() {
        return database::sql(url, statement).trim_end().into();
    }
    let store = open_store(launch);
    let mut statement = store.prepare(statement).unwrap();
    let columns = statement.column_count();
    let rows = statement.query_map([], |row| {
        let value = |column| match row.get_ref_unwrap(column) {
            ValueRef::Integer(number) => number.to_string(),
            other => other.as_str().unwrap_or_default().into(),
        };
        Ok(Vec::from_iter((0..columns).map(value)).join("|"))
    });
    Vec::from_iter(rows.unwrap().map(Result::unwrap)).join("\n")
}

/// What `pleat conversations` prints.
#[track_caller]
fn conversations(launch: &Launch, arguments: &[&str]) -> String {
    let mut command = launch.command();
    let output = command
        .arg("conversations")
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn listed(launch: &Launch) -> Vec<Value> {
    let listing = conversations(launch, &["list", "--json"]);
    let mut listing: Value = serde_json::from_str(&listing).unwrap();
    serde_json::from_value(listing["conversations"].take()).unwrap()
}

#[track_caller]
fn assert_empty(launch: &Launch) {
    let tables = "nodes anchors parts uses pieces conversations documents litter";
    for table in tables.split(' ') {
        let rows = sql(launch, &format!("SELECT count(*) FROM {table}"));
        assert_eq!(rows, "0", "{table}");
    }
}
