//! Sweeping away the rows of a deleted conversation, or of a node whose writing broke off.
//!
//! Each step reads from the store what is left to do, so any process can go on where another died.

use super::content::PIECE_BYTES;
use super::sql::{Connection, Row, Statement, Value, digests};
use super::{Result, Store};

/// A transaction ends once it has changed about this much.
pub const TRANSACTION_BYTES: usize = 1 << 20;
/// What it costs to change one entry of an index.
pub const PAGE_BYTES: usize = 4096;

/// Of the listed parts and nodes, those that are gone and have left pieces become litter themselves.
const LEAVE_PIECES: &str = "
    INSERT INTO litter (id, since) SELECT DISTINCT owner, 0 FROM pieces
    WHERE owner IN (SELECT value FROM json_each(?1)) AND NOT EXISTS (SELECT 1 FROM uses WHERE part = owner)
    ON CONFLICT DO NOTHING";

impl Store {
    /// Whether a sweep up to `time` has anything to do.
    pub(super) fn has_litter(&self, time: u64) -> Result<bool> {
        let sql = "SELECT 1 FROM litter WHERE since < ?1 LIMIT 1";
        let found = self.with(|connection| connection.query(sql, &[time.into()]))?;
        Ok(!found.is_empty())
    }

    /// Sweeps up all litter, but for nodes whose writing began at `time` or later.
    pub(super) fn sweep(&self, time: u64) -> Result<()> {
        let sql = "UPDATE litter SET since = 0 WHERE since > 0 AND since < ?1";
        self.transaction(|connection| connection.query(sql, &[time.into()]))?;
        self.sweep_all(&Statement::new(
            "SELECT id FROM litter WHERE since = 0 LIMIT 16",
            [],
        ))
    }

    pub(super) fn sweep_one(&self, id: &str) -> Result<()> {
        let sql = "SELECT id FROM litter WHERE id = ?1 AND since = 0";
        self.sweep_all(&Statement::new(sql, [id.into()]))
    }

    /// Works until `next` finds nothing.
    fn sweep_all(&self, next: &Statement) -> Result<()> {
        let find = |it: &mut dyn Connection| it.query(next.sql, &next.parameters);
        while !self.with(find)?.is_empty() {
            self.transaction(|connection| {
                let mut bytes = 0;
                while bytes < TRANSACTION_BYTES
                    && let litter = find(connection)?
                    && !litter.is_empty()
                {
                    let ids = litter.iter().map(|row| row.text(0));
                    bytes += step(connection, Value::json(&ids.collect::<Result<Vec<_>>>()?))?;
                }
                Ok(())
            })?;
            self.pause_deleting()?;
        }
        Ok(())
    }
}

/// Removes some of what `ids` have left, and returns about how many bytes that changed.
fn step(connection: &mut dyn Connection, ids: Value) -> Result<usize> {
    let statements = [
        "DELETE FROM litter WHERE id IN (SELECT value FROM json_each(?1))
         AND (SELECT 1 FROM nodes n WHERE n.id = litter.id) = 1 RETURNING id",
        "SELECT id, octet_length(events) FROM nodes
         WHERE conversation IN (SELECT value FROM json_each(?1)) LIMIT 32",
    ];
    let found = connection.batch(&statements.map(|sql| Statement::new(sql, [ids.clone()])))?;
    let (written_again, nodes) = (&found[0], &found[1]);
    if !written_again.is_empty() {
        return Ok(PAGE_BYTES);
    }
    // The row itself, and its anchors.
    let (nodes, bytes) = within_budget(nodes, 6 * PAGE_BYTES)?;
    let users = match nodes {
        [] => ids.clone(),
        _ => Value::json(&digests(nodes)?),
    };
    if let Some(bytes) = release_parts(connection, &users)? {
        return Ok(bytes);
    }
    if !nodes.is_empty() {
        let statements = [
            "DELETE FROM anchors WHERE node IN (SELECT value FROM json_each(?1))",
            "DELETE FROM nodes WHERE id IN (SELECT value FROM json_each(?1))",
            LEAVE_PIECES,
        ];
        connection.batch(&statements.map(|sql| Statement::new(sql, [users.clone()])))?;
        return Ok(bytes);
    }
    // A part that has been brought again needs its pieces.
    let sql = "DELETE FROM pieces WHERE (owner, number) = (
                   SELECT owner, number FROM pieces p WHERE owner IN (SELECT value FROM json_each(?1))
                   AND NOT EXISTS (SELECT 1 FROM uses WHERE part = p.owner) LIMIT 1
               ) RETURNING number";
    let ids = [ids];
    if !connection.query(sql, &ids)?.is_empty() {
        return Ok(PIECE_BYTES);
    }
    let sql = "DELETE FROM litter WHERE id IN (SELECT value FROM json_each(?1))";
    connection.query(sql, &ids)?;
    Ok(PAGE_BYTES)
}

/// Ends some uses by the nodes in `users`, and deletes the parts that had no other. None if there are
/// no uses left.
fn release_parts(connection: &mut dyn Connection, users: &Value) -> Result<Option<usize>> {
    let sql = "SELECT part, coalesce((SELECT octet_length(content) FROM parts WHERE digest = part), 0), node
               FROM uses WHERE node IN (SELECT value FROM json_each(?1)) LIMIT 128";
    let uses = connection.query(sql, std::slice::from_ref(users))?;
    if uses.is_empty() {
        return Ok(None);
    }
    let (uses, bytes) = within_budget(&uses, 2 * PAGE_BYTES)?;
    let parts = Value::json(&digests(uses)?);
    let mut statements = Vec::new();
    for own in uses.chunk_by(|one, next| one.0[2] == next.0[2]) {
        statements.push(Statement::new(
            "DELETE FROM uses WHERE node = ?1 AND part IN (SELECT value FROM json_each(?2))",
            [own[0].text(2)?.into(), Value::json(&digests(own)?)],
        ));
    }
    let sql = "DELETE FROM parts WHERE digest IN (SELECT value FROM json_each(?1))
               AND (SELECT 1 FROM uses WHERE part = digest LIMIT 1) IS NULL RETURNING digest";
    statements.extend([LEAVE_PIECES, sql].map(|sql| Statement::new(sql, [parts.clone()])));
    let gone = connection.batch(&statements)?.pop().unwrap_or_default();
    connection.unindex(&digests(&gone)?)?;
    Ok(Some(bytes))
}

/// As many of `rows` as one transaction should delete, and their bytes. The second column is a size.
fn within_budget(rows: &[Row], overhead: usize) -> Result<(&[Row], usize)> {
    let (mut taken, mut bytes) = (0, 0);
    while taken < rows.len() && bytes < TRANSACTION_BYTES {
        bytes += rows[taken].integer(1)? as usize + overhead;
        taken += 1;
    }
    Ok((&rows[..taken], bytes))
}
