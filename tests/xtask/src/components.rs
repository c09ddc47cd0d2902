//! Builds the components so that their bytes depend on the sources and the compiler alone.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::{cargo, require_target, run, rustc, sources};

const TARGET: &str = "wasm32-wasip2";

pub fn rebuild(repository: &Path) -> Result<()> {
    require_target(TARGET)?;
    let adapters = repository.join("adapters");
    let target_dir = adapters.join("target");
    let names = sources::component_names(repository)?;
    // The dependencies' folders must exist before the flags can name them.
    run(cargo(&adapters).args(["tree", "--locked", "--target", TARGET]))?;
    run(cargo(&adapters)
        .args(["build", "--release", "--locked", "--target", TARGET])
        .args(["--package=pleat-components", "--examples", "--target-dir"])
        .arg(&target_dir)
        .env(
            "CARGO_ENCODED_RUSTFLAGS",
            rustflags(repository)?.join("\x1f"),
        ))?;

    for name in &names {
        let artifact = format!("{TARGET}/release/examples/{}.wasm", name.replace('-', "_"));
        let component = fs::read(target_dir.join(&artifact))
            .with_context(|| format!("cannot read {artifact}"))?;
        let path = format!("adapters/built/{name}.wasm");
        fs::write(repository.join(&path), &component)
            .with_context(|| format!("cannot write {path}"))?;
        println!("{path}: {} bytes", component.len());
    }
    fs::write(
        repository.join(sources::SDK_FILE),
        sources::sdk_bundle(repository)?,
    )
    .with_context(|| format!("cannot write {}", sources::SDK_FILE))?;
    fs::write(
        repository.join(sources::DIGEST_FILE),
        sources::digest(repository)? + "\n",
    )
    .with_context(|| format!("cannot write {}", sources::DIGEST_FILE))
}

/// Panic messages hold source paths, so every folder that differs between machines is renamed.
fn rustflags(repository: &Path) -> Result<Vec<String>> {
    let sysroot = PathBuf::from(rustc(&["--print", "sysroot"])?);
    let cargo_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")))
        .context("cannot find cargo's home; set CARGO_HOME")?;
    // Where `rust-src` is installed, rustc points at it instead of at `/rustc/COMMIT`.
    let version = rustc(&["--version", "--verbose"])?;
    let commit = version
        .lines()
        .find_map(|line| line.strip_prefix("commit-hash: "))
        .unwrap_or("unknown");
    let mut renames = vec![
        (repository.to_owned(), "/pleat".to_owned()),
        (cargo_home.clone(), "/cargo".to_owned()),
        (
            sysroot.join("lib/rustlib/src/rust"),
            format!("/rustc/{commit}"),
        ),
    ];
    // A registry's folder is named after its address, which a mirror changes.
    let registries = fs::read_dir(cargo_home.join("registry/src"))
        .into_iter()
        .flatten()
        .flatten();
    renames.extend(registries.map(|registry| (registry.path(), "/registry".to_owned())));

    let mut flags = vec!["-Ctarget-feature=+simd128".to_owned()];
    flags.extend(
        renames
            .iter()
            .map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display())),
    );
    Ok(flags)
}
