//! The proxy of a run: one on this machine, or the team's.

use std::convert::Infallible;
use std::path::Path;

use anyhow::{Context as _, ensure};

use super::Agent;
use super::daemon::Daemon;
use super::lease::Lease;
use super::relay::Relay;
use super::remote::Remote;
use super::route::Entrance;
use crate::config::{Config, TOKEN_VARIABLE};

pub enum Gateway {
    Local(Lease),
    Team(Relay),
}

impl Gateway {
    pub async fn open(config: &Config, daemon: Daemon, agent: Agent) -> anyhow::Result<Self> {
        if config.team.url.is_none() {
            ensure!(
                !config.live().access.needs_token(),
                "these settings have access tokens; to use the proxy that runs with them, give its \
                 URL with --team and your token in {TOKEN_VARIABLE}"
            );
            let lease = Lease::take(&config.data_dir, config.listen, daemon).await?;
            return Ok(Self::Local(lease));
        }
        ensure!(
            !daemon.is_private,
            "the team's proxy has its own settings, so --context-window would do nothing; \
             --team '' runs a proxy of your own"
        );
        let relay =
            async { Relay::open(&config.data_dir, Remote::find(config).await?.0, agent).await };
        let relay = relay.await;
        Ok(Self::Team(relay.context("cannot use the team's proxy")?))
    }

    pub fn entrance(&self) -> Entrance {
        match self {
            Self::Local(lease) => lease.entrance(),
            Self::Team(relay) => relay.entrance(),
        }
    }

    pub fn folder(&self) -> &Path {
        match self {
            Self::Local(lease) => lease.folder(),
            Self::Team(relay) => relay.folder(),
        }
    }

    /// Keeps the entrance open for as long as it is polled.
    pub async fn keep(&mut self) -> Infallible {
        match self {
            Self::Local(lease) => lease.keep().await,
            Self::Team(relay) => relay.serve().await,
        }
    }

    /// For an agent that has left tasks running. Returns what the user should know.
    pub async fn outlive_run(&mut self) -> &'static str {
        if let Self::Local(lease) = self
            && lease.outlive_run().await.is_ok()
        {
            return "the proxy stays on for background tasks, until `pleat stop`";
        }
        "a background task of this run can no longer reach its model; resume it in a new run"
    }

    /// The agent's own id for its latest conversation.
    pub async fn session(&self) -> Option<String> {
        match self {
            Self::Local(lease) => lease.totals().await.ok()?.session,
            Self::Team(relay) => relay.session(),
        }
    }

    pub async fn summary(&self) -> String {
        match self {
            Self::Local(lease) => lease.summary().await,
            Self::Team(relay) => relay.summary(),
        }
    }
}
