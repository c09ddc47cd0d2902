//! A bounded pool of connections.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::sql::Connection;
use super::{Result, StoreError};
use crate::sync::lock;

/// Leaves room for several replicas under PostgreSQL's default of 100.
const MOST_IN_USE: usize = 16;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

pub struct Pool {
    connect: Box<dyn Fn() -> Result<Box<dyn Connection>> + Send + Sync>,
    most_idle: usize,
    idle: Mutex<Vec<Box<dyn Connection>>>,
    in_use: Mutex<usize>,
    freed: Condvar,
}

/// The right to use one connection.
struct Checkout<'a>(&'a Pool);

impl Pool {
    pub fn new<C: Connection + 'static>(
        most_idle: usize,
        connect: impl Fn() -> Result<C> + Send + Sync + 'static,
    ) -> Self {
        Self {
            connect: Box::new(move || Ok(Box::new(connect()?))),
            most_idle,
            idle: Mutex::default(),
            in_use: Mutex::default(),
            freed: Condvar::new(),
        }
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        let _lease = self.lease()?;
        let reused = std::iter::from_fn(|| lock(&self.idle).pop()).find(|idle| !idle.is_closed());
        let mut connection = reused.map_or_else(&self.connect, Ok)?;
        let result = work(connection.as_mut());
        let mut idle = lock(&self.idle);
        // A connection that failed is dropped, which also rolls its transaction back.
        match result {
            Ok(_) if idle.len() < self.most_idle => idle.push(connection),
            // The others may be just as dead, and each would cost a request to find out.
            Err(StoreError::Unavailable(_)) => idle.clear(),
            _ => {}
        }
        result
    }

    fn lease(&self) -> Result<Checkout<'_>> {
        let is_full = |in_use: &mut usize| *in_use >= MOST_IN_USE;
        let waited = self
            .freed
            .wait_timeout_while(lock(&self.in_use), LONGEST_WAIT, is_full);
        let (mut in_use, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            return Err(StoreError::Unavailable(
                "all its connections are busy".into(),
            ));
        }
        *in_use += 1;
        Ok(Checkout(self))
    }
}

impl Drop for Checkout<'_> {
    fn drop(&mut self) {
        *lock(&self.0.in_use) -= 1;
        self.0.freed.notify_one();
    }
}
