//! The licences of the crates in the binary, which must travel with it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::Value;

use crate::{cargo, run};

/// Lists the crates, then gives each different text once, under the crates that ship it.
pub fn gather(repository: &Path, target: &str, packages: &[Value]) -> Result<String> {
    let linked = run(cargo(repository)
        .args(["tree", "--locked", "--package=pleat", "--target", target])
        .args([
            "--edges=normal,no-proc-macro",
            "--prefix=none",
            "--no-dedupe",
        ]))?;
    let linked = BTreeSet::from_iter(linked.lines());
    let mut notices = String::from("pleat holds code of Preact and of these crates.\n\n");
    let mut texts = BTreeMap::<String, BTreeSet<&str>>::new();
    for package in packages {
        let field = |key: &str| package[key].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        // pleat's own crates have their path on the line, and so do not match.
        if !linked.contains(&*name) {
            continue;
        }
        notices += &format!("{name}: {}, {}\n", field("license"), field("repository"));
        let folder = Path::new(field("manifest_path")).parent();
        for text in licence_texts(folder.context("a manifest has no folder")?)? {
            texts.entry(text).or_default().insert(field("name"));
        }
    }
    for text in licence_texts(&repository.join("host/src/pages/dashboard/vendor"))? {
        texts.entry(text).or_default().insert("Preact");
    }
    for (text, crates) in texts {
        notices += &format!("\n==== {}\n\n{text}\n", Vec::from_iter(crates).join(", "));
    }
    Ok(notices)
}

/// At any depth, since a crate may bring a C library with a licence of its own.
fn licence_texts(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for file in fs::read_dir(folder)? {
        let file = file?;
        let name = file.file_name().to_string_lossy().to_uppercase();
        if file.file_type()?.is_dir() {
            texts.extend(licence_texts(&file.path())?);
        } else if name.starts_with("LICENSE") || name.starts_with("NOTICE") {
            texts.push(
                String::from_utf8_lossy(&fs::read(file.path())?)
                    .trim()
                    .into(),
            );
        }
    }
    Ok(texts)
}
