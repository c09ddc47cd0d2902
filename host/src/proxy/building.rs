//! A plan to the bytes of the upstream request. Only entries that need edits and were not built
//! before go through the adapter; all else is copied from the client's body.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt as _;
use pleat_engine::view::{Content, Entry};
use pleat_engine::{History, Plan};

use super::convert;
use super::spliced::{Piece, Spliced};
use crate::adapters::{Fault, Guest, wit};
use crate::server::{Body, body};

/// The entries of a plan, and the pieces that each became.
#[derive(Default)]
pub struct Built {
    dialect: String,
    entries: Vec<Entry>,
    pieces: Vec<Piece>,
    /// Where each entry's pieces end.
    ends: Vec<usize>,
    wrapping: Option<Arc<Wrapping>>,
}

/// An envelope, and what the adapter made of it.
struct Wrapping {
    envelope: wit::Envelope,
    before: Bytes,
    separator: Bytes,
    after: Bytes,
}

impl Wrapping {
    async fn new(guest: &mut Guest, envelope: wit::Envelope) -> Result<Self, Fault> {
        let layout = guest.build_request(&envelope).await?;
        let join = |pieces: &[wit::Piece]| {
            let slices = pieces.iter().map(|piece| match piece {
                wit::Piece::Copy(span) => &envelope.body[span.start as usize..span.end as usize],
                wit::Piece::Literal(bytes) => bytes,
            });
            Bytes::from(slices.collect::<Vec<_>>().concat())
        };
        let (before, after) = (join(&layout.before), join(&layout.after));
        Ok(Self {
            envelope,
            before,
            separator: layout.separator.into(),
            after,
        })
    }

    fn fits(&self, envelope: &wit::Envelope) -> bool {
        fn essence(envelope: &wit::Envelope) -> impl PartialEq {
            let wit::Envelope {
                body,
                history,
                prompt,
                tools,
                forbid_tools,
            } = envelope;
            (
                &body[..history.start as usize],
                &body[history.end as usize..],
                prompt,
                tools,
                forbid_tools,
            )
        }
        essence(&self.envelope) == essence(envelope)
    }
}

pub struct Builder {
    body: Bytes,
    history: Arc<History>,
    dialect: String,
    last: Arc<Built>,
    /// How far `body` is the same as the body that `last` was built from.
    shared: usize,
    /// Where `body` names the stored response that it continues.
    pub continued_id: Option<Range<u32>>,
}

impl Builder {
    /// `earlier` was built from a body that has `shared` bytes in common with this one.
    pub fn new(
        body: Bytes,
        history: Arc<History>,
        dialect: String,
        earlier: Option<(Arc<Built>, usize)>,
    ) -> Self {
        let (last, shared) = earlier
            .filter(|(built, _)| built.dialect == dialect)
            .unwrap_or_default();
        Self {
            body,
            history,
            dialect,
            last,
            shared,
            continued_id: None,
        }
    }

    pub fn last(&self) -> Arc<Built> {
        self.last.clone()
    }

    pub async fn build(&mut self, guest: &mut Guest, mut plan: Plan) -> Result<Body, Fault> {
        if self.is_untouched(&plan) {
            return Ok(body::full(self.body.clone()));
        }
        let mut built = self
            .build_entries(guest, std::mem::take(&mut plan.entries))
            .await?;
        let envelope = self.envelope(plan);
        let wrapping = match self
            .last
            .wrapping
            .clone()
            .filter(|wrapping| wrapping.fits(&envelope))
        {
            Some(wrapping) => wrapping,
            None => Arc::new(Wrapping::new(guest, envelope).await?),
        };
        let mut spliced = Spliced::new(self.body.clone());
        spliced.push(Piece::Literal(wrapping.before.clone()));
        self.push_history(&built, &wrapping.separator, &mut spliced);
        spliced.push(Piece::Literal(wrapping.after.clone()));
        built.wrapping = Some(wrapping);
        (self.last, self.shared) = (Arc::new(built), self.body.len());
        Ok(spliced.boxed_unsync())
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

    async fn build_entries(&self, guest: &mut Guest, entries: Vec<Entry>) -> Result<Built, Fault> {
        let is_reusable = |(new, old): &(&Entry, &Entry)| {
            new == old && span(new).is_none_or(|span| span.end as usize <= self.shared)
        };
        let reused = entries
            .iter()
            .zip(&self.last.entries)
            .take_while(is_reusable)
            .count();
        let mut ends = self.last.ends[..reused].to_vec();
        let mut pieces = self.last.pieces[..ends.last().copied().unwrap_or(0)].to_vec();

        let edited = entries[reused..]
            .iter()
            .filter(|entry| entry.verbatim().is_none());
        let edited: Vec<wit::Entry> = edited
            .map(|entry| convert::entry(entry, &self.body))
            .collect();
        let mut built = if edited.is_empty() {
            Vec::new()
        } else {
            guest.build_entries(&self.dialect, &edited).await?
        }
        .into_iter();
        for entry in &entries[reused..] {
            let start = span(entry).map_or(0, |span| span.start);
            match entry.verbatim() {
                Some(span) => pieces.push(Piece::Copy(span)),
                None => {
                    pieces.extend(built.next().into_iter().flatten().map(|piece| match piece {
                        wit::Piece::Copy(span) => Piece::Copy(start + span.start..start + span.end),
                        wit::Piece::Literal(bytes) => Piece::Literal(bytes.into()),
                    }))
                }
            }
            ends.push(pieces.len());
        }
        Ok(Built {
            dialect: self.dialect.clone(),
            entries,
            pieces,
            ends,
            wrapping: None,
        })
    }

    fn envelope(&self, plan: Plan) -> wit::Envelope {
        let history = self.history.span().unwrap_or_default();
        let candidates = self
            .history
            .steps
            .iter()
            .rev()
            .take(4)
            .map(|step| step.first_span());
        let kept = candidates.min_by_key(Range::len).unwrap_or_default();
        let id = self.continued_id.as_ref().zip(plan.continues.as_deref());
        let margin = |span: Range<u32>| match id {
            Some((old, new)) if span.contains(&old.start) => [
                self.slice(&(span.start..old.start)),
                new.as_bytes(),
                self.slice(&(old.end..span.end)),
            ],
            _ => [self.slice(&span), &[], &[]],
        };
        let (before, after) = (
            margin(0..history.start),
            margin(history.end..self.body.len() as u32),
        );
        let start = before.iter().map(|slice| slice.len() as u32).sum();
        wit::Envelope {
            body: [&before[..], &[self.slice(&kept)], &after]
                .concat()
                .concat(),
            history: wit::Span {
                start,
                end: start + kept.len() as u32,
            },
            prompt: plan.prompt,
            tools: plan.tools.into_iter().map(convert::tool).collect(),
            forbid_tools: plan.forbid_tools,
        }
    }

    fn push_history(&self, built: &Built, separator: &Bytes, spliced: &mut Spliced) {
        let mut previous: Option<&Entry> = None;
        let mut start = 0;
        for (entry, &end) in built.entries.iter().zip(&built.ends) {
            let pieces = &built.pieces[std::mem::replace(&mut start, end)..end];
            if pieces.is_empty() {
                continue;
            }
            if let Some(previous) = previous.replace(entry) {
                // Neighbours keep the white space that the client put between them.
                let gap = span(previous)
                    .zip(span(entry))
                    .map(|(previous, next)| previous.end..next.start);
                let gap = gap.filter(|gap| self.slice(gap).trim_ascii() == separator);
                spliced.push(gap.map_or_else(|| Piece::Literal(separator.clone()), Piece::Copy));
            }
            pieces.iter().for_each(|piece| spliced.push(piece.clone()));
        }
    }

    fn slice(&self, span: &Range<u32>) -> &[u8] {
        &self.body[span.start as usize..span.end as usize]
    }
}

fn span(entry: &Entry) -> Option<&Range<u32>> {
    match &entry.content {
        Content::Client(client) => Some(&client.span),
        _ => None,
    }
}
