//! Has the adapter build a plan's entries, a few at a time.

use std::ops::Range;

use bytes::Bytes;
use pleat_engine::view::{Content, Entry};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::adapters::{Fault, Guest, wit};
use crate::proxy::convert;
use crate::sync::aside;

/// The adapter gets about this much of the history at a time. That keeps its memory small and in
/// the processor's cache, and lets other streams run in between.
const BATCH_BYTES: usize = 64 << 10;
/// With this much to build, a second instance takes every other batch, on another thread.
const SHARED_BYTES: usize = 4 * BATCH_BYTES;
/// In a crowd of long histories no processor is free to help.
static HELPERS: Semaphore = Semaphore::const_new(1);

type Built = Vec<Vec<wit::Piece>>;

pub struct Batches<'a> {
    body: &'a Bytes,
    dialect: &'a str,
    helper: Option<Box<(Guest, SemaphorePermit<'static>)>>,
}

impl<'a> Batches<'a> {
    pub fn new(body: &'a Bytes, dialect: &'a str) -> Self {
        Self {
            body,
            dialect,
            helper: None,
        }
    }

    /// The pieces of each of the first few `entries`.
    pub async fn build_first(
        &mut self,
        guest: &mut Guest,
        entries: &[Entry],
    ) -> Result<Built, Fault> {
        if self.helper.is_none()
            && first(entries, SHARED_BYTES).len() < entries.len()
            && let Ok(permit) = HELPERS.try_acquire()
            && let Ok(sibling) = Box::pin(guest.sibling()).await
        {
            self.helper = Some(Box::new((sibling, permit)));
        }
        let (batch, rest) = entries.split_at(first(entries, BATCH_BYTES).len());
        let helped = self.helper.take_if(|_| !rest.is_empty()).map(|mut helper| {
            let (body, dialect) = (self.body.clone(), self.dialect.to_owned());
            let next = first(rest, BATCH_BYTES).to_vec();
            aside(async move || (build(&mut helper.0, &body, &dialect, &next).await, helper))
        });
        let mut built = build(guest, self.body, self.dialect, batch).await?;
        if let Some(helped) = helped {
            let (next, helper) = helped.await;
            self.helper = Some(helper);
            built.extend(next?);
        }
        Ok(built)
    }
}

/// Only the entries that need edits go through the adapter.
async fn build(
    guest: &mut Guest,
    body: &[u8],
    dialect: &str,
    entries: &[Entry],
) -> Result<Built, Fault> {
    let edited = entries.iter().filter(|entry| entry.verbatim().is_none());
    let edited: Vec<_> = edited.map(|entry| convert::entry(entry, body)).collect();
    let mut built = match edited.is_empty() {
        true => Vec::new(),
        false => guest.build_entries(dialect, &edited).await?,
    }
    .into_iter();
    let pieces = |entry: &Entry| match entry.verbatim() {
        Some(span) => vec![wit::Piece::Copy(wit::Span {
            start: 0,
            end: span.end - span.start,
        })],
        None => built.next().unwrap_or_default(),
    };
    Ok(entries.iter().map(pieces).collect())
}

/// As many of `entries` as it takes to reach so many bytes of the client's.
fn first(entries: &[Entry], wanted_bytes: usize) -> &[Entry] {
    let mut bytes = 0;
    let last = entries.iter().position(|entry| {
        bytes += span(entry).map_or(0, Range::len);
        bytes >= wanted_bytes
    });
    last.map_or(entries, |last| &entries[..=last])
}

pub fn span(entry: &Entry) -> Option<&Range<u32>> {
    match &entry.content {
        Content::Client(client) => Some(&client.span),
        _ => None,
    }
}
