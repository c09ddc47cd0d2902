//! Builds an adapter's project with its language's tools, once or on each change.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use notify::RecursiveMode;
use serde::Deserialize;
use tokio::process::Command;

use super::Shelf;
use super::project::{Language, Sources};
use crate::adapters::Watch;

const TARGET: &str = "wasm32-wasip2";
/// Where a project that is not in Rust leaves its component.
const COMPONENT: &str = "target/adapter.wasm";

/// The part of cargo's JSON messages that names what was built.
#[derive(Deserialize)]
struct Artifact {
    filenames: Vec<PathBuf>,
}

/// Returns the component's path. The tools' diagnostics go to standard error.
pub async fn build(project: &Path) -> anyhow::Result<PathBuf> {
    let (program, arguments) = match check_toolchain(project).await? {
        Language::Rust => return build_with_cargo(project).await,
        Language::Python => (
            "componentize-py",
            &[
                "--wit-path=vendor/pleat/wit",
                "--world=pleat-adapter",
                "componentize",
                "--python-path=src",
                "app",
                "--output",
                COMPONENT,
            ][..],
        ),
        Language::Javascript => ("npm", &["run", "--silent", "build"][..]),
    };
    std::fs::create_dir_all(project.join("target")).context("cannot create the folder target")?;
    let mut tool = Command::new(which::which(program).with_context(|| program)?);
    // Standard output is for pleat's own report, which may be JSON.
    tool.current_dir(project).stdout(std::io::stderr());
    let status = tool.args(arguments).status().await;
    let status = status.with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "the build failed");
    Ok(project.join(COMPONENT))
}

async fn build_with_cargo(project: &Path) -> anyhow::Result<PathBuf> {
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

async fn check_toolchain(project: &Path) -> anyhow::Result<Language> {
    let language = Language::of(project).with_context(|| {
        format!(
            "{} has no Cargo.toml, pyproject.toml or package.json; `pleat adapter new NAME` writes a project",
            project.display()
        )
    })?;
    match language {
        Language::Rust => check_rust(project).await?,
        Language::Python => ensure!(
            which::which("componentize-py").is_ok(),
            "componentize-py is not on PATH; in a virtual environment, run `pip install -r requirements.txt`"
        ),
        Language::Javascript => ensure!(
            which::which("npm").is_ok() && project.join("node_modules").is_dir(),
            "the project's tools are not installed; run `npm install` in {}",
            project.display()
        ),
    }
    Ok(language)
}

async fn check_rust(project: &Path) -> anyhow::Result<()> {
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
    let (mut watched, mut built) = (Vec::new(), None);
    loop {
        let sources = Sources::of(project).context("cannot read the project")?;
        if sources.folders != watched {
            watched = sources.folders;
            watch.only(
                watched
                    .iter()
                    .map(|it| (it.clone(), RecursiveMode::NonRecursive)),
            );
            // Read again, or a change just before the watch began would be missed.
            continue;
        }
        if built.as_ref() != Some(&sources.files) {
            built = Some(sources.files);
            if let Err(error) = shelf.install_build(project).await {
                eprintln!("{error:#}; the installed version is unchanged");
            }
            eprintln!("waiting for changes in {}", project.display());
        }
        watch.burst(Duration::MAX).await;
        // A folder of the same name may be a new one, which is not watched yet.
        watched.clear();
    }
}
