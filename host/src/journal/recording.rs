//! One turn's nodes, from its request to the end of its reply.

use std::sync::{Arc, Mutex};

use pleat_engine::bill::Bill;
use pleat_engine::journal::Event;
use pleat_engine::tools::{ArchiveError, ToolJob, ToolsRan};
use pleat_engine::{Batch, Control, Digest, Finished, Ref, Turn};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::archive::TurnArchive;
use super::writer::Receipt;
use super::{Journal, Place, State, now};
use crate::store::{ConversationId, NewNode, Origin, StoreError};
use crate::sync::{lock, off_thread};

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
    controls: Arc<[Control]>,
    /// The `States::generation` when the turn began.
    generation: u64,
    last: Option<Digest>,
    /// What the request added to the history. It is stored once the upstream has accepted it.
    request: Option<Batch>,
    bulk_permit: Option<SemaphorePermit<'static>>,
    is_accepted: bool,
    request_receipt: Option<Receipt>,
    /// That of the node which was queued last.
    latest_receipt: Option<Receipt>,
    unfinished: Arc<Mutex<Unfinished>>,
    /// The keys that find the reply, once it has ended.
    keys: Vec<Digest>,
}

impl Recording {
    pub fn new(
        journal: Arc<Journal>,
        place: Option<Place>,
        origin: Origin,
        (scope, seed): (Digest, Digest),
        reply: Ref,
        request: Option<Batch>,
    ) -> Self {
        let began_at = place.as_ref().map(|place| place.node);
        let unfinished = Unfinished {
            after: Digest::default(),
            reply,
            time: now(),
            reasoning: String::new(),
            text: String::new(),
        };
        let unfinished = Arc::new(Mutex::new(unfinished));
        lock(&journal.unfinished).push(unfinished.clone());
        let generation = (place.as_ref()).map_or_else(|| journal.generation(), |it| it.generation);
        let mut recording = Self {
            generation,
            journal,
            origin: Arc::new(origin),
            scope,
            seed,
            began_at,
            controls: place.map(|place| place.controls()).unwrap_or_default(),
            last: began_at,
            request,
            bulk_permit: None,
            is_accepted: false,
            request_receipt: None,
            latest_receipt: None,
            unfinished,
            keys: Vec::new(),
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
            self.renew_request();
            self.confirm().await?;
        }
        Ok(())
    }

    /// The upstream has accepted the request, so it is stored however the reply ends.
    pub fn accept(&mut self) {
        self.is_accepted = true;
    }

    pub fn adds_request(&self) -> bool {
        self.request.is_some() || self.request_receipt.is_some()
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
        if self.last.is_none() {
            self.origin
                .conversation
                .set(ConversationId::beginning_at(id));
        }
        let is_bulky = is_bulky(&batch);
        self.bulk_permit = None;
        let receipt = self.queue(id, batch, true);
        if is_bulky {
            self.journal.writer.wake(&receipt);
        }
        self.request_receipt = Some(receipt);
    }

    /// Adds to the text of the unfinished round, which the dashboard shows.
    pub fn show(&self, text: &str, reasoning: &str) {
        let mut unfinished = lock(&self.unfinished);
        unfinished.text += text;
        unfinished.reasoning += reasoning;
    }

    /// Returns once `batch` is in the store.
    pub async fn store(&mut self, mut batch: Batch) -> Result<(), StoreError> {
        self.renew_request();
        let folded = std::mem::take(&mut batch.folded);
        self.queue(self.next_id(), batch, false);
        self.confirm().await?;
        self.journal.index_later(folded);
        Ok(())
    }

    /// Runs the context tools off the request threads, on all that the conversation has brought so far.
    pub fn run_tools(
        &mut self,
        job: Box<ToolJob>,
    ) -> impl Future<Output = Result<ToolsRan, ArchiveError>> + use<> {
        self.renew_request();
        let (journal, last) = (self.journal.clone(), self.last);
        off_thread(move || job.run(&TurnArchive::new(&journal, last)))
    }

    /// Whether the end of a reply may be stored after the response. Not if the next request may
    /// reach another proxy, which cannot wait for this one's queue.
    pub fn can_finish_late(&self) -> bool {
        self.journal.store.has_one_proxy()
    }

    /// Queues what is left of a complete reply, and keeps its state for the next request.
    pub fn finish(&mut self, turn: Box<Turn>) -> (Bill, Option<Receipt>) {
        let Finished { bill, batch, state } = turn.finish();
        self.queue_request();
        let receipt = batch.map(|batch| self.queue(self.next_id(), batch, false));
        let (keys, mut states) = (std::mem::take(&mut self.keys), lock(&self.journal.states));
        let is_current = !keys.is_empty() && states.generation == self.generation;
        if let Some(node) = self.last.filter(|_| is_current) {
            states.insert(
                node,
                self.began_at,
                keys,
                State {
                    reduced: Arc::new(state),
                    conversation: self.origin.conversation.clone(),
                    controls: self.controls.clone(),
                },
            );
        }
        (bill, receipt)
    }

    /// As [`Recording::finish`], and returns once it is stored.
    pub async fn finish_now(&mut self, turn: Box<Turn>) -> Result<Bill, StoreError> {
        self.renew_request();
        let (bill, _) = self.finish(turn);
        self.confirm().await?;
        Ok(bill)
    }

    fn next_id(&self) -> Digest {
        Digest::of(&[&self.seed.0, &self.last.unwrap_or_default().0])
    }

    /// Queues the request, and again if its write has failed: the store may have recovered.
    fn renew_request(&mut self) {
        self.queue_request();
        if let Some(node) = self.request_receipt.as_ref().and_then(Receipt::unstored) {
            let receipt = self.journal.writer.write(node);
            (self.request_receipt, self.latest_receipt) = (Some(receipt.clone()), Some(receipt));
        }
    }

    /// Waits for all that is queued, which is written together. The nodes after the request's fail
    /// with it, but only its own error names the cause.
    async fn confirm(&mut self) -> Result<(), StoreError> {
        let receipts = [self.request_receipt.take(), self.latest_receipt.take()];
        for receipt in receipts.iter().flatten() {
            self.journal.writer.wake(receipt);
        }
        for receipt in receipts.into_iter().flatten() {
            receipt.outcome().await?;
        }
        Ok(())
    }

    fn queue(&mut self, id: Digest, batch: Batch, is_request: bool) -> Receipt {
        let bill = batch.bill;
        let ends_round = batch
            .events
            .iter()
            .any(|event| matches!(event, Event::RoundEnd(_)));
        self.keys = bill.map(|_| batch.keys.clone()).unwrap_or_default();
        let (parent, is_request) = (self.last, is_request || batch.is_aside);
        if !batch.has_only_keys() {
            self.last = Some(id);
        }
        let node = NewNode {
            id,
            parent,
            origin: self.origin.clone(),
            batch,
            is_request,
        };
        let mut unfinished = lock(&self.unfinished);
        let stored = self.journal.writer.write(node.into());
        self.latest_receipt = Some(stored.clone());
        unfinished.after = if bill.is_some() {
            Digest::default()
        } else {
            self.last.unwrap_or_default()
        };
        if ends_round {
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
        if let Some(receipt) = &self.latest_receipt {
            self.journal.writer.wake(receipt);
        }
    }
}

fn is_bulky(batch: &Batch) -> bool {
    batch.parts.len() > MOST_WAITING_PARTS
}
