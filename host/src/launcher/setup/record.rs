//! What `pleat setup` has changed in one file. It is kept in the data folder, so that undoing can give
//! the same bytes back.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use serde::{Deserialize, Serialize};

use crate::launcher::Agent;
use crate::whole_file::{Readers, write_whole};

const FOLDER: &str = "setup";

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// Where the record itself is.
    #[serde(skip)]
    pub place: PathBuf,
    pub file: PathBuf,
    pub changes: Vec<Change>,
    /// The file without pleat. None if there was no file.
    pub before: Option<String>,
    pub after: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub key: String,
    pub old: Option<String>,
    pub new: String,
}

impl Record {
    /// A damaged record counts as none, since undoing works without one.
    pub fn all(data_dir: &Path, agent: Agent) -> Vec<Self> {
        let entries = data_dir.join(FOLDER).read_dir().into_iter().flatten();
        let read = |entry: fs::DirEntry| {
            entry
                .file_name()
                .to_str()?
                .strip_prefix(&agent.to_string())?;
            let place = entry.path();
            let record = serde_json::from_slice(&fs::read(&place).ok()?).ok()?;
            Some(Self { place, ..record })
        };
        let mut records = Vec::from_iter(entries.flatten().filter_map(read));
        records.sort_by(|a, b| a.file.cmp(&b.file));
        records
    }

    pub fn place_for(data_dir: &Path, agent: Agent, file: &Path) -> PathBuf {
        let digest = blake3::hash(file.as_os_str().as_encoded_bytes()).to_hex();
        let name = format!("{agent}-{}.json", &digest[..16]);
        data_dir.join(FOLDER).join(name)
    }

    pub fn save(&self) -> anyhow::Result<()> {
        write_whole(&self.place, &serde_json::to_vec(self)?, Readers::Owner)
    }

    pub fn remove(&self) -> anyhow::Result<()> {
        let removed = fs::remove_file(&self.place);
        removed.with_context(|| format!("cannot remove {}", self.place.display()))
    }
}
