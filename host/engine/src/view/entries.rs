//! Puts entries in a row so that roles follow each other as upstreams demand.

use std::sync::Arc;

use super::{Content, Entry, PlacedResult};
use crate::journal::Kind;
use crate::{Role, prompt};

/// The results of one round's calls to pleat's tools.
#[derive(Default)]
pub(super) struct Owed {
    pub results: Vec<PlacedResult>,
    /// Where they cannot be results, they are user text.
    pub notes: Vec<Arc<str>>,
}

impl Owed {
    /// Takes the results whose calls came before that of the client's next result, and counts the
    /// others' places from after that. Some servers pair results with calls by their order.
    pub fn before_next_result(&mut self) -> Vec<PlacedResult> {
        let places = (0..).zip(&self.results);
        let count = places.take_while(|(at, it)| it.position <= *at).count();
        let taken = self.results.drain(..count).collect();
        for later in &mut self.results {
            later.position = later.position.saturating_sub(count as u32 + 1);
        }
        taken
    }
}

/// What stood around a system entry in the client's history. Some upstreams take one only between a
/// user's turn and a reply, so it keeps such neighbours wherever a fold leaves it.
#[derive(Clone, Copy)]
pub(super) struct Neighbours {
    pub follows_user: bool,
    /// That turn was the user's own words. For some upstreams, a tool result will not do.
    pub follows_prompt: bool,
    /// Or nothing follows it.
    pub precedes_reply: bool,
    /// It changes a setting, and the client kept it apart from the last entry that did.
    pub stands_apart: bool,
}

#[derive(Default)]
pub(super) struct Entries {
    pub list: Vec<Entry>,
    /// How many system entries at the end of `list` must have a reply next.
    awaiting_reply: usize,
    /// One of the system entries at the end of `list` changes a setting.
    ends_in_setting: bool,
}

impl Entries {
    pub fn push(&mut self, content: Content) -> &mut Entry {
        if content.role() == Role::User && self.awaiting_reply > 0 {
            self.acknowledge();
        }
        (self.awaiting_reply, self.ends_in_setting) = (0, false);
        self.list.push_mut(Entry::new(content))
    }

    pub fn push_system(&mut self, content: Content, neighbours: Neighbours, is_setting: bool) {
        if neighbours.stands_apart && self.ends_in_setting {
            self.acknowledge();
        }
        let last = self
            .list
            .iter()
            .rfind(|entry| entry.content.role() != Role::System);
        let is_after_results = last.is_some_and(Entry::holds_results);
        let lacks_user = neighbours.follows_user && !last.is_some_and(Entry::takes_notes);
        if neighbours.follows_prompt && is_after_results {
            self.acknowledge();
        }
        if lacks_user || (neighbours.follows_prompt && is_after_results) {
            self.note(prompt::BEFORE_RECAP.into());
        }
        self.list.push(Entry::new(content));
        self.ends_in_setting |= is_setting;
        if neighbours.precedes_reply || self.awaiting_reply > 0 {
            self.awaiting_reply += 1;
        }
    }

    /// The user's turn that a reply would answer, if the entries end in one.
    pub fn open_turn(&mut self) -> Option<&mut Entry> {
        let spoken = self.list.len() - self.awaiting_reply;
        self.list[..spoken]
            .last_mut()
            .filter(|entry| entry.takes_notes())
    }

    /// Adds user text without ever putting two user messages in a row.
    pub fn note(&mut self, text: Arc<str>) {
        match self.open_turn() {
            Some(entry) => entry.notes.push(text),
            None => drop(self.push(Content::Text {
                role: Role::User,
                text,
            })),
        }
    }

    /// Stands in for folded steps between two that stay, if the same side would speak twice.
    pub fn bridge(&mut self, next: Kind) {
        let last = (self.list.iter()).rfind(|entry| entry.content.role() != Role::System);
        match (last.map(Entry::takes_notes), next) {
            (Some(true), Kind::User) => drop(self.push(Content::Text {
                role: Role::Assistant,
                text: prompt::FOLDED_REPLY.into(),
            })),
            (Some(false), Kind::Assistant) => self.note(prompt::BEFORE_RECAP.into()),
            _ => {}
        }
    }

    pub fn acknowledge(&mut self) {
        self.push(Content::Text {
            role: Role::Assistant,
            text: prompt::ACKNOWLEDGEMENT.into(),
        });
    }

    pub fn answer(&mut self, owed: Owed) {
        if !owed.results.is_empty() {
            self.push(Content::Answers(owed.results));
        }
        owed.notes.into_iter().for_each(|note| self.note(note));
    }
}
