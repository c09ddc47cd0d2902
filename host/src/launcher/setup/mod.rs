//! `pleat setup`: a [`service`] that keeps the proxy at one address, and the [`edit`] that points an
//! [`agent_file`] there.

mod agent_file;
mod disk;
mod edit;
mod record;
mod service;
mod text;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use clap::ValueEnum as _;

pub use agent_file::AgentFile;
pub use edit::Edit;
pub use record::Change;
pub use service::Service;

use super::daemon::own_program;
use super::lease::{is_own_proxy, reachable};
use super::route::{Entrance, Environment, PROXY_VARIABLES, Site};
use super::{Agent, agents};
use crate::config::{Config, LISTEN_VARIABLE, MARKERS_VARIABLE, TOKEN_VARIABLE};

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

/// Where this user's service listens, if one is installed.
pub fn service_address() -> Option<SocketAddr> {
    Service::of_this_user().ok()?.address()
}

/// The files that should lead through pleat: those with a record, and those that name the service.
pub fn files_set_up(data_dir: &Path) -> Vec<AgentFile> {
    let service = service_address().map(reachable);
    let names_service =
        |file: &AgentFile| service.is_some() && file.leads_to().is_ok_and(|it| it == service);
    (Agent::value_variants().iter())
        .flat_map(|&agent| AgentFile::all(data_dir, agent))
        // A profile whose folder is gone is no longer in use.
        .filter(|file| file.is_current || file.path.parent().is_some_and(Path::exists))
        .filter(|file| file.is_recorded() || names_service(file))
        .collect()
}

/// Those that do lead through pleat, or may, since they cannot be read.
pub fn files_in_need(data_dir: &Path) -> Vec<AgentFile> {
    let mut files = files_set_up(data_dir);
    files.retain(|file| !matches!(file.leads_to(), Ok(None)));
    files
}

/// Whether `agent` goes through pleat when it is started from this shell.
pub fn is_set_up(data_dir: &Path, agent: Agent) -> bool {
    (files_in_need(data_dir).iter()).any(|file| file.agent == agent && file.is_current)
}

/// The edit of `agent`'s current file, and then of any others that have to follow the service to a new
/// address. It works out the agent's route as a run does, so that its key goes to the same upstream.
pub async fn plan(config: &Config, agent: Agent) -> anyhow::Result<Vec<Edit>> {
    let (data_dir, address) = (&config.data_dir, reachable(config.listen));
    let file = AgentFile::all(data_dir, agent).into_iter().next();
    let file = file.with_context(|| {
        format!("it knows the settings of claude and codex only; use `pleat run {agent}`")
    })?;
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
            address,
            prefix: String::new(),
            is_shared: true,
            routes: Vec::new(),
        },
        folder: nowhere.path(),
    };
    let values = match agent {
        Agent::Claude => agents::claude::lasting_route(&site)?,
        _ => agents::codex::lasting_route(&site).await?,
    };
    let mut edits = vec![Edit::plan(data_dir, file, address, values)?];
    for other in files_set_up(data_dir) {
        let is_planned = other.agent == agent && other.is_current;
        if !is_planned && matches!(other.leads_to(), Ok(Some(old)) if old != address) {
            edits.push(Edit::plan(data_dir, other, address, Vec::new())?);
        }
    }
    Ok(edits)
}

/// Installs the service if need be, and returns once the proxy serves. `flags` are this command's, as
/// variables.
pub async fn start_service(
    config: &Config,
    service: &Service,
    flags: BTreeMap<String, String>,
) -> anyhow::Result<()> {
    const PATIENCE: Duration = Duration::from_secs(120);
    if service.address().is_some_and(|old| old != config.listen) {
        service.stop()?;
    }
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
    // Agents' files name the address, so a change in pleat's settings alone must not move the service.
    variables.insert(LISTEN_VARIABLE.into(), config.listen.to_string());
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
