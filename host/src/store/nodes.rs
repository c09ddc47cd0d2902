//! Finding nodes, and reading the paths that they form.

use std::collections::HashMap;
use std::sync::Arc;

use pleat_engine::bill::Bill;
use pleat_engine::journal::Event;
use pleat_engine::{Control, Digest};

use super::controls::read_controls;
use super::sql::{Row, Statement, Value, digests};
use super::{FORMAT_VERSION, Result, Store, StoreError};

/// A deleted conversation's nodes and anchors outlast it for a while. A conversation's controls come
/// with only one of its keys.
const ANCHORS: &str = "
    SELECT key, node, owner, CASE WHEN key = min(key) OVER (PARTITION BY owner)
                             THEN (SELECT controls FROM conversations WHERE id = owner) END
    FROM (SELECT key, node, (SELECT conversation FROM nodes WHERE id = node) AS owner
          FROM anchors WHERE key IN (SELECT value FROM json_each(?1))) found
    WHERE (SELECT 1 FROM conversations WHERE id = owner) = 1";

/// A known node is usually a few back, or not on the path at all.
const FIRST_PAGE: u32 = 16;

/// The last `?2` nodes on the path to `?1`, or to where the key `?3` leads. The latest come first.
const PATH: &str = "
    WITH RECURSIVE path (id, parent, time, events, checksum, bill, conversation, format, depth) AS (
        SELECT id, parent, time, events, checksum, bill, conversation, format, 1 FROM nodes
        WHERE id = coalesce(?1, (SELECT node FROM anchors WHERE key = ?3))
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

#[derive(Default)]
pub struct Anchors {
    /// The node that each key leads to, for those that lead anywhere.
    pub nodes: HashMap<Digest, Digest>,
    /// For each of those nodes whose conversation has any.
    pub controls: HashMap<Digest, Arc<[Control]>>,
}

/// The last nodes of a path, if they have been read already.
#[derive(Default)]
pub struct PathEnd(Vec<Row>);

impl Store {
    pub fn anchors(&self, keys: &[Digest]) -> Result<Anchors> {
        read_anchors(&self.with(|connection| connection.query(ANCHORS, &[Value::json(keys)]))?)
    }

    /// As [`Store::anchors`]. The same round trip brings the end of the path that `likely` leads to.
    pub fn anchors_and_path(&self, keys: &[Digest], likely: Digest) -> Result<(Anchors, PathEnd)> {
        let statements = [
            Statement::new(ANCHORS, [Value::json(keys)]),
            Statement::new(PATH, [Value::Null, FIRST_PAGE.into(), likely.into()]),
        ];
        let mut rows = self.with(|connection| connection.batch(&statements))?;
        Ok((read_anchors(&rows[0])?, PathEnd(rows.remove(1))))
    }

    /// The last reply of each conversation that has changed since `time`, the latest first.
    pub fn latest_replies(&self, time: u64, limit: u32) -> Result<Vec<Digest>> {
        let sql = "SELECT coalesce(retry_from, head) FROM conversations WHERE updated >= ?1
                   ORDER BY updated DESC LIMIT ?2";
        digests(&self.with(|connection| connection.query(sql, &[time.into(), limit.into()]))?)
    }

    /// The path to `last`, oldest first: from the root, or from just after a node that `is_known`.
    pub fn path(&self, last: Digest, is_known: impl FnMut(Digest) -> bool) -> Result<Vec<Node>> {
        self.path_with(PathEnd::default(), last, is_known)
    }

    /// As [`Store::path`], and makes use of `end` if that is of this path.
    pub fn path_with(
        &self,
        PathEnd(mut end): PathEnd,
        last: Digest,
        mut is_known: impl FnMut(Digest) -> bool,
    ) -> Result<Vec<Node>> {
        let (mut path, mut page) = (Vec::new(), FIRST_PAGE);
        let mut next = Some(last).filter(|&id| !is_known(id));
        while let Some(id) = next {
            let mut rows = std::mem::take(&mut end);
            if rows.first().and_then(|row| row.digest(0).ok()) != Some(id) {
                rows = self.with(|it| it.query(PATH, &[id.into(), page.into(), Value::Null]))?;
            }
            if rows.is_empty() {
                return Err(StoreError::Missing(format!("node {id}")));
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

fn read_anchors(rows: &[Row]) -> Result<Anchors> {
    let mut controls = HashMap::<&str, Arc<[Control]>>::new();
    for row in rows.iter().filter(|row| !row.is_null(3)) {
        controls.insert(row.text(2)?, read_controls(row, 3)?.into());
    }
    let mut anchors = Anchors::default();
    for row in rows {
        let node = row.digest(1)?;
        anchors.nodes.insert(row.digest(0)?, node);
        (anchors.controls).extend(controls.get(row.text(2)?).map(|it| (node, it.clone())));
    }
    Ok(anchors)
}

pub(super) fn checksum(id: Digest, parent: Option<Digest>, events: &str) -> Digest {
    Digest::of(&[&id.0, &parent.unwrap_or_default().0, events.as_bytes()])
}
