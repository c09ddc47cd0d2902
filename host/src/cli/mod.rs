//! The command line.

mod adapter;
mod control;
mod conversations;
mod doctor;
mod finding;
mod run;
mod serve;
mod setup;
mod status;
mod tips;

use std::io::Write as _;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory as _, FromArgMatches as _, Parser, Subcommand};

use crate::config::{Config, Flags, ProxyFlags};
use crate::launcher::setup::service_address;

const EXAMPLES: &str = "\
Examples:
  pleat run claude     work as always, through pleat
  pleat setup claude   the same for good: plain `claude` goes through pleat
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
    /// Keep the proxy running, and point an agent's own settings at it
    #[command(after_help = setup::EXAMPLES)]
    Setup(setup::Arguments),
    /// Stop the proxy, once its replies have ended
    Stop,
    /// Open the dashboard, and start the proxy if need be
    Dashboard,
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
    let matches = Cli::command().try_get_matches();
    let matches = matches.unwrap_or_else(|error| tips::add(error, &Cli::command()).exit());
    Cli::from_arg_matches(&matches)?.run(&matches).await
}

impl Cli {
    async fn run(mut self, matches: &ArgMatches) -> anyhow::Result<ExitCode> {
        // The others look for a proxy, and this one is another.
        if !matches!(self.command, Command::Serve(_)) {
            self.flags.service_address = service_address();
        }
        let config = || Config::resolve(&self.flags, &ProxyFlags::default());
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
            Command::Setup(arguments) => setup::run(&config()?, matches, arguments).await,
            Command::Stop => control::stop(&config()?).await,
            Command::Dashboard => control::dashboard(&config()?, matches).await,
            Command::Conversations(arguments) => {
                let config = config()?;
                tokio::task::spawn_blocking(move || conversations::run(arguments, &config)).await?
            }
            Command::Adapter(command) => {
                let config = config()?;
                adapter::run(command, &config).await
            }
        };
        outcome.map(|()| ExitCode::SUCCESS)
    }
}

fn is_accepted() -> bool {
    eprint!("Go ahead? [y/N] ");
    let answer = std::io::stdin().lines().next().and_then(Result::ok);
    // A terminal has echoed the end of the line.
    if answer.is_none() || !std::io::IsTerminal::is_terminal(&std::io::stdin()) {
        eprintln!();
    }
    answer.is_some_and(|answer| matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
}
