//! Replacing an adapter while it serves.

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::future::try_join_all;
use pleat_sim::{Protocol, Size, parse_response};

use super::conversation::Conversation;
use super::stage::Stage;
use super::upstream::Prepared;
use super::wire::Wire;
use super::{Samples, table};
use crate::adapters;

const MODE: (Protocol, bool) = (Protocol::Anthropic, true);
const SWAPS: u64 = 200;
const STREAMS: u64 = 50;

/// Writes a version that has never been compiled, and returns how long it took to serve.
pub async fn replace(stage: &Stage, protocol: Protocol, version: u64) -> anyhow::Result<Duration> {
    let mut wire = Wire::to(stage.pleat.address).await?;
    let started = Instant::now();
    let digest = adapters::install_variant(&stage.pleat, protocol, version ^ fastrand::u64(..))?;
    loop {
        let report: serde_json::Value =
            serde_json::from_slice(&wire.get("/_pleat/api/adapters").await?.body())?;
        if report["adapters"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|adapter| adapter["digest"] == *digest)
        {
            return Ok(started.elapsed());
        }
        ensure!(
            started.elapsed() < Duration::from_secs(60),
            "the new version never served:\n{}",
            stage.pleat.log()
        );
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

pub async fn run(binary: &Path, seed: u64) -> anyhow::Result<()> {
    const SUMMARY: &str = "A summary from before the swaps.";
    let stage = Stage::new(binary).await?;
    let mut wire = Wire::to(stage.pleat.address).await?;
    let mut folded = Conversation::new(MODE, seed, Size::Bytes(200_000));
    folded.fold(&stage.upstream, &mut wire, SUMMARY).await?;

    table(&["Swapping", "Result"]);
    for protocol in Protocol::ALL {
        let mut times = Samples::default();
        for version in 0..9 {
            times.push(replace(&stage, protocol, version).await?);
        }
        println!(
            "| {protocol:?}: from the write to serving, median and worst ms | {:.0}, {:.0} |",
            times.median(),
            times.percentile(100)
        );
    }

    stage.upstream.play([Prepared {
        pause: Some(Duration::from_millis(25)),
        ..folded.next_step().await?
    }]);
    let (is_swapping, requests) = (Cell::new(true), Cell::new(0));
    let stream = async |index: u64| {
        let conversation = Conversation::new(MODE, (seed << 20) + index, Size::Bytes(10_000));
        let (post, mut wire) = (conversation.post(), Wire::to(stage.pleat.address).await?);
        while is_swapping.get() {
            parse_response(
                MODE.0,
                conversation.client.framing(),
                &wire.post(&post).await?.body(),
            )?;
            requests.set(requests.get() + 1);
        }
        anyhow::Ok(())
    };
    let swaps = async {
        let mut memory = Vec::new();
        for version in 1..=SWAPS {
            replace(&stage, MODE.0, version).await?;
            if version % 50 == 0 {
                memory.push(format!("{:.0}", stage.pleat.megabytes("VmRSS")?));
            }
        }
        is_swapping.set(false);
        Ok(memory)
    };
    let (_, memory) = tokio::try_join!(try_join_all((0..STREAMS).map(stream)), swaps)?;
    println!(
        "| Requests during {SWAPS} swaps under {STREAMS} streams, none failing | {} |",
        requests.get()
    );
    println!("| MB after each 50 swaps | {} |", memory.join(", "));

    stage.upstream.script().body = Some(Vec::new());
    folded.turn(&stage.upstream, &mut wire, None).await?;
    let sent = String::from_utf8(stage.upstream.script().body.take().unwrap_or_default())?;
    ensure!(
        sent.contains(SUMMARY) && sent.len() < folded.post().body.len() / 2,
        "the fold was lost"
    );
    println!("| A fold made before the swaps | holds |");
    Ok(())
}
