//! pleat without an API key: `cargo run --release --example demo`.
//!
//! A scripted agent and a scripted model talk through the real proxy, in a scratch folder. The
//! dashboard stays open until Ctrl-C.

mod play;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, ensure};

/// Slow enough to watch the chart grow.
const PAUSE_PER_STEP: Duration = Duration::from_millis(80);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let binary = std::env::var_os("PLEAT").map_or_else(build_pleat, |path| Ok(path.into()))?;
    let demo = async {
        let stage = play::Stage::start(&binary).await?;
        stage.play(PAUSE_PER_STEP).await?;
        println!(
            "\nThe dashboard stays open at {}\nPress Ctrl-C to stop.",
            stage.dashboard()
        );
        std::future::pending().await
    };
    // Dropping the stage ends the proxy and removes its folder.
    tokio::select! {
        biased;
        stopped = tokio::signal::ctrl_c() => Ok(stopped?),
        failed = demo => failed,
    }
}

/// Cargo builds an example without the package's binary.
fn build_pleat() -> anyhow::Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    // With the example named too, the dependencies have the features that they were just built with.
    cargo.args(["build", "--bin", "pleat", "--example", "demo"]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    let status = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).status();
    ensure!(
        status.context("cannot run cargo")?.success(),
        "cannot build pleat"
    );
    let example = std::env::current_exe()?;
    let folder = example
        .ancestors()
        .nth(2)
        .context("the example is not in cargo's target folder")?;
    Ok(folder
        .join("pleat")
        .with_extension(std::env::consts::EXE_EXTENSION))
}
