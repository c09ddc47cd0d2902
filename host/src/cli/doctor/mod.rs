//! `pleat doctor`. [`setup`] checks this machine and sends nothing. [`live`] has an agent do the
//! [`exercise`] with its real provider, and [`verdict`] reads from the journal how that went.

mod exercise;
mod live;
mod setup;
mod verdict;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::ArgMatches;

use crate::cli::finding::{self, Finding};
use crate::config::{Flags, ProxyFlags};
use crate::launcher::Agent;

pub const EXAMPLES: &str = "\
Examples:
  pleat doctor
  pleat doctor --live claude
  pleat doctor --live --yes codex -- --model gpt-6-luna

The exit code is 1 if a check finds a problem, or cannot be made.";

#[derive(clap::Args)]
pub struct Arguments {
    /// Hold a tiny conversation through your agent, login and provider; it costs a few cents
    #[arg(long, conflicts_with = "passthrough")]
    live: bool,
    /// Do not ask before the live check
    #[arg(long, short, requires = "live")]
    yes: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    proxy: ProxyFlags,
    /// The agent for the live check [default: each that is installed]
    #[arg(requires = "live")]
    agent: Option<Agent>,
    /// Further arguments for that agent, after `--`
    #[arg(last = true, requires = "agent", value_name = "ARGS")]
    arguments: Vec<OsString>,
}

pub async fn run(flags: &Flags, matches: &ArgMatches, arguments: Arguments) -> ExitCode {
    let findings = if arguments.live {
        let checked = live::check(flags, matches, &arguments).await;
        checked.unwrap_or_else(|error| vec![Finding::of("live", Err(error))])
    } else {
        setup::check(flags, &arguments.proxy).await
    };
    finding::report(&findings, arguments.json)
}
