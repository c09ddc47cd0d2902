//! The command line.

mod adapter;
mod serve;

use clap::{Parser, Subcommand};

use crate::config::{Config, Flags, ProxyFlags};

/// A proxy that lets a coding agent's model fold finished work into summaries, and unfold it again.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Run the proxy
    Serve(serve::Arguments),
    /// Write, check and install adapters
    #[command(subcommand)]
    Adapter(adapter::Command),
}

impl Cli {
    pub async fn run(self) -> anyhow::Result<()> {
        match self.command {
            Command::Serve(arguments) => serve::run(&self.flags, arguments).await,
            Command::Adapter(command) => {
                let config = Config::resolve(&self.flags, &ProxyFlags::default())?;
                adapter::run(
                    command,
                    &config.adapter_dir,
                    &config.cache_dir,
                    config.adapters,
                    config.listen,
                )
                .await
            }
        }
    }
}
