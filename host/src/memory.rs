//! The allocator, and giving back what it no longer needs.

use std::ffi::c_long;
use std::sync::Mutex;
use std::time::Duration;

use mimalloc::sys::mi_option_purge_delay;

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

/// Runs work that happens once, and returns at once what it frees. `collect` would miss a third.
pub async fn without_reuse<T>(work: impl Future<Output = T>) -> T {
    let _purging = Purging::begin();
    work.await
}

/// How many such works are under way, and the delay to restore after the last.
static PURGING: Mutex<(usize, c_long)> = Mutex::new((0, 0));

struct Purging;

impl Purging {
    fn begin() -> Self {
        let (count, delay) = &mut *PURGING.lock().unwrap();
        if *count == 0 {
            *delay = mimalloc::option_get(mi_option_purge_delay);
            mimalloc::option_set(mi_option_purge_delay, 0);
        }
        *count += 1;
        Self
    }
}

impl Drop for Purging {
    fn drop(&mut self) {
        let (count, delay) = &mut *PURGING.lock().unwrap();
        *count -= 1;
        if *count == 0 {
            mimalloc::option_set(mi_option_purge_delay, *delay);
        }
    }
}
