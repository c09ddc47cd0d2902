//! When to ask the model to fold, and what.

use crate::journal::{Item, Kind, Note, NoteKind};
use crate::policy::Folding;
use crate::survey::{Protection, Run, Survey};
use crate::tokens::rounded;
use crate::{opening_of, prompt};

/// How the nudge is worded.
pub(crate) struct Voice<'a> {
    /// The tool or tag to use.
    pub command: &'a str,
    /// It is a tool, which can be called beside others.
    pub has_tools: bool,
    /// Replaces the request that follows the ranges.
    pub custom: Option<&'a str>,
}

pub(crate) fn due(survey: &Survey, voice: Voice) -> Option<Note> {
    let urgent = survey.total >= survey.budget.urgent;
    let is_early = survey.budget.folding == Folding::Late && !urgent;
    if is_early || !has_waited(survey, urgent) {
        return None;
    }
    // What is kept is costly to find, and can only make less foldable.
    let foldable = survey.foldable(0..survey.items.len());
    if !urgent
        && !is_crowded(survey)
        && foldable.map(|it| it.tokens).sum::<u32>() < survey.budget.min_fold
    {
        return None;
    }
    let survey = &survey.clone().keeping();
    let (mut steps, summaries) = (survey.step_runs(), piled_summaries(survey));
    let listed: u32 = steps
        .iter()
        .chain(&summaries)
        .map(|run| survey.covered_tokens(run))
        .sum();
    let freed = listed + survey.tokens_of(Protection::Leaving);
    // A small pile waits for the next fold of steps, so that the two break the cache once.
    let is_due = freed >= survey.worthwhile_fold()
        || (is_crowded(survey) && !summaries.is_empty())
        || (urgent && freed > survey.budget.min_fold / 5);
    if !is_due || listed == 0 {
        return None;
    }
    if let Some(last) = steps.last_mut().filter(|_| !urgent) {
        end_with_a_task(survey, last);
    }

    let mut text = String::from("<acp-nudge>\n");
    if urgent {
        let percent = u64::from(survey.total) * 100 / u64::from(survey.budget.usable.max(1));
        text += &format!(
            "Urgent: the context is {percent}% full, and pleat will soon have to cut it without your summary.\n"
        );
    } else {
        text += &format!(
            "From pleat: the context holds {} tokens, and every request pays for them. Folding these would pay now:\n",
            rounded(survey.total)
        );
    }
    summaries
        .iter()
        .for_each(|run| text += &merge_line(survey, run));
    steps.iter().for_each(|run| text += &fold_line(survey, run));
    match voice.custom {
        Some(custom) => text += custom,
        None => text += &request(survey, &voice),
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

/// Ends `run` before the user's last message in it, if little is given up by that.
fn end_with_a_task(survey: &Survey, run: &mut Run) {
    let begins_task = |&index: &usize| matches!(survey.items[index].item, Item::Step(at) if survey.context.slots[at].step.kind() == Kind::User);
    let ends_there = survey.items.len() > run.items.end && begins_task(&run.items.end);
    let last_task = run.items.clone().rfind(begins_task).filter(|_| !ends_there);
    let shorter = last_task.and_then(|end| survey.run(run.items.start..end));
    if let Some(shorter) = shorter.filter(|it| it.tokens >= run.tokens / 4 * 3) {
        *run = shorter;
    }
}

fn merge_line(survey: &Survey, run: &Run) -> String {
    let tiers = survey.blocks_in(run).map(|block| block.tier);
    let tier = 1 + tiers.max().unwrap_or(1);
    let detail = match tier {
        2 => "outcomes, decisions and open work",
        _ => "only what will matter for the rest of the project",
    };
    format!(
        "{}: merge into one tier {tier} summary, at most 1/{} as long; keep {detail}.\n",
        survey.describe(run),
        tier + 1
    )
}

fn fold_line(survey: &Survey, run: &Run) -> String {
    // A summary of a twentieth, at three words for four tokens.
    const TOKENS_PER_WORD: u32 = 27;
    let words = (survey.covered_tokens(run) / TOKENS_PER_WORD).clamp(50, 2000);
    format!(
        "{}: from \"{}\" to \"{}\", in up to {} words.\n",
        survey.describe(run),
        landmark(survey, run.items.start),
        landmark(survey, run.items.end - 1),
        words / 50 * 50
    )
}

/// How a step begins, since a reply shows no ref. It holds no tool's output, which must not speak
/// as the system, and nothing that reads as a range or a tag.
fn landmark(survey: &Survey, index: usize) -> String {
    let Item::Step(at) = survey.items[index].item else {
        return String::new();
    };
    let beginning = survey.history.steps[at].gist.split(" | ").next();
    let beginning = opening_of(beginning.unwrap_or_default(), 60);
    beginning.replace("..", "…").replace(['<', '>'], " ")
}

/// Answers what a model that is asked to fold would want to know.
fn request(survey: &Survey, voice: &Voice) -> String {
    let mut text = format!(
        "Please write a summary of each range, all in one {}. ",
        voice.command
    );
    if voice.has_tools {
        text += "Make it beside your next tool call, if there is one, so that it costs no extra round. ";
    }
    text += prompt::HOW_TO_SUMMARISE;
    text += " Say what is unfinished. You may cite refs: each names a user message, or a reply of yours with its \
results, and its original can still be opened.\n\
Whatever you write, pleat keeps in view the user's messages, instructions and skills, the plan, the to-do list \
and all that follows the ranges. The fold's result brings back the text of files that you are editing.";
    text += "\nIf you still need other steps word for word, end a range earlier, or list their refs in `keep`: they \
stay until that summary is merged.";
    if !survey.context.blocks.is_empty() {
        text += " To correct an earlier summary, add a range with its block id as both ends.";
    }
    text + " Then carry on with your task."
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
