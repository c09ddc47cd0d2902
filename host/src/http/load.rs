//! The requests in flight and the bytes that they hold, in all and for each tenant.
//!
//! Where there are several tenants, each may hold only as much as it leaves free. So one gets half of
//! a limit at most, a second half of the rest, and there is room for the next who comes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Limits;
use crate::sync::lock;

#[derive(Debug, thiserror::Error)]
pub enum Overloaded {
    #[error("too busy: the requests in flight have reached limits.{0}; try again shortly")]
    All(&'static str),
    #[error(
        "too busy: your requests in flight have reached your share of limits.{0}; try again shortly"
    )]
    Share(&'static str),
}

#[derive(Default)]
pub struct InFlight {
    requests: Pool,
    bytes: Pool,
}

/// One request's part of the load, given back on drop.
pub struct Permit {
    load: Arc<InFlight>,
    tenant: Arc<str>,
    most_bytes: Bound,
    bytes: AtomicUsize,
}

#[derive(Clone, Copy)]
struct Bound {
    key: &'static str,
    most: usize,
    is_shared: bool,
}

#[derive(Default)]
struct Pool(Mutex<Holdings>);

#[derive(Default)]
struct Holdings {
    all: usize,
    by_tenant: HashMap<Arc<str>, usize>,
}

impl InFlight {
    pub fn admit(
        self: &Arc<Self>,
        tenant: &Arc<str>,
        limits: &Limits,
        is_shared: bool,
    ) -> Result<Arc<Permit>, Overloaded> {
        let bound = |key, most| Bound {
            key,
            most,
            is_shared,
        };
        let most_requests = bound("concurrent_requests", limits.concurrent_requests());
        self.requests.take(tenant, 1, most_requests)?;
        Ok(Arc::new(Permit {
            load: self.clone(),
            tenant: tenant.clone(),
            most_bytes: bound("all_bodies_mb", limits.all_bodies_bytes()),
            bytes: AtomicUsize::new(0),
        }))
    }
}

impl Permit {
    pub(super) fn reserve(&self, bytes: usize) -> Result<(), Overloaded> {
        (self.load.bytes).take(&self.tenant, bytes, self.most_bytes)?;
        self.bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// Counts bytes that are too late to refuse. The tenant's next requests pay for them.
    pub(super) fn charge(&self, bytes: usize) {
        lock(&self.load.bytes.0).add(&self.tenant, bytes);
        self.bytes.fetch_add(bytes, Relaxed);
    }

    pub fn release(&self, bytes: usize) {
        self.load.bytes.give_back(&self.tenant, bytes);
        self.bytes.fetch_sub(bytes, Relaxed);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.release(self.bytes.load(Relaxed));
        self.load.requests.give_back(&self.tenant, 1);
    }
}

impl Pool {
    fn take(&self, tenant: &Arc<str>, more: usize, bound: Bound) -> Result<(), Overloaded> {
        let mut held = lock(&self.0);
        let free = bound.most.saturating_sub(held.all);
        if more > free {
            return Err(Overloaded::All(bound.key));
        }
        if bound.is_shared && held.by_tenant.get(tenant).unwrap_or(&0) + more > free {
            return Err(Overloaded::Share(bound.key));
        }
        held.add(tenant, more);
        Ok(())
    }

    fn give_back(&self, tenant: &str, amount: usize) {
        let mut held = lock(&self.0);
        held.all -= amount;
        if let Some(own) = held.by_tenant.get_mut(tenant) {
            *own -= amount;
        }
    }
}

impl Holdings {
    fn add(&mut self, tenant: &Arc<str>, amount: usize) {
        self.all += amount;
        *self.by_tenant.entry(tenant.clone()).or_default() += amount;
    }
}
