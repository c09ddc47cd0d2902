//! How the time of each thing that users call grows with the length of a conversation.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use pleat_sim::{Protocol, Reply, Size};
use serde_json::{Value, json};

use super::conversation::Conversation;
use super::stage::{Stage, settle};
use super::wire::Wire;
use super::{Samples, table};
use crate::process::pleat_command;

const MESSAGES: [usize; 3] = [1000, 10_000, 50_000];

pub async fn run(binary: &Path, seed: u64) -> anyhow::Result<()> {
    let mut columns = Vec::new();
    for messages in MESSAGES {
        columns.push(measure(binary, seed, messages).await?);
    }
    table(&["Messages", "1,000", "10,000", "50,000", "Growth, of 50 ×"]);
    for (row, (name, least)) in columns[0].iter().enumerate() {
        let (middle, most) = (columns[1][row].1, columns[2][row].1);
        println!(
            "| {name} | {least:.1} | {middle:.1} | {most:.1} | {:.0} × |",
            most / least
        );
    }
    Ok(())
}

async fn measure(
    binary: &Path,
    seed: u64,
    messages: usize,
) -> anyhow::Result<Vec<(&'static str, f64)>> {
    let stage = Stage::new(binary).await?;
    let mut pleat = Wire::to(stage.pleat.address).await?;
    let mut conversation = Conversation::new((Protocol::Anthropic, true), seed, Size::Steps(1));
    for _ in 0..messages / 2 {
        let generator = &mut conversation.generator;
        conversation
            .client
            .assistant(&generator.prose(100), &[generator.call()])
            .results([generator.source(1000)]);
    }
    let bytes = conversation.post().body.len();
    let milliseconds = |time: Duration| time.as_secs_f64() * 1000.0;
    let mut rows = vec![("Body, MB", bytes as f64 / 1e6)];
    rows.push((
        "First request, ms",
        milliseconds(
            conversation
                .turn(&stage.upstream, &mut pleat, None)
                .await?
                .0
                .time,
        ),
    ));
    settle(bytes * 50).await;

    let mut median_turn = async |conversation: &mut Conversation, call: Option<(&str, Value)>| {
        let mut times = Samples::default();
        for _ in 0..5 {
            let call = call
                .clone()
                .map(|(name, arguments)| Reply::new().call(name, arguments));
            times.push(
                conversation
                    .turn(&stage.upstream, &mut pleat, call)
                    .await?
                    .0
                    .time,
            );
        }
        anyhow::Ok(times.median())
    };
    rows.push(("A turn, ms", median_turn(&mut conversation, None).await?));
    let mut wire = Wire::to(stage.pleat.address).await?;
    rows.push((
        "A turn with `compress`, ms",
        milliseconds(
            conversation
                .fold(&stage.upstream, &mut wire, "Earlier work.")
                .await?
                .time,
        ),
    ));
    let query = json!({"query": format!("{} error", conversation.generator.identifier())});
    rows.push((
        "A turn with `search_context`, ms",
        median_turn(&mut conversation, Some(("search_context", query))).await?,
    ));
    rows.push((
        "A turn with `decompress`, ms",
        median_turn(
            &mut conversation,
            Some(("decompress", json!({"blockId": "b1"}))),
        )
        .await?,
    ));

    let listing: Value =
        serde_json::from_slice(&wire.get("/_pleat/api/conversations").await?.body())?;
    let id = listing["conversations"][0]["id"]
        .as_str()
        .context("no conversation is listed")?;
    for (name, page) in [
        ("Messages API, ms", "/messages?view=transcript"),
        ("Dashboard's chart and blocks, ms", ""),
    ] {
        let mut times = Samples::default();
        for _ in 0..3 {
            times.push(
                wire.get(&format!("/_pleat/api/conversations/{id}{page}"))
                    .await?
                    .time,
            );
        }
        rows.push((name, times.median()));
    }
    let started = Instant::now();
    let mut export = pleat_command(binary, stage.pleat.home.path());
    ensure!(
        export
            .args(["conversations", "export", id, "--full"])
            .stdout(Stdio::null())
            .status()?
            .success(),
        "the export failed"
    );
    rows.push(("Export, ms", milliseconds(started.elapsed())));
    rows.push(("Peak memory, MB", stage.pleat.megabytes("VmHWM")?));
    Ok(rows)
}
