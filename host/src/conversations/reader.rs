//! One conversation, replayed.

use std::collections::{BTreeMap, HashMap};

use pleat_engine::journal::{Context, Event, Reducer, Transcript};
use pleat_engine::{BlockId, Digest, Part, Ref};
use serde::Serialize;

use super::Error;
use super::overview::Course;
use super::spans::{Span, spans};
use crate::journal::Unfinished;
use crate::store::{Conversation, Store};

pub struct Reader<'a> {
    pub(super) store: &'a Store,
    pub conversation: Conversation,
    pub(super) transcript: Transcript,
    pub(super) context: Context,
    /// As it was where this fork began.
    pub(super) inherited: Context,
    pub(super) spans: BTreeMap<BlockId, Span>,
    pub(super) course: Course,
    /// Changes with each node and each control.
    pub(super) edition: Digest,
    /// The reply that is being relayed.
    pub(super) streaming: Option<Ref>,
    /// What there is of its present round, and summaries that no request has used yet.
    pub(super) unstored: HashMap<Digest, Part>,
}

/// The same number, as each sink has it.
#[derive(Serialize)]
pub struct Lengths {
    folded_length: usize,
    live_length: usize,
}

impl<'a> Reader<'a> {
    /// `unfinished` must have been taken before `conversation` was read. A round that has ended
    /// since is then in the store, and has moved the head past it.
    pub fn open(
        store: &'a Store,
        conversation: Conversation,
        unfinished: Vec<Unfinished>,
    ) -> Result<Self, Error> {
        let (mut transcript, mut context) = <(Reducer<Transcript>, Reducer<Context>)>::default();
        let mut course = Course::default();
        let mut inherited = None;
        for node in store.path(conversation.head, |_| false)? {
            let is_own = node.conversation == conversation.id;
            if is_own {
                inherited.get_or_insert_with(|| context.sink().clone());
            }
            for event in &node.events {
                transcript.apply(event, node.time);
                context.apply(event, node.time);
            }
            course.follow(&node.events, node.bill, node.time, is_own);
        }

        // They are shown as they will be at the next request.
        let controls = store.controls(&conversation.id)?;
        let mut unstored = HashMap::new();
        for control in &controls {
            for event in control.events(context.sink()) {
                transcript.apply(&event, conversation.updated);
                context.apply(&event, conversation.updated);
                if let Event::Rewrite { block, .. } = event {
                    let summary = context.sink().blocks[&block].block.as_part();
                    unstored.insert(summary.digest(), summary);
                }
            }
        }
        let controls = serde_json::to_vec(&controls).expect("controls have only string keys");
        let edition = Digest::of(&[&conversation.head.0, &controls]);

        let mut apply = |event: &Event, time| {
            transcript.apply(event, time);
            context.apply(event, time);
        };
        let mut unfinished = unfinished.into_iter();
        let reply = unfinished.find(|reply| reply.after == conversation.head);
        let streaming = reply.as_ref().map(|reply| reply.reply);
        let mut time = conversation.updated;
        if let Some(reply) = reply {
            time = time.max(reply.time);
            apply(&Event::RoundBegin { step: reply.reply }, time);
            let parts = [Part::Reasoning(reply.reasoning), Part::Text(reply.text)];
            for part in parts {
                if !part.searchable_text().is_empty() {
                    let (digest, tokens) = (part.digest(), part.tokens());
                    apply(
                        &Event::Content {
                            part: digest,
                            tokens,
                        },
                        time,
                    );
                    unstored.insert(digest, part);
                }
            }
        }

        let (transcript, context) = (transcript.finish(time), context.finish(time));
        Ok(Self {
            spans: spans(&transcript, &context),
            store,
            conversation,
            transcript,
            context,
            inherited: inherited.unwrap_or_default(),
            course,
            edition,
            streaming,
            unstored,
        })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The size of the last request, as the upstream counted it.
    pub fn context_tokens(&self) -> u32 {
        (self.course.requests.last()).map_or(0, |request| request.context_tokens)
    }

    pub(super) fn lengths(&self) -> Lengths {
        Lengths {
            folded_length: self.transcript.folded_len(),
            live_length: self.context.items().len(),
        }
    }
}
