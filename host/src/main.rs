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

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

// Requests are served on the threads of `server`; this one only accepts, reloads and waits.
#[tokio::main(worker_threads = 1)]
async fn main() -> ExitCode {
    // Libraries log URLs and bodies at their lower levels, so the setting reaches only pleat's own lines.
    let level = std::env::var("PLEAT_LOG")
        .ok()
        .filter(|level| !level.is_empty());
    let level = level
        .and_then(|level| level.parse().ok())
        .unwrap_or(LevelFilter::INFO);
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(std::io::stderr);
    let own = Targets::new().with_target("pleat", level);
    tracing_subscriber::registry().with(own).with(lines).init();
    // With a handler, a write past the file size limit fails as on a full disk. Without, it kills.
    #[cfg(unix)]
    let _ = tokio::signal::unix::signal(libc::SIGXFSZ.into());
    match cli::run().await {
        Ok(code) => code,
        Err(error) => {
            eprintln!("pleat: {error:#}");
            ExitCode::FAILURE
        }
    }
}
