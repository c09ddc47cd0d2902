//! Making a block from a run of the live view, and checking the view that it leaves.

use std::ops::Range;
use std::sync::Arc;

use crate::Ref;
use crate::journal::{Block, Item, Kind};
use crate::survey::{Protection, Run, Sized, Survey};

/// Why a block would leave an invalid view.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Flaw {
    #[error("its summary would not be shown")]
    NoRecap,
    #[error("nothing would be left to answer")]
    NothingFollows,
    #[error("it would hide a protected step")]
    HidesProtected,
    #[error("it overlaps another block")]
    Overlaps,
}

impl Survey<'_> {
    /// The block that folds `run`, once the view that it would leave has been checked.
    pub fn make_block(&self, run: &Run, summary: Summary, owner: Ref) -> Result<Arc<Block>, Flaw> {
        let (mut steps, mut children, mut tier) = (Vec::<Range<u32>>::new(), Vec::new(), 1);
        for sized in self.foldable(run.items.clone()) {
            match (sized.item, steps.last_mut()) {
                (Item::Step(at), Some(last)) if last.end == at as u32 => last.end += 1,
                (Item::Step(at), _) => steps.push(at as u32..at as u32 + 1),
                (Item::Recap(id), _) => {
                    children.push(id);
                    tier = tier.max(self.context.blocks[&id].block.tier + 1);
                }
            }
        }
        // A summary that is only rewritten stands for no more than before.
        let mut source_tokens = run.tokens;
        if let ([], [only]) = (&steps[..], &children[..]) {
            let earlier = &self.context.blocks[only].block;
            (tier, source_tokens) = (earlier.tier, earlier.source_tokens);
        }
        let (mut spared, mut named, mut joining) = (Vec::new(), Vec::new(), Vec::new());
        for (index, sized) in self.items.iter().enumerate() {
            let (Item::Step(at), Some(why)) = (sized.item, sized.protection) else {
                continue;
            };
            let (at, is_inside) = (at as u32, run.items.contains(&index));
            match (why, self.spared(sized)) {
                (Protection::Leaving, Some(earlier)) => joining.push((at, earlier.by)),
                (Protection::Named, earlier)
                    if is_inside || earlier.is_some_and(|it| !it.is_named) =>
                {
                    spared.push(at);
                    named.push(at);
                }
                (
                    Protection::Opening
                    | Protection::LatestUserMessage
                    | Protection::Pinned
                    | Protection::Rewritten
                    | Protection::Kept
                    | Protection::Recent,
                    _,
                ) => {}
                (_, None) if is_inside => spared.push(at),
                _ => {}
            }
        }
        let is_user_step = |sized: &Sized| matches!(sized.item, Item::Step(at) if self.context.slots[at].step.kind() == Kind::User);
        let follows = |(index, sized): (usize, &Sized)| {
            let is_lasting = match sized.protection {
                Some(Protection::Leaving) => false,
                protection => index >= run.items.end || protection.is_some(),
            };
            is_user_step(sized) && is_lasting
        };
        let block = Arc::new(Block {
            id: self.context.next_block(),
            tier,
            topic: summary.topic,
            summary: summary.text.into(),
            steps,
            children,
            source_tokens,
            owner,
            stamp: 0,
            mechanical: summary.mechanical,
            in_final_turn: !self
                .items
                .iter()
                .enumerate()
                .skip(run.items.start)
                .any(follows),
            index: self.index(run),
            spared,
            named,
            joining,
        });
        self.check(&block).map(|()| block)
    }

    /// A saved block is applied to every later request, so a bad one would end the conversation.
    fn check(&self, block: &Arc<Block>) -> Result<(), Flaw> {
        let mut folded = self.context.clone();
        folded.fold(block, 0);
        let after = folded.items();
        let recap = after
            .iter()
            .position(|&item| item == Item::Recap(block.id))
            .ok_or(Flaw::NoRecap)?;
        let (before, behind) = (&after[..recap], &after[recap + 1..]);
        if behind.is_empty() {
            return Err(Flaw::NothingFollows);
        }

        let mut staying = before.iter().chain(behind).peekable();
        let mut gone = 0;
        for sized in self
            .items
            .iter()
            .filter(|sized| staying.next_if_eq(&&sized.item).is_none())
        {
            // A step whose calls and results do not pair up among themselves is protected.
            if sized
                .protection
                .is_some_and(|why| why != Protection::Leaving)
            {
                return Err(Flaw::HidesProtected);
            }
            gone += 1;
        }
        let covered = block.children.len() + block.hidden().count();
        if staying.next().is_some() || gone != covered {
            return Err(Flaw::Overlaps);
        }
        Ok(())
    }
}

pub(crate) struct Summary {
    pub topic: String,
    pub text: String,
    pub mechanical: bool,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::{Context, Event, Reducer};
    use crate::policy::Budget;
    use crate::{BlockId, History, Message, Part, Parts, Policy, Request, Role};

    /// Judges a block over `steps` of nine that alternate, of which the third and fourth are folded.
    fn judge(steps: Range<u32>) -> Result<(), Flaw> {
        let mut history = History::default();
        let message = |at: u32| Message {
            span: at..at + 1,
            role: [Role::User, Role::Assistant][at as usize % 2],
            parts: vec![Part::Text(format!("message {at}"))],
            joins_previous: false,
            pinned: false,
            wants_only_results: false,
            cache_markers: Vec::new(),
        };
        history.extend((0..9).map(message), &mut Parts::new());
        let mut fold = Reducer::<Context>::default();
        for (step, held) in (1..).map(Ref).zip(&history.steps) {
            fold.apply(
                &Event::Message {
                    step,
                    at: None,
                    outline: held.outline.clone(),
                },
                0,
            );
        }
        let block = |id, steps| {
            Arc::new(Block {
                id: BlockId(id),
                tier: 1,
                topic: String::new(),
                summary: "Done.".into(),
                steps: vec![steps],
                children: Vec::new(),
                source_tokens: 0,
                owner: Ref(10),
                stamp: 0,
                mechanical: false,
                in_final_turn: false,
                index: String::new(),
                spared: Vec::new(),
                named: Vec::new(),
                joining: Vec::new(),
            })
        };
        fold.apply(&Event::Compaction(block(1, 2..4)), 0);
        let policy = Policy {
            recent_tokens: Some(0),
            ..Policy::default()
        };
        let request = Request::default();
        let context = fold.sink();
        let budget = Budget::new(
            &policy,
            policy.prices,
            &request,
            context,
            context.gauge,
            None,
        );
        Survey::new(context, &history, &policy, budget, 0).check(&block(2, steps))
    }

    #[test]
    fn a_block_that_would_spoil_the_view_is_not_made() {
        assert_eq!(judge(4..8), Ok(()));
        assert_eq!(judge(0..2), Err(Flaw::HidesProtected));
        assert_eq!(judge(3..6), Err(Flaw::Overlaps));
        assert_eq!(judge(2..4), Err(Flaw::NoRecap));
        assert_eq!(judge(4..9), Err(Flaw::NothingFollows));
    }
}
