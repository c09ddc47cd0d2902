//! Deleting conversations. One short transaction takes a conversation away and leaves its nodes as
//! [litter](super::litter), which is then swept up bit by bit.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pleat_engine::Digest;

use super::controls::{read_controls, withdraw_summaries};
use super::litter::{PAGE_BYTES, TRANSACTION_BYTES};
use super::sql::{Connection, Row, Statement, Value};
use super::{Result, Store, StoreError, sqlite, time_ago};

/// A node that has been in the writing for this long was left by a process that died.
const LONGEST_WRITE: Duration = Duration::from_secs(600);

pub struct Deleted {
    pub id: String,
    /// So many were kept, because a fork continues them.
    pub inherited_nodes: usize,
    /// The conversation that its first turns belong to.
    pub forked_from: Option<String>,
}

impl Store {
    /// The conversations whose last turn was before `time`: those of `tenant`, or else everyone's.
    pub fn idle_since(&self, tenant: Option<&str>, time: u64) -> Result<Vec<String>> {
        // Forks come first, so that none inherits turns only to be deleted with them.
        let sql =
            "SELECT id FROM conversations WHERE updated < ?1 AND tenant = coalesce(?2, tenant)
                   ORDER BY started DESC";
        let rows = self.with(|connection| connection.query(sql, &[time.into(), tenant.into()]))?;
        rows.iter().map(|row| Ok(row.text(0)?.into())).collect()
    }

    /// Deletes those of `ids` that have had no turn from `time` on, and gives their space back.
    pub fn delete(&self, ids: &[String], time: u64) -> Result<Vec<Deleted>> {
        self.delete_and_sweep(ids, time, Duration::ZERO)
    }

    /// Deletes what has been idle for longer than `retention`, and whatever a process that died has
    /// left behind. Returns how many conversations went.
    pub fn expire(&self, retention: Option<Duration>) -> Result<usize> {
        let time = retention.map_or(0, time_ago);
        let ids = match retention {
            Some(_) => self.idle_since(None, time)?,
            None => Vec::new(),
        };
        let is_due = !ids.is_empty()
            || self.has_litter(time_ago(LONGEST_WRITE))?
            || (!self.is_shared() && self.with(sqlite::next_unscrubbed)?.is_some());
        if !is_due {
            self.clear_log_of_deleted()?;
            return Ok(0);
        }
        Ok(self.delete_and_sweep(&ids, time, LONGEST_WRITE)?.len())
    }

    /// Changes whenever any process deletes a conversation. None if only a query can tell.
    pub fn deletions(&self) -> Option<u64> {
        self.files.as_ref()?.deletions.count()
    }

    /// As [`Store::deletions`], for a shared store.
    pub fn shared_deletions(&self) -> Result<u64> {
        let sql = "SELECT max(deletions) FROM journal_format";
        Ok(self.with(|connection| connection.query(sql, &[]))?[0].integer(0)? as u64)
    }

    /// As [`Store::give_way`], and keeps the log within the room that the reserve has given.
    pub(super) fn pause_deleting(&self) -> Result<()> {
        if self.files.as_ref().is_some_and(|it| it.has_small_reserve()) {
            self.with(|connection| connection.reuse_log())?;
        }
        self.give_way()
    }

    /// A command that deleted may have been killed before it got this far, or met a reader.
    fn clear_log_of_deleted(&self) -> Result<()> {
        if let Some((files, count)) = self.files.as_ref().zip(self.deletions())
            && count != files.deletions_in_no_log.load(Relaxed)
        {
            self.with(|connection| connection.empty_log())?;
            files.deletions_in_no_log.store(count, Relaxed);
        }
        Ok(())
    }

    /// Writes that began less than `grace` ago are left alone.
    fn delete_and_sweep(&self, ids: &[String], time: u64, grace: Duration) -> Result<Vec<Deleted>> {
        let room = self.files.as_ref().map(|files| files.release_reserve());
        // If this fails for lack of room, deleting may still make some.
        let _ = self.with(|connection| connection.reuse_log());
        let deleted = self.take_away(ids, time)?;
        self.sweep(time_ago(grace))?;
        if let Some(files) = &self.files {
            while self.transaction(sqlite::scrub_index)? {
                self.pause_deleting()?;
            }
            self.with(|connection| connection.empty_log())?;
            drop(room);
            files.fill_reserve();
        }
        Ok(deleted)
    }

    fn take_away(&self, mut ids: &[String], time: u64) -> Result<Vec<Deleted>> {
        let mut deleted = Vec::new();
        while !ids.is_empty() {
            let tried = self.transaction(|connection| {
                let (mut tried, mut bytes) = (Vec::new(), 0);
                while let Some(id) = ids.get(tried.len()).filter(|_| bytes < TRANSACTION_BYTES) {
                    let taken = take_away(connection, id, time)?;
                    bytes += (8 + taken.as_ref().map_or(0, |it| it.inherited_nodes)) * PAGE_BYTES;
                    tried.push(taken);
                }
                if self.is_shared() {
                    connection.query("UPDATE journal_format SET deletions = deletions + 1", &[])?;
                }
                Ok(tried)
            })?;
            ids = &ids[tried.len()..];
            deleted.extend(tried.into_iter().flatten());
            if let Some(Err(error)) = self.files.as_ref().map(|files| files.deletions.add()) {
                let cause =
                    format!("it is deleted, but a running pleat cannot be told so: {error}");
                return Err(StoreError::Unavailable(cause));
            }
            self.pause_deleting()?;
        }
        Ok(deleted)
    }
}

/// None if it is gone already, or has gone on.
fn take_away(connection: &mut dyn Connection, id: &str, time: u64) -> Result<Option<Deleted>> {
    let sql = "DELETE FROM conversations WHERE id = ?1 AND updated < ?2
               RETURNING forked_from, tenant, controls";
    let Some(row) = connection.query(sql, &[id.into(), time.into()])?.pop() else {
        return Ok(None);
    };
    let sql = "INSERT INTO litter (id, since) VALUES (?1, 0) ON CONFLICT DO NOTHING";
    connection.query(sql, &[id.into()])?;
    let forked_from = row.optional(0, Row::text)?;
    let inherited_nodes = hand_over(connection, id, forked_from)?;
    // What cannot be read must not keep a conversation from being deleted.
    let controls = read_controls(&row, 2).unwrap_or_default();
    withdraw_summaries(connection, row.text(1)?, id, controls)?;
    Ok(Some(Deleted {
        id: id.to_owned(),
        inherited_nodes,
        forked_from: forked_from.map(str::to_owned),
    }))
}

/// Gives each node that lies on a fork's path to the oldest such fork, and returns their number.
fn hand_over(connection: &mut dyn Connection, id: &str, origin: Option<&str>) -> Result<usize> {
    let sql = "SELECT id, base FROM conversations WHERE forked_from = ?1 ORDER BY started, id";
    let forks = connection.query(sql, &[id.into()])?;
    if forks.is_empty() {
        return Ok(0);
    }
    let sql = "SELECT id, parent FROM nodes WHERE conversation = ?1";
    let mut parents = HashMap::new();
    for row in connection.query(sql, &[id.into()])? {
        parents.insert(row.digest(0)?, row.optional(1, Row::digest)?);
    }
    let (mut heirs, mut changes) = (HashMap::<Digest, &str>::new(), Vec::new());
    for fork in &forks {
        let (heir, mut base) = (fork.text(0)?, fork.optional(1, Row::digest)?);
        let mut inherited = Vec::new();
        while let Some((node, parent)) = base.and_then(|node| parents.remove_entry(&node)) {
            heirs.insert(node, heir);
            inherited.push(node);
            base = parent;
        }
        let forked_from = base.and_then(|base| heirs.get(&base).copied().or(origin));
        changes.extend([
            Statement::new(
                "UPDATE nodes SET conversation = ?1 WHERE id IN (SELECT value FROM json_each(?2))",
                [heir.into(), Value::json(&inherited)],
            ),
            Statement::new(
                "UPDATE conversations SET base = ?2, forked_from = ?3 WHERE id = ?1",
                [heir.into(), base.into(), forked_from.into()],
            ),
        ]);
    }
    connection.batch(&changes)?;
    Ok(heirs.len())
}
