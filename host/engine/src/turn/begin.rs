//! From a request and its place in the journal to a turn that is ready for its first round.

use std::sync::Arc;

use super::{Action, Anchor, Batch, PartsNeeded, Stance, Turn};
use crate::align::align;
use crate::anchor::summary;
use crate::journal::{Context, Event, Kind, Mode, Outline, Slot};
use crate::{Class, Form, History, Limit, Part, Parts, Policy, Request, marker};

impl Turn {
    /// `parts` holds the content of at least those steps that the journal may lack. `time` is in
    /// milliseconds since 1970. The batch is what the request adds to the journal, if anything; it
    /// goes before any that the turn asks to store.
    pub fn begin(
        anchor: Option<Anchor>,
        history: Arc<History>,
        mut parts: Parts,
        request: Request,
        policy: Arc<Policy>,
        time: u64,
    ) -> Result<(Box<Self>, Option<Batch>), PartsNeeded> {
        let anchored = anchor.as_ref().map(|anchor| anchor.state.sink());
        let stance = stance(&request, &policy, &history, anchored);
        let anchor = anchor.filter(|_| stance != Stance::Aloof);
        let (state, anchor_step) = anchor.map_or_else(Default::default, |anchor| {
            (Arc::unwrap_or_clone(anchor.state), anchor.step)
        });
        let setup = state.sink().setup.as_ref();
        let new_reader = setup.is_some_and(|setup| setup.adapter != request.adapter);
        let alignment = align(state.sink(), &history, &parts, anchor_step, new_reader);
        let mut turn = Box::new(Self::idle(state, history, request, policy, time));
        turn.is_irreplaceable = alignment.is_break;
        if stance == Stance::Listening {
            turn.form = Form::Original;
        }
        if let Stance::Reading(_) | Stance::Listening = stance {
            turn.aside = Some(turn.aside(anchor_step, &parts));
        }
        let mut lacks_parts = false;
        for mut event in alignment.events {
            turn.unmark(&mut event, &mut parts);
            if let Event::Message { outline, .. } | Event::Revision { outline, .. } = &event {
                lacks_parts |= !outline
                    .parts
                    .iter()
                    .all(|digest| parts.contains_key(digest));
            }
            turn.broke_cache |= matches!(event, Event::Unfold { .. });
            turn.record(event);
        }
        turn.reply = turn.context().next_ref();
        if alignment.is_break {
            turn.record_break();
        }
        turn.obey_controls();
        turn.take_stance(stance);
        if let Some(most) = Limit::certain(turn.request.lesson.bytes) {
            turn.limit_bytes(most);
        }
        if stance == Stance::Dormant && turn.form != Form::Original && turn.needs_attention() {
            turn.take_stance(Stance::Writing(Mode::Text));
        }
        if lacks_parts && stance != Stance::Aloof && turn.request.class.has_reply() {
            return Err(PartsNeeded);
        }
        for event in &turn.batch.events {
            if let Event::Message { outline, .. } | Event::Revision { outline, .. } = event {
                let new = outline
                    .parts
                    .iter()
                    .filter_map(|digest| parts.remove_entry(digest));
                turn.batch.parts.extend(new);
            }
        }
        if turn.request.class == Class::Rewrite
            && let Some(key) = summary::key_of_rewritten(&turn.request, &turn.history.steps)
            && let Some(aside) = turn.aside.take()
        {
            turn.actions.push_back(Action::Store(Batch {
                keys: vec![key],
                ..aside
            }));
        }
        // pleat never gave the client's last reply. That may happen again, so store a key for the
        // request too.
        let last_reply = turn
            .context()
            .slots
            .iter()
            .rfind(|slot| slot.step.kind() == Kind::Assistant);
        if last_reply.is_some_and(|slot| slot.step.rounds.is_empty()) && turn.writes() {
            turn.batch.keys = vec![turn.chain().key_of_request()];
        }
        let batch = turn.take_batch();
        Ok((turn, batch))
    }

    /// Takes pleat's markers out of a reply's originals. Quotations of them stay.
    fn unmark(&self, event: &mut Event, parts: &mut Parts) {
        let slots = &self.context().slots;
        let (at, outline) = match event {
            Event::Revision { at, outline } if slots[*at as usize].step.owns_markers() => {
                (*at as usize, outline)
            }
            Event::Message { at, outline, .. } => {
                (at.map_or(slots.len(), |at| at as usize), outline)
            }
            _ => return,
        };
        if self.history.steps[at].last_stamp.is_none() {
            return;
        }
        Arc::make_mut(outline).parts.retain_mut(|digest| {
            let Some(Part::Text(text)) = parts.get(digest) else {
                return true;
            };
            let written = marker::strip(text);
            let is_left = !written.trim().is_empty();
            let part = Part::Text(written);
            *digest = part.digest();
            parts.insert(*digest, part);
            is_left
        });
    }

    /// What to store of a side request: only its latest tool results. If the request is the client's
    /// compaction, they will never be sent again.
    fn aside(&self, anchor: Option<usize>, parts: &Parts) -> Batch {
        let mut batch = Batch {
            time: self.time,
            is_aside: true,
            ..Batch::default()
        };
        let slots = &self.context().slots;
        let is_awaited = slots.last().is_some_and(|slot| slot.step.outline.is_none());
        let held = anchor.and_then(|at| self.history.steps.get(at));
        if let Some(held) = held.filter(|held| is_awaited && !held.results.is_empty()) {
            let mut outline = Outline::clone(&held.outline);
            outline
                .parts
                .retain(|&digest| Some(digest) != held.last_words && parts.contains_key(&digest));
            batch.parts = outline
                .parts
                .iter()
                .map(|digest| (*digest, parts[digest].clone()))
                .collect();
            let (at, outline) = (slots.len() as u32 - 1, Arc::new(outline));
            batch.events.push(Event::Revision { at, outline });
        }
        batch
    }
}

fn stance(
    request: &Request,
    policy: &Policy,
    history: &History,
    anchored: Option<&Context>,
) -> Stance {
    let has_tools = !request.tool_names.is_empty();
    let earlier = anchored
        .and_then(|context| context.setup.as_ref())
        .map(|setup| setup.mode);
    // A conversation with tools that comes without them is being summarised or named, not continued.
    if !has_tools && (earlier == Some(Mode::Tools) || history.has_tool_calls()) {
        return match anchored {
            Some(context) if context.slots.iter().any(Slot::is_out_of_view) => {
                Stance::Reading(Mode::Tools)
            }
            Some(_) => Stance::Listening,
            None => Stance::Aloof,
        };
    }
    match (request.class, policy.text_protocol, earlier) {
        (Class::Side | Class::Count | Class::Rewrite, ..) => {
            earlier.map_or(Stance::Aloof, Stance::Reading)
        }
        (_, Some(true), _) if has_tools => Stance::Writing(Mode::Text),
        _ if has_tools => Stance::Writing(Mode::Tools),
        (_, _, Some(mode)) => Stance::Writing(mode),
        (_, Some(false), None) => Stance::Aloof,
        (_, _, None) => Stance::Dormant,
    }
}
