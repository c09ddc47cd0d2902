//! Many streams at once: memory, errors, and whether a large request holds the others up.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use pleat_sim::{Protocol, Size, parse_response};
use tokio::sync::watch;

use super::conversation::Conversation;
use super::events::{event_delays, token_stream};
use super::stage::Stage;
use super::table;
use super::upstream::Prepared;
use super::wire::Wire;
use crate::process::Server;

const MODE: (Protocol, bool) = (Protocol::Anthropic, true);

pub async fn run(binary: &Path, seed: u64) -> anyhow::Result<()> {
    table(&["Load", "nginx", "pleat", "× nginx"]);
    for (streams, size, bytes) in [(100, "1 MB", 1_000_000), (1000, "20 KB", 20_000)] {
        let stage = Stage::new(binary).await?;
        let mut conversations: Vec<_> = (0..streams)
            .map(|index| Conversation::new(MODE, (seed << 20) + index, Size::Bytes(bytes)))
            .collect();
        // The later turns show what pleat keeps between requests.
        for _ in 0..3 {
            all_at_once(&stage, &stage.nginx, &mut conversations, false).await?;
            all_at_once(&stage, &stage.pleat, &mut conversations, true).await?;
        }
        let [nginx, pleat] = [
            stage.nginx.megabytes("VmHWM")?,
            stage.pleat.megabytes("VmHWM")?,
        ];
        println!(
            "| Peak MB, {streams} streams of {size}, none failing | {nginx:.0} | {pleat:.0} | {:.1} |",
            pleat / nginx
        );
    }
    let stage = Stage::new(binary).await?;
    let [nginx, pleat] = [
        worst_delay(&stage, &stage.nginx, seed).await?,
        worst_delay(&stage, &stage.pleat, seed).await?,
    ];
    println!(
        "| Worst delay of a stream's event beside new 8 MB requests, ms | {nginx:.1} | {pleat:.1} | {:.1} |",
        pleat / nginx
    );
    Ok(())
}

/// One turn of each conversation. No stream ends until all are open.
async fn all_at_once(
    stage: &Stage,
    proxy: &Server,
    conversations: &mut [Conversation],
    keeps_reply: bool,
) -> anyhow::Result<()> {
    let (open, gate) = watch::channel(false);
    stage.upstream.play([Prepared {
        gate: Some(gate),
        ..conversations[0].next_step().await?
    }]);
    let awaited = stage.upstream.script().requests + conversations.len();
    let posts: Vec<_> = conversations.iter().map(Conversation::post).collect();
    // Tasks, so that a stream that fails is heard of while the others are still held.
    let mut tasks = tokio::task::JoinSet::new();
    for (index, post) in posts.into_iter().enumerate() {
        let address = proxy.address;
        tasks
            .spawn(async move { anyhow::Ok((index, Wire::to(address).await?.post(&post).await?)) });
    }
    let streams = async {
        let mut answers = BTreeMap::new();
        while let Some(ended) = tasks.join_next().await {
            answers.extend([ended?.with_context(|| proxy.log())?]);
        }
        anyhow::Ok(answers)
    };
    let release = async {
        let started = Instant::now();
        while stage.upstream.script().requests < awaited {
            ensure!(
                started.elapsed() < Duration::from_secs(30),
                "some requests never reached the upstream"
            );
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
        Ok(open.send(true)?)
    };
    let (answers, ()) = tokio::try_join!(streams, release)?;
    for (conversation, answer) in conversations.iter_mut().zip(answers.values()) {
        match keeps_reply {
            true => drop(conversation.take(answer)?),
            false => drop(parse_response(
                MODE.0,
                conversation.client.framing(),
                &answer.body(),
            )?),
        }
    }
    Ok(())
}

async fn worst_delay(stage: &Stage, proxy: &Server, seed: u64) -> anyhow::Result<f64> {
    let (small, tokens) = token_stream(MODE.0, seed, 3000).await?;
    let mut large: Vec<_> = (1..=4)
        .map(|index| Conversation::new(MODE, (seed << 20) + index, Size::Bytes(8_000_000)))
        .collect();
    stage.upstream.play([tokens, large[0].next_step().await?]);
    let (post, posts) = (
        small.post(),
        large.iter().map(Conversation::post).collect::<Vec<_>>(),
    );
    let disturb = async {
        for post in &posts {
            tokio::time::sleep(Duration::from_millis(400)).await;
            Wire::to(proxy.address).await?.post(post).await?;
        }
        anyhow::Ok(())
    };
    let (delays, ()) = tokio::try_join!(event_delays(&stage.upstream, proxy, &post), disturb)?;
    Ok(delays.percentile(100))
}
