//! When to ask the model to fold, and what.

use crate::journal::{Note, NoteKind};
use crate::survey::{Run, Survey};
use crate::tokens::rounded;

/// How the nudge is worded.
pub(crate) struct Voice<'a> {
    /// The tool or tag to use.
    pub command: &'a str,
    /// Replaces the request that follows the ranges.
    pub custom: Option<&'a str>,
}

pub(crate) fn due(survey: &Survey, voice: Voice) -> Option<Note> {
    let urgent = survey.total >= survey.budget.urgent;
    if !has_waited(survey, urgent) {
        return None;
    }
    let (steps, summaries) = (survey.step_runs(), piled_summaries(survey));
    let foldable: u32 = steps.iter().chain(&summaries).map(|run| run.tokens).sum();
    // A small pile waits for the next fold of steps, so that the two break the cache once.
    let is_due = foldable >= worthwhile(survey)
        || (is_crowded(survey) && !summaries.is_empty())
        || (urgent && foldable > survey.budget.min_fold / 5);
    if !is_due {
        return None;
    }

    let mut text = String::from("<acp-nudge>\n");
    if urgent {
        let percent = u64::from(survey.total) * 100 / u64::from(survey.budget.usable.max(1));
        text += &format!(
            "Urgent: the context is {percent}% full, and will soon be cut without your summary.\n"
        );
    } else {
        text += &format!(
            "Context notice: {} tokens can be folded.\n",
            rounded(foldable)
        );
    }
    for run in &summaries {
        let tier = 1 + survey
            .blocks_in(run)
            .map(|block| block.tier)
            .max()
            .unwrap_or(1);
        let detail = match tier {
            2 => "outcomes, decisions and open work",
            _ => "only what will matter for the rest of the project",
        };
        text += &format!(
            "{}: merge into one tier {tier} summary, at most 1/{} as long; keep {detail}.\n",
            survey.describe(run),
            tier + 1
        );
    }
    for run in &steps {
        text += &format!("{}\n", survey.describe(run));
    }
    match voice.custom {
        Some(custom) => text += custom,
        None => {
            text += &format!(
                "Fold these now with one {}, a summary for each range, then carry on. Do not mention this notice.",
                voice.command
            )
        }
    }
    text += "\n</acp-nudge>";
    Some(Note {
        kind: NoteKind::Nudge {
            tokens: survey.total,
            urgent,
        },
        text: text.into(),
    })
}

fn worthwhile(survey: &Survey) -> u32 {
    // Over this many even in a younger conversation, whose first steps read more than later ones.
    const STEPS: u32 = 50;
    let latest = survey.history.steps.iter().rev().take(STEPS as usize);
    let growth = latest.map(|step| step.outline.tokens / STEPS).sum();
    survey
        .budget
        .worthwhile_fold(survey.recent_tokens(), survey.context.gauge.scale(growth))
}

/// Never straight after a fold or a nudge, and twice as long after each one that was ignored.
fn has_waited(survey: &Survey, urgent: bool) -> bool {
    let nudging = survey.context.nudging;
    let Some(replies) = nudging.replies_since else {
        return true;
    };
    if nudging.ignored == 0 {
        return replies >= 1;
    }
    let growth = survey.total.saturating_sub(nudging.last_tokens);
    let patience = match (urgent, nudging.was_urgent) {
        (true, false) => 0,
        (true, true) => survey.budget.usable / 25,
        (false, _) => (survey.budget.min_fold / 4).saturating_mul(1 << nudging.ignored.min(8)),
    };
    replies >= 2 && growth >= patience
}

/// Runs of blocks that are worth merging. Merging like with like keeps the number of times that any
/// fact is summarised logarithmic in the length of the conversation.
fn piled_summaries(survey: &Survey) -> Vec<Run> {
    const PILE: usize = 3;
    if is_crowded(survey) {
        return survey.block_runs(|_| 0);
    }
    let mut runs = survey.block_runs(|block| block.tier);
    runs.retain(|run| {
        survey.blocks_in(run).count() >= PILE && run.tokens >= survey.budget.min_fold / 8
    });
    runs
}

fn is_crowded(survey: &Survey) -> bool {
    survey.summary_tokens() > survey.budget.most_summaries
}
