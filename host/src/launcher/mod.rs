//! Runs an agent through a proxy that lives as long as some launcher needs it.
//!
//! [`agents`] knows how to point each agent at a proxy. [`lease`] finds or starts that proxy and holds
//! it open; [`crate::runs`] is the proxy's side of a lease. [`relay`] leads to a team's proxy instead.
//! [`foreground`] runs the agent itself. [`trial`] does the same unattended, for `pleat doctor --live`.
//! [`setup`] routes an agent for good, to a proxy that [`supervisor`] keeps running.

mod agents;
mod daemon;
mod folder;
mod foreground;
mod gateway;
mod lease;
mod local_url;
mod relay;
mod remote;
mod route;
pub mod setup;
#[cfg(unix)]
pub mod supervisor;
pub mod trial;

use std::ffi::OsString;
use std::io::IsTerminal as _;
use std::path::Path;
use std::process::ExitCode;

pub use agents::Agent;
pub use daemon::{Daemon, become_daemon};
pub use lease::{ask, is_own_proxy, keep_running, stop};
pub use remote::Remote;
use tokio::process::Command;

use crate::config::{Config, TOKEN_VARIABLE, Terms};
use crate::runs::TERMS_FILE;
use gateway::Gateway;
use route::{Entrance, Environment, Route, Site};

/// As a shell reports a command that it cannot find.
const NOT_INSTALLED: u8 = 127;

pub async fn run(
    config: &Config,
    daemon: Daemon,
    agent: Agent,
    arguments: Vec<OsString>,
) -> anyhow::Result<ExitCode> {
    let Some(program) = agent.locate() else {
        eprintln!("pleat: {}", agent.how_to_install());
        return Ok(ExitCode::from(NOT_INSTALLED));
    };
    let mut gateway = Gateway::open(config, daemon, agent).await?;
    let terms = Terms {
        markers: config.live().policies.markers,
        is_headless: !(std::io::stdin().is_terminal() && std::io::stdout().is_terminal()),
        ..Terms::default()
    };
    let project = std::env::current_dir().unwrap_or_default();
    let way = (gateway.entrance(), gateway.folder());
    let routed = routed_command(agent, &program, &arguments, &project, way, terms).await;
    let is_routed = routed.is_ok();
    // An agent that cannot be routed still works as it always did.
    let mut command = routed.unwrap_or_else(|why| {
        eprintln!("pleat: {agent} runs without pleat, so nothing is folded: {why:#}");
        let mut command = Command::new(&program);
        command.args(&arguments);
        command
    });
    command.env_remove(TOKEN_VARIABLE);
    let code = tokio::select! {
        code = foreground::run(command) => code?,
        never = gateway.keep() => match never {},
    };
    if is_routed {
        let is_set_up = setup::is_set_up(&config.data_dir, agent);
        let mut line = gateway.summary().await;
        if agent.has_background_tasks() && !is_set_up {
            line += &format!("\npleat: {}", gateway.outlive_run().await);
        }
        // The agent has just printed a command that would resume without pleat.
        if let Some(id) = gateway
            .session()
            .await
            .filter(|_| !terms.is_headless && !is_set_up)
            && let Some(words) = agent.words_to_resume()
        {
            line +=
                &format!("\npleat: to resume with its folds: pleat run {agent} -- {words} {id}");
        }
        // The terminal may be gone by now, and the agent's exit code still counts.
        let _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("pleat: {line}\n"));
    }
    Ok(code)
}

/// The command that runs `agent` through `entrance`. Writes `terms` in the run's `folder`, where they
/// are read for the proxy.
async fn routed_command(
    agent: Agent,
    program: &Path,
    arguments: &[OsString],
    project: &Path,
    (entrance, folder): (Entrance, &Path),
    terms: Terms,
) -> anyhow::Result<Command> {
    let site = Site {
        program,
        arguments,
        environment: Environment::of_process(),
        project,
        entrance,
        folder,
    };
    let Route {
        arguments,
        variables,
        compaction,
    } = agent.route(&site).await?;
    let terms = Terms {
        is_headless: terms.is_headless || agent.is_headless(&site),
        compaction,
        ..terms
    };
    site.write(TERMS_FILE, &serde_json::to_string(&terms)?)?;
    let mut command = Command::new(program);
    command.args(arguments).envs(variables);
    Ok(command)
}
