//! Appends to the store in the background.
//!
//! Nodes wait in lanes, and each lane is written in order. A lane sleeps until someone needs a write or
//! a turn has ended, so that an ordinary turn is one transaction and does not compete with its own
//! response. On a server each turn has a lane of its own. SQLite has one writer at a time, so there all
//! turns share a lane and its commits, and only a bulky node gets another.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use futures_util::future::{join_all, select_all};
use pleat_engine::Digest;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::states::States;
use crate::store::{NewNode, Store, StoreError};
use crate::sync::lock;

/// Past this many waiting nodes, requests wait for their own: the queue cannot grow without bound.
const MOST_BEHIND: usize = 256;
/// So many bulky nodes are written at once. With two, one long import holds up no other. Each more
/// would cost a connection, and the memory that its thread keeps.
const MOST_BULKY: usize = 2;
const COMMON_LANE: u64 = 0;

static THREADS: LazyLock<Runtime> = LazyLock::new(|| threads(2 * MOST_BEHIND));
static BULKY_THREADS: LazyLock<Runtime> = LazyLock::new(|| threads(MOST_BULKY));

/// Only its threads for blocking work are used. Unlike the server's, they do not hold up the exit.
fn threads(most: usize) -> Runtime {
    let mut builder = Builder::new_current_thread();
    let runtime = builder.max_blocking_threads(most).thread_name("journal");
    (runtime.build()).expect("a runtime without drivers needs nothing of the system")
}

pub fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    THREADS.spawn_blocking(work)
}

/// A failed write, with its node to try again.
type Outcome = Result<(), (StoreError, Arc<NewNode>)>;

/// Says how a write went. Dropping it does not stop the write.
#[derive(Clone)]
pub struct Receipt {
    lane: u64,
    outcome: watch::Receiver<Option<Outcome>>,
}

impl Receipt {
    /// Waits for ever unless its lane has been woken.
    pub async fn outcome(mut self) -> Result<(), StoreError> {
        let outcome = self.outcome.wait_for(Option::is_some).await;
        let outcome = outcome.ok().and_then(|outcome| outcome.clone());
        outcome.ok_or_else(stopped)?.map_err(|(error, _)| error)
    }

    /// The node, if its write has failed by now.
    pub fn unstored(&self) -> Option<Arc<NewNode>> {
        let outcome = self.outcome.borrow();
        Some(outcome.as_ref()?.as_ref().err()?.1.clone())
    }
}

fn stopped() -> StoreError {
    StoreError::Unavailable("its writer has stopped".into())
}

/// It stays in the queue until it has been written.
struct Job {
    node: Arc<NewNode>,
    is_bulky: bool,
    lane: u64,
    outcome: watch::Sender<Option<Outcome>>,
}

impl Job {
    fn receipt(&self) -> Receipt {
        Receipt {
            lane: self.lane,
            outcome: self.outcome.subscribe(),
        }
    }
}

#[derive(Default)]
struct Queue {
    /// The oldest first.
    jobs: Vec<Job>,
    awake: HashSet<u64>,
    last_lane: u64,
}

#[derive(Clone)]
pub struct Writer(Arc<Shared>);

struct Shared {
    store: Arc<Store>,
    states: Arc<Mutex<States>>,
    queue: Mutex<Queue>,
    is_failing: AtomicBool,
}

impl Writer {
    pub fn new(store: Arc<Store>, states: Arc<Mutex<States>>) -> Self {
        Self(Arc::new(Shared {
            store,
            states,
            queue: Mutex::default(),
            is_failing: AtomicBool::new(false),
        }))
    }

    /// Queues `node`, behind its parent and behind any copy of itself.
    pub fn write(&self, node: Arc<NewNode>) -> Receipt {
        let (is_bulky, mut queue) = (node.is_bulky(), lock(&self.0.queue));
        let is_kin = |job: &&Job| job.node.id == node.id || Some(job.node.id) == node.parent;
        let lane = match queue.jobs.iter().rfind(is_kin).map(|job| job.lane) {
            Some(lane) if lane != COMMON_LANE => lane,
            _ if !is_bulky && !self.0.store.is_shared() => COMMON_LANE,
            _ => {
                queue.last_lane += 1;
                queue.last_lane
            }
        };
        let job = Job {
            node,
            is_bulky,
            lane,
            outcome: watch::Sender::new(None),
        };
        queue.jobs.push_mut(job).receipt()
    }

    /// Starts writing the node of `receipt`, and all else in its lane.
    pub fn wake(&self, &Receipt { lane, .. }: &Receipt) {
        let mut queue = lock(&self.0.queue);
        let jobs = queue.jobs.iter().filter(|job| job.lane == lane);
        if let Some(is_bulky) = jobs.map(|job| job.is_bulky).max()
            && queue.awake.insert(lane)
        {
            let (writer, threads) = (
                self.clone(),
                if is_bulky { &BULKY_THREADS } else { &THREADS },
            );
            threads.spawn_blocking(move || writer.drain(lane));
        }
    }

    /// Returns once the queued nodes that are `wanted` have been written, or have failed.
    pub async fn wait_for(&self, wanted: impl Fn(&NewNode) -> bool) {
        let receipts = self.woken(|job| wanted(&job.node));
        join_all(receipts.into_iter().map(Receipt::outcome)).await;
    }

    /// Returns once no bulky node has to wait for its turn.
    pub async fn catch_up(&self) {
        while let bulky = self.woken(|job| job.is_bulky)
            && bulky.len() > MOST_BULKY
        {
            let _ = select_all(bulky.into_iter().map(|it| Box::pin(it.outcome()))).await;
        }
    }

    /// The nodes on the path to `last` that are still queued.
    pub fn queued_path(&self, mut last: Option<Digest>) -> Vec<Arc<NewNode>> {
        let queue = lock(&self.0.queue);
        let mut path = Vec::new();
        while let Some(job) = queue.jobs.iter().find(|job| Some(job.node.id) == last) {
            last = job.node.parent;
            path.push(job.node.clone());
        }
        path
    }

    /// Whether the last write failed or the queue is long. Requests must then wait for their own
    /// writes.
    pub fn is_struggling(&self) -> bool {
        self.0.is_failing.load(Ordering::SeqCst) || lock(&self.0.queue).jobs.len() > MOST_BEHIND
    }

    fn woken(&self, wanted: impl Fn(&Job) -> bool) -> Vec<Receipt> {
        let queue = lock(&self.0.queue);
        let receipts = queue.jobs.iter().filter(|job| wanted(job));
        let receipts: Vec<Receipt> = receipts.map(Job::receipt).collect();
        drop(queue);
        receipts.iter().for_each(|receipt| self.wake(receipt));
        receipts
    }

    fn drain(&self, lane: u64) {
        while let Some(nodes) = self.next_in(lane) {
            let nodes: Vec<&NewNode> = nodes.iter().map(|node| &**node).collect();
            let append = std::panic::AssertUnwindSafe(|| self.append(lane, &nodes));
            // The lane's other nodes, and all who wait for them, must not be left hanging.
            let results = std::panic::catch_unwind(append);
            self.report(
                lane,
                results.unwrap_or_else(|_| vec![Err(stopped()); nodes.len()]),
            );
            if let Err(error) = self.0.store.tidy() {
                tracing::warn!("{error}");
            }
        }
    }

    /// With none, the lane goes back to sleep.
    fn next_in(&self, lane: u64) -> Option<Vec<Arc<NewNode>>> {
        let mut queue = lock(&self.0.queue);
        let jobs = queue.jobs.iter().filter(|job| job.lane == lane);
        let nodes: Vec<_> = jobs.take(MOST_BEHIND).map(|job| job.node.clone()).collect();
        if nodes.is_empty() {
            queue.awake.remove(&lane);
            return None;
        }
        Some(nodes)
    }

    fn append(&self, lane: u64, nodes: &[&NewNode]) -> Vec<Result<(), StoreError>> {
        if lane != COMMON_LANE && !self.0.store.is_shared() {
            let is_parent = |job: &Job| nodes.iter().any(|it| it.parent == Some(job.node.id));
            let parents = self.woken(|job| job.lane == COMMON_LANE && is_parent(job));
            (THREADS.handle()).block_on(join_all(parents.into_iter().map(Receipt::outcome)));
        }
        self.0.store.append(nodes)
    }

    /// Takes the lane's first jobs out of the queue, one for each of `results`.
    fn report(&self, lane: u64, results: Vec<Result<(), StoreError>>) {
        for error in results.iter().filter_map(|result| result.as_ref().err()) {
            tracing::error!("{error}");
            // States in memory may now be ahead of the store.
            lock(&self.0.states).forget_all();
        }
        let is_failing = results.last().is_some_and(Result::is_err);
        self.0.is_failing.store(is_failing, Ordering::SeqCst);
        let mut queue = lock(&self.0.queue);
        let jobs = queue.jobs.extract_if(.., |job| job.lane == lane);
        let jobs: Vec<Job> = jobs.take(results.len()).collect();
        drop(queue);
        for (job, result) in jobs.into_iter().zip(results) {
            (job.outcome).send_replace(Some(result.map_err(|error| (error, job.node))));
        }
    }
}
