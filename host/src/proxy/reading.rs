//! A body to its history. The steps that a recent request shares with it are left out of what the
//! adapter sees, and taken as they were read then.

use std::sync::Arc;

use pleat_engine::{History, Parts};

use super::convert;
use super::recent::Match;
use crate::adapters::{Fault, Guest, wit};

/// Hashing more than this would hold up the other streams on the same thread.
const SLOW_BYTES: u32 = 2 << 20;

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
    Ok(guest
        .parse_request(head, body)
        .await?
        .map(|request| assemble(request, History::default(), 0)))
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
    Ok(request.filter(is_in_place).map(|request| {
        assemble(
            request,
            History {
                steps: steps[..resumed].to_vec(),
            },
            resume - start,
        )
    }))
}

fn assemble(mut request: wit::Request, mut history: History, left_out: u32) -> Reading {
    let mut parts = Parts::new();
    let messages = std::mem::take(&mut request.messages);
    let bytes = messages
        .first()
        .zip(messages.last())
        .map_or(0, |(first, last)| last.span.end - first.span.start);
    let messages = messages
        .into_iter()
        .map(|message| convert::message(message, left_out));
    if bytes > SLOW_BYTES {
        tokio::task::block_in_place(|| history.extend(messages, &mut parts));
    } else {
        history.extend(messages, &mut parts);
    }
    Reading {
        request,
        history: Arc::new(history),
        parts,
    }
}
