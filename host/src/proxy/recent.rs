//! The last request of each active conversation. The next one nearly always begins with the same
//! bytes, so comparing the two spares reading and building all but its end.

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

pub struct Recent {
    /// Whose request it was, and how it was read.
    pub reader: Digest,
    pub body: Bytes,
    pub history: Arc<History>,
    pub built: Arc<Built>,
}

pub struct Match {
    pub recent: Arc<Recent>,
    /// How many bytes the two bodies have in common at their start.
    pub shared: usize,
}

/// Each request and when it was kept, the newest first.
type Requests = VecDeque<(Arc<Recent>, Instant)>;

pub struct RecentRequests(Arc<Mutex<Requests>>);

impl RecentRequests {
    pub fn start() -> Self {
        let requests = Arc::<Mutex<Requests>>::default();
        let weak = Arc::downgrade(&requests);
        tokio::spawn(async move {
            while let Some(requests) = weak.upgrade() {
                lock(&requests).retain(|(_, kept)| kept.elapsed() < LIFETIME);
                drop(requests);
                tokio::time::sleep(LIFETIME / 10).await;
            }
        });
        Self(requests)
    }

    pub fn find(&self, reader: Digest, body: &[u8]) -> Option<Match> {
        const MOST_COMPARED: usize = 4;
        let requests = lock(&self.0);
        let likely = requests
            .iter()
            .map(|(recent, _)| recent)
            .filter(|recent| recent.reader == reader && recent.resembles(body));
        let likely: Vec<_> = likely.take(MOST_COMPARED).cloned().collect();
        drop(requests);
        let mut best: Option<Match> = None;
        for recent in likely {
            let found = Match {
                shared: common_prefix(&recent.body, body),
                recent,
            };
            if found.is_continued() {
                return Some(found);
            }
            best = best
                .into_iter()
                .chain([found])
                .max_by_key(|found| found.shared);
        }
        best
    }

    /// Keeps `recent`, in place of the request that it continues.
    pub fn keep(&self, recent: Recent, previous: Option<&Match>) {
        let mut requests = lock(&self.0);
        if let Some(previous) = previous.filter(|previous| {
            previous.is_continued() || previous.shared > previous.recent.body.len() / 2
        }) {
            requests.retain(|(other, _)| !Arc::ptr_eq(other, &previous.recent));
        }
        requests.push_front((Arc::new(recent), Instant::now()));
        let mut bytes = 0;
        let fits = requests
            .iter()
            .take(MOST_REQUESTS)
            .take_while(|(recent, _)| {
                bytes += recent.body.len();
                bytes <= MOST_BYTES
            });
        let fits = fits.count();
        requests.truncate(fits);
    }
}

impl Recent {
    /// A glance at a few places in the first half of the history, where chats that share their
    /// system text have already parted.
    fn resembles(&self, body: &[u8]) -> bool {
        const GLANCE: usize = 96;
        let steps = &self.history.steps;
        [0, steps.len() / 4, steps.len().saturating_sub(1) / 2]
            .into_iter()
            .all(|step| {
                let span = steps[step].first_span();
                let middle = span.start.midpoint(span.end) as usize;
                let glance = middle..(middle + GLANCE).min(span.end as usize);
                body.get(glance.clone()) == self.body.get(glance)
            })
    }
}

impl Match {
    /// Clients move cache markers among their last few messages.
    fn is_continued(&self) -> bool {
        self.recent.history.resume_point(self.shared) + 3 >= self.recent.history.steps.len()
    }
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    // Whole blocks compare at the speed of memory.
    const BLOCK: usize = 4096;
    let blocks = a
        .chunks_exact(BLOCK)
        .zip(b.chunks_exact(BLOCK))
        .take_while(|(a, b)| a == b)
        .count()
        * BLOCK;
    blocks
        + a[blocks..]
            .iter()
            .zip(&b[blocks..])
            .take_while(|(a, b)| a == b)
            .count()
}
