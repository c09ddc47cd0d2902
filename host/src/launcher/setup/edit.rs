//! The changes that point one file at the proxy, from whatever it says now.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::ensure;

use super::agent_file::AgentFile;
use super::disk;
use super::record::{Change, Record};
use super::text::{Texts, key};

pub struct Edit {
    pub file: AgentFile,
    /// Against the file as it is, so none if it is set up already.
    pub changes: Vec<Change>,
    seen: Option<String>,
    record: Record,
}

impl Edit {
    /// Sets `values`, and moves to `address` every other URL that leads through pleat.
    pub(super) fn plan(
        data_dir: &Path,
        file: AgentFile,
        address: SocketAddr,
        values: Vec<(String, String)>,
    ) -> anyhow::Result<Self> {
        let seen = disk::read(&file.path)?;
        let before = file.without_pleat(seen.as_deref())?.text;
        let present = file.texts(seen.as_deref())?;
        let original = file.texts(before.as_deref())?;

        // What an earlier set-up has left in the file is still to be undone.
        let earlier = (file.changes().iter())
            .map(|change| (key(&change.key), change.new.clone()))
            .filter(|(key, new)| present.get(key) == Some(new));
        let moved = (file.urls_through_pleat(&present))
            .map(|(key, url)| (key.clone(), format!("http://{address}{}", url.path)));
        let given = values.into_iter().map(|(name, new)| (key(&name), new));
        let mut wanted = Texts::new();
        wanted.extend(earlier.chain(moved).chain(given));

        let against = |texts: &Texts| -> Vec<Change> {
            let differing = (wanted.iter()).filter(|(key, new)| texts.get(*key) != Some(new));
            let changes = differing.map(|(key, new)| Change {
                key: key.join("."),
                old: texts.get(key).cloned(),
                new: new.clone(),
            });
            changes.collect()
        };
        let mut after = seen.clone();
        for (key, new) in &wanted {
            if present.get(key) != Some(new) {
                disk::check_writable(&file.path)?;
                file.set(&mut after, key, Some(new))?;
            }
        }
        let record = Record {
            place: match &file.record {
                Some(earlier) => earlier.place.clone(),
                None => Record::place_for(data_dir, file.agent, &file.path),
            },
            file: file.path.clone(),
            changes: against(&original),
            before,
            after: after.unwrap_or_default(),
        };
        Ok(Self {
            changes: against(&present),
            file,
            seen,
            record,
        })
    }

    /// The record comes first, so that no change is ever without one.
    pub fn apply(&self) -> anyhow::Result<()> {
        let path = &self.file.path;
        ensure!(
            disk::read(path)? == self.seen,
            "{} has changed meanwhile; try again",
            path.display()
        );
        self.record.save()?;
        if self.changes.is_empty() {
            return Ok(());
        }
        disk::write(path, Some(&self.record.after)).inspect_err(|_| {
            let earlier = self.file.record.as_ref();
            let _ = earlier.map_or_else(|| self.record.remove(), Record::save);
        })
    }
}
