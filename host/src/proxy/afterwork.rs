//! What a request leaves to do once its response is complete. A client on the same processor could
//! not read that response until the work was done, so it waits a moment, or until the next request.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::sync::lock;

/// Timers round it up to a millisecond or two.
const MOMENT: Duration = Duration::from_micros(100);

/// Returns what is left only to be freed.
type Chore = Box<dyn FnOnce() -> Box<dyn Send> + Send>;

#[derive(Clone, Default)]
pub struct Afterwork(Arc<Mutex<Vec<Chore>>>);

impl Afterwork {
    /// No later request begins before `chore` is done. None waits for `preparation`.
    pub fn defer<Garbage: Send + 'static>(
        &self,
        chore: impl FnOnce() -> Garbage + Send + 'static,
        preparation: impl Future<Output = ()> + Send + 'static,
    ) {
        lock(&self.0).push(Box::new(|| Box::new(chore())));
        let this = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(MOMENT).await;
            this.catch_up();
            preparation.await;
        });
    }

    pub fn catch_up(&self) {
        // The lock makes another thread's request wait too. One request's panic must not fail the next.
        let run = |chore| catch_unwind(AssertUnwindSafe(chore));
        let garbage: Vec<_> = lock(&self.0).drain(..).map(run).collect();
        drop(garbage);
    }
}
