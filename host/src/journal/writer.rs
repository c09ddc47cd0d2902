//! The one thread that appends to the store, in the order in which nodes were handed to it.
//! It sleeps until someone needs a write or a turn has ended, so that an ordinary turn is one
//! transaction and does not compete with its own response.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::Thread;

use tokio::sync::oneshot;

use super::states::States;
use crate::store::{NewNode, Store, StoreError};
use crate::sync::lock;

/// Past this many waiting nodes, requests wait for their own: the queue cannot grow without bound.
const MOST_BEHIND: usize = 256;

struct WriteJob {
    /// With none, the job only reports when all earlier jobs are done.
    node: Option<NewNode>,
    done: oneshot::Sender<Result<(), Unstored>>,
}

#[derive(Default)]
struct Progress {
    waiting: AtomicUsize,
    is_failing: AtomicBool,
}

/// A failed write, with its node to try again.
struct Unstored(StoreError, Option<Box<NewNode>>);

/// Says how a write went. Dropping it does not stop the write.
pub struct Receipt {
    result: oneshot::Receiver<Result<(), Unstored>>,
    writer: Thread,
}

impl Receipt {
    pub async fn outcome(self) -> Result<(), StoreError> {
        self.writer.unpark();
        let result = self.result.await.map_err(|_| stopped())?;
        result.map_err(|Unstored(error, _)| error)
    }

    /// As [`Receipt::outcome`], but a write that failed some time ago is made once more, since the
    /// store may have recovered.
    pub async fn fresh_outcome(mut self, writer: &Writer) -> Result<(), StoreError> {
        match self.result.try_recv() {
            Ok(Ok(())) => Ok(()),
            Ok(Err(Unstored(_, node))) => writer.write(node.map(|node| *node)).outcome().await,
            Err(oneshot::error::TryRecvError::Empty) => self.outcome().await,
            Err(oneshot::error::TryRecvError::Closed) => Err(stopped()),
        }
    }
}

fn stopped() -> StoreError {
    StoreError::Unavailable("its writer has stopped".into())
}

pub struct Writer {
    jobs: mpsc::Sender<WriteJob>,
    progress: Arc<Progress>,
    thread: Thread,
}

impl Writer {
    pub fn start(store: Arc<Store>, states: Arc<Mutex<States>>) -> std::io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<WriteJob>();
        let progress = Arc::<Progress>::default();
        let shared = progress.clone();
        let work = move || loop {
            match queue.try_recv() {
                Ok(first) => {
                    let jobs = [first]
                        .into_iter()
                        .chain(queue.try_iter().take(MOST_BEHIND));
                    write(&store, &states, &shared, jobs.collect());
                    if let Err(error) = store.tidy() {
                        tracing::warn!("{error}");
                    }
                }
                Err(mpsc::TryRecvError::Empty) => std::thread::park(),
                Err(mpsc::TryRecvError::Disconnected) => return,
            }
        };
        let thread = std::thread::Builder::new()
            .name("journal".into())
            .spawn(work)?
            .thread()
            .clone();
        Ok(Self {
            jobs,
            progress,
            thread,
        })
    }

    /// Starts writing all that is queued.
    pub fn wake(&self) {
        self.thread.unpark();
    }

    /// Queues `node` at once.
    pub fn write(&self, node: Option<NewNode>) -> Receipt {
        let (done, result) = oneshot::channel();
        self.progress.waiting.fetch_add(1, Ordering::SeqCst);
        // If the thread is gone, the job is dropped and the receipt reports it.
        let _ = self.jobs.send(WriteJob { node, done });
        Receipt {
            result,
            writer: self.thread.clone(),
        }
    }

    pub async fn flush(&self) {
        if self.progress.waiting.load(Ordering::SeqCst) > 0 {
            let _ = self.write(None).outcome().await;
        }
    }

    /// Whether the last write failed or the queue is long. Requests must then wait for their own
    /// writes.
    pub fn is_struggling(&self) -> bool {
        self.progress.is_failing.load(Ordering::SeqCst)
            || self.progress.waiting.load(Ordering::SeqCst) > MOST_BEHIND
    }
}

fn write(store: &Store, states: &Mutex<States>, progress: &Progress, jobs: Vec<WriteJob>) {
    let nodes: Vec<&NewNode> = jobs.iter().filter_map(|job| job.node.as_ref()).collect();
    let together = if nodes.is_empty() {
        Ok(())
    } else {
        store.append(&nodes)
    };
    for job in jobs {
        let result = match (&job.node, &together) {
            (None, _) => Ok(()),
            // A node whose parent is missing must not fail the others in its transaction.
            (Some(node), Err(StoreError::MissingParent)) => store.append(&[node]),
            (Some(_), together) => together.clone(),
        };
        if let Err(error) = &result {
            tracing::error!("{error}");
            // States in memory may now be ahead of the store.
            lock(states).forget_all();
        }
        if job.node.is_some() {
            progress.is_failing.store(result.is_err(), Ordering::SeqCst);
        }
        progress.waiting.fetch_sub(1, Ordering::SeqCst);
        let _ = job
            .done
            .send(result.map_err(|error| Unstored(error, job.node.map(Box::new))));
    }
}
