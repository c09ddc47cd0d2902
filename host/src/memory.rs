//! The allocator, and giving back what it no longer needs.

use std::time::Duration;

/// It reuses the megabytes that each request needs, where the system's allocator maps them anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By itself mimalloc returns free memory only while it is being called, so never when idle.
pub async fn keep_returning() {
    loop {
        mimalloc::collect(true);
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}
