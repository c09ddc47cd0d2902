//! Runs an agent through a proxy that lives as long as some launcher needs it.
//!
//! [`agents`] knows how to point each agent at a proxy. [`lease`] finds or starts that proxy and holds
//! it open; [`crate::runs`] is the proxy's side of a lease. [`foreground`] runs the agent itself.

mod agents;
mod daemon;
mod folder;
mod foreground;
mod lease;
mod route;

use std::ffi::OsString;
use std::process::ExitCode;

pub use agents::Agent;
pub use daemon::{Daemon, become_daemon};
pub use lease::ask;

use crate::config::Config;
use lease::Lease;
use route::{Environment, Route, Site};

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
    let mut lease = Lease::take(config, daemon).await?;
    let site = Site {
        program: &program,
        arguments: &arguments,
        environment: Environment::of_process(),
        entrance: lease.entrance(),
        folder: lease.folder(),
    };
    // An agent that cannot be routed still works as it always did.
    let route = agent.route(&site).await.inspect_err(|why| {
        eprintln!("pleat: {agent} runs without pleat, so nothing is folded: {why:#}");
    });
    let is_routed = route.is_ok();
    let Route {
        arguments,
        variables,
    } = route.unwrap_or_else(|_| Route::unchanged(&site));

    let mut command = tokio::process::Command::new(&program);
    command.args(arguments).envs(variables);
    let code = tokio::select! {
        code = foreground::run(command) => code?,
        never = lease.keep() => match never {},
    };
    if is_routed {
        let line = lease.summary().await;
        // The terminal may be gone by now, and the agent's exit code still counts.
        let _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("pleat: {line}\n"));
    }
    Ok(code)
}
