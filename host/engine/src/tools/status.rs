//! `acp_status`: how full the window is, and with what.

use super::ToolOutput;
use crate::survey::{Protection, Sized, Survey};
use crate::tokens::rounded;

pub(super) fn run(survey: &Survey) -> ToolOutput {
    let used = match survey.budget.window {
        Some(window) => {
            let percent = u64::from(survey.total) * 100 / u64::from(window.max(1));
            format!(
                "{} of {} tokens ({percent}%)",
                rounded(survey.total),
                rounded(window)
            )
        }
        None => format!("{} tokens", rounded(survey.total)),
    };
    let sum = |counts: &dyn Fn(&Sized) -> bool| {
        survey
            .items
            .iter()
            .filter(|sized| counts(sized))
            .map(|sized| sized.tokens)
            .sum::<u32>()
    };
    let mut text = format!(
        "Context: {used}. System text and tools {}, summaries {}, foldable steps {}, recent steps {}, other protected steps {}.\n",
        rounded(survey.total.saturating_sub(sum(&|_| true))),
        rounded(survey.summary_tokens()),
        rounded(sum(
            &|sized| sized.protection.is_none() && survey.block(sized).is_none()
        )),
        rounded(survey.tokens_of(Protection::Recent)),
        rounded(sum(&|sized| sized
            .protection
            .is_some_and(|why| why != Protection::Recent))),
    );
    for (sized, block) in survey
        .items
        .iter()
        .filter_map(|sized| Some((sized, survey.block(sized)?)))
    {
        let sizes = format!(
            "{} tokens in place of {}",
            rounded(sized.tokens),
            rounded(block.source_tokens)
        );
        text += format!(
            "{}: tier {}, {sizes}. {}",
            block.id, block.tier, block.topic
        )
        .trim_end();
        text.push('\n');
    }
    text += &survey.what_would_work();
    ToolOutput::new(text, format!("checked the context: {used}"))
}
