//! What the components are built from, and a digest that tells when it has changed.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub const DIGEST_FILE: &str = "adapters/built/sources.sha256";

/// The SDK and the WIT, which `pleat adapter new` copies into a project.
pub const SDK_FILE: &str = "adapters/built/sdk.json";

const SHARED_SOURCES: [&str; 4] = [
    "wit",
    "adapters/Cargo.toml",
    "adapters/Cargo.lock",
    "adapters/sdk",
];

pub fn component_names(repository: &Path) -> Result<Vec<String>> {
    let list = read(&repository.join("adapters/components.txt"))?;
    let names = list
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    Ok(names.map(str::to_owned).collect())
}

pub fn digest(repository: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    let components = component_names(repository)?
        .into_iter()
        .map(|name| format!("adapters/{name}"));
    for source in SHARED_SOURCES
        .map(str::to_owned)
        .into_iter()
        .chain(components)
    {
        visit(repository, &source, &mut |path, text| {
            hasher.update(format!("{path}\0{}\0{text}", text.len()))
        })?;
    }
    Ok(format!("{:x}", hasher.finalize()))
}

/// A JSON object from each file's path to its text.
pub fn sdk_bundle(repository: &Path) -> Result<String> {
    let mut files = serde_json::Map::new();
    for folder in ["wit", "adapters/sdk"] {
        visit(repository, folder, &mut |path, text| {
            let text = text.replace("#[cfg(test)]\nmod tests;\n", "");
            files.insert(path.to_owned(), text.into());
        })?;
    }
    Ok(serde_json::to_string_pretty(&files)? + "\n")
}

/// Tests and prose do not reach a component, so changing them needs no rebuild.
fn visit(repository: &Path, source: &str, each: &mut impl FnMut(&str, &str)) -> Result<()> {
    let path = repository.join(source);
    if path.is_dir() {
        let mut names = fs::read_dir(&path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect::<Result<Vec<_>>>()?;
        names.retain(|name| {
            !name.starts_with('.') && !matches!(name.as_str(), "target" | "tests" | "tests.rs")
        });
        names.sort();
        for name in names {
            visit(repository, &format!("{source}/{name}"), each)?;
        }
    } else if [".rs", ".toml", ".lock", ".wit"]
        .iter()
        .any(|ending| source.ends_with(ending))
    {
        each(source, &read(&path)?.replace("\r\n", "\n"));
    }
    Ok(())
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_components_are_as_new_as_their_sources() -> Result<()> {
        let repository = crate::repository();
        let recorded = fs::read_to_string(repository.join(DIGEST_FILE)).unwrap_or_default();
        assert!(
            recorded.trim() == digest(repository)?,
            "the components in adapters/built are older than their sources; run `cargo xtask components`"
        );
        for name in component_names(repository)? {
            let path = format!("adapters/built/{name}.wasm");
            assert!(
                repository.join(&path).is_file(),
                "{path} is missing; run `cargo xtask components`"
            );
        }
        Ok(())
    }

    #[test]
    fn the_digest_follows_code_but_not_line_endings_or_tests() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let digest_after = |path: &str, text: &str| {
            let path = folder.path().join("adapters").join(path);
            fs::create_dir_all(path.parent().context("no parent")?)?;
            fs::write(path, text)?;
            digest(folder.path())
        };
        assert!(digest_after("Cargo.toml", "").is_err());
        assert!(digest_after("Cargo.lock", "").is_err());
        digest_after("components.txt", "# A comment\r\none\r\n")?;
        let first = digest_after("one/src/lib.rs", "a\nb\n")?;
        assert_eq!(digest_after("one/src/lib.rs", "a\r\nb\r\n")?, first);
        assert_eq!(digest_after("one/src/tests.rs", "c")?, first);
        assert_ne!(digest_after("one/src/lib.rs", "a\nc\n")?, first);
        Ok(())
    }
}
