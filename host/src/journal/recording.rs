//! One turn's nodes, from its request to the end of its reply.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use pleat_engine::bill::Bill;
use pleat_engine::journal::{Context, Event};
use pleat_engine::{Batch, Digest, Ref, Turn};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::writer::Receipt;
use super::{Journal, Place, now};
use crate::store::{NewNode, Origin, StoreError};
use crate::sync::lock;

/// A request that adds more than this is bulky: it is stored during its reply, to free its memory.
const MOST_WAITING_PARTS: usize = 32;
/// Only so many bulky requests wait for the upstream to accept them. The others are stored at once.
static BULKY_REQUESTS: Semaphore = Semaphore::const_new(8);

/// The round that is being relayed, which is not in the store yet.
#[derive(Clone, Debug)]
pub struct Unfinished {
    /// The node that it follows.
    pub after: Digest,
    pub reply: Ref,
    pub time: u64,
    pub reasoning: String,
    pub text: String,
}

pub struct Recording {
    journal: Arc<Journal>,
    origin: Arc<Origin>,
    scope: Digest,
    seed: Digest,
    began_at: Option<Digest>,
    /// Of the states in memory, when the turn began.
    generation: u64,
    last: Option<Digest>,
    /// What the request added to the history. It is stored once the upstream has accepted it.
    request: Option<Batch>,
    bulk_permit: Option<SemaphorePermit<'static>>,
    is_accepted: bool,
    request_receipt: Option<Receipt>,
    unfinished: Arc<Mutex<Unfinished>>,
    /// The blocks made so far.
    pub folds: u32,
}

impl Recording {
    /// Call it before the turn plans its first round.
    pub fn new(
        journal: Arc<Journal>,
        place: Option<&Place>,
        origin: Origin,
        turn: &mut Turn,
    ) -> Self {
        let began_at = place.map(|place| place.node);
        let unfinished = Unfinished {
            after: Digest::default(),
            reply: turn.reply_name(),
            time: now(),
            reasoning: String::new(),
            text: String::new(),
        };
        let unfinished = Arc::new(Mutex::new(unfinished));
        lock(&journal.unfinished).push(unfinished.clone());
        let (scope, seed) = (turn.request().scope, turn.request().seed);
        let generation = lock(&journal.states).generation;
        let mut recording = Self {
            generation,
            journal,
            origin: Arc::new(origin),
            scope,
            seed,
            began_at,
            last: began_at,
            request: turn.take_batch(),
            bulk_permit: None,
            is_accepted: false,
            request_receipt: None,
            unfinished,
            folds: 0,
        };
        if recording.request.as_ref().is_some_and(is_bulky) {
            match BULKY_REQUESTS.try_acquire() {
                Ok(permit) => recording.bulk_permit = Some(permit),
                Err(_) => recording.queue_request(),
            }
        }
        recording
    }

    /// Fails if the store is known to be failing and still is, before the upstream is paid for a
    /// reply that could not be kept.
    pub async fn check(&mut self) -> Result<(), StoreError> {
        if self.journal.writer.is_struggling() {
            self.queue_request();
            self.confirm_request().await?;
        }
        Ok(())
    }

    /// The upstream has accepted the request, so it is stored however the reply ends.
    pub fn accept(&mut self) {
        self.is_accepted = true;
    }

    pub fn has_queued_request(&self) -> bool {
        self.request.is_none()
    }

    /// Hands what the request added to the writer, unless that has been done.
    pub fn queue_request(&mut self) {
        let Some(batch) = self.request.take() else {
            return;
        };
        // Named by its content, so that a request that is sent again is not stored again.
        let events = serde_json::to_vec(&batch.events).expect("events have only string keys");
        let id = Digest::of(&[
            &self.scope.0,
            &self.last.unwrap_or_default().0,
            self.origin.label.as_bytes(),
            &events,
        ]);
        let is_bulky = is_bulky(&batch);
        self.bulk_permit = None;
        self.request_receipt = Some(self.queue(id, batch, true, None));
        if is_bulky {
            self.journal.writer.wake();
        }
    }

    pub fn add_text(&self, text: &str) {
        lock(&self.unfinished).text.push_str(text);
    }

    pub fn add_reasoning(&self, text: &str) {
        lock(&self.unfinished).reasoning.push_str(text);
    }

    /// The text of the round so far.
    pub fn text(&self) -> String {
        lock(&self.unfinished).text.clone()
    }

    /// Stores what has happened so far in a reply that goes on.
    pub async fn store(&mut self, turn: &mut Turn) -> Result<(), StoreError> {
        let Some(batch) = turn.take_batch() else {
            return Ok(());
        };
        self.append(batch, None, turn.context()).await
    }

    /// Stores the end of the reply, and keeps the state for the next request.
    pub async fn finish(&mut self, mut turn: Box<Turn>, bill: Bill) -> Result<(), StoreError> {
        if let Some(batch) = turn.take_batch() {
            let keys = batch.keys.clone();
            self.append(batch, Some(bill), turn.context()).await?;
            self.keep_state(keys, turn);
        }
        Ok(())
    }

    /// Whether what is not irreplaceable may be stored behind the response. Another replica may get
    /// the next request, and it cannot wait for this one's queue.
    pub fn can_finish_late(&self) -> bool {
        !self.journal.store.is_shared()
    }

    /// As [`Recording::finish`], for a turn that has ended plainly.
    pub fn finish_late(&mut self, mut turn: Box<Turn>, bill: Bill) {
        if let Some(batch) = turn.take_batch() {
            let keys = batch.keys.clone();
            self.queue_request();
            self.queue(self.next_id(), batch, false, Some(bill));
            self.keep_state(keys, turn);
        }
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    fn keep_state(&self, keys: Vec<Digest>, turn: Box<Turn>) {
        let mut states = lock(&self.journal.states);
        if let Some(node) = self.last.filter(|_| states.generation == self.generation) {
            states.insert(node, self.began_at, keys, Arc::new(turn.into_state()));
        }
    }

    fn next_id(&self) -> Digest {
        Digest::of(&[&self.seed.0, &self.last.unwrap_or_default().0])
    }

    /// The nodes after the request's would fail with it, but only its own error names the cause.
    async fn confirm_request(&mut self) -> Result<(), StoreError> {
        match self.request_receipt.take() {
            Some(receipt) => receipt.fresh_outcome(&self.journal.writer).await,
            None => Ok(()),
        }
    }

    async fn append(
        &mut self,
        batch: Batch,
        bill: Option<Bill>,
        context: &Context,
    ) -> Result<(), StoreError> {
        self.queue_request();
        let folded = newly_folded(&batch, context);
        let waits = batch.is_irreplaceable || !self.can_finish_late();
        if waits {
            self.confirm_request().await?;
        }
        let receipt = self.queue(self.next_id(), batch, false, bill);
        if waits {
            receipt.outcome().await?;
        }
        if !folded.is_empty() {
            let store = self.journal.store.clone();
            // A search indexes what is missing, so a failure here costs only time.
            tokio::task::spawn_blocking(move || {
                store
                    .index(&folded)
                    .inspect_err(|error| log::warn!("{error}"))
            });
        }
        Ok(())
    }

    fn queue(&mut self, id: Digest, batch: Batch, is_request: bool, bill: Option<Bill>) -> Receipt {
        self.folds += batch.folds();
        let node = NewNode {
            id,
            parent: self.last.replace(id),
            origin: self.origin.clone(),
            batch,
            is_request,
            bill,
        };
        let mut unfinished = lock(&self.unfinished);
        let stored = self.journal.writer.write(Some(node));
        unfinished.after = if bill.is_some() {
            Digest::default()
        } else {
            id
        };
        if !is_request {
            unfinished.text.clear();
            unfinished.reasoning.clear();
        }
        stored
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if self.is_accepted {
            self.queue_request();
        }
        lock(&self.journal.unfinished).retain(|other| !Arc::ptr_eq(other, &self.unfinished));
        self.journal.writer.wake();
    }
}

fn is_bulky(batch: &Batch) -> bool {
    batch.parts.len() > MOST_WAITING_PARTS
}

fn newly_folded(batch: &Batch, context: &Context) -> Vec<Digest> {
    let mut parts = HashSet::new();
    for event in &batch.events {
        if let Event::Compaction(block) = event {
            parts.insert(block.as_part().digest());
            parts.extend(
                block
                    .steps
                    .iter()
                    .flat_map(Clone::clone)
                    .flat_map(|at| context.slots[at as usize].step.parts()),
            );
        }
    }
    parts.into_iter().collect()
}
