//! A plan to the bytes of the upstream request. Only entries that need edits and were not built
//! before go through the adapter; all else is copied from the client's body.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use pleat_engine::view::Entry;
use pleat_engine::{History, Plan};

use super::batches::{Batches, span};
use super::cache::Reusable;
use super::envelope::{Margins, Wrapping};
use super::splice::{Checkpoint, Pieces, Spliced};
use crate::adapters::{Fault, Guest};

/// The entries of a plan, and the history that they became.
#[derive(Default)]
pub struct Built {
    dialect: String,
    entries: Vec<Entry>,
    /// Where the output stood after each entry.
    places: Vec<EntryEnd>,
    pieces: Arc<Pieces>,
    wrapping: Option<Arc<Wrapping>>,
}

impl Built {
    pub fn approximate_bytes(&self) -> usize {
        self.entries.len() * size_of::<(Entry, EntryEnd)>()
            + self.pieces.literal_bytes()
            + self.wrapping.as_ref().map_or(0, |wrapping| {
                wrapping.before.len() + 2 * wrapping.after.len()
            })
    }
}

#[derive(Clone, Copy, Default)]
struct EntryEnd {
    mark: Checkpoint,
    /// Where the last entry that left any bytes ends in the client's body, if it is the client's.
    client_end: Option<u32>,
}

pub struct Builder {
    body: Bytes,
    history: Arc<History>,
    dialect: String,
    pub envelope_tokens: u32,
    /// `last` was built for the same envelope.
    has_last_envelope: bool,
    last: Arc<Built>,
    /// How far `body` is the same as the body that `last` was built from.
    shared: usize,
    /// Where `body` names the stored response that it continues.
    pub continued_id: Option<Range<u32>>,
}

impl Builder {
    pub fn new(
        body: Bytes,
        history: Arc<History>,
        dialect: String,
        reusable: Option<&Reusable>,
    ) -> Self {
        let (last, shared) = reusable
            .filter(|reusable| reusable.built.dialect == dialect)
            .map(|reusable| (reusable.built.clone(), reusable.shared))
            .unwrap_or_default();
        let margins = Margins::new(&body, &history, None);
        let known = last
            .wrapping
            .as_ref()
            .filter(|it| it.is_for(&margins, shared));
        Self {
            envelope_tokens: known.map_or_else(|| margins.tokens(), |it| it.tokens),
            has_last_envelope: known.is_some(),
            body,
            history,
            dialect,
            last,
            shared,
            continued_id: None,
        }
    }

    pub fn envelope_bytes(&self) -> u32 {
        (self.body.len() - self.history.span().unwrap_or_default().len()) as u32
    }

    /// The body without the history from its first reply on, where tools' output could say anything.
    pub fn outside_the_work(&self) -> Vec<u8> {
        let end = self.history.span().unwrap_or_default().end;
        let start = self
            .history
            .first_reply()
            .map_or(end, |it| it.first_span().start);
        [self.slice(&(0..start)), &self.body[end as usize..]].concat()
    }

    pub fn original(&self) -> &Bytes {
        &self.body
    }

    /// What the next request can reuse.
    pub fn work_done(&self) -> (Arc<History>, Arc<Built>) {
        let built = Some(self.last.clone()).filter(|_| self.shared == self.body.len());
        (self.history.clone(), built.unwrap_or_default())
    }

    /// None if the plan leaves the client's body as it is.
    pub async fn build(&mut self, guest: &mut Guest, plan: Plan) -> Result<Option<Spliced>, Fault> {
        if plan.is_original || self.is_untouched(&plan) {
            return Ok(None);
        }
        let wrapping = self.wrap(guest, &plan).await?;
        let built = self
            .build_history(guest, plan.entries, wrapping.clone())
            .await?;
        let (before, after) = (wrapping.before.clone(), wrapping.after.clone());
        let spliced = Spliced::new(before, self.body.clone(), built.pieces.clone(), after);
        (self.last, self.shared) = (Arc::new(built), self.body.len());
        self.has_last_envelope = true;
        Ok(Some(spliced))
    }

    fn is_untouched(&self, plan: &Plan) -> bool {
        let messages = || {
            self.history
                .steps
                .iter()
                .map(|step| step.message_count())
                .sum::<usize>()
        };
        plan.prompt.is_none()
            && plan.continues.is_none()
            && messages() == plan.entries.len()
            && plan.entries.iter().all(|entry| entry.verbatim().is_some())
    }

    pub async fn wrap(&self, guest: &mut Guest, plan: &Plan) -> Result<Arc<Wrapping>, Fault> {
        if let Some(last) = &self.last.wrapping
            && self.has_last_envelope
            && last.fits(plan)
        {
            return Ok(last.clone());
        }
        let id = self.continued_id.as_ref().zip(plan.continues.as_deref());
        let [sent, margins] = [None, id].map(|id| Margins::new(&self.body, &self.history, id));
        let latest = self.history.steps.iter().rev().take(4);
        let shortest = latest.map(|step| step.first_span()).min_by_key(Range::len);
        let message = self.slice(&shortest.unwrap_or_default());
        Ok(Arc::new(
            Wrapping::new(guest, &sent, margins, self.envelope_tokens, message, plan).await?,
        ))
    }

    /// How many of `entries` the last build began with.
    fn reusable(&self, entries: &[Entry], separator: &[u8]) -> usize {
        if (self.last.wrapping.as_ref()).is_none_or(|last| last.separator != separator) {
            return 0;
        }
        let is_reusable = |(new, old): &(&Entry, &Entry)| {
            new == old && span(new).is_none_or(|span| span.end as usize <= self.shared)
        };
        entries
            .iter()
            .zip(&self.last.entries)
            .take_while(is_reusable)
            .count()
    }

    async fn build_history(
        &self,
        guest: &mut Guest,
        entries: Vec<Entry>,
        wrapping: Arc<Wrapping>,
    ) -> Result<Built, Fault> {
        let separator = &wrapping.separator[..];
        let mut places = Vec::with_capacity(entries.len());
        places.extend_from_slice(&self.last.places[..self.reusable(&entries, separator)]);
        let mut place = places.last().copied().unwrap_or_default();
        let mut pieces = self.last.pieces.up_to(place.mark);
        let mut batches = Batches::new(&self.body, &self.dialect);
        while let rest @ [_, ..] = &entries[places.len()..] {
            for (entry, built) in rest.iter().zip(batches.build_first(guest, rest).await?) {
                if !built.is_empty() {
                    let span = span(entry);
                    // Neighbours keep the white space that the client put between them.
                    let gap = place
                        .client_end
                        .zip(span)
                        .map(|(end, next)| end..next.start);
                    match gap.filter(|gap| self.slice(gap).trim_ascii() == separator) {
                        Some(gap) => pieces.copy(gap),
                        None if pieces.len() > 0 => pieces.literal(separator),
                        None => {}
                    }
                    pieces.extend(&built, span.map_or(0, |span| span.start));
                    place = EntryEnd {
                        mark: pieces.mark(),
                        client_end: span.map(|span| span.end),
                    };
                }
                places.push(place);
            }
            // The limit for one call holds for all of them together.
            guest.check_output(
                "build-entries",
                pieces.len().saturating_sub(self.body.len()),
            )?;
            if places.len() < entries.len() {
                tokio::task::yield_now().await;
            }
        }
        Ok(Built {
            dialect: self.dialect.clone(),
            entries,
            places,
            pieces: Arc::new(pieces),
            wrapping: Some(wrapping),
        })
    }

    fn slice(&self, span: &Range<u32>) -> &[u8] {
        &self.body[span.start as usize..span.end as usize]
    }
}
