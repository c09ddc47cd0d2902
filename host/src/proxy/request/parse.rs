//! A body to its history. The steps that a cached request shares with it are left out of what the
//! adapter sees, and taken as they were read then.

use std::sync::Arc;

use bytes::Bytes;
use pleat_engine::{History, Parts};

use super::cache::Reusable;
use crate::adapters::{Adapter, Fault, Guest, wit};
use crate::journal::Journal;
use crate::proxy::convert;
use crate::sync::aside;

/// Reading more than this would hold up the other streams on the same thread.
const LARGE_BYTES: usize = 256 << 10;

pub struct Parsed {
    /// Without its messages.
    pub request: wit::Request,
    pub history: Arc<History>,
    /// The content of the steps that were read anew.
    pub parts: Parts,
}

pub struct Parser<'a> {
    pub journal: &'a Journal,
    pub adapter: &'a Arc<Adapter>,
    pub head: &'a wit::Head,
    pub body: &'a Bytes,
    /// The instance that has read, unless that made it large.
    pub guest: Option<Guest>,
}

/// The steps that need no reading, and how many bytes they take.
#[derive(Default)]
struct Known {
    history: History,
    bytes: u32,
}

impl Parser<'_> {
    /// The inner error is the adapter's reason for not parsing the body.
    pub async fn whole(&mut self) -> Result<Result<Parsed, String>, Fault> {
        self.read(self.body.clone(), Known::default()).await
    }

    /// Parses only what follows the shared steps. None if they are of no use.
    pub async fn end(&mut self, reusable: &mut Reusable) -> Result<Option<Parsed>, Fault> {
        let (earlier, shared) = (std::mem::take(&mut reusable.history), reusable.shared);
        let resumed = earlier.resume_point(shared);
        if resumed == 0 {
            return Ok(None);
        }
        let [start, resume] = [0, resumed].map(|step| earlier.steps[step].first_span().start);
        let shortened = [&self.body[..start as usize], &self.body[resume as usize..]].concat();
        let mut history = Arc::unwrap_or_clone(earlier);
        history.truncate(resumed);
        let bytes = resume - start;
        let parsed = self
            .read(shortened.into(), Known { history, bytes })
            .await?;
        Ok(parsed.ok().filter(|parsed| {
            let first_read = parsed.history.steps.get(resumed);
            parsed.request.continues.is_none()
                && first_read.is_some_and(|step| step.first_span().start == resume)
        }))
    }

    pub async fn take_guest(&mut self) -> Result<Guest, Fault> {
        match self.guest.take() {
            Some(guest) => Ok(guest),
            None => self.adapter.instantiate().await,
        }
    }

    async fn read(&mut self, body: Bytes, known: Known) -> Result<Result<Parsed, String>, Fault> {
        if body.len() <= LARGE_BYTES {
            let guest = self.take_guest().await?;
            return parse(self.guest.insert(guest), self.head, &body, known).await;
        }
        let permit = self.adapter.wait_to_read_large().await;
        // Otherwise a crowd of new conversations would be read faster than it is stored.
        self.journal.catch_up().await;
        let (mut guest, head) = (self.take_guest().await?, self.head.clone());
        let read = async move || (parse(&mut guest, &head, &body, known).await, guest);
        let (parsed, guest) = aside(read).await;
        // Returning its memory to the system takes long.
        tokio::task::spawn_blocking(move || drop((guest, permit)));
        parsed
    }
}

async fn parse(
    guest: &mut Guest,
    head: &wit::Head,
    body: &Bytes,
    Known { mut history, bytes }: Known,
) -> Result<Result<Parsed, String>, Fault> {
    if body.len() > LARGE_BYTES {
        guest.announce_request(body);
    }
    Ok(guest.parse_request(head, body).await?.map(|mut request| {
        let messages = std::mem::take(&mut request.messages).into_iter();
        let mut messages: Vec<_> = messages
            .map(|message| convert::message(message, bytes))
            .collect();
        let mut parts = Parts::with_capacity(2 * messages.len());
        // Hashing is most of the work, so a large history shares it with a second thread.
        let middle = (messages.len() / 2..messages.len()).find(|&at| messages[at].opens_reply());
        let later = middle
            .filter(|_| body.len() > LARGE_BYTES)
            .map(|at| messages.split_off(at));
        std::thread::scope(|scope| {
            let helper = later.map(|messages| {
                scope.spawn(|| {
                    let (mut history, mut parts) =
                        (History::default(), Parts::with_capacity(2 * messages.len()));
                    history.extend(messages, &mut parts);
                    (history, parts)
                })
            });
            history.extend(messages, &mut parts);
            if let Some(helper) = helper {
                let (later, its_parts) = helper.join().expect("grouping steps does not panic");
                history.append(later);
                parts.extend(its_parts);
            }
        });
        Parsed {
            request,
            history: Arc::new(history),
            parts,
        }
    }))
}
