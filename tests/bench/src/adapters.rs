//! New versions of the built-in adapters, made without a compiler.

use std::fs;
use std::path::Path;

use anyhow::ensure;
use pleat_sim::Protocol;
use sha2::{Digest as _, Sha256};

use crate::process::{Server, pleat_command};

/// The name of the protocol's adapter, and its bytes with `version` in a custom section that gives it
/// a digest of its own.
fn variant(protocol: Protocol, version: u64) -> anyhow::Result<(&'static str, Vec<u8>)> {
    let name = match protocol {
        Protocol::Anthropic => "anthropic",
        Protocol::Chat => "openai-chat",
        Protocol::Responses => "openai-responses",
        Protocol::Gemini => "gemini",
    };
    let mut wasm = fs::read(format!(
        "{}/../../adapters/built/{name}.wasm",
        env!("CARGO_MANIFEST_DIR")
    ))?;
    // Section 0, ten bytes long, with the one-letter name `v`.
    wasm.extend([0, 10, 1, b'v']);
    wasm.extend(version.to_le_bytes());
    Ok((name, wasm))
}

/// Puts a variant in the proxy's adapter folder, and returns its digest.
pub fn install_variant(pleat: &Server, protocol: Protocol, version: u64) -> anyhow::Result<String> {
    let (name, wasm) = variant(protocol, version)?;
    fs::write(
        pleat.home.path().join(format!("data/adapters/{name}.wasm")),
        &wasm,
    )?;
    Ok(format!("{:x}", Sha256::digest(&wasm)))
}

/// Installs a variant with `pleat adapter install` and `flags`, and returns its digest.
pub async fn install(
    binary: &Path,
    pleat: &Server,
    (protocol, version): (Protocol, u64),
    flags: &[&str],
) -> anyhow::Result<String> {
    let (_, wasm) = variant(protocol, version)?;
    fs::write(pleat.home.path().join("variant.wasm"), &wasm)?;
    command(
        binary,
        pleat,
        &[&["install", "variant.wasm"], flags].concat(),
    )
    .await?;
    Ok(format!("{:x}", Sha256::digest(&wasm)))
}

/// Runs `pleat adapter` in the proxy's home.
pub async fn command(binary: &Path, pleat: &Server, arguments: &[&str]) -> anyhow::Result<()> {
    let mut command = tokio::process::Command::from(pleat_command(binary, pleat.home.path()));
    command
        .current_dir(pleat.home.path())
        .arg("adapter")
        .args(arguments);
    let output = command.output().await?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
