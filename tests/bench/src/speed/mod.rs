//! What pleat costs in time and memory, beside a direct connection and a plain relay.

pub mod conversation;
mod cycles;
mod events;
mod latency;
mod load;
mod peers;
mod referee;
mod scaling;
mod stage;
mod startup;
mod swap;
pub mod upstream;
pub mod wire;

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    Latency,
    First,
    Unknown,
    Events,
    Load,
    Startup,
    Scaling,
    Swap,
    Cycles,
    Referee,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// What to measure [default: everything]
    sections: Vec<Section>,
    /// Chooses the inputs [default: a new one, which is printed]
    #[arg(long)]
    seed: Option<u64>,
    /// Only the latency rows whose name contains this
    #[arg(long, default_value = "")]
    only: String,
    /// Also measure this `litellm` program, on Anthropic Messages
    #[arg(long, value_name = "PATH")]
    litellm: Option<PathBuf>,
    /// Also measure this other build of pleat, on the same inputs
    #[arg(long, value_name = "PATH")]
    beside: Option<PathBuf>,
}

pub async fn run(binary: &Path, arguments: Arguments) -> anyhow::Result<()> {
    let seed = arguments.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("Seed {seed}.");
    let sections = if arguments.sections.is_empty() {
        Section::value_variants()
    } else {
        &arguments.sections
    };
    let binaries: Vec<&Path> = [binary]
        .into_iter()
        .chain(arguments.beside.as_deref())
        .collect();
    for section in sections {
        println!();
        if *section == Section::Latency {
            latency::turns(
                &binaries,
                seed,
                &arguments.only,
                arguments.litellm.as_deref(),
            )
            .await?;
            continue;
        }
        for binary in &binaries {
            if binaries.len() > 1 {
                println!("{}:", binary.display());
            }
            match section {
                Section::Latency => Ok(()),
                Section::First => latency::first_requests(binary, seed).await,
                Section::Unknown => latency::unknown_replies(binary, seed).await,
                Section::Events => events::run(binary, seed).await,
                Section::Load => load::run(binary, seed).await,
                Section::Startup => startup::run(binary).await,
                Section::Scaling => scaling::run(binary, seed).await,
                Section::Swap => swap::run(binary, seed).await,
                Section::Cycles => cycles::run(binary, seed).await,
                Section::Referee => referee::run(binary, seed).await,
            }?;
        }
    }
    Ok(())
}

/// Measurements of one thing, in milliseconds.
#[derive(Clone, Default)]
struct Samples(Vec<f64>);

impl Samples {
    fn push(&mut self, time: Duration) {
        self.0.push(time.as_secs_f64() * 1000.0);
    }

    fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
            .get((sorted.len() * percent / 100).min(sorted.len().saturating_sub(1)))
            .copied()
            .unwrap_or(f64::NAN)
    }

    fn median(&self) -> f64 {
        self.percentile(50)
    }
}

pub fn table(columns: &[&str]) {
    println!(
        "| {} |\n|{}",
        columns.join(" | "),
        "---|".repeat(columns.len())
    );
}
