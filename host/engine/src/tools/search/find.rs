//! From a query to its hits: what the index proposes, in order, with one hit for each step.

use std::collections::{HashMap, HashSet};

use super::candidates::{Candidate, Candidates, worth};
use super::quote::{Quote, Quoter};
use crate::journal::{Context, Slot};
use crate::search::queries;
use crate::tools::{Archive, ArchiveError};
use crate::{BlockId, Digest, Part, Ref, Target};

/// How many of the index's best for each query are read and ranked again.
const CANDIDATES: usize = 50;
/// How many times as many are read if the first were mostly copies.
const SECOND_LOOK: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Order {
    #[default]
    Best,
    Newest,
    Oldest,
}

#[derive(Default)]
pub(super) struct Search<'a> {
    pub text: &'a str,
    pub limit: usize,
    pub order: Order,
    /// Summaries that the reader has at hand. They take only the places that are left.
    pub known: HashSet<BlockId>,
    pub merges_copies: bool,
}

#[derive(Debug)]
pub struct Hit {
    pub target: Target,
    /// The lowest block that covers the step.
    pub block: Option<BlockId>,
    /// `user`, `assistant`, `reasoning`, `tool`, `system` or `summary`.
    pub speaker: &'static str,
    pub excerpt: String,
    /// Near-copies, oldest first, each with how it differs.
    pub(super) copies: Vec<(Target, String)>,
    /// It holds every word of the query.
    pub(super) is_full: bool,
}

#[derive(Default)]
pub(super) struct Found {
    pub hits: Vec<Hit>,
    /// The steps that hold every word, oldest first.
    pub steps: Vec<Ref>,
}

/// A step or a summary.
struct Place<'a> {
    target: Target,
    slot: Option<&'a Slot>,
    parts: Vec<Digest>,
}

impl Search<'_> {
    /// Searches the summaries and the steps that `includes` accepts.
    pub fn run(
        &self,
        context: &Context,
        archive: &dyn Archive,
        includes: impl Fn(&Slot) -> bool,
    ) -> Result<Found, ArchiveError> {
        let Some(queries) = queries(self.text) else {
            return Ok(Found::default());
        };
        let places = places(context, includes);
        let among: Vec<Digest> = places.iter().flat_map(|it| &it.parts).copied().collect();
        let mut full = archive.search(&among, &queries.all, among.len())?;
        let is_full: HashSet<Digest> = full.iter().copied().collect();
        let steps = places.iter().filter_map(|place| {
            let is_match = !full.is_empty() && place.parts.iter().any(|it| is_full.contains(it));
            Some(place.slot.filter(|_| is_match)?.step.name)
        });
        let steps = steps.collect();

        let most = CANDIDATES.max(self.limit * 3);
        let is_by_time = self.order != Order::Best && !full.is_empty();
        if is_by_time {
            full = among.clone();
            full.retain(|digest| is_full.contains(digest));
            if self.order == Order::Newest {
                full.reverse();
            }
        }
        let mut candidates = Candidates::new(archive, self.text);
        candidates.add(&full[..most.min(full.len())])?;
        let whole = queries.whole.filter(|_| full.len() > most);
        for query in whole.iter().chain(&queries.looser) {
            // A step's call and its result often both match.
            if !is_by_time && candidates.exact() < self.limit * 2 {
                candidates.add(&archive.search(&among, query, most)?)?;
            }
        }
        let choose = |it: &Candidates| self.choose(&places, it, &is_full, archive);
        let mut hits = choose(&candidates)?;
        let is_wanted = |hit: &&Hit| hit.is_full && matches!(hit.target, Target::Step(_));
        if full.len() > most && hits.iter().filter(is_wanted).count() < self.limit {
            candidates.add(&full[..full.len().min(most * SECOND_LOOK)])?;
            hits = choose(&candidates)?;
        }
        Ok(Found { hits, steps })
    }

    /// Each place that holds a candidate, by its index and with the best one, in the order asked for.
    fn rank<'a>(
        &self,
        places: &[Place],
        candidates: &'a [Candidate],
        weights: &[f64],
        has_full: bool,
    ) -> Vec<(usize, &'a Candidate)> {
        let worth = |it: &Candidate| worth(it.fields.iter().map(|(_, text)| text), weights);
        let mut sorted: Vec<_> = candidates.iter().map(|it| (worth(it), it)).collect();
        sorted.sort_by(|a, b| b.0.total_cmp(&a.0));
        let ranks: HashMap<Digest, usize> = (sorted.iter().zip(0..))
            .map(|((_, it), rank)| (it.digest, rank))
            .collect();
        let rank = |place: &Place| place.parts.iter().filter_map(|it| ranks.get(it)).min();
        let mut ranked: Vec<(usize, usize)> = (places.iter().enumerate().rev())
            .filter_map(|(at, place)| Some((at, *rank(place)?)))
            .collect();
        ranked.sort_by_key(|&(_, rank)| rank);
        if self.order != Order::Best {
            // Nearly any step holds one word or another, so only the best of those are put in order.
            ranked.truncate(if has_full { usize::MAX } else { self.limit });
            ranked.sort_unstable();
            if self.order == Order::Newest {
                ranked.reverse();
            }
        }
        ranked.sort_by_key(|&(at, _)| match places[at].target {
            Target::Block(id) if self.known.contains(&id) => 2,
            Target::Block(_) if self.order != Order::Best => 1,
            _ => 0,
        });
        let candidate = |(at, rank): (usize, usize)| (at, sorted[rank].1);
        ranked.into_iter().map(candidate).collect()
    }

    fn choose(
        &self,
        places: &[Place],
        candidates: &Candidates,
        is_full: &HashSet<Digest>,
        archive: &dyn Archive,
    ) -> Result<Vec<Hit>, ArchiveError> {
        let weights = candidates.weights();
        let quoter = Quoter {
            needles: &candidates.needles,
            weights: &weights,
        };
        let mut ranked = self.rank(places, &candidates.read, &weights, !is_full.is_empty());
        // One part can stand in any number of steps.
        ranked.truncate(candidates.read.len() + CANDIDATES * SECOND_LOOK);
        let mut hits: Vec<(Quote, Hit)> = Vec::new();
        'places: for batch in ranked.chunks(self.limit + 1) {
            let steps = batch.iter().map(|&(at, _)| &places[at]);
            let steps = steps.filter(|place| place.slot.is_some());
            let digests: Vec<Digest> = steps.flat_map(|place| &place.parts).copied().collect();
            let parts = archive.parts(&digests)?;
            let mut parts = digests.into_iter().zip(&parts);
            for &(at, found) in batch {
                let place = &places[at];
                let quote = match place.slot {
                    None => quoter.summary(found),
                    Some(slot) => {
                        let parts: Vec<(Digest, &Part)> =
                            parts.by_ref().take(place.parts.len()).collect();
                        quoter.step(found, slot.step.kind(), &parts)
                    }
                };
                let is_full = is_full.contains(&found.digest);
                let originals = hits.iter_mut();
                let original = originals
                    .filter(|(_, hit)| self.merges_copies && hit.is_full == is_full)
                    .find_map(|(shown, hit)| Some((quote.changes_from(shown)?, hit)));
                if let Some((changes, hit)) = original {
                    hit.copies.push((place.target, changes));
                } else if hits.len() == self.limit {
                    break 'places;
                } else {
                    let hit = Hit {
                        target: place.target,
                        block: place.slot.and_then(|slot| slot.summarised_in()),
                        speaker: quote.speaker,
                        excerpt: quote.text.clone(),
                        copies: Vec::new(),
                        is_full,
                    };
                    hits.push((quote, hit));
                }
            }
        }
        let mut hits: Vec<Hit> = hits.into_iter().map(|(_, hit)| hit).collect();
        for hit in &mut hits {
            hit.copies.sort_by_key(|(target, _)| match target {
                Target::Step(name) => name.0,
                Target::Block(id) => id.0,
            });
        }
        Ok(hits)
    }
}

/// The steps in their order, and then the summaries.
fn places(context: &Context, includes: impl Fn(&Slot) -> bool) -> Vec<Place<'_>> {
    let slots = context.slots.iter().filter(|slot| includes(slot));
    let steps = slots.map(|slot| Place {
        target: Target::Step(slot.step.name),
        slot: Some(slot),
        parts: slot.step.parts(),
    });
    let summaries = context.blocks.iter().map(|(&id, live)| Place {
        target: Target::Block(id),
        slot: None,
        parts: vec![live.block.as_part().digest()],
    });
    steps.chain(summaries).collect()
}
