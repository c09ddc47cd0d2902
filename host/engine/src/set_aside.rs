//! Saving without the model's help: old steps lose their tool output and their reasoning, and keep
//! what the user and the model said and which calls were made.

use crate::Ref;
use crate::journal::{Event, Item, SET_ASIDE_BYTES};
use crate::policy::Folding;
use crate::safety_net::{self, Relief};
use crate::survey::{Protection, Sized, Survey};
use crate::tokens::rounded;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    /// The request is written to the cache anew in any case.
    CacheExpired,
    NudgesIgnored,
}

impl Occasion {
    pub fn of(survey: &Survey, has_cache_expired: bool) -> Option<Self> {
        let nudging = survey.context.nudging;
        // The latest nudge may have come at a bad moment, or be answered in a step or two.
        let is_ignored = nudging.ignored > 2
            || (nudging.ignored == 2 && nudging.replies_since.is_some_and(|replies| replies >= 2));
        if survey.budget.folding == Folding::Late && survey.total < survey.budget.urgent {
            None
        } else if has_cache_expired {
            Some(Self::CacheExpired)
        } else {
            is_ignored.then_some(Self::NudgesIgnored)
        }
    }
}

pub(crate) fn due(survey: &Survey, occasion: Occasion, owner: Ref) -> Option<Relief> {
    let least = |survey: &Survey| match occasion {
        Occasion::CacheExpired => survey.budget.min_fold.max(survey.budget.usual_fold) / 4,
        Occasion::NudgesIgnored => survey.worthwhile_fold().max(survey.budget.usual_fold),
    };
    let freed = |survey: &Survey| savings(survey).map(|(_, tokens)| tokens).sum::<u32>();
    // What is kept is costly to find, and can only leave less to free.
    if freed(survey) < least(survey) {
        return None;
    }
    let survey = survey.clone().keeping_files();
    let tokens = Some(freed(&survey)).filter(|&tokens| tokens >= least(&survey))?;
    let clip = |(at, _)| Event::Clip {
        at: at as u32,
        keep_bytes: SET_ASIDE_BYTES,
    };
    let reason = match occasion {
        Occasion::CacheExpired => "the cache had expired",
        Occasion::NudgesIgnored => "the model did not fold",
    };
    let mut relief = Relief {
        events: savings(&survey).map(clip).collect(),
        deed: format!(
            "set aside {} tokens of old tool output and reasoning, since {reason}",
            rounded(tokens)
        ),
    };
    if occasion == Occasion::NudgesIgnored
        && let Some(digest) = fold_remains(survey, owner)
    {
        relief.events.extend(digest.events);
        relief.deed += &format!("; {}", digest.deed);
    }
    Some(relief)
}

/// The calls that were set aside earlier add up too. At last they go under a digest, and the model's
/// answers to the user stay.
fn fold_remains(mut survey: Survey, owner: Ref) -> Option<Relief> {
    let (slots, steps) = (&survey.context.slots, &survey.history.steps);
    let is_set_aside =
        |sized: &Sized| matches!(sized.item, Item::Step(at) if slots[at].step.is_set_aside());
    let last = survey.items.iter().rposition(is_set_aside)?;
    for (index, sized) in survey.items.iter_mut().enumerate() {
        let Item::Step(at) = sized.item else { continue };
        if index > last {
            sized.protection.get_or_insert(Protection::Recent);
        } else if steps[at].outline.calls == 0 {
            sized.protection.get_or_insert(Protection::Named);
        }
    }
    survey.limit_named();
    let least = survey.budget.usual_fold / 2 * 3;
    let run = survey
        .unfolded_runs()
        .pop()
        .filter(|run| run.tokens >= least)?;
    safety_net::fold_under_digest(&survey, &run, owner, "as well")
}

/// Each step that would be smaller, and by how much.
fn savings<'a>(survey: &'a Survey) -> impl Iterator<Item = (usize, u32)> + 'a {
    // The notice that stands in for the rest of a result.
    const NOTICE_TOKENS: u32 = 20;
    survey.items.iter().filter_map(move |sized: &Sized| {
        let Item::Step(at) = sized.item else {
            return None;
        };
        let (step, held) = (
            &survey.context.slots[at].step,
            survey.history.steps.get(at)?,
        );
        let is_free =
            matches!(sized.protection, None | Some(Protection::Leaving)) && !step.is_set_aside();
        // The user's own images stay.
        if !is_free || held.outline.user_words.is_some() || held.outline.said.is_none() {
            return None;
        }
        let kept = step.clip_bytes.unwrap_or(u32::MAX);
        let cuts = held.results.iter().map(|result| {
            let cut = result.tokens_cut_by(SET_ASIDE_BYTES);
            cut.saturating_sub(result.tokens_cut_by(kept) + NOTICE_TOKENS)
        });
        let media = step.clip_bytes.map_or(held.media.tokens, |_| 0);
        let output = survey.context.gauge.scale(cuts.sum::<u32>() + media);
        let tokens = output + sized.tokens - survey.lean_tokens(sized);
        (tokens > 0).then_some((at, tokens))
    })
}
