//! What becomes of a round's output.

use super::stream::OpenRound;
use super::{Action, Batch, End, Piece, Turn};
use crate::anchor::{self, Reply, summary};
use crate::history::evidence;
use crate::journal::{Ending, Event, Mode, Replay};
use crate::marker::Stamp;
use crate::tokens::{self, Reading};
use crate::tools::{Tool, ToolJob, ToolsRan};
use crate::{Digest, Form, Part, ShowMarkers, ToolCall, prompt};

impl Turn {
    /// The round's calls, each with its tool if that is pleat's.
    pub(super) fn calls(&self) -> Vec<(Option<Tool>, ToolCall)> {
        let native = self
            .round
            .output
            .parts
            .iter()
            .filter_map(|part| match part {
                Part::Call(call) => Some((self.own_tool(&call.name), call.clone())),
                _ => None,
            });
        let textual = self.round.commands.iter().map(|(tool, arguments)| {
            let call = ToolCall {
                id: String::new(),
                name: self.toolbox.name(*tool),
                arguments: arguments.clone(),
            };
            (Some(*tool), call)
        });
        native.chain(textual).collect()
    }

    /// How many of the round's calls are pleat's, and how many the client's.
    pub(super) fn count_calls(&self) -> (usize, usize) {
        let parts = self.round.output.parts.iter();
        parts.fold(
            (self.round.commands.len(), 0),
            |(own, client), part| match part {
                Part::Call(call) if self.own_tool(&call.name).is_some() => (own + 1, client),
                Part::Call(_) => (own, client + 1),
                _ => (own, client),
            },
        )
    }

    /// Whether the model is asked again after this round.
    pub(super) fn is_followed(&self) -> bool {
        matches!(self.count_calls(), (1.., 0))
            && !self.round.output.is_cut_short
            && self.has_rounds_left()
    }

    pub(super) fn run_tools(&mut self) {
        self.learn();
        self.time = self.round.output.time;
        self.meter_round();
        let (own, client) = self.count_calls();
        // Tools run only if the model will see the results. A stored history needs them in any case.
        let is_heard = self.has_rounds_left() || client > 0 || self.is_continuation();
        if own == 0 || self.round.output.is_cut_short || !is_heard {
            return self.end_round(ToolsRan::default());
        }
        let mut context = self.context().clone();
        if let Some(reading) = self.measure() {
            context.gauge.record(reading);
        }
        let own = |(place, (tool, call)): (u32, (Option<Tool>, _))| Some((place, tool?, call));
        self.actions.push_back(Action::RunTools(Box::new(ToolJob {
            calls: (0..).zip(self.calls()).filter_map(own).collect(),
            context,
            history: if self.is_continuation() {
                Default::default()
            } else {
                self.history.clone()
            },
            policy: self.policy.clone(),
            budget: self.budget(),
            envelope: self.envelope_tokens(),
            unstored: self.batch.parts.clone(),
            owner: self.writes().then_some(self.reply),
            ran: ToolsRan::default(),
        })));
    }

    pub(super) fn end_round(&mut self, ran: ToolsRan) {
        let (own, client) = self.count_calls();
        let is_followed = self.is_followed();
        let hides_something = own > 0 || self.usage.len() > 1;
        self.has_spoken |= !self.round.shown.trim().is_empty() || client > 0;
        self.is_irreplaceable |= hides_something;
        let has_text = |part: &Part| matches!(part, Part::Text(text) if !text.trim().is_empty());
        let stand_in = match () {
            _ if is_followed || self.has_spoken => None,
            _ if hides_something && own > 0 => Some(prompt::ONLY_TOOLS),
            _ if hides_something => Some(prompt::NO_ANSWER),
            _ => self
                .round
                .output
                .parts
                .iter()
                .any(has_text)
                .then_some(prompt::NO_ANSWER),
        };
        self.round.stand_in = stand_in;
        self.needs_gap |= !self.round.shown.is_empty() && !self.round.shown.ends_with('\n');
        self.ends_plainly = !self.is_irreplaceable && !self.is_continuation();
        if let Some(aside) = self.aside.take_if(|_| !is_followed) {
            let keys = summary::keys_of_new(&self.request, &self.round.output.parts);
            let batch = (!keys.is_empty()).then_some(Batch { keys, ..aside });
            self.actions.extend(batch.map(Action::Store));
        }
        let marker = if self.ends_plainly {
            None
        } else if self.is_continuation() {
            if !is_followed {
                self.settle();
            }
            self.record_link(ran);
            None
        } else {
            self.record_round(ran)
        };
        if is_followed {
            self.store();
        } else if self.is_irreplaceable {
            self.batch.bill = Some(self.bill());
            self.store();
        }
        let marker = marker.map(|line| Action::Emit(Piece::Marker(line)));
        self.actions.extend(marker);
        if is_followed {
            return;
        }
        if let Some(text) = stand_in {
            let (text, frame) = (text.into(), Vec::new());
            self.actions
                .push_back(Action::Emit(Piece::Text { text, frame }));
        }
        let earlier = self.usage.iter().rev().skip(1);
        self.end(End::Complete {
            earlier_output_tokens: earlier.fold(0, |sum, usage| usage.output.saturating_add(sum)),
        });
    }

    /// Journals the round. Returns the marker for what its tools did.
    pub(super) fn record_round(&mut self, ran: ToolsRan) -> Option<String> {
        let (calls, continues, reading) = (self.calls(), self.is_followed(), self.measure());
        let baseline = if continues { None } else { self.settle() };
        let lacks_reasoning = !self.round.has_reasoning();
        for deed in ran.deeds {
            if !self.untold.contains(&deed) {
                self.untold.push(deed);
            }
        }
        self.note_said();
        let is_told = self.policy.markers == ShowMarkers::Always || self.count_calls().1 > 0;
        let marker = is_told.then(|| self.marker()).flatten();
        let OpenRound {
            output,
            shown,
            usage,
            commands,
            stand_in: text,
            ..
        } = std::mem::take(&mut self.round);
        if !output.id.is_empty() {
            self.response_keys
                .push(anchor::response_key(self.request.scope, &output.id));
        }
        let client_calls: Vec<_> = (calls
            .iter()
            .filter(|(tool, _)| tool.is_none())
            .map(|(_, call)| call))
        .collect();
        let needs_replay = calls.len() > client_calls.len() || self.is_mid_reply();
        self.said.push(text.unwrap_or_default());
        self.said_unmarked.push(text.unwrap_or_default());
        let (said, unmarked) = (self.said.digest(), self.said_unmarked.digest());
        let said_unmarked = (unmarked != said).then_some(unmarked);

        let is_opaque = |part: &Part| matches!(part, Part::Other(_)) && part.item_id().is_none();
        let has_opaque_parts = output.parts.iter().any(is_opaque);
        let item_id = output.parts.iter().rev().find_map(Part::item_id);
        let reply = Reply {
            said,
            calls: client_calls.len() as u32,
            asked: Digest::of_set(client_calls.iter().map(|call| call.request()).collect()),
            evidence: client_calls
                .first()
                .map(|call| &*call.id)
                .or(item_id)
                .and_then(evidence),
        };
        // The plain form rewrites hidden rounds as notes, which makes the reasoning after them invalid.
        let is_rewritten =
            self.form >= Form::Plain && needs_replay && self.mode() == Some(Mode::Tools);
        self.record(Event::RoundBegin { step: self.reply });
        self.record_content(output.parts, &shown, text);
        for (tool, mut call) in calls {
            if tool.is_none() {
                // The client's calls are among the round's parts already.
                call.arguments.clear();
            }
            self.record(Event::ToolCall { tool, call });
        }
        for (call, answer) in ran.answers {
            self.record(Event::ToolResult { call, answer });
        }
        let replay = needs_replay.then(|| Replay {
            protocol: self.request.protocol.clone(),
            id: output.id,
            message: output.message.into(),
            shown,
            lacks_reasoning,
            added: text.unwrap_or_default().into(),
            textual: !commands.is_empty(),
            has_opaque_parts,
        });
        self.record(Event::RoundEnd(Ending {
            said,
            said_unmarked,
            only_quotes: said_unmarked.is_some() && self.markers_sent == 0,
            usage,
            reading,
            baseline,
            replay,
        }));
        if !ran.blocks.is_empty() || (is_rewritten && continues) {
            ran.blocks
                .into_iter()
                .for_each(|block| self.record(Event::Compaction(block)));
            self.record_break();
        }
        if !continues {
            let chain = self.chain();
            self.batch.keys = chain.keys_of_new(&reply);
            let unmarked = said_unmarked.map(|said| chain.keys_if_said(said, &reply));
            self.batch.keys.extend(unmarked.into_iter().flatten());
            let stamp = self
                .markers_sent
                .checked_sub(1)
                .map(|last| Stamp::new(self.request.seed, last));
            self.batch
                .keys
                .extend(stamp.map(|stamp| chain.key_of_marker(stamp)));
            self.batch.keys.append(&mut self.response_keys);
        }
        marker
    }

    /// Journals what the client was shown: the round without pleat's calls and tags.
    fn record_content(&mut self, mut parts: Vec<Part>, shown: &str, added: Option<&str>) {
        let written: String = parts
            .iter()
            .filter_map(|part| {
                if let Part::Text(text) = part {
                    Some(text.as_str())
                } else {
                    None
                }
            })
            .collect();
        if written != shown {
            let mut shown = Some(shown.to_owned());
            for part in parts
                .iter_mut()
                .filter(|part| matches!(part, Part::Text(_)))
            {
                *part = Part::Text(shown.take().unwrap_or_default());
            }
        }
        parts.extend(added.map(|text| Part::Text(text.into())));
        for part in parts {
            match &part {
                Part::Text(text) | Part::Reasoning(text) if text.trim().is_empty() => {}
                Part::Call(call) if self.own_tool(&call.name).is_some() => {}
                _ if part.item_id().is_some() => {}
                _ => {
                    let digest = part.digest();
                    self.record(Event::Content {
                        part: digest,
                        tokens: part.tokens(),
                    });
                    self.batch.parts.push((digest, part));
                }
            }
        }
    }

    fn measure(&self) -> Option<Reading> {
        let OpenRound { output, usage, .. } = &self.round;
        let estimated: u32 =
            output.parts.iter().map(Part::tokens).sum::<u32>() + tokens::PER_MESSAGE;
        // Reasoning that the response does not carry is billed, but never returns to the context.
        let kept = if self.round.has_reasoning() {
            usage.output
        } else {
            usage.output.min(2 * estimated + 100)
        };
        let reading = Reading {
            counted: usage.context().saturating_add(kept),
            estimated: self.sent.estimated.saturating_add(estimated),
        };
        (usage.context() > 0).then_some(reading)
    }
}
