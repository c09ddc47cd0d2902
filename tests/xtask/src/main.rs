//! Development tasks. `cargo xtask components` rebuilds the adapter components in `adapters/built`.

mod components;
mod sources;

use std::path::Path;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments != ["components"] {
        bail!("usage: cargo xtask components");
    }
    components::rebuild(repository())
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("xtask lives in tests/xtask")
}
