//! Benchmarks that drive the pleat binary. Each prints Markdown tables; docs/ holds the figures.

mod adapters;
mod context;
mod postgres;
mod process;
mod replay;
mod soak;
mod speed;
mod team;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

/// The clients share the processors with what is measured, and spend half their time allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Cli {
    /// The binary to measure [default: the pleat beside this program]
    #[arg(long, global = true, value_name = "PATH")]
    pleat: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Latency, CPU and memory, beside a direct connection and nginx
    Speed(speed::Arguments),
    /// Many conversations under faults, disconnects, adapter swaps and kills
    Soak(soak::Arguments),
    /// Throughput on both stores, and what one tenant's bulk costs another
    Team(team::Arguments),
    /// What can be found again after folding, and how well tokens are counted
    Context(context::Arguments),
    /// The bill and the second reads on recorded conversations, with and without pleat
    Replay(replay::Arguments),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    let binary = match cli.pleat {
        Some(path) => path.canonicalize()?,
        None => std::env::current_exe()?.with_file_name("pleat"),
    };
    match cli.command {
        Command::Soak(arguments) => soak::run(&binary, arguments).await,
        Command::Team(arguments) => team::run(&binary, arguments).await,
        Command::Speed(arguments) => speed::run(&binary, arguments).await,
        Command::Replay(arguments) => replay::run(&binary, arguments).await,
        Command::Context(arguments) => context::run(&binary, arguments).await,
    }
}
