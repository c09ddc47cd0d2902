//! A script that installs a version, tries it and rolls it back, again and again while others are served.

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use futures_util::future::try_join_all;
use pleat_sim::{Client, Protocol, Provider, Reply};

use super::{Samples, table};
use crate::adapters;
use crate::process::Server;

const CYCLES: u64 = 200;
const STREAMS: usize = 16;

pub async fn run(binary: &Path, seed: u64) -> anyhow::Result<()> {
    let provider = Provider::start(|_| {
        let reply = Reply::say("The build is green again.").call("bash", r#"{"command":"make"}"#);
        reply.deltas_of(5).spaced(Duration::from_millis(20))
    });
    let pleat = Server::pleat(binary, &["--upstream", &provider.url()], "").await?;
    let answerer = async || {
        let mut client = Client::new(Protocol::Anthropic, pleat.url());
        let turn = client.ask("Fix the build.").await?;
        let version = turn
            .header("x-pleat-adapter")
            .context("no adapter answered")?;
        anyhow::Ok(version.trim_start_matches("anthropic@").to_owned())
    };
    let install = async |version| {
        adapters::install(
            binary,
            &pleat,
            (Protocol::Anthropic, version),
            &["--replace"],
        )
        .await
    };

    let (is_running, requests) = (Cell::new(true), Cell::new(0));
    let load = async || {
        while is_running.get() {
            answerer().await?;
            requests.set(requests.get() + 1);
        }
        anyhow::Ok(())
    };
    let script = async {
        let first = install(seed << 20).await?;
        let (mut installs, mut rollbacks) = (Samples::default(), Samples::default());
        for cycle in 1..=CYCLES {
            let started = Instant::now();
            let new = install((seed << 20) + cycle).await?;
            installs.push(started.elapsed());
            let answered = answerer().await?;
            ensure!(
                answered == new,
                "cycle {cycle}: {answered} answered after {new} was installed"
            );

            let started = Instant::now();
            adapters::command(binary, &pleat, &["rollback", "anthropic"]).await?;
            rollbacks.push(started.elapsed());
            let answered = answerer().await?;
            ensure!(
                answered == first,
                "cycle {cycle}: {answered} answered after the rollback to {first}"
            );
        }
        is_running.set(false);
        Ok([("install", installs), ("rollback", rollbacks)])
    };
    let (_, times) = tokio::try_join!(try_join_all((0..STREAMS).map(|_| load())), script)?;

    table(&["Install, request, roll back, request", "Result"]);
    println!("| Cycles, each with the expected digest both times | {CYCLES} |");
    println!(
        "| Requests beside them on {STREAMS} streams, none failing | {} |",
        requests.get()
    );
    for (command, times) in times {
        let (median, worst) = (times.median(), times.percentile(100));
        println!("| `{command}`, median and worst ms | {median:.0}, {worst:.0} |");
    }
    println!("| MB at the end | {:.0} |", pleat.megabytes("VmRSS")?);
    Ok(())
}
