//! What each streamed event costs the proxy, and how late it arrives.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use pleat_sim::{Protocol, Reply, Size};

use super::conversation::Conversation;
use super::stage::Stage;
use super::upstream::{Prepared, Upstream};
use super::wire::{Answer, Post, Wire};
use super::{Samples, table};
use crate::process::Server;

const EVENTS: usize = 2000;

pub async fn run(binary: &Path, seed: u64) -> anyhow::Result<()> {
    let stage = Stage::new(binary).await?;
    table(&[
        "Events 1 ms apart (µs)",
        "nginx CPU",
        "pleat CPU",
        "× nginx",
        "nginx delay",
        "pleat delay",
    ]);
    for protocol in Protocol::ALL {
        let (conversation, prepared) = token_stream(protocol, seed, EVENTS).await?;
        stage.upstream.play([prepared]);
        let (mut cpu, mut delays) = (
            [Samples::default(), Samples::default()],
            [Samples::default(), Samples::default()],
        );
        for _ in 0..3 {
            for (index, server) in [&stage.nginx, &stage.pleat].into_iter().enumerate() {
                let before = server.cpu_time()?;
                delays[index].0.extend(
                    event_delays(&stage.upstream, server, &conversation.post())
                        .await?
                        .0,
                );
                cpu[index].push((server.cpu_time()?.saturating_sub(before)) / EVENTS as u32);
            }
        }
        let [nginx, pleat] = cpu.map(|samples| samples.median() * 1000.0);
        let [nginx_delay, pleat_delay] = delays.map(|samples| samples.median() * 1000.0);
        println!(
            "| {protocol:?} | {nginx:.1} | {pleat:.1} | {:.2} | {nginx_delay:.0} | {pleat_delay:.0} |",
            pleat / nginx
        );
    }
    Ok(())
}

const TOKEN: &str = "zq ";

/// A short conversation, and a reply to it of `tokens` events a millisecond apart.
pub async fn token_stream(
    protocol: Protocol,
    seed: u64,
    tokens: usize,
) -> anyhow::Result<(Conversation, Prepared)> {
    let conversation = Conversation::new((protocol, true), seed, Size::Steps(1));
    let prepared = conversation
        .prepare(Reply::say(TOKEN.repeat(tokens)).deltas_of(TOKEN.len()))
        .await?;
    Ok((
        conversation,
        Prepared {
            pause: Some(Duration::from_millis(1)),
            ..prepared
        },
    ))
}

/// For each token of a [`token_stream`], the time from the upstream to the client.
pub async fn event_delays(
    upstream: &Upstream,
    proxy: &Server,
    post: &Post,
) -> anyhow::Result<Samples> {
    let events = upstream
        .script()
        .responses
        .front()
        .context("no response is prepared")?
        .events
        .clone();
    upstream.script().sent_at = Some(Vec::new());
    let answer = Wire::to(proxy.address).await?.post(post).await?;
    let sent_at = upstream.script().sent_at.take().unwrap_or_default();
    let sent = events
        .iter()
        .zip(sent_at)
        .flat_map(|(event, at)| std::iter::repeat_n(at, lone_tokens(event)));
    let mut delays = Samples::default();
    sent.zip(arrivals(&answer))
        .for_each(|(sent, arrived)| delays.push(arrived - sent));
    Ok(delays)
}

fn arrivals(answer: &Answer) -> impl Iterator<Item = Instant> {
    answer
        .chunks
        .iter()
        .flat_map(|(chunk, at)| std::iter::repeat_n(*at, lone_tokens(chunk)))
}

fn lone_tokens(bytes: &[u8]) -> usize {
    String::from_utf8_lossy(bytes)
        .matches(&format!("\"{TOKEN}\""))
        .count()
}
