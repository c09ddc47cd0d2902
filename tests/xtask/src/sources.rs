//! What the components are built from, and a digest that tells when it has changed.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub const DIGEST_FILE: &str = "adapters/built/sources.sha256";

/// The WIT, the SDK and the built-ins, of which `pleat adapter new` copies some into a project.
pub const SDK_FILE: &str = "adapters/built/sdk.json";

/// Each file or folder of Rust in `adapters/components` makes one.
pub fn component_names(repository: &Path) -> Result<Vec<String>> {
    let mut names = file_names(&repository.join("adapters/components"))?;
    names.retain(|name| name != "Cargo.toml");
    Ok(names.iter().map(|name| name.replace(".rs", "")).collect())
}

pub fn digest(repository: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    for source in ["wit", "adapters"] {
        visit(repository, source, &mut |path, text| {
            hasher.update(format!("{path}\0{}\0{text}", text.len()))
        })?;
    }
    Ok(format!("{:x}", hasher.finalize()))
}

/// A JSON object from each file's path to its text.
pub fn sdk_bundle(repository: &Path) -> Result<String> {
    let mut files = serde_json::Map::new();
    for folder in ["wit", "adapters"] {
        visit(repository, folder, &mut |path, text| {
            let is_for_tests = path.contains("/hostile/") || path.ends_with("/forger.rs");
            if !is_for_tests && !path.ends_with(".lock") {
                let text = text.replace("#[cfg(test)]\nmod tests;\n", "");
                files.insert(path.to_owned(), text.into());
            }
        })?;
    }
    Ok(serde_json::to_string_pretty(&files)? + "\n")
}

/// Leaves out what reaches neither a component nor the bundle, so that changing it needs no rebuild.
fn file_names(folder: &Path) -> Result<Vec<String>> {
    const LEFT_OUT: [&str; 4] = ["built", "target", "tests", "tests.rs"];
    let mut names = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect::<Result<Vec<_>>>()?;
    names.retain(|name| !name.starts_with('.') && !LEFT_OUT.contains(&name.as_str()));
    names.sort();
    Ok(names)
}

fn visit(repository: &Path, source: &str, each: &mut impl FnMut(&str, &str)) -> Result<()> {
    let path = repository.join(source);
    if path.is_dir() {
        for name in file_names(&path)? {
            visit(repository, &format!("{source}/{name}"), each)?;
        }
    } else if [".rs", ".toml", ".lock", ".wit"]
        .iter()
        .any(|ending| source.ends_with(ending))
        || source.contains("/fixtures/")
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
        let first = digest_after("one/src/lib.rs", "a\nb\n")?;
        assert_eq!(digest_after("one/src/lib.rs", "a\r\nb\r\n")?, first);
        assert_eq!(digest_after("one/src/tests.rs", "c")?, first);
        assert_ne!(digest_after("one/src/lib.rs", "a\nc\n")?, first);
        Ok(())
    }
}
