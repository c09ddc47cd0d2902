//! pleat: a proxy that lets a coding agent's model fold finished work into summaries.
//! docs/architecture.md maps the modules.

mod access;
mod adapters;
mod cli;
mod config;
mod conformance;
mod conversations;
mod http;
mod journal;
mod launcher;
mod lessons;
mod memory;
mod metrics;
mod pages;
mod proxy;
mod runs;
mod server;
mod store;
mod sync;
mod upstream;
mod whole_file;

use std::process::ExitCode;

use anyhow::Context as _;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

// Requests are served on the threads of `server`; this one only accepts, reloads and waits.
#[tokio::main(worker_threads = 1)]
async fn main() -> ExitCode {
    match run().await {
        Ok(code) => code,
        Err(error) => {
            eprintln!("pleat: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> anyhow::Result<ExitCode> {
    let level = match std::env::var("PLEAT_LOG").unwrap_or_default().trim() {
        "" => Some(LevelFilter::INFO),
        level => level.parse().ok(),
    };
    let level = level.context("PLEAT_LOG must be error, warn, info, debug or off")?;
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(std::io::stderr);
    // Libraries log URLs and bodies at their lower levels, so the setting reaches only pleat's own lines.
    let own = Targets::new().with_target("pleat", level);
    tracing_subscriber::registry().with(own).with(lines).init();
    // With a handler, a write past the file size limit fails as on a full disk. Without, it kills.
    #[cfg(unix)]
    let _ = tokio::signal::unix::signal(libc::SIGXFSZ.into());
    cli::run().await
}
