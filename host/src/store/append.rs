//! Writing nodes. No statement here waits for the result of another, so any number of nodes and parts
//! take one round trip, and the only lock that they need is on their conversation's row.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pleat_engine::{Batch, Digest};

use super::content::{self, Content};
use super::conversations::title_of;
use super::nodes::checksum;
use super::sql::{Row, Statement, Value};
use super::{FORMAT_VERSION, MOST_ATTEMPTS, Result, Store, StoreError, time_ago};
use crate::sync::lock;

/// Begins a conversation, unless the node is there already or continues its parent's. A side request
/// that goes back in a conversation brings nothing new, and is no fork. A fork inherits controls,
/// unless it shares only the opening request.
const BEGIN_CONVERSATION: &str = "
    INSERT INTO conversations (id, tenant, label, upstream, model, adapter, opening, forked_from, base, head, started, updated,
        agent, project, controls)
    SELECT ?3, ?6, ?5, ?7, '', '', coalesce(?8, c.opening), c.id, ?2, coalesce(?2, ''), ?9, ?9,
        coalesce(nullif(?11, ''), c.agent, ''), coalesce(nullif(?12, ''), c.project, ''),
        (SELECT c.controls FROM nodes WHERE id = ?2 AND parent IS NOT NULL)
    FROM (SELECT 1) one LEFT JOIN conversations c ON c.id = (SELECT conversation FROM nodes WHERE id = ?2)
    WHERE CASE WHEN c.id IS NULL THEN ?2 IS NULL
               WHEN c.head = ?2 OR c.retry_from = ?4 THEN c.label <> ?5
               ELSE ?10 = 0 END
      AND NOT EXISTS (SELECT 1 FROM nodes WHERE id = ?1) AND NOT EXISTS (SELECT 1 FROM litter WHERE id = ?3)
    ON CONFLICT DO NOTHING";

/// Makes the node the head of the conversation that ends at its parent.
const ADVANCE: &str = "
    UPDATE conversations SET head = ?1, retry_from = ?4, updated = ?6, model = ?7, adapter = ?8,
        requests = requests + ?9, folds = folds + ?10, sent_tokens = sent_tokens + ?11,
        cache_read_tokens = cache_read_tokens + ?12, output_tokens = output_tokens + ?13,
        baseline_tokens = baseline_tokens + ?14, cost = cost + ?15, baseline_cost = baseline_cost + ?16,
        dollars_saved = coalesce(dollars_saved + ?17, dollars_saved, ?17)
    WHERE id = coalesce((SELECT id FROM conversations WHERE id = ?3), (SELECT conversation FROM nodes WHERE id = ?2))
      AND label = ?5 AND (head = coalesce(?2, '') OR retry_from = ?4)
      AND NOT EXISTS (SELECT 1 FROM nodes WHERE id = ?1)";

const ADD_NODE: &str = "
    INSERT INTO nodes (id, parent, conversation, time, events, checksum, bill, format)
    SELECT ?1, ?2, id, ?4, ?5, ?6, ?7, ?8 FROM conversations
    WHERE id = coalesce((SELECT id FROM conversations WHERE id = ?3), (SELECT conversation FROM nodes WHERE id = ?2))
      AND head = ?1
    ON CONFLICT DO NOTHING";

/// The keys lead to `?2` if that is there, or else to `?3` if that is.
const ANCHOR: &str = "
    INSERT INTO anchors (key, node) SELECT value, n.id FROM nodes n, json_each(?1)
    WHERE n.id = coalesce((SELECT id FROM nodes WHERE id = ?2), ?3)
    ON CONFLICT (key) DO UPDATE SET node = excluded.node";

/// The conversation of a node, and whether that still stands. No row if the node is not there.
const OWNER: &str = "
    SELECT conversation, EXISTS (SELECT 1 FROM conversations WHERE id = conversation) FROM nodes WHERE id = ?1";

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
    /// These two are empty if they are not known, or are those of the conversation that it continues.
    pub agent: String,
    pub project: String,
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

impl NewNode {
    /// Whether writing it takes long enough for another turn to notice.
    pub fn is_bulky(&self) -> bool {
        content::is_bulky(&self.batch)
    }

    fn own_conversation(&self) -> String {
        ConversationId::beginning_at(self.id)
    }

    /// Whether its keys go to its parent if it adds no node.
    fn may_be_left_out(&self) -> bool {
        self.parent.is_some() && (self.batch.has_only_keys() || self.batch.is_aside)
    }

    /// Adds the node's row, if it has a place.
    fn placing(&self, events: String, checksum: Digest) -> [Statement<'_>; 3] {
        let Self { origin, batch, .. } = self;
        let place = [
            self.id.into(),
            self.parent.into(),
            self.own_conversation().into(),
            self.parent.filter(|_| self.is_request).into(),
            origin.label.as_str().into(),
        ];
        let opening = (batch.parts.iter()).find(|(digest, _)| Some(*digest) == origin.opening);
        let beginning = [
            (*origin.tenant).into(),
            origin.upstream.as_str().into(),
            opening.map(|(_, part)| title_of(part)).into(),
            batch.time.into(),
            u32::from(batch.is_aside).into(),
            origin.agent.as_str().into(),
            origin.project.as_str().into(),
        ];
        let bill = batch.charge;
        let totals = [
            batch.time.into(),
            origin.model.as_str().into(),
            origin.adapter.as_str().into(),
            u32::from(batch.bill.is_some()).into(),
            batch.folds().into(),
            bill.usage.context().into(),
            bill.usage.cache_read.into(),
            bill.usage.output.into(),
            bill.baseline_tokens.into(),
            bill.cost.into(),
            bill.baseline_cost.into(),
            bill.dollars_saved.into(),
        ];
        let row = [
            batch.time.into(),
            events.into(),
            checksum.into(),
            batch.bill.as_ref().map(Value::json).into(),
            Value::Integer(FORMAT_VERSION),
        ];
        [
            Statement::new(BEGIN_CONVERSATION, [&place[..], &beginning].concat()),
            Statement::new(ADVANCE, [&place[..], &totals].concat()),
            Statement::new(
                ADD_NODE,
                Vec::from_iter(place.into_iter().take(3).chain(row)),
            ),
        ]
    }

    /// Adds its keys, and then asks for its [`OWNER`].
    fn closing(&self) -> Vec<Statement<'_>> {
        // In one order everywhere, so that two writers cannot wait for each other.
        let keys = BTreeSet::from_iter(&self.batch.keys);
        let instead = self.parent.filter(|_| self.may_be_left_out());
        let anchor = [Value::json(&keys), self.id.into(), instead.into()];
        let anchor = (!keys.is_empty()).then(|| Statement::new(ANCHOR, anchor));
        let owner = Statement::new(OWNER, [self.id.into()]);
        anchor.into_iter().chain([owner]).collect()
    }
}

/// The result of [`OWNER`].
type Owner = Option<Row>;

impl Store {
    /// Stores each of `nodes` whole or not at all. A node that is already there is left as it is.
    pub fn append(&self, nodes: &[&NewNode]) -> Vec<Result<()>> {
        let is_staged = |node: &NewNode| !self.is_shared() && node.is_bulky();
        let mut results = Vec::new();
        for run in nodes.chunk_by(|one, next| !is_staged(one) && !is_staged(next)) {
            let write = |run: &[&NewNode]| match run {
                [node] if is_staged(node) => Ok(vec![self.write_in_stages(node)?]),
                _ => self.write_at_once(run),
            };
            match write(run) {
                Err(error) => results.extend(run.iter().map(|_| Err(error.clone()))),
                Ok(owners) => results.extend(run.iter().zip(owners).map(|(node, mut owner)| {
                    for _ in 0..MOST_ATTEMPTS {
                        if self.is_settled(node, owner)? {
                            return Ok(());
                        }
                        owner = write(&[node])?.remove(0);
                    }
                    Err(StoreError::Crossed)
                })),
            }
        }
        results
    }

    /// False if the node must be written again: another write took its place at the same moment, or
    /// a deleted conversation that began in the same way had not been swept away yet.
    fn is_settled(&self, node: &NewNode, owner: Owner) -> Result<bool> {
        if let Some(owner) = &owner
            && owner.integer(1)? == 1
        {
            node.origin.conversation.set(owner.text(0)?.into());
            return Ok(true);
        }
        if let Some(parent) = node.parent {
            if node.may_be_left_out() {
                return Ok(true);
            }
            let found = self.with(|connection| connection.query(OWNER, &[parent.into()]))?;
            if found.first().map(|row| row.integer(1)).transpose()? != Some(1) {
                return Err(StoreError::MissingParent);
            }
        }
        if let Some(deleted) = &owner {
            self.sweep_one(deleted.text(0)?)?;
        }
        self.sweep_one(&node.own_conversation())?;
        Ok(false)
    }

    fn write_at_once(&self, nodes: &[&NewNode]) -> Result<Vec<Owner>> {
        let (mut statements, mut ends) = (Vec::new(), Vec::new());
        for node in nodes {
            if !(node.parent.is_some() && node.batch.has_only_keys()) {
                let (placing, steps) = self.prepare(node);
                statements.extend(placing.into_iter().chain(steps.into_iter().flatten()));
            }
            statements.extend(node.closing());
            ends.push(statements.len() - 1);
        }
        let mut rows = self.attempt(|connection| connection.write(&statements))?;
        Ok(ends.into_iter().map(|end| rows[end].pop()).collect())
    }

    /// SQLite has one write lock, so the content goes in short transactions. It is litter until the
    /// last one adds the node.
    fn write_in_stages(&self, node: &NewNode) -> Result<Owner> {
        const CLAIM: &str = "
            INSERT INTO litter (id, since) SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM nodes WHERE id = ?1)
            ON CONFLICT (id) DO UPDATE SET since = excluded.since RETURNING id";
        // If the claim has changed, some of the content may have been swept away.
        const STILL_CLAIMED: &str = "SELECT 1 FROM litter WHERE id = ?1 AND since = ?2";
        const END_CLAIM: [&str; 2] = [
            "UPDATE litter SET since = 0 WHERE id = ?1",
            "DELETE FROM litter WHERE id = (SELECT id FROM nodes WHERE id = ?1)",
        ];
        let (placing, steps) = self.prepare(node);
        let claim = [node.id.into(), time_ago(Duration::ZERO).into()];
        let (mut steps, mut claiming) = (steps.iter(), CLAIM);
        loop {
            let closed = self.transaction(|connection| {
                if !connection.query(claiming, &claim)?.is_empty() {
                    content::write_some(connection, &mut steps)?;
                    if steps.len() > 0 {
                        return Ok(None);
                    }
                    connection.batch(&placing)?;
                    connection.batch(&END_CLAIM.map(|sql| Statement::new(sql, &claim[..1])))?;
                }
                Ok(connection.batch(&node.closing())?.pop())
            })?;
            if let Some(mut owner) = closed {
                return Ok(owner.pop());
            }
            claiming = STILL_CLAIMED;
            self.give_way()?;
        }
    }

    /// The statements that add the node, and those that add its content, in short steps.
    fn prepare<'a>(&self, node: &'a NewNode) -> ([Statement<'a>; 3], Vec<Vec<Statement<'a>>>) {
        let mut content = Content::new(node.id, !self.is_shared());
        content.add_parts(&node.batch.parts);
        let events =
            serde_json::to_string(&node.batch.events).expect("events have only string keys");
        let checksum = checksum(node.id, node.parent, &events);
        let events = content.set_aside_if_long(node.id, events);
        (node.placing(events, checksum), content.steps)
    }
}
