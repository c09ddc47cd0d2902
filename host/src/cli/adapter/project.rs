//! An adapter's project: its language, and which of its files a build reads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use clap::ValueEnum;

/// The endings of source files outside `src`, where every file counts.
const SOURCE_ENDINGS: [&str; 8] = [
    ".rs",
    ".toml",
    ".wit",
    ".py",
    ".js",
    ".mjs",
    ".ts",
    "package.json",
];
/// Folders that tools fill.
const OUTPUTS: [&str; 3] = ["target", "node_modules", "__pycache__"];
/// Files by which other such folders are known: cargo's, and Python's environments.
const OUTPUT_SIGNS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Language {
    Rust,
    Python,
    Javascript,
}

impl Language {
    /// None if the folder is no project.
    pub fn of(project: &Path) -> Option<Self> {
        let mut all = Self::value_variants().iter().copied();
        all.find(|language| project.join(language.manifest()).is_file())
    }

    fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "pyproject.toml",
            Self::Javascript => "package.json",
        }
    }
}

/// What a project's sources are at one moment. Recordings, fixtures and logs are not among them.
#[derive(Default)]
pub struct Sources {
    pub folders: Vec<PathBuf>,
    /// When each was last changed, and its size.
    pub files: BTreeMap<PathBuf, (SystemTime, u64)>,
}

impl Sources {
    pub fn of(project: &Path) -> io::Result<Self> {
        let mut sources = Self::default();
        sources.add_folder(project, false)?;
        Ok(sources)
    }

    fn add_folder(&mut self, folder: &Path, is_in_src: bool) -> io::Result<()> {
        self.folders.push(folder.to_owned());
        for entry in fs::read_dir(folder)? {
            match entry.and_then(|entry| self.add(&entry, is_in_src)) {
                // Editors and recorders make files that are gone a moment later.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn add(&mut self, entry: &fs::DirEntry, is_in_src: bool) -> io::Result<()> {
        let (path, name) = (entry.path(), entry.file_name());
        let name = name.to_string_lossy();
        if name.starts_with('.') || OUTPUTS.contains(&&*name) {
            return Ok(());
        }
        if entry.file_type()?.is_dir() {
            if !OUTPUT_SIGNS.iter().any(|sign| path.join(sign).exists()) {
                self.add_folder(&path, is_in_src || name == "src")?;
            }
        } else if is_in_src || SOURCE_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            let facts = path.metadata()?;
            self.files.insert(path, (facts.modified()?, facts.len()));
        }
        Ok(())
    }
}
