//! Users who send their next turn as soon as they have the last, each a tenant.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;

use super::user::User;
use super::{Site, Stage};
use crate::postgres::output;
use crate::process::Server;
use crate::speed::table;

const FEWEST_TURNS_A_SECOND: f64 = 300.0;
/// So many replies are made beforehand. Any more are made during the measurement.
const REPLIES_A_SECOND: u64 = 1000;
const MOST_ROUND_TRIPS: f64 = 4.0;
/// Two runs of the same thing differ by about this much.
const NOISE: f64 = 0.1;

#[derive(Clone, Copy, PartialEq)]
enum Setup {
    Sqlite,
    OneReplica,
    /// Each user keeps to one of two replicas.
    Split,
    Alternating,
}

pub async fn run(stage: &mut Stage<'_>, users: u64, time: Duration) -> anyhow::Result<()> {
    table(&[
        "Store",
        "Turns a second",
        "Median turn, ms",
        "Round trips a turn",
        "pleat's CPU, ms a turn",
        "The database's CPU, ms a turn",
        "Stored KB a turn",
    ]);
    let tenants = Vec::from_iter((0..users).map(|number| format!("user{number}")));
    let (mut of_one_replica, mut emptied) = (0.0, String::new());
    for (setup, name, replicas) in [
        (Setup::Sqlite, "SQLite", 1),
        (Setup::OneReplica, "PostgreSQL, one replica", 1),
        (
            Setup::Split,
            "PostgreSQL, two replicas with half the users each",
            2,
        ),
        (
            Setup::Alternating,
            "PostgreSQL, two replicas that alternate on each turn",
            2,
        ),
    ] {
        let site = stage
            .site(setup != Setup::Sqlite, replicas, &tenants)
            .await?;
        let addresses = Vec::from_iter(site.replicas.iter().map(|it| it.address));
        let mut users = Vec::new();
        for (number, tenant) in tenants.iter().enumerate() {
            let own = [addresses[number % replicas]];
            let addresses = if setup == Setup::Split {
                &own
            } else {
                &addresses[..]
            };
            let mut user = User::new(tenant, addresses).await?;
            user.prepare_replies(REPLIES_A_SECOND * time.as_secs() / tenants.len() as u64)
                .await?;
            users.push(user);
        }
        // Adapters are loaded, connections opened and statements prepared.
        try_join_all(users.iter_mut().map(User::work)).await?;
        work(&mut users, time / 4).await?;

        let (before, started) = (counters(stage, &site)?, Instant::now());
        let mut turns = work(&mut users, time).await?;
        let rate = turns.len() as f64 / started.elapsed().as_secs_f64();
        let after = counters(stage, &site)?;
        let [round_trips, proxy_ms, database_ms, kilobytes] =
            std::array::from_fn(|at| (after[at] - before[at]) / turns.len() as f64);
        turns.sort();
        let median = turns[turns.len() / 2].as_secs_f64() * 1000.0;
        let of_server = match site.database {
            Some(_) => [format!("{round_trips:.1}"), format!("{database_ms:.2}")],
            None => Default::default(),
        };
        println!(
            "| {name} | {rate:.0} | {median:.1} | {} | {proxy_ms:.2} | {} | {kilobytes:.1} |",
            of_server[0], of_server[1]
        );
        match setup {
            Setup::Sqlite => emptied = empty(stage, &site).await?,
            Setup::OneReplica => of_one_replica = rate,
            Setup::Split => stage.expect(
                rate >= of_one_replica * (1.0 - NOISE),
                "two replicas are slower than one",
            ),
            Setup::Alternating => {}
        }
        stage.expect(
            rate >= FEWEST_TURNS_A_SECOND,
            format!("turns a second on {name}"),
        );
        stage.expect(
            round_trips <= MOST_ROUND_TRIPS,
            format!("round trips on {name}"),
        );
    }
    println!("\n{emptied}\n");
    Ok(())
}

/// Returns how long each turn took.
async fn work(users: &mut [User], time: Duration) -> anyhow::Result<Vec<Duration>> {
    let started = Instant::now();
    let all = users.iter_mut().map(async |user| {
        let mut turns = vec![user.work().await?];
        while started.elapsed() < time {
            turns.push(user.work().await?);
        }
        anyhow::Ok(turns)
    });
    Ok(try_join_all(all).await?.concat())
}

/// So far: round trips, the proxies' and the database's CPU in milliseconds, and kilobytes stored.
fn counters(stage: &Stage, site: &Site) -> anyhow::Result<[f64; 4]> {
    let proxies: anyhow::Result<Duration> = site.replicas.iter().map(Server::cpu_time).sum();
    Ok([
        stage.relay.round_trips() as f64,
        proxies?.as_secs_f64() * 1000.0,
        stage.cluster.cpu_time()?.as_secs_f64() * 1000.0,
        stage.size_bytes(site)? as f64 / 1000.0,
    ])
}

/// Deletes everything beside the idle proxy, and says what that left.
async fn empty(stage: &mut Stage<'_>, site: &Site) -> anyhow::Result<String> {
    // Long enough for the proxy to notice a deletion, and for its allocator to give memory back.
    let at_rest = async || {
        tokio::time::sleep(Duration::from_secs(5)).await;
        anyhow::Ok((
            site.folder_bytes()? as f64 / 1e6,
            site.replicas[0].megabytes("VmRSS")?,
        ))
    };
    let before = at_rest().await?;
    let started = Instant::now();
    output(
        stage
            .conversations(site)
            .args(["delete", "--all", "--all-tenants"]),
    )?;
    let (seconds, after) = (started.elapsed().as_secs_f64(), at_rest().await?);
    stage.expect(after.0 < 1.0, "the emptied data folder");
    Ok(format!(
        "Deleting everything from SQLite took {seconds:.1} s. The data folder went from {:.1} to {:.2} MB, \
         and the proxy's memory from {:.0} to {:.0} MB.",
        before.0, after.0, before.1, after.1
    ))
}
