//! `pleat setup`: a [`service`] that keeps the proxy at one address, and the [`edit`] that points an
//! agent's own settings there.

mod edit;
mod service;
mod text;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use clap::ValueEnum as _;

pub use edit::{Change, Edit};
pub use service::Service;

use super::daemon::own_program;
use super::lease::{is_own_proxy, reachable};
use super::route::{Entrance, Environment, PROXY_VARIABLES, Site};
use super::{Agent, agents};
use crate::config::{Config, MARKERS_VARIABLE, TOKEN_VARIABLE};
use text::Format;

/// Besides pleat's own and the outbound proxy's, the variables that the service gets from this shell.
const INHERITED: [&str; 9] = [
    "NO_PROXY",
    "no_proxy",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "PGPASSWORD",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
];

/// Where `npx`, `uvx` and `pnpm dlx` keep a program that is not installed.
const RUNNERS_CACHES: [&str; 3] = ["_npx", "archive-v0", "dlx"];

/// The agents whose settings lead to the proxy of this data folder.
pub fn agents_set_up(data_dir: &Path) -> Vec<Agent> {
    let all = Agent::value_variants().iter().copied();
    all.filter(|&agent| edit::record(data_dir, agent).exists())
        .collect()
}

/// Works out the agent's route as a run does, so that its key goes to the same upstream.
pub async fn plan(config: &Config, agent: Agent) -> anyhow::Result<Edit> {
    ensure!(
        config.team.url.is_none() && !config.live().access.needs_token(),
        "it is for a proxy of your own, without tokens; for a team's, use `pleat run`"
    );
    ensure!(
        config.listen.port() != 0,
        "it needs an address that stays the same, and port 0 does not"
    );
    ensure!(
        !(own_program().iter()).any(|folder| RUNNERS_CACHES.iter().any(|cache| folder == *cache)),
        "{} is in a cache, and the agent would stop working when that is emptied; install pleat first, \
         with `uv tool install` or `npm install --global`",
        own_program().display()
    );
    let program = agent.locate().with_context(|| agent.how_to_install())?;
    // No project's settings may end up in the user's.
    let nowhere = tempfile::tempdir()?;
    let site = Site {
        program: &program,
        arguments: &[],
        environment: Environment::of_process(),
        project: nowhere.path(),
        entrance: Entrance {
            is_own: false,
            address: reachable(config.listen),
            prefix: String::new(),
            is_shared: true,
            routes: Vec::new(),
        },
        folder: nowhere.path(),
    };
    let (file, format, values) = match agent {
        Agent::Claude => {
            let (file, values) = agents::claude::lasting_route(&site)?;
            (file, Format::Json, values)
        }
        Agent::Codex => {
            let (file, values) = agents::codex::lasting_route(&site).await?;
            (file, Format::Toml, values)
        }
        _ => bail!("it knows the settings of claude and codex only; use `pleat run {agent}`"),
    };
    Edit::plan(std::path::absolute(file)?, format, values)
}

/// Installs the service if need be, and returns once the proxy serves. `flags` are this command's, as
/// variables.
pub async fn start_service(
    config: &Config,
    service: &Service,
    flags: BTreeMap<String, String>,
) -> anyhow::Result<()> {
    const PATIENCE: Duration = Duration::from_secs(120);
    service.install(own_program(), &variables(config, flags)?)?;
    service.start()?;
    let serving = async {
        while !is_own_proxy(&config.data_dir, config.listen).await? {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    };
    let log = config.data_dir.join("proxy.log");
    let serving = tokio::time::timeout(PATIENCE, serving).await;
    serving.with_context(|| format!("the service did not start; see {}", log.display()))?
}

/// A service has neither this shell's variables nor its working folder.
fn variables(
    config: &Config,
    flags: BTreeMap<String, String>,
) -> anyhow::Result<BTreeMap<String, String>> {
    let mut variables = Environment::of_process().0;
    variables.retain(|name, _| {
        let name = name.as_str();
        let is_own = name.starts_with("PLEAT_")
            && !name.starts_with("PLEAT_RUN_")
            && ![TOKEN_VARIABLE, MARKERS_VARIABLE].contains(&name);
        is_own || INHERITED.contains(&name) || PROXY_VARIABLES.contains(&name)
    });
    variables.extend(flags);
    for (name, path) in [
        ("PLEAT_CONFIG", config.file.as_ref()),
        ("PLEAT_DATA_DIR", Some(&config.data_dir)),
        ("PLEAT_ADAPTER_DIR", Some(&config.adapter_dir)),
    ] {
        if let Some((value, path)) = variables.get_mut(name).zip(path) {
            *value = std::path::absolute(path)?.to_string_lossy().into();
        }
    }
    Ok(variables)
}
