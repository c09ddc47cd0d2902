//! What the referee costs: the same adapter as a built-in, as a file without a referee, and with one.

use std::path::Path;
use std::time::Duration;

use pleat_sim::{Protocol, Reply, Size};

use super::conversation::Conversation;
use super::events::token_stream;
use super::stage::settle;
use super::upstream::Upstream;
use super::wire::Wire;
use super::{Samples, table};
use crate::adapters;
use crate::process::Server;

/// The names that a request gives, with none for the built-in.
const LANES: [Option<&str>; 3] = [None, Some("lifted"), Some("refereed")];
const SETTINGS: &str = "[adapters]\nunrefereed = [\"lifted\"]\nprobation_requests = 0";
const TURNS: usize = 60;
const FIRST_REQUESTS: u64 = 9;
const EVENTS: usize = 2000;

pub async fn run(binary: &Path, seed: u64) -> anyhow::Result<()> {
    let upstream = Upstream::start()?;
    let url = format!("http://{}", upstream.address);
    let flags = ["--upstream", &url, "--context-window", "1000000000"];
    table(&[
        "Streamed (median)",
        "Built-in",
        "File, no referee",
        "File, refereed",
    ]);
    for protocol in Protocol::ALL {
        let pleat = Server::pleat(binary, &flags, SETTINGS).await?;
        for name in LANES.into_iter().flatten() {
            adapters::install(binary, &pleat, (protocol, 0), &["--name", name]).await?;
        }
        let bench = Bench {
            upstream: &upstream,
            pleat,
            protocol,
            seed,
        };
        let hidden = Reply::new().call("search_context", r#"{"query":"nothing"}"#);
        for (row, lanes) in [
            ("a turn on 100 KB, ms", bench.turns(None).await?),
            (
                "the same with a hidden round, ms",
                bench.turns(Some(hidden)).await?,
            ),
            ("a first request of 1 MB, ms", bench.first_requests().await?),
            ("CPU for each event, µs", bench.events().await?),
        ] {
            let cells = lanes.map(|samples| format!("{:.2}", samples.median()));
            println!("| {protocol:?}: {row} | {} |", cells.join(" | "));
        }
    }
    Ok(())
}

struct Bench<'a> {
    upstream: &'a Upstream,
    pleat: Server,
    protocol: Protocol,
    seed: u64,
}

impl Bench<'_> {
    /// A conversation that no other lane or row has had.
    fn conversation(&self, lane: usize, number: u64, bytes: usize) -> Conversation {
        let seed = (self.seed << 20) + number * LANES.len() as u64 + lane as u64;
        in_lane(
            Conversation::new((self.protocol, true), seed, Size::Bytes(bytes)),
            lane,
        )
    }

    async fn turns(&self, hidden: Option<Reply>) -> anyhow::Result<[Samples; 3]> {
        let number = u64::from(hidden.is_some());
        let mut conversations = [0, 1, 2].map(|lane| self.conversation(lane, number, 100_000));
        let (mut wire, mut times) = (
            Wire::to(self.pleat.address).await?,
            <[Samples; 3]>::default(),
        );
        for _ in 0..TURNS {
            for (conversation, times) in conversations.iter_mut().zip(&mut times) {
                let (answer, _) =
                    (conversation.turn(self.upstream, &mut wire, hidden.clone())).await?;
                times.push(answer.time);
                settle(100_000).await;
            }
        }
        Ok(times)
    }

    async fn first_requests(&self) -> anyhow::Result<[Samples; 3]> {
        let (mut wire, mut times) = (
            Wire::to(self.pleat.address).await?,
            <[Samples; 3]>::default(),
        );
        for number in 0..FIRST_REQUESTS {
            for (lane, times) in times.iter_mut().enumerate() {
                let mut conversation = self.conversation(lane, 2 + number, 1_000_000);
                times.push(
                    conversation
                        .turn(self.upstream, &mut wire, None)
                        .await?
                        .0
                        .time,
                );
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        Ok(times)
    }

    /// In microseconds.
    async fn events(&self) -> anyhow::Result<[Samples; 3]> {
        let (mut wire, mut cpu) = (
            Wire::to(self.pleat.address).await?,
            <[Samples; 3]>::default(),
        );
        for _ in 0..3 {
            for (lane, cpu) in cpu.iter_mut().enumerate() {
                let (conversation, prepared) =
                    token_stream(self.protocol, self.seed, EVENTS).await?;
                self.upstream.play([prepared]);
                let before = self.pleat.cpu_time()?;
                wire.post(&in_lane(conversation, lane).post()).await?;
                cpu.push(self.pleat.cpu_time()?.saturating_sub(before) * 1000 / EVENTS as u32);
            }
        }
        Ok(cpu)
    }
}

fn in_lane(mut conversation: Conversation, lane: usize) -> Conversation {
    let header = LANES[lane].map(|name| ("x-pleat-adapter".to_owned(), name.to_owned()));
    conversation.client.headers.extend(header);
    conversation
}
