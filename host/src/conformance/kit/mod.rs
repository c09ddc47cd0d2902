//! The conformance kit: holds any component to the contract in `wit/adapter.wit`, on fixtures.
//!
//! The kit knows no protocol. It checks that an adapter reads what the fixture expects, and then
//! that everything the adapter writes reads back, through the adapter itself, as it was meant.

mod edits;
mod limits;
mod requests;
mod responses;

use anyhow::{anyhow, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::play::Sample;
use super::{Fixture, difference};
use crate::adapters::{Adapter, Fault, FaultKind};

const DIFFERENCES_SHOWN: usize = 3;

#[derive(Serialize)]
pub struct CheckResult {
    pub check: &'static str,
    /// None if the check passed.
    pub failure: Option<String>,
}

/// What `adapter` reads in a fixture, in the form of its `expect`.
pub async fn reading(adapter: &Adapter, fixture: &Fixture) -> anyhow::Result<Value> {
    Sample::new(adapter, &fixture.exchange(adapter))
        .await?
        .reading()
        .await
}

/// Runs the checks that need no fixture.
pub async fn check_alone(adapter: &Adapter) -> Vec<CheckResult> {
    vec![verdict(
        "text triggers",
        responses::text_triggers(adapter).await,
    )]
}

/// Runs the checks that apply to a fixture.
pub async fn check(adapter: &Adapter, fixture: &Fixture) -> Vec<CheckResult> {
    let exchange = fixture.exchange(adapter);
    let parsed = match Sample::new(adapter, &exchange).await {
        Ok(parsed) => parsed,
        Err(error) => return vec![verdict("reading", Err(error))],
    };
    let mut verdicts = Vec::new();
    let mut add = |check, result| verdicts.push(verdict(check, result));
    add("route", route(adapter, &exchange.head.path));
    if let Some(expected) = &fixture.expect {
        let compare = |read| same("the fixture's `expect` differs", expected, read);
        add("reading", parsed.reading().await.and_then(compare));
    }
    if parsed.is_rebuilt() {
        add("lossless round trip", requests::round_trip(&parsed).await);
        add("stable identity", requests::stable_identity(&parsed).await);
        add(
            "prompt and tools",
            requests::prompt_and_tools(&parsed).await,
        );
        add("tags and notes", edits::tags_and_notes(&parsed).await);
        add("inserted entries", edits::inserted_entries(&parsed).await);
        add("large request", limits::large_request(&parsed).await);
    }
    add("malformed input", limits::malformed_input(&parsed).await);
    for response in parsed.answers().iter().filter(|it| it.succeeded()) {
        add(
            "chunk boundaries",
            responses::chunk_boundaries(&parsed, response).await,
        );
        let Ok(Some(round)) = parsed.hear(response).await.map(|heard| heard.round) else {
            continue;
        };
        add("one round", responses::one_round(&parsed, response).await);
        add(
            "several rounds",
            responses::several_rounds(&parsed, response).await,
        );
        add(
            "passed events",
            responses::passed_events(&parsed, response).await,
        );
        add("failures", responses::failures(&parsed, response).await);
        if parsed.is_rebuilt() {
            add(
                "replayed round",
                edits::replayed_round(&parsed, &round).await,
            );
        }
    }
    verdicts
}

fn verdict(check: &'static str, result: anyhow::Result<()>) -> CheckResult {
    CheckResult {
        check,
        failure: result.err().map(|error| format!("{error:#}")),
    }
}

/// An adapter may decline bad input, and must not fail on it in any other way.
fn declined(error: anyhow::Error) -> anyhow::Result<()> {
    match error.downcast_ref() {
        Some(Fault {
            kind: FaultKind::Unreadable(_),
            ..
        }) => Ok(()),
        _ => Err(error),
    }
}

fn route(adapter: &Adapter, path: &str) -> anyhow::Result<()> {
    let suffixes: Vec<_> = adapter
        .description()
        .routes
        .iter()
        .map(|route| &route.path_suffix)
        .collect();
    ensure!(
        adapter.route_of(path).is_some(),
        "{path} ends in none of {suffixes:?}"
    );
    Ok(())
}

/// Fails with `complaint` and the first few differences.
fn same(complaint: &str, expected: impl Serialize, actual: impl Serialize) -> anyhow::Result<()> {
    let (expected, actual) = (json!(expected), json!(actual));
    let found = difference::between(&expected, &actual);
    if found.is_empty() {
        return Ok(());
    }
    let mut lines: Vec<_> = found
        .iter()
        .take(DIFFERENCES_SHOWN)
        .map(|it| it.in_full())
        .collect();
    if found.len() > DIFFERENCES_SHOWN {
        lines.push(format!("and {} more", found.len() - DIFFERENCES_SHOWN));
    }
    bail!("{complaint}\n{}", lines.join("\n"))
}

/// Bytes that are not text are escaped, so that a difference in them shows.
fn text(bytes: &[u8]) -> String {
    let pieces = bytes.utf8_chunks();
    pieces
        .map(|piece| format!("{}{}", piece.valid(), piece.invalid().escape_ascii()))
        .collect()
}

fn json_of(what: &str, bytes: &[u8]) -> anyhow::Result<Value> {
    serde_json::from_slice(bytes).map_err(|error| {
        let line = bytes
            .split(|byte| *byte == b'\n')
            .nth(error.line().saturating_sub(1))
            .unwrap_or_default();
        let near = &line[error.column().saturating_sub(60).min(line.len())
            ..(error.column() + 20).min(line.len())];
        anyhow!("{what} is not JSON: {error}, near `{}`", text(near))
    })
}
