//! Deleting a conversation: its nodes, and whatever content no remaining node uses.

use std::collections::{HashMap, HashSet};

use pleat_engine::Digest;
use pleat_engine::journal::Event;

use super::sql::{Connection, Row, Value};
use super::{DeletionCounter, Result, Store, StoreError};

const NODES_PER_QUERY: usize = 1024;

/// The parts that each node uses. Nodes never change, so each needs reading only once.
#[derive(Default)]
struct Uses(HashMap<Digest, Vec<Digest>>);

impl Store {
    /// Call [`Store::scrub`] afterwards. Does nothing if `tenant` has no such conversation.
    /// Returns whether some of its turns were kept, because a fork continues them.
    pub fn delete_conversation(&self, tenant: &str, id: &str) -> Result<bool> {
        let mut uses = Uses::default();
        // The long reading is done before the write lock is taken, since a proxy waits for that.
        self.with(|connection| uses.update(connection))?;
        let spared_for_forks = self.transaction(|connection| {
            let sql =
                "DELETE FROM conversations WHERE id = ?1 AND tenant = ?2 RETURNING forked_from";
            let Some(row) = connection.query(sql, &[id.into(), tenant.into()])?.pop() else {
                return Ok(false);
            };
            let sql = "UPDATE conversations SET forked_from = ?2 WHERE forked_from = ?1";
            connection.query(sql, &[id.into(), row.optional(0, Row::text)?.into()])?;
            let spared_for_forks = hand_over_shared_nodes(connection, id)?;
            uses.update(connection)?;

            let sql = "DELETE FROM nodes WHERE conversation = ?1 RETURNING id";
            let nodes = digests(connection, sql, &[id.into()])?;
            let sql = "DELETE FROM anchors WHERE node IN (SELECT value FROM json_each(?1))";
            connection.query(sql, &[Value::json(&nodes)])?;
            delete_parts(connection, &uses.only_by(&nodes))?;
            Ok(spared_for_forks)
        })?;
        if let Some(Err(error)) = self.deletions.as_ref().map(DeletionCounter::add) {
            let cause = format!("it is deleted, but a running pleat cannot be told so: {error}");
            return Err(StoreError::Unavailable(cause));
        }
        Ok(spared_for_forks)
    }

    /// Clears what was deleted out of the journal's files, where they are pleat's own.
    pub fn scrub(&self) -> Result<()> {
        self.with(|connection| connection.scrub())
    }
}

/// Gives each node that lies on another conversation's path to that conversation. Returns whether
/// there was any.
fn hand_over_shared_nodes(connection: &mut dyn Connection, id: &str) -> Result<bool> {
    let sql = "SELECT id, parent FROM nodes WHERE conversation = ?1";
    let mut parents = HashMap::new();
    for row in connection.query(sql, &[id.into()])? {
        parents.insert(row.digest(0)?, row.optional(1, Row::digest)?);
    }
    let sql = "SELECT child.parent, child.conversation FROM nodes child JOIN nodes own ON own.id = child.parent
               WHERE own.conversation = ?1 AND child.conversation <> ?1";
    let forks = connection.query(sql, &[id.into()])?;
    for fork in &forks {
        let (mut shared, mut next) = (Vec::new(), Some(fork.digest(0)?));
        while let Some((node, parent)) = next.and_then(|node| parents.remove_entry(&node)) {
            shared.push(node);
            next = parent;
        }
        let sql =
            "UPDATE nodes SET conversation = ?1 WHERE id IN (SELECT value FROM json_each(?2))";
        connection.query(sql, &[fork.text(1)?.into(), Value::json(&shared)])?;
    }
    Ok(!forks.is_empty())
}

fn delete_parts(connection: &mut dyn Connection, parts: &HashSet<Digest>) -> Result<()> {
    let parts = [Value::json(parts)];
    let sql = "DELETE FROM parts WHERE digest IN (SELECT value FROM json_each(?1))";
    connection.query(sql, &parts)?;
    let sql =
        "DELETE FROM documents WHERE digest IN (SELECT value FROM json_each(?1)) RETURNING id";
    let documents = connection.query(sql, &parts)?;
    documents
        .iter()
        .try_for_each(|row| connection.unindex(row.integer(0)?))
}

fn digests(
    connection: &mut dyn Connection,
    sql: &str,
    parameters: &[Value],
) -> Result<Vec<Digest>> {
    let rows = connection.query(sql, parameters)?;
    rows.iter().map(|row| row.digest(0)).collect()
}

impl Uses {
    /// Makes this cover exactly the nodes that are in the store now, of every tenant.
    fn update(&mut self, connection: &mut dyn Connection) -> Result<()> {
        let mut earlier = std::mem::take(&mut self.0);
        let mut unread = Vec::new();
        for node in digests(connection, "SELECT id FROM nodes", &[])? {
            match earlier.remove(&node) {
                Some(parts) => drop(self.0.insert(node, parts)),
                None => unread.push(node),
            }
        }
        for nodes in unread.chunks(NODES_PER_QUERY) {
            let sql = "SELECT id, events FROM nodes WHERE id IN (SELECT value FROM json_each(?1))";
            for row in connection.query(sql, &[Value::json(nodes)])? {
                let events: Vec<Event> = row.json(1)?;
                let parts = events.iter().flat_map(parts_of).collect();
                self.0.insert(row.digest(0)?, parts);
            }
        }
        Ok(())
    }

    fn only_by(mut self, nodes: &[Digest]) -> HashSet<Digest> {
        let theirs = nodes.iter().filter_map(|node| self.0.remove(node));
        let mut parts: HashSet<Digest> = theirs.flatten().collect();
        for used in self.0.values().flatten() {
            parts.remove(used);
        }
        parts
    }
}

/// Every event is named, so that a new one that holds content cannot be overlooked.
fn parts_of(event: &Event) -> Vec<Digest> {
    match event {
        Event::Message { outline, .. } | Event::Revision { outline, .. } => outline.parts.clone(),
        Event::Content { part, .. } => vec![*part],
        Event::Compaction(block) => vec![block.as_part().digest()],
        Event::Undo { .. }
        | Event::Clear { .. }
        | Event::Reserve { .. }
        | Event::Link(_)
        | Event::Injection(_)
        | Event::RoundBegin { .. }
        | Event::ToolCall { .. }
        | Event::ToolResult { .. }
        | Event::RoundEnd(_)
        | Event::Unfold { .. }
        | Event::Clip { .. }
        | Event::Lift { .. }
        | Event::Pin { .. }
        | Event::Break { .. }
        | Event::Window { .. }
        | Event::Setup(_) => Vec::new(),
    }
}
