//! The `[limits]` table of the settings file, and the count of what is in flight.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// A request body that pleat reads, both as it was sent and decompressed.
    body_mb: NonZeroU16,
    /// The bodies of all requests in flight, together.
    all_bodies_mb: NonZeroU16,
    /// The upstream's response to one round, decompressed.
    response_mb: NonZeroU16,
    concurrent_requests: NonZeroU16,
    /// The wait for a request's headers, on a new or an idle connection.
    header_timeout_s: NonZeroU16,
    /// The wait for the next bytes of a request's body.
    body_stall_timeout_s: NonZeroU16,
    /// The wait for responses in flight when pleat is told to stop.
    shutdown_timeout_s: u16,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_mb: const { NonZeroU16::new(128).unwrap() },
            all_bodies_mb: const { NonZeroU16::new(2048).unwrap() },
            response_mb: const { NonZeroU16::new(256).unwrap() },
            concurrent_requests: const { NonZeroU16::new(2048).unwrap() },
            header_timeout_s: const { NonZeroU16::new(75).unwrap() },
            body_stall_timeout_s: const { NonZeroU16::new(60).unwrap() },
            shutdown_timeout_s: 30,
        }
    }
}

fn bytes(megabytes: NonZeroU16) -> usize {
    usize::from(megabytes.get()).saturating_mul(1 << 20)
}

impl Limits {
    pub fn body_bytes(&self) -> usize {
        bytes(self.body_mb)
    }

    pub fn response_bytes(&self) -> usize {
        bytes(self.response_mb)
    }

    pub fn header_timeout(&self) -> Duration {
        Duration::from_secs(self.header_timeout_s.get().into())
    }

    pub fn body_stall_timeout(&self) -> Duration {
        Duration::from_secs(self.body_stall_timeout_s.get().into())
    }

    pub fn shutdown_timeout(&self) -> Duration {
        Duration::from_secs(self.shutdown_timeout_s.into())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("too busy: the requests in flight have reached limits.{0}; try again shortly")]
pub struct Overloaded(&'static str);

pub struct InFlight {
    limits: Limits,
    requests: AtomicUsize,
    body_bytes: AtomicUsize,
}

/// One request's share of the load, given back on drop.
pub struct Permit {
    load: Arc<InFlight>,
    body_bytes: AtomicUsize,
}

impl InFlight {
    pub fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            limits,
            requests: AtomicUsize::new(0),
            body_bytes: AtomicUsize::new(0),
        })
    }

    pub fn admit(self: &Arc<Self>) -> Result<Arc<Permit>, Overloaded> {
        let most = self.limits.concurrent_requests.get().into();
        take(&self.requests, 1, most).ok_or(Overloaded("concurrent_requests"))?;
        Ok(Arc::new(Permit {
            load: self.clone(),
            body_bytes: AtomicUsize::new(0),
        }))
    }
}

impl Permit {
    pub(super) fn reserve(&self, body_bytes: usize) -> Result<(), Overloaded> {
        let most = bytes(self.load.limits.all_bodies_mb);
        take(&self.load.body_bytes, body_bytes, most).ok_or(Overloaded("all_bodies_mb"))?;
        self.body_bytes.fetch_add(body_bytes, Relaxed);
        Ok(())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let bytes = *self.body_bytes.get_mut();
        self.load.body_bytes.fetch_sub(bytes, Relaxed);
        self.load.requests.fetch_sub(1, Relaxed);
    }
}

fn take(used: &AtomicUsize, more: usize, most: usize) -> Option<usize> {
    let add = |used: usize| used.checked_add(more).filter(|&sum| sum <= most);
    used.fetch_update(Relaxed, Relaxed, add).ok()
}
