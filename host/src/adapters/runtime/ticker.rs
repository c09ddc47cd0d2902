//! Advances the engine's epoch while guests run, so that a busy one yields to other tasks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use wasmtime::Engine;

/// The longest that a guest keeps a worker thread from other requests. Each tick wakes a thread,
/// which costs as much as relaying an event.
const TICK: Duration = Duration::from_millis(50);
/// The shorter tick that follows once a guest has been found running.
const BUSY_TICK: Duration = Duration::from_millis(4);
/// Ticking goes on this long after the last call, so that a stream does not pay to restart it.
const LINGER_TICKS: u32 = 20;

#[derive(Default)]
struct Activity {
    running: AtomicUsize,
    recent: AtomicBool,
    stopped: AtomicBool,
}

pub struct Ticker {
    activity: Arc<Activity>,
    thread: thread::Thread,
}

impl Ticker {
    pub fn start(engine: Engine) -> std::io::Result<Self> {
        let activity = Arc::<Activity>::default();
        let watched = activity.clone();
        let builder = thread::Builder::new().name("epoch".into());
        let thread = builder
            .spawn(move || tick(&engine, &watched))?
            .thread()
            .clone();
        Ok(Self { activity, thread })
    }

    /// Keeps the epoch advancing while `run` runs.
    pub fn during<T>(&self, run: impl FnOnce() -> T) -> T {
        let activity = &self.activity;
        activity.running.fetch_add(1, SeqCst);
        if !activity.recent.swap(true, SeqCst) {
            self.thread.unpark();
        }
        let output = run();
        activity.running.fetch_sub(1, SeqCst);
        output
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.activity.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}

fn tick(engine: &Engine, activity: &Activity) {
    let (mut quiet_ticks, mut is_busy) = (0, false);
    while !activity.stopped.load(SeqCst) {
        thread::sleep(if is_busy { BUSY_TICK } else { TICK });
        is_busy = activity.running.load(SeqCst) > 0;
        engine.increment_epoch();
        let active = activity.recent.swap(false, SeqCst) || is_busy;
        quiet_ticks = if active { 0 } else { quiet_ticks + 1 };
        if quiet_ticks >= LINGER_TICKS {
            thread::park();
        }
    }
}
