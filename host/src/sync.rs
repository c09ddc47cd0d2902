//! Sharing threads and data between requests.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Runs `work` where it holds up no other request.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// As [`off_thread`], for a future that computes for long.
pub async fn aside<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    off_thread(|| tokio::runtime::Handle::current().block_on(work)).await
}

/// Outlives a panic: one failed request must not fail all that come after it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
