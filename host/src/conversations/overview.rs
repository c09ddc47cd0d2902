//! A conversation's shape without its messages.

use pleat_engine::bill::Bill;
use pleat_engine::journal::Event;
use pleat_engine::{Digest, Ref};
use serde::Serialize;

use super::Reader;
use super::entry::BlockFacts;
use super::reader::Lengths;
use crate::store::Conversation;

#[derive(Serialize)]
pub struct Overview<'a> {
    #[serde(flatten)]
    conversation: &'a Conversation,
    streaming: bool,
    paused: bool,
    edition: Digest,
    #[serde(flatten)]
    lengths: Lengths,
    /// Each client request on its path, those that a fork inherits included.
    requests: &'a [RequestPoint],
    inherited_requests: usize,
    /// The first step that a fork does not inherit.
    forked_at: Option<String>,
    /// The blocks that stand for steps now, oldest first.
    blocks: Vec<BlockFacts>,
}

#[derive(Default, Serialize)]
pub(super) struct RequestPoint {
    time: u64,
    pub context_tokens: u32,
    baseline_tokens: u32,
    /// The blocks that were made while it was answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    folds: Vec<String>,
    /// Why `baseline_tokens` is well below that of the request before.
    #[serde(skip_serializing_if = "Option::is_none")]
    drop: Option<Cut>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Cut {
    /// The client shortened its history.
    Client,
    /// The estimate has it that the client would have compacted here.
    Assumed,
}

/// What the nodes on a conversation's path say, apart from its steps.
#[derive(Default)]
pub(super) struct Course {
    pub requests: Vec<RequestPoint>,
    inherited_requests: usize,
    pub first_own_step: Option<Ref>,
    /// Of the request that has no bill yet.
    folds: Vec<String>,
    is_cut: bool,
}

impl Course {
    pub fn follow(&mut self, events: &[Event], bill: Option<Bill>, time: u64, is_own: bool) {
        let mut is_revised = false;
        for event in events {
            match event {
                Event::Compaction(block) => self.folds.push(block.id.to_string()),
                Event::Undo { .. } | Event::Clear { .. } => self.is_cut = true,
                // A request revises the last reply, to add its results. Any more are edits.
                Event::Revision { .. } => self.is_cut |= std::mem::replace(&mut is_revised, true),
                Event::Message { step, at: None, .. } | Event::RoundBegin { step } if is_own => {
                    self.first_own_step.get_or_insert(*step);
                }
                _ => {}
            }
        }
        let Some(bill) = bill else { return };
        let cut = match std::mem::take(&mut self.is_cut) {
            true => Cut::Client,
            false => Cut::Assumed,
        };
        let before = self.requests.last().map_or(0, |it| it.baseline_tokens);
        self.requests.push(RequestPoint {
            time,
            context_tokens: bill.context_tokens,
            baseline_tokens: bill.baseline_tokens,
            folds: std::mem::take(&mut self.folds),
            drop: (bill.baseline_tokens < before / 5 * 4).then_some(cut),
        });
        self.inherited_requests += usize::from(!is_own);
    }
}

impl Reader<'_> {
    pub fn overview(&self) -> Overview<'_> {
        let blocks = self.context.blocks.values();
        let forked_at = (self.conversation.forked_from.as_ref()).and(self.course.first_own_step);
        Overview {
            conversation: &self.conversation,
            streaming: self.streaming.is_some(),
            paused: self.context.is_paused,
            edition: self.edition,
            lengths: self.lengths(),
            requests: &self.course.requests,
            inherited_requests: self.course.inherited_requests,
            forked_at: forked_at.map(|name| name.to_string()),
            blocks: blocks
                .map(|live| self.block_facts(&live.block, live.time))
                .collect(),
        }
    }
}
