//! The command line.

mod adapter;
mod conversations;
mod doctor;
mod finding;
mod run;
mod serve;
mod status;

use std::io::Write as _;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory as _, FromArgMatches as _, Parser, Subcommand};

use crate::config::{Config, Flags, ProxyFlags};

const EXAMPLES: &str = "\
Examples:
  pleat run claude     work as always, through pleat
  pleat serve          a proxy for any client, with a dashboard at http://127.0.0.1:8787/_pleat/
  pleat doctor         check the set-up";

const COMPLETION_EXAMPLES: &str = "\
Examples:
  source <(pleat completions bash)
  pleat completions zsh > ~/.zfunc/_pleat
  pleat completions fish > ~/.config/fish/completions/pleat.fish";

/// A proxy that lets a coding agent's model fold finished work into summaries, and unfold it again.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Run a coding agent through pleat
    #[command(after_help = run::EXAMPLES)]
    Run(run::Arguments),
    /// Run the proxy
    #[command(after_help = serve::EXAMPLES)]
    Serve(serve::Arguments),
    /// Show whether the proxy runs, and how large the store is
    Status(status::Arguments),
    /// Write, check and install adapters
    #[command(subcommand)]
    Adapter(adapter::Command),
    /// List, read, export and delete conversations
    Conversations(conversations::Arguments),
    /// Check the settings, the port, the store, the adapters and the agents; or a real conversation
    #[command(after_help = doctor::EXAMPLES)]
    Doctor(doctor::Arguments),
    /// Print a shell's completion script
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}

pub async fn run() -> anyhow::Result<ExitCode> {
    let matches = Cli::command().get_matches();
    Cli::from_arg_matches(&matches)?.run(&matches).await
}

impl Cli {
    async fn run(self, matches: &ArgMatches) -> anyhow::Result<ExitCode> {
        let outcome = match self.command {
            Command::Run(arguments) => return run::run(&self.flags, matches, arguments).await,
            Command::Doctor(arguments) => {
                return Ok(doctor::run(&self.flags, matches, arguments).await);
            }
            Command::Status(arguments) => return Ok(status::run(&self.flags, arguments).await),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "pleat", &mut script);
                Ok(std::io::stdout().write_all(&script)?)
            }
            Command::Serve(arguments) => serve::run(&self.flags, arguments).await,
            Command::Conversations(arguments) => {
                let config = Config::resolve(&self.flags, &ProxyFlags::default())?;
                tokio::task::spawn_blocking(move || conversations::run(arguments, &config)).await?
            }
            Command::Adapter(command) => {
                let config = Config::resolve(&self.flags, &ProxyFlags::default())?;
                adapter::run(command, &config).await
            }
        };
        outcome.map(|()| ExitCode::SUCCESS)
    }
}
