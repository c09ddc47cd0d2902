//! Making room without a model: clip what is giant, and fold the oldest steps under a digest.

use crate::Ref;
use crate::folding::Summary;
use crate::history::ResultSize;
use crate::journal::{Event, Item};
use crate::part::opening_of;
use crate::survey::{PER_RECAP, Run, Survey};
use crate::tokens::{self, rounded};

pub(crate) struct Relief {
    pub events: Vec<Event>,
    /// What to tell the user.
    pub deed: String,
}

/// Clips the largest tool results of one step, if together they are over `limit` tokens. They may
/// be the client's, or pages that the model opened.
pub(crate) fn clip(survey: &Survey, limit: u32) -> Option<Relief> {
    const FEWEST_BYTES: u32 = 100;
    let candidates = survey.items.iter().filter_map(|sized| {
        let Item::Step(at) = sized.item else {
            return None;
        };
        if sized.tokens <= limit {
            return None;
        }
        let step = &survey.context.slots[at].step;
        let kept = step.clip_bytes.unwrap_or(u32::MAX);
        let held = survey
            .history
            .steps
            .get(at)
            .into_iter()
            .flat_map(|held| &held.results);
        let held = held.map(|result| ResultSize {
            bytes: result.bytes.min(kept),
            tokens: result.tokens - result.tokens_cut_by(kept),
        });
        let pages = step.pages().map(|page| ResultSize {
            bytes: page.text.len() as u32,
            tokens: page.tokens(),
        });
        let results: Vec<ResultSize> = held.chain(pages).collect();
        let shown = |keep: u32| {
            let sizes = results
                .iter()
                .map(|result| result.tokens - result.tokens_cut_by(keep));
            survey.context.gauge.scale(sizes.sum())
        };
        let size = shown(u32::MAX);
        let largest = results
            .iter()
            .map(|result| result.bytes)
            .max()
            .filter(|_| size > limit)?;
        // Halving until it fits shares the room among parallel results, and spares the small ones.
        let halve = |&keep: &u32| (keep / 2 >= FEWEST_BYTES).then_some(keep / 2);
        let halves = std::iter::successors(halve(&largest), halve);
        let keep_bytes = halves
            .clone()
            .find(|&keep| shown(keep) <= limit / 2)
            .or(halves.last())?;
        Some((size, at, step.name, keep_bytes))
    });
    let (size, at, name, keep_bytes) = candidates.max()?;
    Some(Relief {
        events: vec![Event::Clip {
            at: at as u32,
            keep_bytes,
        }],
        deed: format!(
            "shortened {} tokens of tool results in {name} to fit the window",
            rounded(size)
        ),
    })
}

/// Folds the oldest steps, about `excess` tokens of them, if that frees at least `least`.
pub(crate) fn fold_oldest(survey: &Survey, excess: u32, least: u32, owner: Ref) -> Option<Relief> {
    let least = least.max(4 * PER_RECAP);
    let steps = || {
        survey
            .unfolded_runs()
            .into_iter()
            .find(|run| run.tokens >= least)
    };
    let everything = || {
        survey
            .run(0..survey.items.len())
            .filter(|run| run.tokens >= least && run.items.len() > 1)
    };
    // The model's own summaries are worth more than a digest of them, until they crowd the window.
    let whole = if survey.summary_tokens() > survey.budget.most_summaries {
        everything()
    } else {
        steps().or_else(everything)
    }?;

    let mut tokens = 0;
    let end = whole.items.clone().find(|&index| {
        tokens += survey
            .foldable(index..index + 1)
            .map(|sized| sized.tokens)
            .sum::<u32>();
        tokens >= least
            && tokens - allowance(survey, tokens) >= excess.saturating_add(2 * PER_RECAP)
    });
    let run = survey.run(whole.items.start..end.map_or(whole.items.end, |end| end + 1))?;
    fold_under_digest(survey, &run, owner, "to fit the window")
}

/// The size of a digest of so many tokens.
fn allowance(survey: &Survey, tokens: u32) -> u32 {
    (tokens / 10)
        .min(survey.budget.most_summaries / 5)
        .min(2000)
}

pub(crate) fn fold_under_digest(
    survey: &Survey,
    run: &Run,
    owner: Ref,
    why: &str,
) -> Option<Relief> {
    let summary = Summary {
        topic: "automatic digest".into(),
        text: digest(survey, run, allowance(survey, run.tokens)),
        mechanical: true,
    };
    let block = survey.make_block(run, summary, owner).ok()?;
    let deed = format!("folded {} into {} {why}", survey.describe(run), block.id);
    Some(Relief {
        events: vec![Event::Compaction(block)],
        deed,
    })
}

/// One line a step, within `allowance` tokens: first what the user said, then the latest of the rest.
fn digest(survey: &Survey, run: &Run, allowance: u32) -> String {
    let lines: Vec<(bool, String)> = survey
        .foldable(run.items.clone())
        .map(|sized| match sized.item {
            Item::Step(at) => {
                let held = &survey.history.steps[at];
                (
                    held.outline.user_words.is_some(),
                    opening_of(&held.gist, 240),
                )
            }
            Item::Recap(id) => {
                let block = &survey.context.blocks[&id].block;
                let (_, lines) = block
                    .summary
                    .split_once('\n')
                    .filter(|_| block.mechanical)
                    .unwrap_or(("", &block.summary));
                (true, format!("{id}: {}", opening_of(lines, 400)))
            }
        })
        .collect();
    let mut by_worth: Vec<usize> = (0..lines.len())
        .rev()
        .filter(|&index| !lines[index].1.is_empty())
        .collect();
    by_worth.sort_by_key(|&index| !lines[index].0);
    let mut spent = 0;
    by_worth.retain(|&index| {
        spent += survey.context.gauge.scale(tokens::in_text(&lines[index].1)) + 2;
        spent <= allowance
    });
    by_worth.sort_unstable();

    let mut digest = format!(
        "Cut for room; search or decompress for the rest. {} of {} entries:",
        by_worth.len(),
        lines.len()
    );
    for index in by_worth {
        digest.extend(["\n- ", &lines[index].1]);
    }
    digest
}
