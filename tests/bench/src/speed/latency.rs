//! The time of a whole request, sent directly and through each proxy in turn.

use std::path::Path;
use std::time::Duration;

use anyhow::Context as _;
use pleat_sim::{Protocol, Size};

use super::conversation::Conversation;
use super::stage::{Stage, settle};
use super::wire::{Answer, Wire};
use super::{Samples, peers, swap, table};

/// Each size's name, bytes of history, conversations, and turns in each.
const SIZES: [(&str, usize, u64, usize); 3] = [
    ("100 KB", 100_000, 10, 15),
    ("1 MB", 1_000_000, 2, 40),
    ("8 MB", 8_000_000, 1, 30),
];
const DIRECT: usize = 0;
const NGINX: usize = 1;
const PLEAT: usize = 2;
const LITELLM: usize = 3;

/// The turns of a second binary alternate with those of the first.
pub async fn turns(
    binaries: &[&Path],
    seed: u64,
    only: &str,
    litellm: Option<&Path>,
) -> anyhow::Result<()> {
    let stage = Stage::new(binaries[0]).await?;
    let other = match binaries.get(1) {
        Some(binary) => Some(Stage::new(binary).await?),
        None => None,
    };
    let mut addresses = stage.addresses().to_vec();
    let mut columns = vec![
        "Turn (median ms)",
        "Direct",
        "nginx adds",
        "pleat adds",
        "Added, × nginx",
        "Total, × nginx",
    ];
    let litellm = match litellm {
        Some(program) => Some(peers::litellm(program, stage.upstream.address).await?),
        None => None,
    };
    if let Some(litellm) = &litellm {
        addresses.push(litellm.address);
        columns.push("LiteLLM adds");
    }
    columns.extend(
        other
            .iter()
            .flat_map(|_| ["The other adds", "Added, × the other"]),
    );
    table(&columns);
    let mut seeds = seed << 20..;
    for (size, bytes, conversations, turns) in SIZES {
        for (mode, is_folded) in Protocol::modes().flat_map(|mode| [(mode, false), (mode, true)]) {
            let name = format!(
                "{size} {:?} {} {}",
                mode.0,
                if mode.1 { "streamed" } else { "whole" },
                if is_folded { "folded" } else { "raw" }
            );
            if !name.contains(only) {
                continue;
            }
            let paths = if mode.0 == Protocol::Anthropic {
                &addresses[..]
            } else {
                &addresses[..LITELLM]
            };
            let mut race = Race::new(paths).await?;
            let mut other_race = match &other {
                Some(other) => Some(Race::new(&other.addresses()).await?),
                None => None,
            };
            for seed in seeds.by_ref().take(conversations as usize) {
                let others = other.iter().zip(&mut other_race);
                let mut lanes = Vec::new();
                for (stage, race) in [(&stage, &mut race)].into_iter().chain(others) {
                    let mut conversation = Conversation::new(mode, seed, Size::Bytes(bytes));
                    let (upstream, pleat) = (&stage.upstream, &mut race.wires[PLEAT]);
                    if is_folded {
                        conversation.fold(upstream, pleat, "Earlier work.").await?;
                    }
                    conversation.turn(upstream, pleat, None).await?;
                    lanes.push((stage, race, conversation));
                }
                // Storing and indexing a whole history at once is not what a turn costs.
                settle(bytes * 100).await;
                for _ in 0..turns {
                    for (stage, race, conversation) in &mut lanes {
                        race.turn(stage, conversation).await?;
                    }
                }
            }
            let total = |path: usize| race.times[path].median();
            let added = |path: usize| total(path) - total(DIRECT);
            print!(
                "| {name} | {:.2} | {:.2} | {:.2} ",
                total(DIRECT),
                added(NGINX),
                added(PLEAT)
            );
            print!(
                "| {:.1} | {:.2} |",
                added(PLEAT) / added(NGINX),
                total(PLEAT) / total(NGINX)
            );
            if litellm.is_some() {
                let figure = (paths.len() > LITELLM).then(|| format!("{:.1}", added(LITELLM)));
                print!(" {} |", figure.unwrap_or_default());
            }
            if let Some(other) = other_race {
                let other_adds = other.times[PLEAT].median() - other.times[DIRECT].median();
                print!(" {other_adds:.2} | {:.2} |", added(PLEAT) / other_adds);
            }
            println!();
        }
    }
    Ok(())
}

/// The requests for which pleat has nothing in memory.
pub async fn first_requests(binary: &Path, seed: u64) -> anyhow::Result<()> {
    const TRIES: u64 = 9;
    let mut stage = Stage::new(binary).await?;
    table(&[
        "First request at 1 MB (median ms)",
        "nginx",
        "New conversation",
        "To its first byte",
        "After a restart",
        "After a swap",
    ]);
    let mut seeds = seed << 20..;
    for protocol in Protocol::ALL {
        let mut race = Race::new(&stage.addresses()).await?;
        let [mut first_bytes, mut restarted, mut swapped] = <[Samples; 3]>::default();
        for seed in seeds.by_ref().take(TRIES as usize) {
            let mut conversation =
                Conversation::new((protocol, true), seed, Size::Bytes(1_000_000));
            first_bytes.push(race.turn(&stage, &mut conversation).await?.first_byte);
        }
        // A conversation that grew through pleat has the longest journal to read back.
        let mut conversation = Conversation::new((protocol, true), seed, Size::Steps(1));
        while conversation.post().body.len() < 1_000_000 {
            conversation
                .turn(&stage.upstream, &mut race.wires[PLEAT], None)
                .await?;
        }
        for _ in 0..TRIES {
            tokio::time::sleep(Duration::from_millis(50)).await;
            stage.pleat.restart().await?;
            let mut pleat = Wire::to(stage.pleat.address).await?;
            pleat.get("/_pleat/health").await?;
            restarted.push(
                conversation
                    .turn(&stage.upstream, &mut pleat, None)
                    .await?
                    .0
                    .time,
            );
        }
        // An adapter from a file is refereed, so the restarts come before it.
        let mut pleat = Wire::to(stage.pleat.address).await?;
        for version in seeds.by_ref().take(TRIES as usize) {
            swap::replace(&stage, protocol, version).await?;
            settle(1_000_000).await;
            swapped.push(
                conversation
                    .turn(&stage.upstream, &mut pleat, None)
                    .await?
                    .0
                    .time,
            );
        }
        let [nginx, new] = [NGINX, PLEAT].map(|path| race.times[path].median());
        let [first_byte, restarted, swapped] =
            [&first_bytes, &restarted, &swapped].map(Samples::median);
        println!(
            "| {protocol:?} | {nginx:.2} | {new:.1} | {first_byte:.1} | {restarted:.1} | {swapped:.1} |"
        );
    }
    Ok(())
}

/// Turns of a client that keeps replies of its own in place of those that pleat gave it.
pub async fn unknown_replies(binary: &Path, seed: u64) -> anyhow::Result<()> {
    let stage = Stage::new(binary).await?;
    table(&[
        "Last reply not recognised, at 1 MB (median ms)",
        "nginx",
        "pleat",
    ]);
    for protocol in Protocol::ALL {
        let mut race = Race::new(&stage.addresses()).await?;
        let mut conversation = Conversation::new((protocol, true), seed, Size::Bytes(1_000_000));
        for _ in 0..20 {
            let sent = conversation.client.history.len();
            race.turn(&stage, &mut conversation).await?;
            conversation.client.history.truncate(sent);
            conversation
                .client
                .assistant(&conversation.generator.prose(100), &[])
                .user("Go on.");
        }
        let [nginx, pleat] = [NGINX, PLEAT].map(|path| race.times[path].median());
        println!("| {protocol:?} | {nginx:.2} | {pleat:.1} |");
    }
    Ok(())
}

/// Sends the same request down each path, in a new order each time.
struct Race {
    wires: Vec<Wire>,
    times: Vec<Samples>,
}

impl Race {
    async fn new(addresses: &[std::net::SocketAddr]) -> anyhow::Result<Self> {
        let wires =
            futures_util::future::try_join_all(addresses.iter().map(|&address| Wire::to(address)))
                .await?;
        Ok(Self {
            times: vec![Samples::default(); wires.len()],
            wires,
        })
    }

    /// Returns pleat's answer.
    async fn turn(
        &mut self,
        stage: &Stage,
        conversation: &mut Conversation,
    ) -> anyhow::Result<Answer> {
        stage.upstream.play([conversation.next_step().await?]);
        let post = conversation.post();
        let mut order: Vec<usize> = (0..self.wires.len()).collect();
        fastrand::shuffle(&mut order);
        let mut through_pleat: Option<Answer> = None;
        for path in order {
            settle(post.body.len()).await;
            let answer = self.wires[path].post(&post).await?;
            self.times[path].push(answer.time);
            through_pleat = if path == PLEAT {
                Some(answer)
            } else {
                through_pleat
            };
        }
        settle(post.body.len()).await;
        let answer = through_pleat.context("pleat was not in the race")?;
        conversation.take(&answer)?;
        Ok(answer)
    }
}
