//! The last request of each active conversation. The next one nearly always begins with the same
//! bytes, so comparing the two spares copying, parsing and building all but its end.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use pleat_engine::{Digest, History};

use super::build::Built;
use crate::proxy::Proxy;
use crate::sync::lock;

const MOST_BYTES: usize = 128 << 20;
const MOST_REQUESTS: usize = 1024;
/// An idle proxy gives the memory back.
const LIFETIME: Duration = Duration::from_secs(600);

/// The newest first.
pub struct RequestCache(Arc<Mutex<VecDeque<Arc<Cached>>>>);

#[derive(Clone)]
struct Cached {
    /// Whose request it was, and which adapter parsed it.
    key: Digest,
    body: Bytes,
    history: Arc<History>,
    built: Arc<Built>,
    /// All the memory that it keeps in use.
    bytes: usize,
    since: Instant,
}

/// A whole body.
#[derive(Default)]
pub struct Received {
    key: Digest,
    pub body: Bytes,
    /// The size of the memory under `body`, which a slice of it keeps in use too.
    capacity: usize,
    pub reusable: Option<Reusable>,
    /// How many bytes of `body` were taken over from a cached request, which has left the cache.
    pub inherited: usize,
}

/// The work done for a cached request that begins with the same bytes.
pub struct Reusable {
    pub history: Arc<History>,
    pub built: Arc<Built>,
    /// How many bytes the two bodies have in common at their start.
    pub shared: usize,
}

impl Proxy {
    /// Never returns. No cached request knows its conversation, so all go whenever one is deleted.
    pub async fn forget_deleted(self: Arc<Self>) {
        let mut deletions = self.journal.deletions();
        while deletions.changed().await.is_ok() {
            let _requests = std::mem::take(&mut *lock(&self.requests.0));
        }
    }
}

impl RequestCache {
    pub fn start() -> Self {
        let requests = Arc::<Mutex<VecDeque<Arc<Cached>>>>::default();
        let weak = Arc::downgrade(&requests);
        tokio::spawn(async move {
            while let Some(requests) = weak.upgrade() {
                lock(&requests).retain(|cached| cached.since.elapsed() < LIFETIME);
                drop(requests);
                tokio::time::sleep(LIFETIME / 10).await;
            }
        });
        Self(requests)
    }

    pub fn receive(&self, key: Digest) -> IncomingBody<'_> {
        IncomingBody {
            cache: self,
            key,
            followed: None,
            times_followed: 0,
            shared: 0,
            parted: None,
        }
    }

    /// Keeps the first `len` bytes of a request.
    pub fn keep(&self, request: &Received, len: usize, history: Arc<History>, built: Arc<Built>) {
        let (body, capacity) = if len < request.capacity / 2 {
            (Bytes::copy_from_slice(&request.body[..len]), len)
        } else {
            (request.body.slice(..len), request.capacity)
        };
        let bytes = capacity + history.approximate_bytes() + built.approximate_bytes();
        // It would push all the others out, and then itself.
        if bytes > MOST_BYTES {
            return;
        }
        let mut requests = lock(&self.0);
        requests.push_front(Arc::new(Cached {
            key: request.key,
            bytes,
            body,
            history,
            built,
            since: Instant::now(),
        }));
        let mut bytes = 0;
        let fits = requests.iter().take(MOST_REQUESTS).take_while(|cached| {
            bytes += cached.bytes;
            bytes <= MOST_BYTES
        });
        let fits = fits.count();
        requests.truncate(fits);
    }

    /// A cached request that begins with `start`, followed by the first bytes of `next`.
    fn find(&self, key: Digest, start: &[u8], next: &[u8]) -> Option<Arc<Cached>> {
        const GLANCE: usize = 64;
        const MOST_COMPARED: usize = 4;
        let next = &next[..next.len().min(GLANCE)];
        let glance = start.len()..start.len() + next.len();
        let likely: Vec<_> = lock(&self.0)
            .iter()
            .filter(|cached| cached.key == key && cached.body.get(glance.clone()) == Some(next))
            .take(MOST_COMPARED)
            .cloned()
            .collect();
        (likely.into_iter()).find(|cached| cached.body.starts_with(start))
    }
}

/// A body as it arrives. While it repeats a cached request, it is only compared. At the first
/// difference it takes over that request's memory if it is the next turn, or else copies the shared
/// start.
pub struct IncomingBody<'a> {
    cache: &'a RequestCache,
    key: Digest,
    followed: Option<Arc<Cached>>,
    times_followed: usize,
    /// How much of `followed` has been repeated.
    shared: usize,
    /// Set at the first difference: the bytes so far, and the result that they will go into.
    parted: Option<(Vec<u8>, Received)>,
}

impl IncomingBody<'_> {
    pub fn push(&mut self, mut chunk: &[u8], announced: usize) {
        // Each switch to a better match compares all the bytes again, so there is a limit.
        const MOST_FOLLOWED: usize = 8;
        loop {
            if let Some((bytes, _)) = &mut self.parted {
                return bytes.extend_from_slice(chunk);
            }
            let followed = self
                .followed
                .as_ref()
                .map_or(&[][..], |cached| &cached.body);
            let same = common_prefix(&followed[self.shared..], chunk);
            (self.shared, chunk) = (self.shared + same, &chunk[same..]);
            if chunk.is_empty() {
                return;
            }
            self.times_followed += 1;
            let find = || self.cache.find(self.key, &followed[..self.shared], chunk);
            match (self.times_followed <= MOST_FOLLOWED).then(find).flatten() {
                Some(closer) => self.followed = Some(closer),
                None => self.parted = Some(self.part(announced)),
            }
        }
    }

    pub fn finish(mut self) -> Received {
        let (bytes, received) = self.parted.take().unwrap_or_else(|| self.part(0));
        Received {
            capacity: bytes.capacity(),
            body: bytes.into(),
            ..received
        }
    }

    fn part(&mut self, announced: usize) -> (Vec<u8>, Received) {
        // Spare room, so that the next turns need no new allocation.
        let room = announced + announced / 8;
        let mut received = Received {
            key: self.key,
            ..Received::default()
        };
        let Some(cached) = self.followed.take() else {
            return (Vec::with_capacity(room), received);
        };
        let (shared, span) = (self.shared, cached.history.span().unwrap_or_default());
        if shared > span.start.midpoint(span.end) as usize {
            lock(&self.cache.0).retain(|other| !Arc::ptr_eq(other, &cached));
            received.inherited = shared;
        }
        let Cached {
            body,
            history,
            built,
            ..
        } = Arc::unwrap_or_clone(cached);
        received.reusable = Some(Reusable {
            history,
            built,
            shared,
        });
        let bytes = if body.is_unique() {
            let mut bytes = Vec::from(body);
            bytes.truncate(shared);
            if bytes.capacity() < announced {
                bytes.reserve_exact(room - shared);
            }
            bytes
        } else {
            let mut bytes = Vec::with_capacity(room);
            bytes.extend_from_slice(&body[..shared]);
            bytes
        };
        (bytes, received)
    }
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    // Whole blocks compare at the speed of memory.
    [4096, 64, 1].into_iter().fold(0, |same, size| {
        let blocks = a[same..]
            .chunks_exact(size)
            .zip(b[same..].chunks_exact(size));
        same + size * blocks.take_while(|(a, b)| a == b).count()
    })
}

#[cfg(test)]
mod tests {
    use pleat_engine::{Message, Parts, Role};

    use super::*;

    /// Its one message is all of a body, which tells the bodies of a test apart.
    fn history(len: usize) -> Arc<History> {
        let message = Message {
            span: 0..len as u32,
            role: Role::User,
            parts: Vec::new(),
            joins_previous: false,
            pinned: false,
            wants_only_results: false,
            cache_markers: Vec::new(),
        };
        let mut history = History::default();
        history.extend([message], &mut Parts::new());
        Arc::new(history)
    }

    #[tokio::test]
    async fn a_body_arrives_whole_however_it_is_cut_and_whatever_it_repeats() {
        let cache = RequestCache::start();
        let mut random = fastrand::Rng::with_seed(1);
        let mut earlier_bodies: Vec<(Arc<History>, Vec<u8>)> = vec![(history(0), Vec::new())];
        let (mut in_flight, mut replaced) = (Vec::new(), 0);
        for _ in 0..2000 {
            let (_, base) = random.choice(earlier_bodies.iter().rev().take(5)).unwrap();
            let most_dropped = random.choice([0, 100, base.len()]).unwrap().min(base.len());
            let mut sent = base[..base.len() - random.usize(..=most_dropped)].to_vec();
            sent.extend((0..random.choice([0, 1, 5000]).unwrap()).map(|_| random.u8(..2)));

            let mut upload = cache.receive(Digest::default());
            let announced = random.choice([0, sent.len()]).unwrap();
            for chunk in sent.chunks(random.choice([1, 100, 4096, 70_000]).unwrap()) {
                upload.push(chunk, announced);
            }
            let received = upload.finish();
            assert_eq!(received.body, sent);
            if let Some(earlier) = &received.reusable {
                let is_its =
                    |(history, _): &&(Arc<History>, _)| Arc::ptr_eq(history, &earlier.history);
                let (_, old) = earlier_bodies.iter().find(is_its).unwrap();
                let same = old.iter().zip(&sent).take_while(|(old, new)| old == new);
                assert_eq!(earlier.shared, same.count());
                replaced += usize::from(received.inherited > 0);
            }
            if random.u8(..4) == 0 {
                in_flight.push((received.body.clone(), sent.clone()));
            }
            let history = history(sent.len());
            earlier_bodies.push((history.clone(), sent));
            cache.keep(&received, received.body.len(), history, Arc::default());
        }
        assert!(in_flight.iter().all(|(body, sent)| body == sent));
        assert!(replaced > 500, "{replaced}");
    }

    #[tokio::test]
    async fn the_bound_counts_the_memory_under_what_is_kept() {
        const BODY_BYTES: usize = 8 << 20;
        for kept in [1000, BODY_BYTES / 4 * 3, BODY_BYTES] {
            let cache = RequestCache::start();
            for first in 0..40 {
                let mut upload = cache.receive(Digest::default());
                upload.push(&vec![first; BODY_BYTES], BODY_BYTES);
                cache.keep(&upload.finish(), kept, history(kept), Arc::default());
            }
            let requests = std::mem::take(&mut *lock(&cache.0));
            assert!(requests.len() > 10);
            let held = |cached| Vec::from(Arc::<Cached>::unwrap_or_clone(cached).body).capacity();
            assert!(requests.into_iter().map(held).sum::<usize>() <= MOST_BYTES);
        }
    }
}
