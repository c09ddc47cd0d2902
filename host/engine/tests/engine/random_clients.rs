//! Whole conversations under random edits, rewinds, forks, folds and cut replies.

use std::collections::{BTreeSet, HashMap, HashSet};

use fastrand::Rng;
use pleat_engine::journal::{Event, Item, Kind};
use pleat_engine::tools::Archive;
use pleat_engine::{Cause, Digest, Message, Part, Role, ShowMarkers};
use serde_json::json;

use crate::driver::{CallIds, Chat, Output, Seen, text_message};

struct World {
    rng: Rng,
    chats: Vec<Chat>,
    edits: u64,
    edits_that_lost_folds: u64,
    serial: u32,
    /// The text of the reply in which each summary was written.
    replies: HashMap<String, String>,
}

/// The messages of each step.
fn steps(chat: &Chat) -> Vec<std::ops::Range<usize>> {
    let steps = chat.history().0.steps;
    let messages = steps.iter().map(|step| {
        let start = step.first_span().start as usize;
        start..start + step.message_count()
    });
    messages.collect()
}

fn summaries(chat: &Chat) -> BTreeSet<String> {
    let blocks = chat.begin().0.context().blocks.clone().into_values();
    blocks.map(|live| live.block.summary.to_string()).collect()
}

fn parts_mut(chat: &mut Chat) -> impl Iterator<Item = &mut Part> {
    chat.messages
        .iter_mut()
        .flat_map(|message| &mut message.parts)
}

impl World {
    fn unique(&mut self, what: &str) -> String {
        self.serial += 1;
        format!("{what} {}.", self.serial)
    }

    /// Half of all texts repeat, as "continue" does.
    fn words(&mut self, what: &str) -> String {
        if self.rng.bool() {
            self.unique(what)
        } else {
            what.into()
        }
    }

    fn fold_of(&mut self, seen: &Seen) -> Output {
        let items = seen.context.items();
        let mut end = || match items[self.rng.usize(..items.len())] {
            Item::Step(at) => seen.context.slots[at].step.name.to_string(),
            Item::Recap(block) => block.to_string(),
        };
        let (start, end) = (end(), end());
        Output::compress(&start, &end, &self.unique("Summary"))
    }

    fn output(&mut self, seen: &Seen) -> Output {
        match self.rng.u8(0..20) {
            0..4 => self.fold_of(seen),
            4 => self.fold_of(seen).call("bash", json!({})),
            5 => Output::say("Let me see.").call("search_context", json!({"query": "output"})),
            6 => Output::default().call("decompress", json!({"blockId": "b1"})),
            7 => Output::say(&self.words("Half of")).broken_off(),
            8 if self.rng.u8(0..4) == 0 => Output::refuse(Cause::Overflow(None)),
            8..12 => Output::say(&self.words("Done")),
            12 => Output::work().call("bash", json!({"command": "ls"})),
            13 => Output::work().with(Part::Reasoning("Hmm.".into())),
            _ => Output::work(),
        }
    }

    fn request(&mut self, chat: &mut Chat) {
        if chat
            .messages
            .last()
            .is_none_or(|last| last.role == Role::Assistant)
        {
            chat.user(&self.words("Continue"));
        }
        self.check(chat, &chat.peek());
        let before = summaries(chat);
        let served = chat.ask(|seen| self.output(seen));
        let made: BTreeSet<String> = (chat.context.blocks.values())
            .map(|live| live.block.summary.to_string())
            .collect();
        for summary in made.difference(&before) {
            self.replies.insert(summary.clone(), served.text.clone());
        }
        if !served.failed && !served.last().plan.is_original {
            assert_eq!(summaries(chat), made, "the next request has every fold");
            assert_eq!(chat.transcript().folded_len(), chat.context.items().len());
        }
        assert_refs_are_unique(chat);
    }

    /// What clients do by themselves, which no fold may suffer from.
    fn harmless_edit(&mut self, chat: &mut Chat) {
        let (before, steps) = (summaries(chat), steps(chat));
        let at = steps[self.rng.usize(..steps.len())].start;
        let edit = self.rng.u8(0..8);
        println!("harmless edit {edit} at message {at}");
        match edit {
            0 => parts_mut(chat).for_each(|part| match part {
                Part::Result(result) if self.rng.bool() => result.text.truncate(600),
                Part::Call(call) => call.arguments.push(' '),
                _ => {}
            }),
            1 => chat.messages.iter_mut().for_each(|message| {
                message
                    .parts
                    .retain(|part| !matches!(part, Part::Reasoning(_)));
            }),
            2 => (chat.messages.iter_mut())
                .filter(|message| message.role == Role::Tool)
                .for_each(|message| message.parts.reverse()),
            3 if chat.messages[at].role == Role::User => {
                let reminder = Part::Reminder(self.unique("Reminder"));
                chat.messages[at].parts.push(reminder);
            }
            4 => chat
                .messages
                .insert(at, text_message(Role::System, "Be brief.")),
            5 => chat.messages.retain(|message| message.role != Role::System),
            6 => {
                let (asked, told) = (self.unique("Files"), self.unique("Ok"));
                let pair = [(Role::User, asked), (Role::Assistant, told)];
                let pair = pair.map(|(role, text)| text_message(role, &text));
                chat.messages.splice(at..at, pair);
            }
            _ => {}
        }
        // With neither ids nor markers, a reply that other chats have too may not be found again.
        let is_told_apart =
            chat.call_ids == CallIds::Random || chat.policy.markers == ShowMarkers::Always;
        let after = summaries(chat);
        assert!(
            after == before || !is_told_apart,
            "{after:?} for {before:?}"
        );
        self.edits += 1;
        self.edits_that_lost_folds += u64::from(after != before);
    }

    fn harmful_edit(&mut self, chat: &mut Chat) {
        let steps = steps(chat);
        let (a, b) = (self.rng.usize(..steps.len()), self.rng.usize(..steps.len()));
        let (start, end) = (steps[a.min(b)].start, steps[a.max(b)].start);
        let words = text_message(Role::User, &self.unique("Instead"));
        let edit = self.rng.u8(0..5);
        println!("harmful edit {edit} of messages {start}..{end}");
        match edit {
            0 => chat.messages.truncate(end.max(1)),
            1 => chat.messages.truncate(steps[steps.len() - 1].start.max(1)),
            2 => drop(chat.messages.drain(start..end)),
            3 => drop(chat.messages.splice(..start, [words])),
            _ if chat.messages[start].role == Role::User => chat.messages[start] = words,
            _ => {}
        }
    }

    fn check(&self, chat: &Chat, seen: &Seen) {
        let (context, steps, shown) = (&seen.context, steps(chat), seen.text());
        assert_eq!(context.slots.len(), steps.len());
        for (slot, messages) in context.slots.iter().zip(steps) {
            let messages = &chat.messages[messages];
            let kind = match messages[0].role {
                Role::System => Kind::System,
                Role::Assistant => Kind::Assistant,
                Role::User | Role::Tool => Kind::User,
            };
            assert_eq!(slot.step.kind(), kind);
            let journalled: HashSet<Digest> = slot.step.parts().into_iter().collect();
            for part in clients_own(messages) {
                let is_users_text = kind == Kind::User && matches!(part, Part::Text(_));
                if slot.block.is_none() || is_users_text {
                    assert!(
                        journalled.contains(&part.digest()),
                        "{part:?} is not journalled"
                    );
                }
                let text = part.searchable_text();
                let opening = text.lines().next().unwrap_or_default();
                assert!(
                    slot.block.is_some() || shown.contains(opening),
                    "{opening} is lost"
                );
            }
        }
        for live in context.blocks.values() {
            let summary = &*live.block.summary;
            assert!(live.parent.is_some() || shown.contains(summary));
        }
        // A summary is of its own chat's results, in whatever form the client now holds them.
        for (slot, messages) in chat.begin().0.context().slots.iter().zip(self::steps(chat)) {
            let folded = || Archive::parts(&*chat.journal, &slot.step.parts()).unwrap();
            let held = chat.messages[messages]
                .iter()
                .flat_map(|message| &message.parts);
            assert!(slot.block.is_none() || outputs(&folded()) == outputs(held));
        }
    }
}

/// The first line of each tool result, which no other has.
fn outputs<'a>(parts: impl IntoIterator<Item = &'a Part>) -> BTreeSet<&'a str> {
    let first_line = |part: &'a Part| match part {
        Part::Result(result) => result.text.lines().next(),
        _ => None,
    };
    parts.into_iter().filter_map(first_line).collect()
}

/// The parts that the model did not write.
fn clients_own(messages: &[Message]) -> impl Iterator<Item = &Part> {
    let own = messages
        .iter()
        .filter(|message| message.role != Role::Assistant);
    own.flat_map(|message| &message.parts)
}

fn assert_refs_are_unique(chat: &Chat) {
    let mut given = Vec::new();
    for (event, _) in chat.journal.path(chat.node) {
        match event {
            Event::Message { step, .. } => given.push(step),
            // Each round of a reply begins under its name.
            Event::RoundBegin { step } if given.last() != Some(&step) => given.push(step),
            _ => {}
        }
    }
    assert!(given.is_sorted_by(|a, b| a < b), "{given:?}");
}

#[test]
fn every_request_gets_a_true_view_whatever_the_client_did() {
    let seeds = std::env::var("PLEAT_SEEDS").map_or(30, |seeds| seeds.parse().unwrap());
    let (mut folds, mut edits, mut losses) = (0, 0, 0);
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut chat = Chat::new();
        chat.call_ids = [CallIds::Random, CallIds::Counting, CallIds::Absent][seed as usize % 3];
        chat.request.binds_reasoning = seed % 2 == 0;
        chat.policy.markers =
            [ShowMarkers::Auto, ShowMarkers::Always, ShowMarkers::Never][seed as usize / 3 % 3];
        chat.output_bytes = 800;
        chat.policy.min_fold_tokens = Some(1000);
        chat.journal.checks_replay.set(true);
        let mut world = World {
            rng: Rng::with_seed(seed),
            chats: vec![chat.clone(), chat],
            edits: 0,
            edits_that_lost_folds: 0,
            serial: 0,
            replies: HashMap::new(),
        };
        for _ in 0..70 {
            let mut chat = world
                .chats
                .swap_remove(world.rng.usize(..world.chats.len()));
            match world.rng.u8(0..14) {
                0 if world.chats.len() < 3 => world.chats.push(chat.clone()),
                1 => world.harmful_edit(&mut chat),
                2..5 => world.harmless_edit(&mut chat),
                _ => {}
            }
            world.request(&mut chat);
            world.chats.push(chat);
        }
        folds += world.replies.len() as u64;
        (edits, losses) = (edits + world.edits, losses + world.edits_that_lost_folds);
    }
    assert!(
        losses * 100 < edits,
        "{losses} of {edits} edits lost a fold"
    );
    assert!(folds > 5 * seeds, "only {folds} folds were made");
}
