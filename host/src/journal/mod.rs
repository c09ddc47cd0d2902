//! The journal as a request uses it: find the state that a history continues, and add to it.
//!
//! The [`Store`] holds everything. [`states::States`] keeps recent states in memory, so an ordinary
//! turn reads nothing from it. [`writer::Writer`] stores in the background, so the response need not
//! wait.

mod archive;
mod recording;
mod states;
mod upkeep;
mod writer;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pleat_engine::journal::{Context, Reducer};
use pleat_engine::{Anchor, Control, Digest, History, Part, Parts, PartsNeeded, Request, anchor};
use tokio::runtime::Handle;
use tokio::sync::watch;

pub use recording::{Recording, Unfinished};

use crate::store::{ConversationId, NewNode, PathEnd, Store, StoreError, time_ago};
use crate::sync::{lock, off_thread};
use states::States;
use writer::Writer;

/// A shared store has not been asked for its count of deletions yet.
const UNCOUNTED: u64 = u64::MAX;

#[derive(Clone, Default)]
pub struct State {
    reduced: Arc<Reducer<Context>>,
    conversation: ConversationId,
    /// The conversation's, as they were last read. Giving one makes a proxy forget its states.
    controls: Arc<[Control]>,
}

pub struct Journal {
    store: Arc<Store>,
    writer: Writer,
    states: Arc<Mutex<States>>,
    /// The store's count of deletions when `states` was last used.
    deletions: AtomicU64,
    /// Signals each change of that count.
    forgotten: watch::Sender<()>,
    unfinished: Mutex<Vec<Arc<Mutex<Unfinished>>>>,
}

/// A request's place in the journal.
#[derive(Clone)]
pub struct Place {
    pub node: Digest,
    state: State,
    step: Option<usize>,
    /// The `States::generation` before it was looked for.
    generation: u64,
}

impl Place {
    pub fn conversation(&self) -> Option<String> {
        self.state.conversation.get()
    }

    pub fn controls(&self) -> Arc<[Control]> {
        self.state.controls.clone()
    }

    pub fn anchor(&self) -> Anchor {
        Anchor {
            state: self.state.reduced.clone(),
            step: self.step,
        }
    }
}

impl Journal {
    pub fn new(store: Store) -> Arc<Self> {
        let (store, states) = (Arc::new(store), Arc::<Mutex<States>>::default());
        let writer = Writer::new(store.clone(), states.clone());
        Arc::new(Self {
            deletions: store.deletions().unwrap_or(UNCOUNTED).into(),
            forgotten: watch::Sender::new(()),
            store,
            writer,
            states,
            unfinished: Mutex::default(),
        })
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

    /// Waits for no write: a store that is busy is still in reach.
    pub async fn check_reach(&self) -> Result<(), StoreError> {
        let store = self.store.clone();
        off_thread(move || store.check_reach()).await
    }

    pub async fn flush(&self) {
        self.writer.wait_for(|_| true).await;
    }

    /// Waits while many long histories are waiting to be stored.
    pub async fn catch_up(&self) {
        self.writer.catch_up().await;
    }

    /// Signals that a conversation has been deleted, so that no copy of it stays in memory.
    pub fn deletions(&self) -> watch::Receiver<()> {
        self.forgotten.subscribe()
    }

    /// A request's place, given its history and the content of the steps that were parsed.
    pub async fn find(
        self: &Arc<Self>,
        asked: Arc<(Request, Arc<History>, Parts)>,
    ) -> Result<Result<Option<Place>, PartsNeeded>, StoreError> {
        let generation = self.generation();
        let latest = anchor::latest(asked.0.scope, &asked.1);
        if let Some(latest) = &latest
            && let Some((node, state)) = self.remembered(&latest.exact)
        {
            return Ok(Ok(Some(Place {
                node,
                state,
                step: Some(latest.step),
                generation,
            })));
        }
        let journal = self.clone();
        off_thread(move || {
            let ((request, history, parts), Self { store, states, .. }) = (&*asked, &*journal);
            let lookup = Lookup {
                journal: &journal,
                controls: RefCell::default(),
            };
            match anchor::find(request, history, parts, &lookup) {
                Ok(None) => Ok(Ok(None)),
                Ok(Some((node, Anchor { step, .. }))) => {
                    let mut state = load(store, states, node)?;
                    state.controls = lookup.controls.take().remove(&node).unwrap_or_default();
                    Ok(Ok(Some(Place {
                        node,
                        state,
                        step,
                        generation,
                    })))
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
        let generation = self.generation();
        let place = move |(node, state)| Place {
            node,
            state,
            step: None,
            generation,
        };
        if let Some(found) = self.remembered(&[key]) {
            return Ok(Some(place(found)));
        }
        self.wait_for_keys(&[key]).await;
        let (store, states) = (self.store.clone(), self.states.clone());
        off_thread(move || {
            let mut anchors = store.anchors(&[key])?;
            let Some(&node) = anchors.nodes.get(&key) else {
                return Ok(None);
            };
            let mut state = load(&store, &states, node)?;
            state.controls = anchors.controls.remove(&node).unwrap_or_default();
            Ok(Some(place((node, state))))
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
        self.note_deletions(deletions);
        lock(&self.states).find(keys)
    }

    fn generation(&self) -> u64 {
        lock(&self.states).generation
    }

    fn note_deletions(&self, count: u64) {
        let mut states = lock(&self.states);
        if ![count, UNCOUNTED].contains(&self.deletions.swap(count, Ordering::Relaxed)) {
            states.forget_all();
            self.forgotten.send_replace(());
        }
    }

    /// A reply with one of these keys may still be in the writer's queue.
    async fn wait_for_keys(&self, keys: &[Digest]) {
        let keys: HashSet<&Digest> = keys.iter().collect();
        let has_key = |node: &NewNode| node.batch.keys.iter().any(|key| keys.contains(key));
        self.writer.wait_for(has_key).await;
    }

    /// The replies that are being relayed right now.
    pub fn unfinished(&self) -> Vec<Unfinished> {
        lock(&self.unfinished)
            .iter()
            .map(|reply| lock(reply).clone())
            .collect()
    }
}

pub enum NotFound {
    PartsNeeded,
    Store(StoreError),
}

impl From<PartsNeeded> for NotFound {
    fn from(_: PartsNeeded) -> Self {
        Self::PartsNeeded
    }
}

/// The store, with the states that need not be read from it.
struct Lookup<'a> {
    journal: &'a Journal,
    /// They come with the anchors, and so cost no round trip.
    controls: RefCell<HashMap<Digest, Arc<[Control]>>>,
}

/// Each method blocks.
impl anchor::Index for Lookup<'_> {
    type Error = NotFound;

    fn nodes(&self, keys: &[Digest]) -> Result<HashMap<Digest, Digest>, NotFound> {
        let Journal { store, states, .. } = self.journal;
        Handle::current().block_on(self.journal.wait_for_keys(keys));
        let is_new_here = |&&key: &&Digest| lock(states).find(&[key]).is_none();
        let anchors = match (keys.first()).filter(|key| store.is_shared() && is_new_here(key)) {
            None => store.anchors(keys).map_err(NotFound::Store)?,
            // Another replica may have served the last turns. Reading them now saves a round trip.
            Some(likely) => {
                let found = store.anchors_and_path(keys, *likely);
                let (anchors, end) = found.map_err(NotFound::Store)?;
                if let Some(&node) = anchors.nodes.get(likely) {
                    load_with(end, store, states, node).map_err(NotFound::Store)?;
                }
                anchors
            }
        };
        self.controls.borrow_mut().extend(anchors.controls);
        Ok(anchors.nodes)
    }

    fn state(&self, node: Digest) -> Result<Arc<Reducer<Context>>, NotFound> {
        let state =
            load(&self.journal.store, &self.journal.states, node).map_err(NotFound::Store)?;
        Ok(state.reduced)
    }

    fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>, NotFound> {
        self.journal.store.parts(digests).map_err(NotFound::Store)
    }
}

/// The state at `node`, from the nearest state on its path that is still in memory.
fn load(store: &Store, states: &Mutex<States>, node: Digest) -> Result<State, StoreError> {
    load_with(PathEnd::default(), store, states, node)
}

fn load_with(
    end: PathEnd,
    store: &Store,
    states: &Mutex<States>,
    node: Digest,
) -> Result<State, StoreError> {
    let mut known = None;
    let path = store.path_with(end, node, |id| {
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
    time_ago(Duration::ZERO)
}
