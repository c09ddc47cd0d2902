//! Runs a thread's upstream connections as one task, which a reader may also run in place.
//!
//! A connection hands over one chunk of a response each time it is polled. As a task of its own, it
//! would cost a trip through the scheduler for each chunk that has already arrived.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::task::AtomicWaker;
use futures_util::{FutureExt as _, StreamExt as _};
use tokio::sync::mpsc;

use crate::sync::lock;

type Job = BoxFuture<'static, ()>;

thread_local! {
    static PUMP: Pump = Pump::start();
}

#[derive(Clone)]
pub struct Pump {
    new: mpsc::UnboundedSender<Job>,
    running: Arc<Running>,
}

struct Running {
    jobs: Mutex<FuturesUnordered<Job>>,
    alarm: Arc<Alarm>,
    waker: Waker,
}

/// Wakes the pump's own task, unless a reader is about to do its work.
#[derive(Default)]
struct Alarm {
    state: AtomicU8,
    task: AtomicWaker,
}

const ARMED: u8 = 0;
const MUTED: u8 = 1;
/// While it was muted.
const RUNG: u8 = 2;

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        if self.state.compare_exchange(MUTED, RUNG, SeqCst, SeqCst) == Err(ARMED) {
            self.task.wake();
        }
    }
}

impl Running {
    fn poll(&self) {
        let (mut jobs, mut context) = (lock(&self.jobs), Context::from_waker(&self.waker));
        while let Poll::Ready(Some(())) = jobs.poll_next_unpin(&mut context) {}
    }
}

impl Pump {
    fn start() -> Self {
        let (new, mut queue) = mpsc::unbounded_channel();
        let alarm = Arc::<Alarm>::default();
        let running = Arc::new(Running {
            jobs: Mutex::default(),
            waker: alarm.clone().into(),
            alarm,
        });
        let shared = running.clone();
        tokio::spawn(std::future::poll_fn(move |context| {
            shared.alarm.task.register(context.waker());
            while let Poll::Ready(Some(job)) = queue.poll_recv(context) {
                lock(&shared.jobs).push(job);
            }
            shared.poll();
            Poll::<()>::Pending
        }));
        Self { new, running }
    }

    pub fn of_this_thread() -> Self {
        PUMP.with(Self::clone)
    }

    /// Polls a response with `read`. If that takes a chunk, its connection fetches the next at once.
    pub fn feeding<T>(read: impl FnOnce() -> Poll<T>) -> Poll<T> {
        PUMP.with(|Self { running, .. }| {
            running.alarm.state.store(MUTED, SeqCst);
            // Left muted, it would stop every connection on this thread.
            let polled = catch_unwind(AssertUnwindSafe(read));
            if running.alarm.state.swap(ARMED, SeqCst) == RUNG {
                running.poll();
            }
            polled.unwrap_or_else(|panic| resume_unwind(panic))
        })
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Pump {
    fn execute(&self, job: F) {
        // A panic ends one connection, as it would in a task. Sharing one task's budget would starve them.
        let job = AssertUnwindSafe(job).catch_unwind();
        let job = async { drop(tokio::task::coop::unconstrained(job).await) };
        let _ = self.new.send(Box::pin(job));
    }
}
