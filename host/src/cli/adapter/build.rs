//! Builds an adapter's project with cargo, once or on each change.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use notify::RecursiveMode;
use serde::Deserialize;
use tokio::process::Command;

use super::{Shelf, is_project};
use crate::adapters::Watch;

const TARGET: &str = "wasm32-wasip2";

/// The part of cargo's JSON messages that names what was built.
#[derive(Deserialize)]
struct Artifact {
    filenames: Vec<PathBuf>,
}

/// Returns the component's path. cargo's diagnostics go to the terminal.
pub async fn build(project: &Path) -> anyhow::Result<PathBuf> {
    check_toolchain(project).await?;
    let cargo = Command::new("cargo")
        .current_dir(project)
        .args([
            "build",
            "--release",
            "--target",
            TARGET,
            "--message-format",
            "json-render-diagnostics",
        ])
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run cargo")?;
    let output = cargo.wait_with_output().await?;
    ensure!(output.status.success(), "the build failed");
    let messages = output.stdout.split(|byte| *byte == b'\n');
    let artifacts = messages.filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let mut files = artifacts.flat_map(|artifact| artifact.filenames);
    files
        .rfind(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .context("the build made no .wasm file; Cargo.toml needs `crate-type = [\"cdylib\"]` under [lib]")
}

async fn check_toolchain(project: &Path) -> anyhow::Result<()> {
    ensure!(
        is_project(project),
        "{} has no Cargo.toml; `pleat adapter new NAME` writes a project",
        project.display()
    );
    let rustc = Command::new("rustc")
        .current_dir(project)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()
        .await;
    let output = rustc.context("cannot run rustc; Rust is installed from https://rustup.rs")?;
    ensure!(
        output.status.success(),
        "rustc failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    ensure!(
        Path::new(String::from_utf8_lossy(&output.stdout).trim_end()).is_dir(),
        "Rust's {TARGET} target is not installed. Add it with\n\n    rustup target add {TARGET}\n\n\
         or, if Rust did not come from rustup, with the package manager that it came from"
    );
    Ok(())
}

pub async fn watch(project: &Path, shelf: &Shelf<'_>) -> anyhow::Result<()> {
    check_toolchain(project).await?;
    let mut watch = Watch::new().context("cannot watch for changes")?;
    loop {
        watch.only(sources(project)?);
        if let Err(error) = shelf.install_build(project).await {
            eprintln!("{error:#}; the installed version is unchanged");
        }
        eprintln!("waiting for changes in {}", project.display());
        watch.burst(Duration::MAX).await;
    }
}

/// All of the project but what the build itself writes to.
fn sources(project: &Path) -> anyhow::Result<Vec<(PathBuf, RecursiveMode)>> {
    let mut sources = vec![(project.to_owned(), RecursiveMode::NonRecursive)];
    for entry in fs::read_dir(project)? {
        let entry = entry?;
        let (path, is_hidden) = (
            entry.path(),
            entry.file_name().as_encoded_bytes().starts_with(b"."),
        );
        let is_output = entry.file_name() == "target" || path.join("CACHEDIR.TAG").exists();
        if path.is_dir() && !is_hidden && !is_output {
            sources.push((path, RecursiveMode::Recursive));
        }
    }
    Ok(sources)
}
