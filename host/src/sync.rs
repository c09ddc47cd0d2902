//! Sharing threads and data between requests.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Begins `work` at once, where it holds up no other request.
pub fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> + Send {
    let finished = tokio::task::spawn_blocking(work);
    async { (finished.await).unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) }
}

/// As [`off_thread`], for async work that computes for long.
pub fn aside<T: Send + 'static>(
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> + Send {
    off_thread(|| tokio::runtime::Handle::current().block_on(work()))
}

/// Outlives a panic: one failed request must not fail all that come after it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
