//! A body to its history. The steps that a recent request shares with it are left out of what the
//! adapter sees, and taken as they were read then.

use std::sync::Arc;

use pleat_engine::{History, Parts};
use tokio::sync::Semaphore;

use super::convert;
use super::recent::Match;
use crate::adapters::{Fault, Guest, wit};
use crate::sync::off_thread;

/// Hashing more than this would hold up the other streams on the same thread.
const SLOW_BYTES: u32 = 2 << 20;

/// Reading a whole body takes a few times its size in memory, so the large ones take turns.
const LARGE_BYTES: usize = 256 << 10;
static LARGE_READS: Semaphore = Semaphore::const_new(8);

pub struct Reading {
    /// Without its messages.
    pub request: wit::Request,
    pub history: Arc<History>,
    /// The content of the steps that were read anew.
    pub parts: Parts,
}

/// The inner error is the adapter's reason for not reading the body.
pub async fn read(
    guest: &mut Guest,
    head: &wit::Head,
    body: &[u8],
    known: Option<&Match>,
) -> Result<Result<Reading, String>, Fault> {
    if let Some(known) = known
        && let Some(reading) = read_end(guest, head, body, known).await?
    {
        return Ok(Ok(reading));
    }
    let _turn = match body.len() > LARGE_BYTES {
        true => LARGE_READS.acquire().await.ok(),
        false => None,
    };
    Ok(match guest.parse_request(head, body).await? {
        Ok(request) => Ok(assemble(request, History::default(), 0).await),
        Err(reason) => Err(reason),
    })
}

async fn read_end(
    guest: &mut Guest,
    head: &wit::Head,
    body: &[u8],
    known: &Match,
) -> Result<Option<Reading>, Fault> {
    let steps = &known.recent.history.steps;
    let resumed = known.recent.history.resume_point(known.shared);
    if resumed == 0 {
        return Ok(None);
    }
    let (start, resume) = (
        steps[0].first_span().start,
        steps[resumed].first_span().start,
    );
    let shortened = [&body[..start as usize], &body[resume as usize..]].concat();
    let request = guest.parse_request(head, &shortened).await?.ok();
    let is_in_place = |request: &wit::Request| {
        request.continues.is_none()
            && request
                .messages
                .first()
                .is_some_and(|first| first.span.start == start)
    };
    let Some(request) = request.filter(is_in_place) else {
        return Ok(None);
    };
    let known = History {
        steps: steps[..resumed].to_vec(),
    };
    Ok(Some(assemble(request, known, resume - start).await))
}

async fn assemble(mut request: wit::Request, mut history: History, left_out: u32) -> Reading {
    let messages = std::mem::take(&mut request.messages);
    let bytes: u32 = messages
        .iter()
        .map(|message| message.span.end - message.span.start)
        .sum();
    let assemble = move || {
        let mut parts = Parts::new();
        history.extend(
            messages
                .into_iter()
                .map(|message| convert::message(message, left_out)),
            &mut parts,
        );
        Reading {
            request,
            history: Arc::new(history),
            parts,
        }
    };
    if bytes > SLOW_BYTES {
        off_thread(assemble).await
    } else {
        assemble()
    }
}
