//! `pleat run`

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory as _};

use crate::config::{Config, Flags, MarkersFlag, ProxyFlags, parse_window};
use crate::launcher::{self, Agent, Daemon};

pub const EXAMPLES: &str = "\
Examples:
  pleat run claude
  pleat run claude -- --continue
  pleat run codex -- exec 'fix the build'
  pleat run --context-window 32768 aider -- --model openai/local
  PLEAT_TOKEN=... pleat run --team https://pleat.example.com claude

The agent keeps its own login and upstream, and none of its settings is changed. Launchers share one
proxy, which stops when the last has ended. It logs to proxy.log in the data folder.";

#[derive(clap::Args)]
pub struct Arguments {
    /// The model's context window; the run then has a proxy of its own
    #[arg(long, value_name = "TOKENS", value_parser = parse_window)]
    context_window: Option<NonZeroU32>,
    #[command(flatten)]
    markers: MarkersFlag,
    /// The agent, which must be on PATH
    agent: Agent,
    /// The agent's own arguments, after `--`
    #[arg(
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "ARGS"
    )]
    arguments: Vec<OsString>,
}

pub async fn run(
    flags: &Flags,
    matches: &ArgMatches,
    arguments: Arguments,
) -> anyhow::Result<ExitCode> {
    let proxy = ProxyFlags {
        markers: arguments.markers,
        ..ProxyFlags::default()
    };
    let config = Config::resolve(flags, &proxy)?;
    let daemon = Daemon {
        settings: daemon_settings(matches, arguments.context_window),
        is_private: arguments.context_window.is_some(),
    };
    launcher::run(&config, daemon, arguments.agent, arguments.arguments).await
}

/// This command's settings, as the variables that give them to a proxy.
pub(super) fn daemon_settings(
    matches: &ArgMatches,
    context_window: Option<NonZeroU32>,
) -> Vec<(OsString, OsString)> {
    let as_variable = |flag: &clap::Arg| {
        let value = matches.get_raw(flag.get_id().as_str())?.next()?;
        Some((flag.get_env()?.into(), value.into()))
    };
    let command = super::Cli::command();
    let mut settings: Vec<_> = command.get_arguments().filter_map(as_variable).collect();
    if let Some(window) = context_window {
        settings.push(("PLEAT_CONTEXT_WINDOW".into(), window.to_string().into()));
    }
    settings
}
