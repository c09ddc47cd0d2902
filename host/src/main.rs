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

// Requests are served on the threads of `server`; this one only accepts, reloads and waits.
#[tokio::main(worker_threads = 1)]
async fn main() -> ExitCode {
    // Libraries log URLs and bodies at their lower levels, so the setting reaches only pleat's own lines.
    let level = std::env::var("PLEAT_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(log::LevelFilter::Info);
    env_logger::Builder::new()
        .filter_module("pleat", level)
        .format_target(false)
        .init();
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
