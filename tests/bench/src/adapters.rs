//! New versions of the built-in adapters, made without a compiler.

use std::fs;

use pleat_sim::Protocol;
use sha2::{Digest as _, Sha256};

use crate::process::Server;

/// Puts the protocol's adapter in the proxy's adapter folder, with `version` in a custom section
/// that gives it a digest of its own. Returns that digest.
pub fn install_variant(pleat: &Server, protocol: Protocol, version: u64) -> anyhow::Result<String> {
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
    fs::write(
        pleat.home.path().join(format!("data/adapters/{name}.wasm")),
        &wasm,
    )?;
    Ok(format!("{:x}", Sha256::digest(&wasm)))
}
