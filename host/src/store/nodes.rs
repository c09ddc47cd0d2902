//! Writing nodes, and reading the paths that they form.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use pleat_engine::bill::Bill;
use pleat_engine::journal::Event;
use pleat_engine::{Batch, Digest};

use super::sql::{Connection, Row, Value};
use super::{Result, Store, StoreError};
use crate::sync::lock;

/// Where a request came from and went. It labels the conversation, and decides nothing in it.
#[derive(Debug)]
pub struct Origin {
    /// Set to that of each node as it is stored.
    pub conversation: ConversationId,
    pub tenant: Arc<str>,
    /// The client's name for the conversation, or empty.
    pub label: String,
    pub upstream: String,
    pub model: String,
    pub adapter: String,
    /// The part that opens the conversation.
    pub opening: Option<Digest>,
}

#[derive(Debug)]
pub struct NewNode {
    pub id: Digest,
    pub parent: Option<Digest>,
    pub origin: Arc<Origin>,
    pub batch: Batch,
    /// The node holds what a request added to the history, and nothing of its reply.
    pub is_request: bool,
}

#[derive(Debug)]
pub struct Node {
    pub parent: Option<Digest>,
    pub time: u64,
    pub events: Vec<Event>,
    pub bill: Option<Bill>,
    pub conversation: String,
}

/// The conversation that a turn belongs to. Only the store knows whether the turn begins a fork.
#[derive(Clone, Debug, Default)]
pub struct ConversationId(Arc<Mutex<Option<String>>>);

impl ConversationId {
    pub fn new(id: Option<String>) -> Self {
        Self(Arc::new(Mutex::new(id)))
    }

    pub fn beginning_at(node: Digest) -> String {
        node.to_string()[..16].to_owned()
    }

    pub fn get(&self) -> Option<String> {
        lock(&self.0).clone()
    }

    pub fn set(&self, id: String) {
        *lock(&self.0) = Some(id);
    }
}

impl Store {
    /// Stores all of `nodes` or none. A node that is already there is left as it is.
    pub fn append(&self, nodes: &[&NewNode]) -> Result<()> {
        self.transaction(|connection| nodes.iter().try_for_each(|node| append(connection, node)))
    }

    /// The node that each of `keys` leads to, for those that lead anywhere.
    pub fn anchors(&self, keys: &[Digest]) -> Result<HashMap<Digest, Digest>> {
        let sql = "SELECT key, node FROM anchors WHERE key IN (SELECT value FROM json_each(?1))";
        let rows = self.with(|connection| connection.query(sql, &[Value::json(keys)]))?;
        rows.iter()
            .map(|row| Ok((row.digest(0)?, row.digest(1)?)))
            .collect()
    }

    /// The last reply of each conversation that has changed since `time`, the latest first.
    pub fn latest_replies(&self, time: u64, limit: u32) -> Result<Vec<Digest>> {
        let sql = "SELECT coalesce(retry_from, head) FROM conversations WHERE updated >= ?1
                   ORDER BY updated DESC LIMIT ?2";
        let rows = self.with(|connection| connection.query(sql, &[time.into(), limit.into()]))?;
        rows.iter().map(|row| row.digest(0)).collect()
    }

    /// The path to `last`, oldest first: from the root, or from just after a node that `is_known`.
    pub fn path(
        &self,
        last: Digest,
        mut is_known: impl FnMut(Digest) -> bool,
    ) -> Result<Vec<Node>> {
        let sql = "WITH RECURSIVE path (id, parent, time, events, checksum, bill, conversation, depth) AS (
                       SELECT id, parent, time, events, checksum, bill, conversation, 1 FROM nodes WHERE id = ?1
                       UNION ALL
                       SELECT n.id, n.parent, n.time, n.events, n.checksum, n.bill, n.conversation, path.depth + 1
                       FROM nodes n JOIN path ON n.id = path.parent WHERE path.depth < ?2
                   ) SELECT id, parent, time, events, checksum, bill, conversation FROM path ORDER BY depth";
        let mut path = Vec::new();
        let mut next = Some(last).filter(|&id| !is_known(id));
        // A known node is usually a few back, or not on the path at all.
        let mut page = 8u32;
        while let Some(id) = next {
            let rows = self.with(|connection| connection.query(sql, &[id.into(), page.into()]))?;
            if rows.is_empty() {
                return Err(StoreError::Damaged(format!("node {id} is missing")));
            }
            for row in &rows {
                let node = read_node(row)?;
                next = node.parent.filter(|&parent| !is_known(parent));
                path.push(node);
                if next.is_none() {
                    break;
                }
            }
            page = 1024;
        }
        path.reverse();
        Ok(path)
    }
}

fn checksum(id: Digest, parent: Option<Digest>, events: &str) -> Digest {
    Digest::of(&[&id.0, &parent.unwrap_or_default().0, events.as_bytes()])
}

fn read_node(row: &Row) -> Result<Node> {
    let (id, parent) = (row.digest(0)?, row.optional(1, Row::digest)?);
    if checksum(id, parent, row.text(3)?) != row.digest(4)? {
        return Err(StoreError::Damaged(format!(
            "node {id} does not match its checksum"
        )));
    }
    Ok(Node {
        parent,
        time: row.integer(2)? as u64,
        events: row.json(3)?,
        bill: row.optional(5, Row::json)?,
        conversation: row.text(6)?.into(),
    })
}

fn append(connection: &mut dyn Connection, node: &NewNode) -> Result<()> {
    if let Some(parent) = node.parent {
        // A side request that goes back in a conversation brings nothing new, and is no fork.
        let sql = "SELECT 1 FROM nodes n JOIN conversations c ON c.id = n.conversation WHERE n.id = ?1 AND n.id IN (c.head, c.retry_from)";
        if node.batch.has_only_keys()
            || (node.batch.is_aside && connection.query(sql, &[parent.into()])?.is_empty())
        {
            return anchor(connection, &node.batch.keys, parent);
        }
    }
    if node.is_request
        && !connection
            .query("SELECT 1 FROM nodes WHERE id = ?1", &[node.id.into()])?
            .is_empty()
    {
        return Ok(());
    }
    let conversation = conversation_for(connection, node)?;
    node.origin.conversation.set(conversation.clone());
    // In the order of the index, each of its pages is visited once.
    let mut parts = Vec::from_iter(&node.batch.parts);
    parts.sort_unstable_by_key(|(digest, _)| digest);
    for (digest, part) in parts {
        let sql = "INSERT INTO parts (digest, content) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        connection.query(sql, &[(*digest).into(), Value::json(part)])?;
    }
    let events = serde_json::to_string(&node.batch.events).expect("events have only string keys");
    connection.query(
        "INSERT INTO nodes (id, parent, conversation, time, events, checksum, bill)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING",
        &[
            node.id.into(),
            node.parent.into(),
            conversation.as_str().into(),
            node.batch.time.into(),
            events.as_str().into(),
            checksum(node.id, node.parent, &events).into(),
            node.batch.bill.as_ref().map(Value::json).into(),
        ],
    )?;
    anchor(connection, &node.batch.keys, node.id)?;
    advance(connection, &conversation, node)
}

/// Does nothing if the node has been deleted.
fn anchor(connection: &mut dyn Connection, keys: &[Digest], node: Digest) -> Result<()> {
    for key in keys {
        let sql = "INSERT INTO anchors (key, node) SELECT ?1, id FROM nodes WHERE id = ?2
                   ON CONFLICT (key) DO UPDATE SET node = excluded.node";
        connection.query(sql, &[(*key).into(), node.into()])?;
    }
    Ok(())
}

/// The conversation that ends at the node's parent, or else a new one.
fn conversation_for(connection: &mut dyn Connection, node: &NewNode) -> Result<String> {
    let origin = &node.origin;
    let mut forked_from = None;
    if let Some(parent) = node.parent {
        let sql = "SELECT c.id, c.head, c.retry_from, c.label FROM nodes n JOIN conversations c ON c.id = n.conversation WHERE n.id = ?1";
        let row = connection
            .query(sql, &[parent.into()])?
            .pop()
            .ok_or(StoreError::MissingParent)?;
        let is_at_end = row.digest(1)? == parent
            || (node.is_request && row.optional(2, Row::digest)? == Some(parent));
        if is_at_end && row.text(3)? == origin.label {
            return Ok(row.text(0)?.into());
        }
        forked_from = Some(row.text(0)?.to_owned());
    }
    let id = ConversationId::beginning_at(node.id);
    connection.query(
        "INSERT INTO conversations (id, tenant, label, upstream, model, adapter, opening, forked_from, head, started, updated)
         VALUES (?1, ?2, ?3, ?4, '', '', ?5, ?6, '', ?7, ?7) ON CONFLICT DO NOTHING",
        &[
            id.as_str().into(),
            (*origin.tenant).into(),
            origin.label.as_str().into(),
            origin.upstream.as_str().into(),
            origin.opening.into(),
            forked_from.as_deref().into(),
            node.batch.time.into(),
        ],
    )?;
    Ok(id)
}

fn advance(connection: &mut dyn Connection, conversation: &str, node: &NewNode) -> Result<()> {
    let bill = node.batch.charge;
    connection.query(
        "UPDATE conversations SET head = ?2, retry_from = ?3, updated = ?4, model = ?5, adapter = ?6,
             requests = requests + ?7, folds = folds + ?8, sent_tokens = sent_tokens + ?9,
             cache_read_tokens = cache_read_tokens + ?10, output_tokens = output_tokens + ?11,
             baseline_tokens = baseline_tokens + ?12, cost = cost + ?13, baseline_cost = baseline_cost + ?14,
             dollars_saved = coalesce(dollars_saved + ?15, dollars_saved, ?15)
         WHERE id = ?1",
        &[
            conversation.into(),
            node.id.into(),
            node.parent.filter(|_| node.is_request).into(),
            node.batch.time.into(),
            node.origin.model.as_str().into(),
            node.origin.adapter.as_str().into(),
            u32::from(node.batch.bill.is_some()).into(),
            node.batch.folds().into(),
            bill.usage.context().into(),
            bill.usage.cache_read.into(),
            bill.usage.output.into(),
            bill.baseline_tokens.into(),
            bill.cost.into(),
            bill.baseline_cost.into(),
            bill.dollars_saved.into(),
        ],
    )?;
    Ok(())
}
