//! The last request of each active conversation. The next one nearly always begins with the same
//! bytes, so comparing the two spares copying, reading and building all but its end.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use pleat_engine::{Digest, History};

use super::building::Built;
use crate::sync::lock;

const MOST_BYTES: usize = 128 << 20;
const MOST_REQUESTS: usize = 1024;
/// An idle proxy gives the memory back.
const LIFETIME: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Recent {
    pub body: Bytes,
    pub history: Arc<History>,
    pub built: Arc<Built>,
}

struct Kept {
    /// Whose request it was, and how it was read.
    reader: Digest,
    recent: Arc<Recent>,
    since: Instant,
}

/// The newest first.
pub struct RecentRequests(Arc<Mutex<VecDeque<Kept>>>);

impl RecentRequests {
    pub fn start() -> Self {
        let requests = Arc::<Mutex<VecDeque<Kept>>>::default();
        let weak = Arc::downgrade(&requests);
        tokio::spawn(async move {
            while let Some(requests) = weak.upgrade() {
                lock(&requests).retain(|kept| kept.since.elapsed() < LIFETIME);
                drop(requests);
                tokio::time::sleep(LIFETIME / 10).await;
            }
        });
        Self(requests)
    }

    /// A request that begins with `start`, and goes on like `next` for a while.
    pub fn find(&self, reader: Digest, start: &[u8], next: &[u8]) -> Option<Arc<Recent>> {
        const GLANCE: usize = 64;
        const MOST_COMPARED: usize = 4;
        let next = &next[..next.len().min(GLANCE)];
        let glance = start.len()..start.len() + next.len();
        let likely: Vec<_> = lock(&self.0)
            .iter()
            .filter(|kept| {
                kept.reader == reader && kept.recent.body.get(glance.clone()) == Some(next)
            })
            .take(MOST_COMPARED)
            .map(|kept| kept.recent.clone())
            .collect();
        likely
            .into_iter()
            .find(|recent| recent.body.starts_with(start))
    }

    pub fn forget(&self, recent: &Arc<Recent>) {
        lock(&self.0).retain(|kept| !Arc::ptr_eq(&kept.recent, recent));
    }

    pub fn keep(&self, reader: Digest, recent: Recent) {
        let mut requests = lock(&self.0);
        requests.push_front(Kept {
            reader,
            recent: Arc::new(recent),
            since: Instant::now(),
        });
        let mut bytes = 0;
        let fits = requests.iter().take(MOST_REQUESTS).take_while(|kept| {
            bytes += kept.recent.body.len();
            bytes <= MOST_BYTES
        });
        let fits = fits.count();
        requests.truncate(fits);
    }
}
