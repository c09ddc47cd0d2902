//! `search_context`: ranked excerpts from summaries and from the originals that are out of view.

use std::collections::{HashMap, HashSet};

use super::{Archive, ArchiveError, ToolOutput, arguments};
use crate::journal::{Block, Context, Slot};
use crate::part::opening_of;
use crate::search::{closeness, excerpt, queries};
use crate::{BlockId, Digest, Part, Target};

const EXCERPT_BYTES: usize = 320;
/// How many of the index's best for each query are read and ranked again.
const CANDIDATES: usize = 50;

#[derive(Debug)]
pub struct Hit {
    pub target: Target,
    /// The lowest block that covers the step.
    pub block: Option<BlockId>,
    pub excerpt: String,
}

impl Block {
    /// The form in which the summary is stored for search.
    pub fn as_part(&self) -> Part {
        Part::Text(format!("{}\n{}", self.topic, self.summary))
    }
}

impl Slot {
    pub fn is_out_of_view(&self) -> bool {
        self.is_cleared || self.block.is_some() || self.step.clip_bytes.is_some()
    }
}

/// Searches the summaries and the steps that `includes` accepts, giving at most one hit for each.
pub fn search(
    context: &Context,
    archive: &dyn Archive,
    text: &str,
    limit: usize,
    includes: impl Fn(&Slot) -> bool,
) -> Result<Vec<Hit>, ArchiveError> {
    let mut places: HashMap<Digest, (Target, Option<BlockId>)> = HashMap::new();
    for slot in context.slots.iter().filter(|slot| includes(slot)) {
        places.extend(
            slot.step
                .parts()
                .into_iter()
                .map(|part| (part, (Target::Step(slot.step.name), slot.block))),
        );
    }
    places.extend(
        context
            .blocks
            .iter()
            .map(|(&id, live)| (live.block.as_part().digest(), (Target::Block(id), None))),
    );
    let among: Vec<Digest> = places.keys().copied().collect();

    let mut found: Vec<Digest> = Vec::new();
    let mut exact = None;
    for query in queries(text) {
        let ranked = archive.search(&among, &query, CANDIDATES.max(limit * 3))?;
        let is_new = |part: &Digest| places.contains_key(part) && !found.contains(part);
        let new: Vec<Digest> = ranked.into_iter().filter(is_new).collect();
        found.extend(new);
        // A step's call and its result often both match.
        if *exact.get_or_insert(found.len()) >= limit * 2 {
            break;
        }
    }
    let parts = archive.parts(&found)?;
    let texts: Vec<_> = parts.iter().map(Part::searchable_text).collect();
    let closeness = closeness(&texts, text);
    let is_loose = |index: usize| Some(index) >= exact;
    let mut order = Vec::from_iter(0..found.len());
    order.sort_by(|&a, &b| {
        is_loose(a)
            .cmp(&is_loose(b))
            .then(closeness[b].total_cmp(&closeness[a]))
    });

    let mut shown = HashSet::new();
    order.retain(|&index| shown.insert(places[&found[index]].0));
    let hit = |index: usize| {
        let (target, block) = places[&found[index]];
        Hit {
            target,
            block,
            excerpt: excerpt(&texts[index], text, EXCERPT_BYTES),
        }
    };
    Ok(order.into_iter().take(limit).map(hit).collect())
}

pub(super) fn run(
    context: &Context,
    archive: &dyn Archive,
    arguments: &str,
) -> Result<ToolOutput, ArchiveError> {
    let arguments = arguments::read(arguments, "query");
    let Some(query) = arguments::text(&arguments, &["query", "q", "text"])
        .filter(|query| !query.trim().is_empty())
    else {
        return Ok(ToolOutput::refusal(
            r#"No query was given. Send {"query":"…"}."#.into(),
            "searched for nothing",
        ));
    };
    let limit = arguments::number(&arguments, "limit")
        .unwrap_or(5)
        .clamp(1, 20);
    let hits = search(
        context,
        archive,
        &query,
        limit as usize,
        Slot::is_out_of_view,
    )?;
    let deed = format!("searched the folded history ({} found)", hits.len());
    if hits.is_empty() {
        return Ok(ToolOutput::new(
            format!(
                "Nothing that is folded matches \"{}\".",
                opening_of(&query, 80)
            ),
            deed,
        ));
    }
    let mut text = String::from("Best first; decompress a ref or block id for all of it.");
    for hit in hits {
        let place = match (hit.target, hit.block) {
            (Target::Block(_), _) => " (summary)".into(),
            (_, Some(block)) => format!(" (in {block})"),
            (_, None) => String::new(),
        };
        text += &format!("\n{}{place}: {}", hit.target, hit.excerpt);
    }
    Ok(ToolOutput::new(text, deed))
}
