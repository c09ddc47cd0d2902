//! Carrying out the user's controls, before a request is planned.

use super::Turn;
use crate::InsertedCalls;
use crate::journal::Event;

impl Turn {
    pub(super) fn obey_controls(&mut self) {
        let mut is_break = false;
        for control in self.request.controls.clone().iter() {
            for event in control.events(self.context()) {
                is_break |= match event {
                    Event::Pause { .. } => false,
                    Event::Keep { at, until } => {
                        until > 0 && self.context().slots[at as usize].step.clip_bytes.is_some()
                    }
                    _ => true,
                };
                self.record(event);
            }
        }
        self.broke_cache |= is_break;
        // The final turn may now open with a step that has lost its reasoning.
        let needs_opening = self.request.inserted_calls == InsertedCalls::BeforeFinalTurn;
        if is_break && (needs_opening || self.binds_reasoning()) {
            self.record(Event::Break { refused: false });
        }
    }
}
