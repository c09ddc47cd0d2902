//! A recap's index: the files and commands under it, each with the ref to open. It holds whatever the
//! summary says.

use crate::journal::Item;
use crate::purpose::{Act, Verb};
use crate::survey::{Run, Survey};
use crate::{Ref, opening_of, tokens};

const MOST_TOKENS: u32 = 300;
const SUBJECT_CHARACTERS: usize = 48;
const HEADINGS: [&str; 3] = ["Edited", "Read", "Ran"];

impl Survey<'_> {
    /// Each line has an even share of the room that is left, and lists the latest first.
    pub fn index(&self, run: &Run) -> String {
        let steps = self.steps_under(run);
        let mut room = (run.tokens / 20).min(MOST_TOKENS);
        let (mut index, mut listed) = (String::new(), Vec::new());
        for (line, heading) in HEADINGS.into_iter().enumerate() {
            let acts = steps.iter().rev().flat_map(|&at| {
                let acts = self.history.steps[at].purpose.acts.iter().rev();
                acts.map(move |act| (act, self.context.slots[at].step.name))
            });
            let mut share = room / (HEADINGS.len() - line) as u32;
            let mut entries = Vec::new();
            for (act, step) in acts.filter(|(act, _)| line_of(act) == Some(line)) {
                if listed.contains(&&act.subject) {
                    continue;
                }
                let entry = entry(act, step);
                let size = tokens::in_text(&entry);
                if size > share {
                    break;
                }
                (share, room) = (share - size, room - size);
                listed.push(&act.subject);
                entries.push(entry);
            }
            if !entries.is_empty() {
                index += &format!("\n{heading}: {}", entries.join(", "));
            }
        }
        index
    }

    /// Those under its blocks too, in order.
    fn steps_under(&self, run: &Run) -> Vec<usize> {
        let folded: Vec<Item> = (self.foldable(run.items.clone()).map(|it| it.item)).collect();
        let tops = self.context.tops();
        let merged: Vec<_> = self.blocks_in(run).map(|block| block.id).collect();
        let slots = self.context.slots.iter().enumerate();
        let under =
            slots.filter(|(_, slot)| slot.block.is_some_and(|it| merged.contains(&tops[&it])));
        let direct = folded.into_iter().filter_map(|item| match item {
            Item::Step(at) => Some(at),
            Item::Recap(_) => None,
        });
        let mut steps: Vec<usize> = under.map(|(at, _)| at).chain(direct).collect();
        steps.retain(|&at| at < self.history.steps.len());
        steps.sort_unstable();
        steps
    }
}

fn line_of(act: &Act) -> Option<usize> {
    match act.verb {
        Verb::Edit | Verb::Write => Some(0),
        Verb::ReadWhole | Verb::ReadPart => Some(1),
        Verb::Run => Some(2),
        Verb::AddTask | Verb::UpdateTask | Verb::CloseTask => None,
    }
}

fn entry(act: &Act, step: Ref) -> String {
    let subject = act.plain_subject();
    if act.verb == Verb::Run {
        return format!("`{}` {step}", opening_of(&subject, SUBJECT_CHARACTERS));
    }
    // A path's last two names tell it from others well enough.
    let folder = subject.rmatch_indices(['/', '\\']).nth(1);
    format!("{} {step}", &subject[folder.map_or(0, |(at, _)| at + 1)..])
}
