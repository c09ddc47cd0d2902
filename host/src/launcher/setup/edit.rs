//! The changes that point one agent at the proxy. They are kept in the data folder, for undoing.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use serde::{Deserialize, Serialize};

use super::text::Format;
use crate::launcher::Agent;
use crate::whole_file::{Readers, write_whole};

#[derive(Serialize, Deserialize)]
pub struct Edit {
    pub file: PathBuf,
    pub changes: Vec<Change>,
    format: Format,
    /// None if there was no file.
    before: Option<String>,
    after: String,
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    pub key: String,
    pub old: Option<String>,
    pub new: String,
}

impl Edit {
    pub fn plan(
        file: PathBuf,
        format: Format,
        values: impl IntoIterator<Item = (String, String)>,
    ) -> anyhow::Result<Self> {
        let before = read(&file)?;
        let (mut after, mut changes) = (before.clone().unwrap_or_default(), Vec::new());
        for (key, new) in values {
            let replaced = format.replace(&after, &key, Some(&new));
            let (text, old) = replaced.with_context(|| file.display().to_string())?;
            after = text;
            changes.push(Change { key, old, new });
        }
        Ok(Self {
            file,
            changes,
            format,
            before,
            after,
        })
    }

    pub fn recorded(data_dir: &Path, agent: Agent) -> anyhow::Result<Option<Self>> {
        let path = record(data_dir, agent);
        let edit = read(&path)?.map(|json| serde_json::from_str(&json));
        (edit.transpose()).with_context(|| format!("cannot read {}", path.display()))
    }

    /// The record comes first, so that no change is ever without one.
    pub fn apply(&self, data_dir: &Path, agent: Agent) -> anyhow::Result<()> {
        anyhow::ensure!(
            read(&self.file)? == self.before,
            "{} has changed meanwhile; try again",
            self.file.display()
        );
        let record = record(data_dir, agent);
        write_whole(&record, &serde_json::to_vec(self)?, Readers::Owner)?;
        rewrite(&self.file, &self.after).inspect_err(|_| drop(fs::remove_file(record)))
    }

    /// Keeps whatever the user or the agent has changed since. Returns the keys among those.
    pub fn undo(&self, data_dir: &Path, agent: Agent) -> anyhow::Result<Vec<&str>> {
        let mut kept = Vec::new();
        match (read(&self.file)?, &self.before) {
            (None, _) => {}
            (Some(now), None) if now == self.after => fs::remove_file(&self.file)?,
            (Some(now), Some(before)) if now == self.after => rewrite(&self.file, before)?,
            (Some(mut now), _) => {
                let parsed = self.format.replace(&now, "unused", None);
                parsed.with_context(|| format!("mend {} first", self.file.display()))?;
                for Change { key, old, new } in &self.changes {
                    match self.format.replace(&now, key, old.as_deref()) {
                        Ok((text, Some(present))) if present == *new => now = text,
                        _ => kept.push(key.as_str()),
                    }
                }
                rewrite(&self.file, &now)?;
            }
        }
        fs::remove_file(record(data_dir, agent))?;
        Ok(kept)
    }
}

pub fn record(data_dir: &Path, agent: Agent) -> PathBuf {
    data_dir.join(format!("setup/{agent}.json"))
}

fn read(path: &Path) -> anyhow::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => (text.map(Some)).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// A link stays a link, as into a repository of dotfiles, and the file keeps its permissions.
fn rewrite(path: &Path, text: &str) -> anyhow::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let earlier = fs::metadata(&path);
    write_whole(&path, text.as_bytes(), Readers::Owner)?;
    if let Ok(earlier) = earlier {
        fs::set_permissions(&path, earlier.permissions())?;
    }
    Ok(())
}
