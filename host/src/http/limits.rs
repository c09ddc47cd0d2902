//! The `[limits]` table of the settings file.

use std::num::NonZeroU16;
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

    /// A client resends all that was folded, so a conversation that pleat has stored may grow this far.
    /// By default that is 512 MiB, the longest string that Node can make.
    pub fn grown_body_bytes(&self) -> usize {
        self.body_bytes().saturating_mul(4)
    }

    pub(super) fn all_bodies_bytes(&self) -> usize {
        bytes(self.all_bodies_mb)
    }

    pub(super) fn concurrent_requests(&self) -> usize {
        self.concurrent_requests.get().into()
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
