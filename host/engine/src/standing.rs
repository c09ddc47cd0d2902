//! What the user said, the instructions, the plan and the to-do list stay in view through every fold,
//! but not in any amount: a client that repeats them would fill the window with nothing else.

use std::collections::HashSet;

use crate::Digest;
use crate::history::HeldStep;
use crate::journal::Item;
use crate::purpose::{SHORT_MESSAGE_BYTES, Standing, Verb};
use crate::survey::{Protection, Sized, Survey};

/// Up to this size, copies cost too little to matter.
const COPIES_KEPT_TOKENS: u32 = 5000;
const MOST_INSTRUCTIONS: u32 = 40_000;
/// For each of the other kinds. Short messages have their own, so that pasted logs displace no rule.
const MOST_TOKENS: u32 = 16_000;

impl Survey<'_> {
    pub fn keep_standing(&mut self) {
        let steps = &self.history.steps;
        let latest = |kind| (steps.iter()).rposition(|step| step.purpose.standing == Some(kind));
        let (plan, list) = (latest(Standing::Plan), latest(Standing::List));
        let tasks = self.open_task_steps();
        for sized in self.items.iter_mut() {
            let (Item::Step(at), None) = (sized.item, sized.protection) else {
                continue;
            };
            let (held, spared) = (&steps[at], self.context.slots[at].spared);
            let standing = held.purpose.standing;
            let is_named = spared.is_some_and(|spared| {
                spared.is_named && self.context.blocks[&spared.by].parent.is_none()
            });
            sized.protection = if [plan, list].contains(&Some(at)) {
                Some(Protection::Plan)
            } else if standing == Some(Standing::Instructions) {
                Some(Protection::Instructions)
            } else if (held.outline.user_words.is_some() && held.purpose.spoken_bytes > 0)
                || standing == Some(Standing::Answer)
            {
                Some(Protection::UserWords)
            } else if is_named {
                Some(Protection::Named)
            } else {
                tasks.contains(&at).then_some(Protection::Tasks)
            };
        }

        self.limit_instructions();
        let most = self.most_of_a_kind();
        let most_long = if self.budget.keeps_long_messages {
            most / 2
        } else {
            0
        };
        for (is_short, most) in [(true, most), (false, most_long)] {
            self.limit(most, |why, held| {
                why == Protection::UserWords
                    && (held.purpose.spoken_bytes <= SHORT_MESSAGE_BYTES) == is_short
            });
        }
        self.limit(most, |why, _| why == Protection::Tasks);
        self.keep_for_user();
        self.limit_named();
    }

    /// Pinned steps and then unfolded ones, the newest first, in up to half of the window.
    fn keep_for_user(&mut self) {
        let slots = &self.context.slots;
        let mut wanted: Vec<_> = (self.items.iter_mut().rev())
            .filter_map(|sized| match (sized.item, sized.protection) {
                (Item::Step(at), None | Some(Protection::Named)) => Some((&slots[at].step, sized)),
                _ => None,
            })
            .filter(|(step, _)| step.kept_until as usize > slots.len())
            .collect();
        wanted.sort_by_key(|(step, _)| !step.is_pinned_by_user());
        let mut room = self.budget.usable / 2;
        for (_, sized) in wanted {
            if let Some(left) = room.checked_sub(sized.tokens) {
                (room, sized.protection) = (left, Some(Protection::Kept));
            }
        }
    }

    pub fn limit_instructions(&mut self) {
        self.limit((self.budget.usable / 5).min(MOST_INSTRUCTIONS), |why, _| {
            matches!(why, Protection::Instructions | Protection::Tool)
        });
    }

    pub fn limit_named(&mut self) {
        self.limit(self.most_of_a_kind(), |why, _| why == Protection::Named);
    }

    fn most_of_a_kind(&self) -> u32 {
        (self.budget.usable / 10).min(MOST_TOKENS)
    }

    /// Lets those over the budget be folded: first the ones that a later copy replaces, then the oldest.
    fn limit(&mut self, most: u32, counts: impl Fn(Protection, &HeldStep) -> bool) {
        let counted = |sized: &Sized| match (sized.item, sized.protection?) {
            (Item::Step(at), why) => {
                let tokens = self.lean_tokens(sized);
                let held = &**self.history.steps.get(at)?;
                counts(why, held).then_some((held, why, tokens))
            }
            _ => None,
        };
        let sizes = self.items.iter().filter_map(counted).map(|it| it.2);
        if sizes.sum::<u32>() <= most.min(COPIES_KEPT_TOKENS) {
            return;
        }
        let (mut seen, mut kept, mut over) = (HashSet::new(), 0, Vec::new());
        for (index, sized) in self.items.iter().enumerate().rev() {
            let Some((held, why, tokens)) = counted(sized) else {
                continue;
            };
            let is_newest_instruction =
                kept == 0 && matches!(why, Protection::Instructions | Protection::Tool);
            if seen.insert(held.edition()) && (kept + tokens <= most || is_newest_instruction) {
                kept += tokens;
            } else {
                over.push(index);
            }
        }
        for index in over {
            self.items[index].protection = None;
        }
    }

    /// Where a list is changed an entry at a time: the steps that made it, and each entry's last
    /// change. A list whose entries are all closed is over.
    fn open_task_steps(&self) -> Vec<usize> {
        let (mut open, mut changes) = (0_u32, Vec::<(usize, &str)>::new());
        for (at, step) in self.history.steps.iter().enumerate() {
            for act in &step.purpose.acts {
                match act.verb {
                    Verb::AddTask => open += 1,
                    Verb::CloseTask => open = open.saturating_sub(1),
                    Verb::UpdateTask => {}
                    _ => continue,
                }
                changes.retain(|&(_, task)| task.is_empty() || task != &*act.subject);
                changes.push((at, &act.subject));
                if open == 0 {
                    changes.clear();
                }
            }
        }
        changes.into_iter().map(|(at, _)| at).collect()
    }
}

impl HeldStep {
    /// The same for a step and one that replaces it. A skill that is loaded again replaces the
    /// earlier one, even if its text has changed.
    fn edition(&self) -> Digest {
        let has_words = self.outline.user_words.is_some();
        if self.outline.calls > 0 && !has_words && self.purpose.standing != Some(Standing::Answer) {
            self.asked
        } else {
            self.outline.identity
        }
    }
}
