//! Which files are in hand. An edit quotes its file, so losing sight of one costs a second read.

use std::collections::HashMap;

use crate::History;
use crate::journal::Item;
use crate::purpose::{Act, Verb};
use crate::survey::{Protection, Survey};

// These were chosen on recorded conversations. docs/savings.md says how.
const HALF_LIFE_STEPS: usize = 40;
/// An edit that comes later than this after a look at its file is made from memory.
const FRESH_STEPS: usize = 4;
/// The warmth that a thousand tokens must have to earn their room.
const LEAST_WORTH: f64 = 0.3;
/// The edits to come that are spread over the files lately seen, as so many steps of them.
const STEPS_AHEAD: f64 = 50.0;
/// That of the file that was edited last: enough for a view of 10,000 tokens.
const IN_HAND: f64 = 10.0 * LEAST_WORTH;

/// For each file, how likely it is to be edited soon without being read first.
pub(crate) struct Warmth<'a> {
    files: HashMap<&'a str, f64>,
    /// Earlier ones count for nothing.
    pub first_step: usize,
}

#[derive(Default)]
struct Use {
    seen_at: Option<usize>,
    /// One if it was touched just now.
    recency: f64,
    edits_from_memory: f64,
}

impl<'a> Warmth<'a> {
    /// A file is warm if it was the last to be edited, was edited from memory, or was lately seen by
    /// a model that edits so. A model that reads before each edit needs little kept.
    pub fn of(history: &'a History) -> Self {
        let steps = &history.steps;
        let first_step = steps.len().saturating_sub(6 * HALF_LIFE_STEPS);
        let (mut uses, mut span, mut last_edited) = (HashMap::<&str, Use>::new(), 0.0, None);
        for (at, step) in steps.iter().enumerate().skip(first_step) {
            let recency = 0.5_f64.powf((steps.len() - at) as f64 / HALF_LIFE_STEPS as f64);
            span += recency;
            let acts = &step.purpose.acts;
            let edits = acts.iter().filter(|act| act.verb == Verb::Edit).count();
            for (act, file) in acts
                .iter()
                .flat_map(|act| act.files().map(move |it| (act, it)))
            {
                let used = uses.entry(file).or_default();
                used.recency = recency;
                if act.verb != Verb::Edit {
                    used.seen_at = Some(at);
                    continue;
                }
                last_edited = Some(file);
                if used.seen_at.is_none_or(|seen| at - seen > FRESH_STEPS) {
                    // One second read would serve all the edits of a step.
                    used.edits_from_memory += recency / edits as f64;
                }
            }
        }
        let sum = |of: fn(&Use) -> f64| uses.values().map(of).sum::<f64>();
        let ahead = STEPS_AHEAD * sum(|it| it.edits_from_memory) / span;
        // A few files share them no less than ten would: most edits go to files not yet seen.
        let share = ahead / sum(|it| it.recency).max(10.0);
        let warmth = |(&file, used): (&&'a str, &Use)| {
            let warmth = used.edits_from_memory + share * used.recency;
            let least = if last_edited == Some(file) {
                IN_HAND
            } else {
                0.0
            };
            (file, warmth.max(least))
        };
        let files = uses.iter().map(warmth).collect();
        Self { files, first_step }
    }

    pub fn of_file(&self, file: &str) -> f64 {
        self.files.get(file).copied().unwrap_or(0.0)
    }

    pub fn of_act(&self, act: &Act) -> f64 {
        act.files().map(|it| self.of_file(it)).fold(0.0, f64::max)
    }

    /// How well a view of this size earns its room. None if it does not.
    pub fn worth(warmth: f64, tokens: u32) -> Option<f64> {
        // The smallest passages would otherwise crowd out those that hold more lines.
        const LEAST_TOKENS: u32 = 300;
        let worth = 1000.0 * warmth / f64::from(tokens.max(LEAST_TOKENS));
        (worth >= LEAST_WORTH).then_some(worth)
    }
}

impl Survey<'_> {
    /// Keeps whole steps that show the files in hand. This is for what pleat does by itself, when no
    /// tool's result can carry their text.
    pub fn keep_working_set(&mut self) {
        let warmth = Warmth::of(self.history);
        let mut whole_views: HashMap<&str, u32> = HashMap::new();
        let mut candidates = Vec::new();
        for (index, sized) in self.items.iter().enumerate().rev() {
            let Item::Step(at) = sized.item else { continue };
            let held = self.history.steps.get(at);
            let Some(held) = held.filter(|_| !self.context.slots[at].step.is_set_aside()) else {
                continue;
            };
            let (tokens, mut warm) = (self.lean_tokens(sized), 0.0);
            for act in held
                .purpose
                .acts
                .iter()
                .filter(|act| act.verb != Verb::Edit)
            {
                // A far smaller result is an error, or says only that the file has not changed.
                if (whole_views.get(&*act.subject)).is_none_or(|&later| later < tokens / 2) {
                    warm += warmth.of_act(act);
                }
                if matches!(act.verb, Verb::ReadWhole | Verb::Write) {
                    whole_views.entry(&act.subject).or_insert(tokens);
                }
            }
            let worth = Warmth::worth(warm, tokens).filter(|_| sized.protection.is_none());
            candidates.extend(worth.map(|worth| (worth, index, tokens)));
        }
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut room = self.budget.working_set;
        for (_, index, tokens) in candidates {
            if let Some(left) = room.checked_sub(tokens) {
                room = left;
                self.items[index].protection = Some(Protection::WorkingSet);
            }
        }
    }
}
