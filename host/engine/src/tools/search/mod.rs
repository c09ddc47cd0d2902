//! `search_context`: ranked excerpts from summaries and from the originals that are out of view.

mod candidates;
mod find;
mod quote;

pub use find::Hit;
use find::{Found, Order, Search};

use super::{Archive, ArchiveError, ToolOutput, arguments};
use crate::journal::{Block, Context, Slot};
use crate::part::opening_of;
use crate::{Part, Target};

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

/// The best `limit` of the summaries and of the steps that `includes` accepts, copies too.
pub fn search(
    context: &Context,
    archive: &dyn Archive,
    text: &str,
    limit: usize,
    includes: impl Fn(&Slot) -> bool,
) -> Result<Vec<Hit>, ArchiveError> {
    let search = Search {
        text,
        limit,
        ..Search::default()
    };
    Ok(search.run(context, archive, includes)?.hits)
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
    let order = arguments::text(&arguments, &["order"]).unwrap_or_default();
    let order = match order.to_ascii_lowercase().as_str() {
        "" | "best" => Order::Best,
        "newest" => Order::Newest,
        "oldest" => Order::Oldest,
        _ => {
            return Ok(ToolOutput::refusal(
                r#"The order must be "best", "newest" or "oldest"."#.into(),
                "searched in an unknown order",
            ));
        }
    };
    let active = context.blocks.iter().filter(|(_, it)| it.parent.is_none());
    let search = Search {
        text: &query,
        limit: limit as usize,
        order,
        known: active.map(|(&id, _)| id).collect(),
        merges_copies: true,
    };
    // A spared step is in its block's range, where the model would expect to find it.
    let is_searched = |slot: &Slot| slot.is_out_of_view() || slot.summarised_in().is_some();
    let found = search.run(&context.with_past(), archive, is_searched)?;
    let deed = format!("searched the folded history ({} found)", found.hits.len());
    if found.hits.is_empty() {
        let query = opening_of(&query, 80);
        let text = format!("Nothing that is folded matches \"{query}\".");
        return Ok(ToolOutput::new(text, deed));
    }
    let lines = [heading(&found, order)].into_iter();
    let lines: Vec<String> = lines.chain(found.hits.iter().map(line)).collect();
    Ok(ToolOutput::new(lines.join("\n"), deed))
}

fn heading(found: &Found, order: Order) -> String {
    let count = match &found.steps[..] {
        [] => "No folded step has all the words".into(),
        [only] => format!("1 folded step has all the words: {only}"),
        [first, .., last] => format!(
            "{} folded steps have all the words, the oldest {first} and the newest {last}",
            found.steps.len()
        ),
    };
    format!("{order:?} first. {count}. Decompress a ref or block id for all of it.")
}

fn line(hit: &Hit) -> String {
    const MOST_COPIES: usize = 6;
    let (target, speaker, excerpt) = (hit.target, hit.speaker, &hit.excerpt);
    let mut line = match (target, hit.block) {
        (Target::Block(_), _) => format!("{target} ({speaker}): {excerpt}"),
        (_, Some(block)) => format!("{target} (in {block}) {speaker}: {excerpt}"),
        (_, None) => format!("{target} {speaker}: {excerpt}"),
    };
    let name = |(target, changes): &(Target, String)| format!("{target}{changes}");
    let mut copies: Vec<String> = hit.copies.iter().map(name).collect();
    if copies.len() > MOST_COPIES {
        let more = format!("{} more", copies.len() + 1 - MOST_COPIES);
        copies.splice(1..copies.len() + 2 - MOST_COPIES, [more]);
    }
    if !copies.is_empty() {
        line += &format!(" [Much the same in {}]", copies.join(", "));
    }
    line
}
