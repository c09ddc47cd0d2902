//! `compress`: folds each range that it can, and says why not for the rest.

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{ToolJob, ToolOutput, arguments};
use crate::folding::Summary;
use crate::journal::{Block, Item};
use crate::part::opening_of;
use crate::survey::{Protection, Survey};
use crate::tokens::{self, rounded};
use crate::{BlockId, Ref, Target};

const SHAPE: &str = r#"Send {"content":[{"startId":"…","endId":"…","summary":"…"}]}."#;
const REFUSED: &str = "a fold was refused";

pub(super) fn run(job: &mut ToolJob, arguments: &str) -> ToolOutput {
    let Some(owner) = job.owner else {
        return ToolOutput::refusal(
            "Nothing can be folded during this request. Answer it as it stands.".into(),
            REFUSED,
        );
    };
    if job.context.is_paused {
        return ToolOutput::refusal(
            "The user has paused folding in this conversation. Carry on without it.".into(),
            "a fold was refused, since folding is paused",
        );
    }
    let value = arguments::parse(arguments);
    let outermost = value.as_ref().ok().and_then(Value::as_object);
    let mut named = outermost.map(named_steps).unwrap_or_default();
    let ranges = match value
        .map_err(|error| format!("The arguments are not JSON: {error}."))
        .and_then(ranges)
    {
        Ok(ranges) => ranges,
        Err(problem) => {
            return ToolOutput::refusal(
                format!("{problem} {SHAPE} {}", job.survey().what_would_work()),
                REFUSED,
            );
        }
    };

    named.extend(ranges.iter().flat_map(named_steps));
    let (mut lines, mut deeds) = (Vec::new(), Vec::new());
    for range in &ranges {
        match fold(&survey(job, &named), range, owner) {
            Ok(Folded { block, deed, kept }) => {
                lines.push(format!("Done: {deed}.{kept}"));
                let topic = block.topic.replace(char::is_control, "");
                deeds.push(if topic.is_empty() {
                    deed
                } else {
                    format!("{deed}: {topic}")
                });
                job.context.fold(&block, 0);
                job.ran.blocks.push(block);
            }
            Err(reason) => lines.push(format!("Not folded: {reason}.")),
        }
    }
    let is_gone = |name: &&Ref| {
        let at = job.context.position(**name);
        at.is_none_or(|at| job.context.slots[at].block.is_some())
    };
    let gone: Vec<String> = named.iter().filter(is_gone).map(Ref::to_string).collect();
    if !gone.is_empty() {
        let gone = gone.join(", ");
        lines.push(format!(
            "Not kept, for lack of room or because not in view: {gone}."
        ));
    }
    if deeds.len() < ranges.len() {
        lines.push(job.survey().what_would_work());
    }
    if deeds.is_empty() {
        ToolOutput::refusal(lines.join("\n"), REFUSED)
    } else {
        ToolOutput::new(lines.join("\n"), deeds.join("; "))
    }
}

fn survey<'a>(job: &'a ToolJob, named: &[Ref]) -> Survey<'a> {
    let mut survey = job.bare_survey();
    survey.keep_standing();
    for index in 0..survey.items.len() {
        if matches!(survey.target(index), Target::Step(name) if named.contains(&name)) {
            (survey.items[index].protection).get_or_insert(Protection::Named);
        }
    }
    survey.limit_named();
    survey.mark_leaving();
    survey
}

/// The refs under `keep`, as a list or as words.
fn named_steps(members: &Map<String, Value>) -> Vec<Ref> {
    let text = arguments::text(members, &["keep"]).unwrap_or_default();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let step = |word| match Target::parse(word)? {
        Target::Step(name) => Some(name),
        Target::Block(_) => None,
    };
    words.filter_map(step).collect()
}

/// Finds the ranges in a list, in one bare range, or in either written out as a string.
fn ranges(value: Value) -> Result<Vec<Map<String, Value>>, String> {
    let ranges = match value {
        Value::String(text) => ranges(
            arguments::parse(&text)
                .map_err(|error| format!("`content` is not a list: {error}."))?,
        )?,
        Value::Array(items) => items
            .into_iter()
            .map(ranges)
            .collect::<Result<Vec<_>, _>>()?
            .concat(),
        Value::Object(members) => match arguments::field(&members, &["content", "ranges"]) {
            Some(content) if end(&members, "start").is_none() => ranges(content.clone())?,
            _ => vec![members],
        },
        _ => Vec::new(),
    };
    if ranges.is_empty() {
        Err("No range was given.".into())
    } else {
        Ok(ranges)
    }
}

fn end(range: &Map<String, Value>, which: &str) -> Option<String> {
    let is_start = which == "start";
    let named = arguments::text(
        range,
        &[
            &format!("{which}Id"),
            &format!("{which}Ref"),
            which,
            if is_start { "from" } else { "to" },
        ],
    );
    let text = named.or_else(|| {
        arguments::text(range, &["range", "startId"]).filter(|text| text.contains(".."))
    })?;
    let (first, last) = text.split_once("..").unwrap_or((&text, &text));
    Some(if is_start { first } else { last }.to_owned())
}

struct Folded {
    block: Arc<Block>,
    deed: String,
    /// A sentence on what in the range was protected, or nothing.
    kept: String,
}

fn fold(survey: &Survey, range: &Map<String, Value>, owner: Ref) -> Result<Folded, String> {
    let target = |which| {
        let text = end(range, which).ok_or(format!(
            "a range has no {which}Id. {}",
            SHAPE.trim_end_matches('.')
        ))?;
        Target::parse(&text).ok_or(format!(
            "\"{}\" is neither a ref nor a block id",
            opening_of(&text, 40)
        ))
    };
    let (start, end) = (target("start")?, target("end")?);
    let items = locate(survey, start, end)?;
    let asked = format!("{start} to {end}");

    let mut protections: Vec<String> = survey.items[items.clone()]
        .iter()
        .filter_map(|sized| sized.protection)
        .filter(|&why| why != Protection::Leaving)
        .map(|why| why.to_string())
        .collect();
    protections.sort();
    protections.dedup();
    let run = match survey.run(items) {
        None if !protections.is_empty() => {
            return Err(format!(
                "all of {asked} is protected ({})",
                protections.join(", ")
            ));
        }
        None => return Err(format!("{asked} is already folded")),
        Some(run) => run,
    };
    let names_steps = matches!((start, end), (Target::Step(_), Target::Step(_)));
    if let (Target::Block(id), true) = (
        survey.target(run.items.start),
        run.items.len() == 1 && names_steps,
    ) {
        return Err(format!("{asked} is already folded, in {id}"));
    }

    let text = arguments::text(range, &["summary", "content"]).unwrap_or_default();
    let size = survey.context.gauge.scale(tokens::in_text(&text));
    if text.trim().is_empty() {
        return Err(format!("the summary of {asked} is empty"));
    }
    // A correction may be longer than the summary that it replaces.
    let corrected = survey
        .blocks_in(&run)
        .next()
        .filter(|_| run.items.len() == 1);
    let replaced = corrected.map_or(run.tokens, |block| block.source_tokens.max(run.tokens));
    if size >= replaced {
        return Err(format!(
            "the summary of {asked} ({size} tokens) is no smaller than what it would replace ({replaced})"
        ));
    }
    let topic = opening_of(&arguments::text(range, &["topic"]).unwrap_or_default(), 80);
    let block = survey
        .make_block(
            &run,
            Summary {
                topic,
                text,
                mechanical: false,
            },
            owner,
        )
        .map_err(|flaw| format!("{asked} cannot be folded, because {flaw}"))?;
    let deed = format!(
        "folded {} into {} ({} to {} tokens)",
        survey.ends(&run),
        block.id,
        rounded(run.tokens),
        rounded(size)
    );
    let kept = if protections.is_empty() {
        String::new()
    } else {
        format!(" Left in place: {}.", protections.join(", "))
    };
    Ok(Folded { block, deed, kept })
}

/// The items from `a` to `b`. A block is among them only if the range takes in all of it: a summary
/// that overlaps a block by accident does not describe the rest of it.
fn locate(survey: &Survey, a: Target, b: Target) -> Result<Range<usize>, String> {
    let (a, b) = (End::find(survey, a)?, End::find(survey, b)?);
    let (start, end) = if (a.item, a.first_step) <= (b.item, b.first_step) {
        (a, b)
    } else {
        (b, a)
    };
    let first = start.item + usize::from(!start.opens_item);
    Ok(first..(end.item + usize::from(end.closes_item)).max(first))
}

/// Where one end of a range lies in the view.
struct End {
    item: usize,
    first_step: usize,
    opens_item: bool,
    closes_item: bool,
}

impl End {
    fn find(survey: &Survey, target: Target) -> Result<Self, String> {
        let context = survey.context;
        let missing = || format!("{target} is not in this conversation");
        let is_under = |block: Option<BlockId>, top: BlockId| {
            std::iter::successors(block, |id| context.blocks[id].parent).any(|id| id == top)
        };
        let extent = |id: BlockId| {
            let mut steps =
                (0..context.slots.len()).filter(|&at| is_under(context.slots[at].block, id));
            let first = steps.next()?;
            Some((first, steps.next_back().unwrap_or(first)))
        };
        let (first, last) = match target {
            Target::Step(name) => context.position(name).map(|at| (at, at)),
            Target::Block(id) => extent(id),
        }
        .ok_or_else(missing)?;

        let top = context.slots[first]
            .block
            .map(|block| context.tops()[&block]);
        let (item_first, item_last) = top.and_then(extent).unwrap_or((first, last));
        let wanted = top.map_or(Item::Step(first), Item::Recap);
        let item = survey
            .items
            .iter()
            .position(|sized| sized.item == wanted)
            .ok_or_else(missing)?;
        Ok(Self {
            item,
            first_step: first,
            opens_item: first == item_first,
            closes_item: last == item_last,
        })
    }
}
