//! A conversation's shape without its messages, and search within it.

use pleat_engine::journal::Slot;
use pleat_engine::tools::{self, ArchiveError};
use serde::Serialize;

use super::Reader;
use super::entry::BlockFacts;
use super::reader::Lengths;
use crate::store::{Conversation, StoreArchive};

#[derive(Serialize)]
pub struct Overview<'a> {
    #[serde(flatten)]
    conversation: &'a Conversation,
    streaming: bool,
    #[serde(flatten)]
    lengths: Lengths,
    /// Each client request on its path, those that a fork inherits included.
    requests: &'a [RequestPoint],
    /// The blocks that stand for steps now, oldest first.
    blocks: Vec<BlockFacts>,
}

#[derive(Serialize)]
pub(super) struct RequestPoint {
    pub time: u64,
    pub context_tokens: u32,
    pub baseline_tokens: u32,
    /// The blocks that were made while it was answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folds: Vec<String>,
}

#[derive(Serialize)]
pub struct Hit {
    /// A ref or a block's id.
    target: String,
    /// The lowest block that covers the step.
    block: Option<String>,
    speaker: &'static str,
    excerpt: String,
}

impl Reader<'_> {
    pub fn overview(&self) -> Overview<'_> {
        let blocks = self.context.blocks.values();
        Overview {
            conversation: &self.conversation,
            streaming: self.streaming.is_some(),
            lengths: self.lengths(),
            requests: &self.requests,
            blocks: blocks
                .map(|live| self.block_facts(&live.block, live.time))
                .collect(),
        }
    }

    /// As `search_context`, but over every step: those in view and those the client let go of too.
    pub fn search(self, query: &str, limit: usize) -> Result<Vec<Hit>, ArchiveError> {
        let is_stored = |slot: &Slot| Some(slot.step.name) != self.streaming;
        let archive = StoreArchive::new(self.store);
        let hits = tools::search(&self.context.with_past(), &archive, query, limit, is_stored)?;
        let hit = |hit: tools::Hit| Hit {
            target: hit.target.to_string(),
            block: hit.block.map(|block| block.to_string()),
            speaker: hit.speaker,
            excerpt: hit.excerpt,
        };
        Ok(hits.into_iter().map(hit).collect())
    }
}
