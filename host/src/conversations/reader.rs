//! One conversation, replayed.

use std::collections::{BTreeMap, HashMap};

use pleat_engine::journal::{Context, Event, Reducer, Transcript};
use pleat_engine::{BlockId, Digest, Part, Ref, Target};
use serde::Serialize;

use super::Error;
use super::entry::Entry;
use super::overview::RequestPoint;
use super::rows::{Row, Span, View, spans};
use crate::journal::Unfinished;
use crate::store::{Conversation, Store};

pub struct Reader<'a> {
    pub(super) store: &'a Store,
    pub conversation: Conversation,
    pub(super) transcript: Transcript,
    pub(super) context: Context,
    pub(super) spans: BTreeMap<BlockId, Span>,
    pub(super) requests: Vec<RequestPoint>,
    /// The reply that is being relayed, and what there is of its present round.
    pub(super) streaming: Option<Ref>,
    unstored: HashMap<Digest, Part>,
}

/// Which entries of a view to load.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// `offset` counts from this entry, or else from the first.
    pub at: Option<Target>,
    pub offset: usize,
    pub limit: usize,
    /// Shortens each text to this many bytes, and leaves image data out.
    pub most_bytes: Option<usize>,
}

#[derive(Serialize)]
pub struct Page {
    /// The entries in the view, over all pages.
    pub total: usize,
    pub offset: usize,
    #[serde(flatten)]
    pub lengths: Lengths,
    pub messages: Vec<Entry>,
}

/// The same number, as each sink has it.
#[derive(Serialize)]
pub struct Lengths {
    folded_length: usize,
    live_length: usize,
}

impl<'a> Reader<'a> {
    /// `unfinished` must have been taken before `conversation` was read. A round that has ended
    /// since is then in the store, and has moved the head past it.
    pub fn open(
        store: &'a Store,
        conversation: Conversation,
        unfinished: Vec<Unfinished>,
    ) -> Result<Self, Error> {
        let (mut transcript, mut context) = <(Reducer<Transcript>, Reducer<Context>)>::default();
        let mut apply = |event: &Event, time| {
            transcript.apply(event, time);
            context.apply(event, time);
        };
        let (mut requests, mut folds) = (Vec::new(), Vec::new());
        for node in store.path(conversation.head, |_| false)? {
            for event in &node.events {
                apply(event, node.time);
                if let Event::Compaction(block) = event {
                    folds.push(block.id.to_string());
                }
            }
            if let Some(bill) = node.bill {
                requests.push(RequestPoint {
                    time: node.time,
                    context_tokens: bill.context_tokens,
                    baseline_tokens: bill.baseline_tokens,
                    folds: std::mem::take(&mut folds),
                });
            }
        }

        let mut unfinished = unfinished.into_iter();
        let reply = unfinished.find(|reply| reply.after == conversation.head);
        let streaming = reply.as_ref().map(|reply| reply.reply);
        let mut unstored = HashMap::new();
        let mut time = conversation.updated;
        if let Some(reply) = reply {
            time = time.max(reply.time);
            apply(&Event::RoundBegin { step: reply.reply }, time);
            let parts = [Part::Reasoning(reply.reasoning), Part::Text(reply.text)];
            for part in parts {
                if !part.searchable_text().is_empty() {
                    let (digest, tokens) = (part.digest(), part.tokens());
                    apply(
                        &Event::Content {
                            part: digest,
                            tokens,
                        },
                        time,
                    );
                    unstored.insert(digest, part);
                }
            }
        }

        let (transcript, context) = (transcript.finish(time), context.finish(time));
        Ok(Self {
            spans: spans(&transcript, &context),
            store,
            conversation,
            transcript,
            context,
            requests,
            streaming,
            unstored,
        })
    }

    pub fn page(&self, view: View, window: Window) -> Result<Page, Error> {
        let rows = self.rows(view)?;
        let anchor = window.at.map(|target| {
            let found = rows.iter().position(|row| row.target() == target);
            found.ok_or(Error::Missing(target))
        });
        let offset = window
            .offset
            .saturating_add(anchor.transpose()?.unwrap_or(0))
            .min(rows.len());
        let end = offset.saturating_add(window.limit).min(rows.len());
        let mut messages = self.load(view, &rows[offset..end])?;
        if let Some(most_bytes) = window.most_bytes {
            messages
                .iter_mut()
                .for_each(|entry| entry.shorten(most_bytes));
        }
        Ok(Page {
            total: rows.len(),
            offset,
            lengths: self.lengths(),
            messages,
        })
    }

    /// Visits a whole view, with only a few entries in memory at a time.
    pub fn each_entry(
        &self,
        view: View,
        mut visit: impl FnMut(Entry) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        for rows in self.rows(view)?.chunks(128) {
            self.load(view, rows)?
                .into_iter()
                .try_for_each(&mut visit)?;
        }
        Ok(())
    }

    pub(super) fn lengths(&self) -> Lengths {
        Lengths {
            folded_length: self.transcript.folded_len(),
            live_length: self.context.items().len(),
        }
    }

    fn load(&self, view: View, rows: &[Row]) -> Result<Vec<Entry>, Error> {
        let mut digests: Vec<Digest> = rows.iter().flat_map(Row::parts).collect();
        digests.retain(|digest| !self.unstored.contains_key(digest));
        let stored = self.store.parts(&digests)?;
        let mut parts: HashMap<Digest, Part> = digests.into_iter().zip(stored).collect();
        parts.extend(self.unstored.clone());
        let entry = |row| self.entry(row, view == View::Live, &parts);
        Ok(rows.iter().map(entry).collect())
    }
}
