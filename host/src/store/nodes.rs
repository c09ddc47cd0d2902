//! Finding nodes, and reading the paths that they form.

use std::collections::HashMap;

use pleat_engine::Digest;
use pleat_engine::bill::Bill;
use pleat_engine::journal::Event;

use super::sql::{Row, Value, digests};
use super::{FORMAT_VERSION, Result, Store, StoreError};

/// The last `?2` nodes on the path to `?1`, the latest first.
const PATH: &str = "
    WITH RECURSIVE path (id, parent, time, events, checksum, bill, conversation, format, depth) AS (
        SELECT id, parent, time, events, checksum, bill, conversation, format, 1 FROM nodes WHERE id = ?1
        UNION ALL
        SELECT n.id, n.parent, n.time, n.events, n.checksum, n.bill, n.conversation, n.format, path.depth + 1
        FROM nodes n JOIN path ON n.id = path.parent WHERE path.depth < ?2
    ) SELECT id, parent, time, events, checksum, bill, conversation, format FROM path ORDER BY depth";

#[derive(Debug)]
pub struct Node {
    pub parent: Option<Digest>,
    pub time: u64,
    pub events: Vec<Event>,
    pub bill: Option<Bill>,
    pub conversation: String,
}

impl Store {
    /// The node that each of `keys` leads to, for those that lead anywhere.
    pub fn anchors(&self, keys: &[Digest]) -> Result<HashMap<Digest, Digest>> {
        // A deleted conversation's nodes and anchors outlast it for a while.
        let sql = "SELECT key, node FROM anchors WHERE key IN (SELECT value FROM json_each(?1))
                   AND (SELECT 1 FROM conversations WHERE id = (SELECT conversation FROM nodes WHERE id = node)) = 1";
        let rows = self.with(|connection| connection.query(sql, &[Value::json(keys)]))?;
        rows.iter()
            .map(|row| Ok((row.digest(0)?, row.digest(1)?)))
            .collect()
    }

    /// The last reply of each conversation that has changed since `time`, the latest first.
    pub fn latest_replies(&self, time: u64, limit: u32) -> Result<Vec<Digest>> {
        let sql = "SELECT coalesce(retry_from, head) FROM conversations WHERE updated >= ?1
                   ORDER BY updated DESC LIMIT ?2";
        digests(&self.with(|connection| connection.query(sql, &[time.into(), limit.into()]))?)
    }

    /// The path to `last`, oldest first: from the root, or from just after a node that `is_known`.
    pub fn path(
        &self,
        last: Digest,
        mut is_known: impl FnMut(Digest) -> bool,
    ) -> Result<Vec<Node>> {
        let mut path = Vec::new();
        let mut next = Some(last).filter(|&id| !is_known(id));
        // A known node is usually a few back, or not on the path at all.
        let mut page = 16u32;
        while let Some(id) = next {
            let rows = self.with(|connection| connection.query(PATH, &[id.into(), page.into()]))?;
            if rows.is_empty() {
                return Err(StoreError::Damaged(format!("node {id} is missing")));
            }
            for row in rows {
                let node = self.read_node(&row)?;
                next = node.parent.filter(|&parent| !is_known(parent));
                path.push(node);
                if next.is_none() {
                    break;
                }
            }
            // A server is a round trip away, and a file is not.
            page = if self.is_shared() { 1 << 16 } else { 1024 };
        }
        path.reverse();
        Ok(path)
    }

    fn read_node(&self, row: &Row) -> Result<Node> {
        let (id, parent) = (row.digest(0)?, row.optional(1, Row::digest)?);
        if row.integer(7)? > FORMAT_VERSION {
            return Err(StoreError::TooNew(row.integer(7)?));
        }
        let events = self.whole(id, row.text(3)?)?;
        if checksum(id, parent, &events) != row.digest(4)? {
            return Err(StoreError::Damaged(format!(
                "node {id} does not match its checksum"
            )));
        }
        Ok(Node {
            parent,
            time: row.integer(2)? as u64,
            // They are as a pleat wrote them, so this is no damage.
            events: serde_json::from_str(&events).map_err(|_| StoreError::UnknownEvent)?,
            bill: row.optional(5, Row::json)?,
            conversation: row.text(6)?.into(),
        })
    }
}

pub(super) fn checksum(id: Digest, parent: Option<Digest>, events: &str) -> Digest {
    Digest::of(&[&id.0, &parent.unwrap_or_default().0, events.as_bytes()])
}
