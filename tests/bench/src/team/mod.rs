//! A team's load on both stores: turns a second, and what one tenant's bulk costs another.

mod neighbour;
mod relay;
mod throughput;
mod user;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::ensure;
use clap::ValueEnum;

use crate::postgres::Cluster;
use crate::process::{Server, pleat_command};
use relay::Relay;

const DELAY: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    Throughput,
    Neighbour,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// What to measure [default: everything]
    sections: Vec<Section>,
    #[arg(long, default_value_t = 16)]
    users: u64,
    /// How long each throughput is measured
    #[arg(long, default_value_t = 8)]
    seconds: u64,
    /// The share of the full sizes that the neighbour works with, in percent
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u8).range(1..))]
    percent: u8,
}

struct Stage<'a> {
    binary: &'a Path,
    cluster: Cluster,
    relay: Relay,
    /// The figures that are off their targets.
    misses: Vec<String>,
}

/// Replicas on a new store.
struct Site {
    replicas: Vec<Server>,
    /// None for SQLite.
    database: Option<String>,
}

fn token(tenant: &str) -> String {
    format!("{tenant}-token-for-the-benchmark")
}

impl Stage<'_> {
    async fn site(
        &self,
        is_on_postgres: bool,
        replicas: usize,
        tenants: &[String],
    ) -> anyhow::Result<Site> {
        let database = is_on_postgres.then(|| self.cluster.database(self.relay.address));
        let database = database.transpose()?;
        // Nothing is folded but what the benchmark folds.
        let mut settings =
            String::from_iter(database.iter().map(|url| format!("store = \"{url}\"\n")));
        settings += "[context]\nwindow = 100000000\nrecent_tokens = 1\n[access.tokens]\n";
        settings.extend(
            tenants
                .iter()
                .map(|name| format!("{name} = \"{}\"\n", token(name))),
        );
        let mut site = Site {
            replicas: Vec::new(),
            database,
        };
        for _ in 0..replicas {
            site.replicas
                .push(Server::pleat(self.binary, &[], &settings).await?);
        }
        Ok(site)
    }

    fn expect(&mut self, is_met: bool, target: impl Into<String>) {
        self.misses.extend((!is_met).then(|| target.into()));
    }

    fn size_bytes(&self, site: &Site) -> anyhow::Result<u64> {
        match &site.database {
            Some(url) => self.cluster.size_bytes(url),
            None => Ok(site.folder().join("journal.sqlite").metadata()?.len()),
        }
    }

    /// `pleat conversations` on the site's store.
    fn conversations(&self, site: &Site) -> Command {
        let mut command = pleat_command(self.binary, site.replicas[0].home.path());
        command.arg("conversations");
        command
    }
}

impl Site {
    fn folder(&self) -> PathBuf {
        self.replicas[0].home.path().join("data")
    }

    fn folder_bytes(&self) -> anyhow::Result<u64> {
        let files = fs::read_dir(self.folder())?;
        files.map(|file| Ok(file?.metadata()?.len())).sum()
    }
}

pub async fn run(binary: &Path, arguments: Arguments) -> anyhow::Result<()> {
    let cluster = Cluster::start()?;
    let mut stage = Stage {
        binary,
        relay: Relay::start(cluster.address, DELAY)?,
        cluster,
        misses: Vec::new(),
    };
    let is_wanted = |it| arguments.sections.is_empty() || arguments.sections.contains(&it);
    if is_wanted(Section::Throughput) {
        let time = Duration::from_secs(arguments.seconds);
        throughput::run(&mut stage, arguments.users, time).await?;
    }
    if is_wanted(Section::Neighbour) {
        neighbour::run(&mut stage, arguments.percent.into()).await?;
    }
    ensure!(
        stage.misses.is_empty(),
        "missed: {}",
        stage.misses.join("; ")
    );
    Ok(())
}
