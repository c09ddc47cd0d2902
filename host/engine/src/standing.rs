//! Instructions and skills stay in view through every fold, but not in any amount: a client that
//! repeats them would fill the window with nothing else.

use std::collections::HashSet;

use crate::journal::Item;
use crate::survey::{Protection, Sized, Survey};

/// Up to this size, copies cost too little to matter.
const COPIES_KEPT_TOKENS: u32 = 5000;
const MOST_TOKENS: u32 = 40_000;

impl Survey<'_> {
    /// Lets those over the budget be folded: first the ones that a later copy replaces, then the oldest.
    pub fn limit_standing(&mut self) {
        let is_standing = |sized: &Sized| {
            matches!(
                sized.protection,
                Some(Protection::Instructions | Protection::Tool)
            )
        };
        let most = (self.budget.usable / 5).min(MOST_TOKENS);
        let standing = self.items.iter().filter(|sized| is_standing(sized));
        if standing.map(|sized| sized.tokens).sum::<u32>() <= most.min(COPIES_KEPT_TOKENS) {
            return;
        }
        let (mut seen, mut kept) = (HashSet::new(), 0);
        for sized in self
            .items
            .iter_mut()
            .rev()
            .filter(|sized| is_standing(sized))
        {
            let Item::Step(at) = sized.item else { continue };
            let held = &self.history.steps[at];
            // A skill that is loaded again replaces the earlier one, even if its text has changed.
            let is_latest = seen.insert(if held.outline.calls > 0 {
                held.asked
            } else {
                held.outline.identity
            });
            let is_newest = kept == 0;
            kept += if is_latest { sized.tokens } else { 0 };
            if !is_latest || (kept > most && !is_newest) {
                sized.protection = None;
            }
        }
    }
}
