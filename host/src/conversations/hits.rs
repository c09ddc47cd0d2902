//! Search within a conversation: as `search_context`, but over every step, and a page at a time.

use std::collections::{HashMap, HashSet};

use pleat_engine::journal::{Context, Kind, LiveBlock, Slot};
use pleat_engine::search::{excerpt, index_text, queries};
use pleat_engine::tools::{self, Archive as _};
use pleat_engine::{BlockId, Digest, Part, Target};
use serde::Serialize;

use super::{Error, Reader};
use crate::store::StoreArchive;

/// So many hits are ranked as the model's are. The index ranks the rest.
const CLOSELY_RANKED: usize = 30;
const EXCERPT_BYTES: usize = 240;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Order {
    #[default]
    Best,
    Newest,
    Oldest,
}

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub words: &'a str,
    pub order: Order,
    pub offset: usize,
    pub limit: usize,
    /// Finds nothing rather than what has only some of the words.
    pub is_strict: bool,
    /// Leaves out the text that a fork has from the conversation that it comes from.
    pub skips_inherited: bool,
}

#[derive(Serialize)]
pub struct Hits {
    pub total: usize,
    pub offset: usize,
    /// Nothing has all the words, so these are what comes closest.
    pub loose: bool,
    pub hits: Vec<Hit>,
}

#[derive(Serialize)]
pub struct Hit {
    /// A ref or a block's id.
    pub target: String,
    /// The lowest block that covers the step.
    pub block: Option<String>,
    pub time: u64,
    pub speaker: &'static str,
    pub excerpt: String,
}

/// A step or a summary.
struct Searched {
    target: Target,
    /// None for a summary.
    kind: Option<Kind>,
    block: Option<BlockId>,
    time: u64,
    parts: Vec<Digest>,
}

impl Reader<'_> {
    pub fn search(&self, search: &Search) -> Result<Hits, Error> {
        let Search {
            words,
            order,
            offset,
            limit,
            ..
        } = *search;
        let (mut context, archive) = (self.context.with_past(), StoreArchive::new(self.store));
        let is_stored = |slot: &Slot| Some(slot.step.name) != self.streaming;
        let mut places = searched(&context, is_stored);
        if search.skips_inherited {
            let inherited = searched(&self.inherited.with_past(), |_| true);
            let inherited: HashSet<_> = inherited.into_iter().flat_map(|it| it.parts).collect();
            (places.iter_mut()).for_each(|it| it.parts.retain(|part| !inherited.contains(part)));
        }
        let mut found = matches(&places, &archive, &self.unstored, words)?;
        let is_loose = found.is_empty() && !search.is_strict;

        let mut best = Vec::new();
        if is_loose || order == Order::Best {
            let is_indexed =
                |it: &LiveBlock| !self.unstored.contains_key(&it.block.as_part().digest());
            context.to_mut().blocks.retain(|_, live| is_indexed(live));
            best = tools::search(&context, &archive, words, CLOSELY_RANKED, is_stored)?;
        }
        let rank = |at: usize| best.iter().position(|hit| hit.target == places[at].target);
        if is_loose {
            found.extend((0..places.len()).filter_map(|at| Some((at, None, rank(at)?))));
        }
        match order {
            Order::Best => {
                found.sort_by_key(|&(at, _, then)| (rank(at).unwrap_or(usize::MAX), then))
            }
            Order::Newest => found.reverse(),
            Order::Oldest => {}
        }

        let page = || found.iter().skip(offset).take(limit);
        let quote = |part: &Part| {
            let text = excerpt(&part.searchable_text(), words, EXCERPT_BYTES);
            (speaker_of(part), text)
        };
        let mut quotes = self.store.map_parts(page().filter_map(|it| it.1), quote)?;
        quotes.extend(self.unstored.iter().map(|(it, part)| (*it, quote(part))));
        let hit = |&(at, part, _): &(usize, Option<Digest>, usize)| {
            let place = &places[at];
            let (speaker, excerpt) = match rank(at) {
                Some(rank) => (best[rank].speaker, best[rank].excerpt.clone()),
                None => {
                    let (speaker, excerpt) = quotes.get(&part?)?.clone();
                    (speaker.unwrap_or(place.speaker()), excerpt)
                }
            };
            Some(Hit {
                target: place.target.to_string(),
                block: place.block.map(|block| block.to_string()),
                time: place.time,
                speaker,
                excerpt,
            })
        };
        Ok(Hits {
            total: found.len(),
            offset,
            loose: is_loose && !found.is_empty(),
            hits: page().filter_map(hit).collect(),
        })
    }
}

impl Searched {
    fn speaker(&self) -> &'static str {
        match self.kind {
            None => "summary",
            Some(Kind::System) => "system",
            Some(Kind::User) => "user",
            Some(Kind::Assistant) => "assistant",
        }
    }
}

/// None if that depends on the step.
fn speaker_of(part: &Part) -> Option<&'static str> {
    match part {
        Part::Result(_) => Some("tool"),
        Part::Reasoning(_) => Some("reasoning"),
        _ => None,
    }
}

/// Oldest first.
fn searched(context: &Context, includes: impl Fn(&Slot) -> bool) -> Vec<Searched> {
    let summaries = context.blocks.iter().map(|(&id, live)| Searched {
        target: Target::Block(id),
        kind: None,
        block: None,
        time: live.time,
        parts: vec![live.block.as_part().digest()],
    });
    let slots = context.slots.iter().filter(|slot| includes(slot));
    let steps = slots.map(|slot| Searched {
        target: Target::Step(slot.step.name),
        kind: Some(slot.step.kind()),
        block: slot.block,
        time: slot.step.time,
        parts: slot.step.parts(),
    });
    let mut places: Vec<_> = steps.chain(summaries).collect();
    places.sort_by_key(|place| place.time);
    places
}

/// The index of each place that has all the words in one part, that part, and its rank.
fn matches(
    places: &[Searched],
    archive: &StoreArchive,
    unstored: &HashMap<Digest, Part>,
    words: &str,
) -> Result<Vec<(usize, Option<Digest>, usize)>, Error> {
    let Some(queries) = queries(words) else {
        return Ok(Vec::new());
    };
    let parts = places.iter().flat_map(|it| &it.parts).copied();
    let (mut ranked, among): (Vec<_>, Vec<_>) = parts.partition(|it| unstored.contains_key(it));
    ranked.retain(|digest| {
        let terms = format!(" {}", index_text(&unstored[digest].searchable_text()));
        let mut phrases = queries.all.phrases.iter();
        phrases.all(|phrase| terms.contains(&format!(" {} ", phrase.terms.join(" "))))
    });
    ranked.extend(archive.search(&among, &queries.all, among.len())?);
    let ranks: HashMap<Digest, usize> = ranked.iter().copied().zip(0..).collect();
    let found = places.iter().enumerate().filter_map(|(at, place)| {
        let rank = *place.parts.iter().filter_map(|it| ranks.get(it)).min()?;
        Some((at, Some(ranked[rank]), rank))
    });
    Ok(found.collect())
}
