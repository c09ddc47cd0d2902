//! Writes a new adapter's project. The SDK is on no registry, so a copy goes with it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};

use crate::adapters::check_name;
use crate::whole_file::{Readers, write_whole};

/// The SDK and the WIT, by their paths in this repository, which the SDK relies on.
const SDK: &str = include_str!("../../../embedded/built/sdk.json");
const SDK_FOLDER: &str = "vendor/pleat";

/// Stands for the adapter's name in the template.
const PLACEHOLDER: &str = "my-adapter";

macro_rules! template {
    ($($path:literal),*) => {
        [$(($path, include_str!(concat!("../../../embedded/template/", $path)))),*]
    };
}

/// A name ends in `.in` where the real one would mean something to cargo or git.
const TEMPLATE: [(&str, &str); 9] = template!(
    ".cargo/config.toml.in",
    ".gitignore.in",
    "Cargo.toml.in",
    "README.md",
    "fixtures/streamed.json",
    "fixtures/whole.json",
    "src/lib.rs",
    "src/request.rs",
    "src/response.rs"
);

pub fn create(name: &str) -> anyhow::Result<()> {
    check_name(name)?;
    ensure!(
        !name.contains('.'),
        "{name:?} cannot name a Rust package, since it has a '.'"
    );
    let project = Path::new(name);
    fs::create_dir(project).with_context(|| format!("cannot create the folder {name}"))?;
    for (path, text) in TEMPLATE {
        let path = project.join(path.trim_end_matches(".in"));
        let text = text.replace(PLACEHOLDER, name);
        write_whole(&path, text.as_bytes(), Readers::Anyone)?;
    }
    for (path, text) in serde_json::from_str::<BTreeMap<String, String>>(SDK)? {
        let path = project.join(SDK_FOLDER).join(path);
        write_whole(&path, text.as_bytes(), Readers::Anyone)?;
    }
    println!(
        "created {name}. Next:\n\n    cd {name}\n    pleat adapter test\n    pleat adapter build --watch"
    );
    Ok(())
}
