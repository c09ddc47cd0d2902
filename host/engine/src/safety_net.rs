//! Making room without a model: clip what is giant, and fold the oldest steps under a digest.

use crate::journal::{Event, Item};
use crate::part::opening_of;
use crate::survey::{Author, PER_RECAP, Run, Summary, Survey};
use crate::tokens::{self, rounded};

pub(crate) struct Relief {
    pub event: Event,
    /// What to tell the user.
    pub deed: String,
}

/// Clips the largest tool results of one step, if any is over `limit` tokens.
pub(crate) fn clip(survey: &Survey, limit: u32) -> Option<Relief> {
    let candidates = survey.items.iter().filter_map(|sized| {
        let Item::Step(at) = sized.item else {
            return None;
        };
        let (held, step) = (
            survey.history.steps.get(at)?,
            &survey.context.slots[at].step,
        );
        let shown = |keep: u32| {
            held.results
                .iter()
                .map(|result| result.tokens - result.tokens_cut_by(keep))
                .sum::<u32>()
        };
        let size = survey
            .context
            .gauge
            .scale(shown(step.clip_bytes.unwrap_or(u32::MAX)));
        // Halving until it fits shares the room among parallel results, and spares the small ones.
        let largest = held
            .results
            .iter()
            .map(|result| result.bytes)
            .max()
            .filter(|_| size > limit)?;
        let halves = std::iter::successors(Some(largest), |&keep| (keep > 400).then_some(keep / 2));
        let keep_bytes = halves
            .clone()
            .find(|&keep| survey.context.gauge.scale(shown(keep)) <= limit / 2)
            .or(halves.last())?;
        (keep_bytes < step.clip_bytes.unwrap_or(largest))
            .then_some((size, at, step.name, keep_bytes))
    });
    let (size, at, name, keep_bytes) = candidates.max()?;
    Some(Relief {
        event: Event::Clip {
            at: at as u32,
            keep_bytes,
        },
        deed: format!(
            "shortened a {}-token tool result in {name} to fit the window",
            rounded(size)
        ),
    })
}

/// Folds the oldest steps, about `excess` tokens of them, if that frees at least `least`.
pub(crate) fn fold_oldest(
    survey: &Survey,
    excess: u32,
    least: u32,
    author: Author,
) -> Option<Relief> {
    let least = least.max(4 * PER_RECAP);
    let steps = || {
        survey
            .runs_by(|sized| survey.block(sized).is_none().then_some(0))
            .into_iter()
            .find(|run| run.tokens >= least)
    };
    let everything = || {
        survey
            .run(0..survey.items.len())
            .filter(|run| run.tokens >= least && run.items.len() > 1)
    };
    // The model's own summaries are worth more than a digest of them, until they crowd the window.
    let whole = if survey.summary_tokens() > survey.budget.usable / 5 {
        everything()
    } else {
        steps().or_else(everything)
    }?;

    let allowance = |tokens: u32| (tokens / 10).min(survey.budget.usable / 25).min(2000);
    let mut tokens = 0;
    let end = whole.items.clone().find(|&index| {
        tokens += survey
            .foldable(index..index + 1)
            .map(|sized| sized.tokens)
            .sum::<u32>();
        tokens >= least && tokens - allowance(tokens) >= excess.saturating_add(2 * PER_RECAP)
    });
    let run = survey.run(whole.items.start..end.map_or(whole.items.end, |end| end + 1))?;
    let summary = Summary {
        topic: "automatic digest".into(),
        text: digest(survey, &run, allowance(run.tokens)),
        mechanical: true,
    };
    let block = survey.make_block(&run, summary, author);
    let deed = format!(
        "folded {} into {} to fit the window",
        survey.describe(&run),
        block.id
    );
    Some(Relief {
        event: Event::Compaction(block),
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
