//! A request's body as it arrives. While it repeats a recent request it is only compared. Where the
//! two part, it takes over that request's memory if it continues it, or else copies their start.

use std::sync::Arc;

use bytes::Bytes;
use pleat_engine::{Digest, History};

use super::building::Built;
use super::recent::{Recent, RecentRequests};

/// Each change to a closer request compares all that has arrived once more.
const MOST_FOLLOWED: usize = 8;

pub struct Arrival<'a> {
    requests: &'a RecentRequests,
    reader: Digest,
    followed: Option<Arc<Recent>>,
    times_followed: usize,
    /// How much of `followed` has been repeated.
    shared: usize,
    /// Once the body has parted from all recent ones.
    own: Option<(Vec<u8>, Option<Earlier>)>,
}

/// What a request inherits from a recent one that begins alike.
pub struct Earlier {
    pub history: Arc<History>,
    pub built: Arc<Built>,
    /// How many bytes the two bodies have in common at their start.
    pub shared: usize,
    /// That request is no longer kept.
    pub is_replaced: bool,
}

impl<'a> Arrival<'a> {
    pub fn new(requests: &'a RecentRequests, reader: Digest) -> Self {
        Self {
            requests,
            reader,
            followed: None,
            times_followed: 0,
            shared: 0,
            own: None,
        }
    }

    pub fn push(&mut self, mut chunk: &[u8], announced: usize) {
        loop {
            if let Some((bytes, _)) = &mut self.own {
                return bytes.extend_from_slice(chunk);
            }
            let followed = self
                .followed
                .as_ref()
                .map_or(&[][..], |recent| &recent.body);
            let same = common_prefix(&followed[self.shared..], chunk);
            (self.shared, chunk) = (self.shared + same, &chunk[same..]);
            if chunk.is_empty() {
                return;
            }
            self.times_followed += 1;
            let find = || {
                self.requests
                    .find(self.reader, &followed[..self.shared], chunk)
            };
            match (self.times_followed <= MOST_FOLLOWED).then(find).flatten() {
                Some(closer) => self.followed = Some(closer),
                None => self.own = Some(self.part(announced)),
            }
        }
    }

    pub fn finish(mut self) -> (Bytes, Option<Earlier>) {
        let (bytes, earlier) = self.own.take().unwrap_or_else(|| self.part(0));
        (bytes.into(), earlier)
    }

    fn part(&mut self, announced: usize) -> (Vec<u8>, Option<Earlier>) {
        // The next turns will grow in the same place.
        let room = announced + announced / 8;
        let Some(recent) = self.followed.take() else {
            return (Vec::with_capacity(room), None);
        };
        let (shared, span) = (self.shared, recent.history.span().unwrap_or_default());
        let is_replaced = shared > span.start.midpoint(span.end) as usize;
        if is_replaced {
            self.requests.forget(&recent);
        }
        let Recent {
            body,
            history,
            built,
        } = Arc::unwrap_or_clone(recent);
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
        let earlier = Earlier {
            history,
            built,
            shared,
            is_replaced,
        };
        (bytes, Some(earlier))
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
        let (requests, reader) = (RecentRequests::start(), Digest::default());
        let mut random = fastrand::Rng::with_seed(1);
        let mut earlier_bodies: Vec<(Arc<History>, Vec<u8>)> = vec![(history(0), Vec::new())];
        let (mut in_flight, mut replaced) = (Vec::new(), 0);
        for _ in 0..2000 {
            let (_, base) = random.choice(earlier_bodies.iter().rev().take(5)).unwrap();
            let most_dropped = random.choice([0, 100, base.len()]).unwrap().min(base.len());
            let mut sent = base[..base.len() - random.usize(..=most_dropped)].to_vec();
            sent.extend((0..random.choice([0, 1, 5000]).unwrap()).map(|_| random.u8(..2)));

            let mut arrival = Arrival::new(&requests, reader);
            let announced = random.choice([0, sent.len()]).unwrap();
            for chunk in sent.chunks(random.choice([1, 100, 4096, 70_000]).unwrap()) {
                arrival.push(chunk, announced);
            }
            let (body, earlier) = arrival.finish();
            assert_eq!(body, sent);
            if let Some(earlier) = earlier {
                let is_its =
                    |(history, _): &&(Arc<History>, _)| Arc::ptr_eq(history, &earlier.history);
                let (_, old) = earlier_bodies.iter().find(is_its).unwrap();
                let same = old.iter().zip(&sent).take_while(|(old, new)| old == new);
                assert_eq!(earlier.shared, same.count());
                replaced += usize::from(earlier.is_replaced);
            }
            if random.u8(..4) == 0 {
                in_flight.push((body.clone(), sent.clone()));
            }
            let history = history(sent.len());
            earlier_bodies.push((history.clone(), sent));
            requests.keep(
                reader,
                Recent {
                    body,
                    history,
                    built: Arc::default(),
                },
            );
        }
        assert!(in_flight.iter().all(|(body, sent)| body == sent));
        assert!(replaced > 500, "{replaced}");
    }
}
