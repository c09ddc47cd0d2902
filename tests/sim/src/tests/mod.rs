//! The simulator's own tests: an oracle that is wrong misleads every test built on it.

mod bedrock;
mod cache;
mod clouds;
mod conversation;
mod edits;
mod habits;
mod lifecycle;
mod limits;
mod recordings;
mod rules;
mod signatures;

use serde_json::json;

use crate::*;

/// A model that reasons, speaks and calls two tools, every time.
fn worker(_: &Prompt) -> Reply {
    let reply = Reply::new()
        .reasoning("Plan: look, then read é.")
        .text("Looking at 缓存 \"now\".\n");
    reply
        .call("bash", json!({"command": "ls"}))
        .call("read", json!({"path": "a.txt"}))
}

/// A client that has asked once and answered `rounds` replies of the provider.
async fn worked(client: Client, rounds: usize) -> Client {
    let mut client = client;
    client.user("Fix the bug.");
    for round in 0..rounds {
        client.send().await.unwrap();
        client.results_by(|call| format!("output of {} in round {round}", call.name));
    }
    client
}

fn offline(protocol: Protocol) -> Client {
    Client::new(protocol, "")
}

fn check(client: &Client, options: &Options) -> Result<Prompt, Rejection> {
    Prompt::check(&client.path(), client.body().to_string(), options)
}

fn prompt(client: &Client) -> Prompt {
    check(client, &Options::new()).unwrap()
}

fn broken_rule(client: &Client) -> Option<Rule> {
    check(client, &Options::new())
        .err()
        .map(|rejection| rejection.rule)
}
