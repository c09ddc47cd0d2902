//! The journal as a request uses it: find the state that a history continues, and add to it.
//!
//! The [`Store`] holds everything. [`states::States`] keeps recent states in memory, so an ordinary
//! turn reads nothing from it. [`writer::Writer`] stores in the background, so the response need not
//! wait.

mod recording;
mod states;
mod writer;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use pleat_engine::journal::{Context, Reducer};
use pleat_engine::{Anchor, Digest, History, Part, Parts, PartsNeeded, Request, anchor};

pub use recording::{Recording, Unfinished};

use crate::store::{ConversationId, Store, StoreError};
use crate::sync::{lock, off_thread};
use states::States;
use writer::Writer;

#[derive(Clone, Default)]
pub struct State {
    reduced: Arc<Reducer<Context>>,
    conversation: ConversationId,
}

pub struct Journal {
    store: Arc<Store>,
    writer: Writer,
    states: Arc<Mutex<States>>,
    /// The store's count of deletions when `states` was last used.
    deletions: AtomicU64,
    unfinished: Mutex<Vec<Arc<Mutex<Unfinished>>>>,
}

/// A request's place in the journal.
#[derive(Clone)]
pub struct Place {
    pub node: Digest,
    state: State,
    step: Option<usize>,
}

impl Place {
    pub fn conversation(&self) -> Option<String> {
        self.state.conversation.get()
    }

    pub fn anchor(&self) -> Anchor {
        Anchor {
            state: self.state.reduced.clone(),
            step: self.step,
        }
    }
}

impl Journal {
    pub fn new(store: Store) -> std::io::Result<Arc<Self>> {
        let (store, states) = (Arc::new(store), Arc::<Mutex<States>>::default());
        let writer = Writer::start(store.clone(), states.clone())?;
        Ok(Arc::new(Self {
            deletions: store.deletions().unwrap_or_default().into(),
            store,
            writer,
            states,
            unfinished: Mutex::default(),
        }))
    }

    /// Reads back the states of the conversations that were going on when pleat last stopped, so
    /// that their next requests need not wait for that.
    pub fn resume(self: &Arc<Self>) {
        const RECENT_MS: u64 = 15 * 60 * 1000;
        const MOST_CONVERSATIONS: u32 = 16;
        let journal = self.clone();
        tokio::task::spawn_blocking(move || {
            let Self { store, states, .. } = &*journal;
            // A request that needs one will report whatever went wrong.
            let replies = store.latest_replies(now().saturating_sub(RECENT_MS), MOST_CONVERSATIONS);
            for reply in replies.unwrap_or_default() {
                let _ = load(store, states, reply);
            }
        });
    }

    /// Runs `work` off the request threads, once all that was written before is in the store.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> T + Send + 'static,
    ) -> T {
        self.flush().await;
        let store = self.store.clone();
        off_thread(move || work(&store)).await
    }

    pub async fn flush(&self) {
        self.writer.flush().await;
    }

    /// A request's place, given its history and the content of the steps that were parsed.
    pub async fn find(
        &self,
        asked: Arc<(Request, Arc<History>, Parts)>,
    ) -> Result<Result<Option<Place>, PartsNeeded>, StoreError> {
        let latest = anchor::latest(asked.0.scope, &asked.1);
        if let Some(latest) = &latest
            && let Some((node, state)) = self.remembered(&latest.exact)
        {
            return Ok(Ok(Some(Place {
                node,
                state,
                step: Some(latest.step),
            })));
        }
        // A reply may still be in the writer's queue. A request that holds none need not wait for that.
        if latest.is_some() {
            self.flush().await;
        }
        let (store, states) = (self.store.clone(), self.states.clone());
        off_thread(move || {
            let ((request, history, parts), store, states) = (&*asked, &*store, &*states);
            match anchor::find(request, history, parts, &Stored { store, states }) {
                Ok(None) => Ok(Ok(None)),
                Ok(Some((node, Anchor { step, .. }))) => {
                    let state = load(store, states, node)?;
                    Ok(Ok(Some(Place { node, state, step })))
                }
                Err(NotFound::PartsNeeded) => Ok(Err(PartsNeeded)),
                Err(NotFound::Store(error)) => Err(error),
            }
        })
        .await
    }

    /// The state after the response that the upstream keeps under `id`, if pleat made it.
    pub async fn find_response(
        &self,
        scope: Digest,
        id: &str,
    ) -> Result<Option<Place>, StoreError> {
        let key = anchor::response_key(scope, id);
        let place = |(node, state)| Place {
            node,
            state,
            step: None,
        };
        if let Some(found) = self.remembered(&[key]) {
            return Ok(Some(place(found)));
        }
        let states = self.states.clone();
        self.read(move |store| {
            let node = store.anchors(&[key])?.remove(&key);
            node.map(|node| Ok(place((node, load(store, &states, node)?))))
                .transpose()
        })
        .await
    }

    /// A state in memory, unless another process has deleted its conversation.
    fn remembered(&self, keys: &[Digest]) -> Option<(Digest, State)> {
        // After a failed write, a state in memory may be one that the store never got.
        // Another replica can move or delete an anchor, though never change the state at a node.
        let deletions = self
            .store
            .deletions()
            .filter(|_| !self.writer.is_struggling())?;
        let mut states = lock(&self.states);
        if self.deletions.swap(deletions, Ordering::Relaxed) != deletions {
            states.forget_all();
        }
        states.find(keys)
    }

    /// The replies that are being relayed right now.
    pub fn unfinished(&self) -> Vec<Unfinished> {
        lock(&self.unfinished)
            .iter()
            .map(|reply| lock(reply).clone())
            .collect()
    }
}

/// The store, with the states that need not be read from it.
struct Stored<'a> {
    store: &'a Store,
    states: &'a Mutex<States>,
}

enum NotFound {
    PartsNeeded,
    Store(StoreError),
}

impl From<PartsNeeded> for NotFound {
    fn from(_: PartsNeeded) -> Self {
        Self::PartsNeeded
    }
}

impl anchor::Index for Stored<'_> {
    type Error = NotFound;

    fn nodes(&self, keys: &[Digest]) -> Result<HashMap<Digest, Digest>, NotFound> {
        self.store.anchors(keys).map_err(NotFound::Store)
    }

    fn state(&self, node: Digest) -> Result<Arc<Reducer<Context>>, NotFound> {
        let state = load(self.store, self.states, node).map_err(NotFound::Store)?;
        Ok(state.reduced)
    }

    fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>, NotFound> {
        self.store.parts(digests).map_err(NotFound::Store)
    }
}

/// The state at `node`, from the nearest state on its path that is still in memory.
fn load(store: &Store, states: &Mutex<States>, node: Digest) -> Result<State, StoreError> {
    let mut known = None;
    let path = store.path(node, |id| {
        known = lock(states).get(id);
        known.is_some()
    })?;
    let mut state = known.unwrap_or_default();
    for node in &path {
        let reducer = Arc::make_mut(&mut state.reduced);
        node.events
            .iter()
            .for_each(|event| reducer.apply(event, node.time));
    }
    if let Some(last) = path.last() {
        state.conversation = ConversationId::new(Some(last.conversation.clone()));
        lock(states).insert(node, None, Vec::new(), state.clone());
    }
    Ok(state)
}

/// Milliseconds since 1970.
pub fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
