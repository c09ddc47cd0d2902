//! The allocator, and giving back what it no longer needs.

use std::time::Duration;

/// It reuses the megabytes that each request needs, where the system's allocator maps them anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// mimalloc returns memory that has been free for a while, but by itself only while it is in use.
pub async fn keep_returning() {
    loop {
        tokio::time::sleep(Duration::from_millis(1200)).await;
        mimalloc::collect(false);
    }
}
