//! What becomes of a round's output.

use super::stream::OpenRound;
use super::{Action, End, Piece, Turn};
use crate::anchor::{self, Reply};
use crate::history::evidence;
use crate::journal::{Ending, Event, Replay};
use crate::tokens::{self, Reading, Usage};
use crate::tools::{Tool, ToolJob, ToolsRan};
use crate::{Class, Part, ToolCall, marker, prompt};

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
        self.time = self.round.output.time;
        let usage = self.round.usage;
        self.usage.push(Usage {
            // Some servers report no usage.
            input: if usage.context() == 0 {
                self.sent.tokens
            } else {
                usage.input
            },
            ..usage
        });
        let (own, client) = self.count_calls();
        // A call in a history that the upstream keeps needs a result, whether the model goes on or not.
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
            author: self.writes().then(|| self.author()),
            ran: ToolsRan::default(),
        })));
    }

    pub(super) fn end_round(&mut self, ran: ToolsRan) {
        let (own, client) = self.count_calls();
        let is_followed = self.is_followed();
        let hides_something = own > 0 || self.usage.len() > 1;
        self.has_spoken |= !self.round.shown.trim().is_empty() || client > 0;
        self.is_irreplaceable |= hides_something;
        self.ends_plainly = !self.is_irreplaceable && !self.is_continuation();
        if self.ends_plainly {
            return self.complete();
        }
        let marker = if self.is_continuation() {
            self.record_link(ran);
            None
        } else {
            self.record_round(ran)
        };
        if is_followed {
            self.store();
        } else if self.is_irreplaceable {
            self.store_end();
        }
        let marker = marker.map(|line| Action::Emit(Piece::Marker(line)));
        self.actions.extend(marker);
        if !is_followed {
            if hides_something && !self.has_spoken {
                self.say(prompt::NO_ANSWER.into());
            }
            self.complete();
        }
    }

    pub(super) fn store_end(&mut self) {
        self.batch.bill = Some(self.bill());
        self.store();
    }

    pub(super) fn complete(&mut self) {
        let earlier = self.usage.iter().rev().skip(1);
        self.end(End::Complete {
            earlier_output_tokens: earlier.fold(0, |sum, usage| usage.output.saturating_add(sum)),
        });
    }

    /// Journals the round. Returns the marker for what its tools did.
    pub(super) fn record_round(&mut self, ran: ToolsRan) -> Option<String> {
        let (calls, continues, reading) = (self.calls(), self.is_followed(), self.measure());
        let lacks_reasoning = !self.round.has_reasoning();
        let OpenRound {
            output,
            shown,
            usage,
            commands,
            ..
        } = std::mem::take(&mut self.round);
        if !output.id.is_empty() {
            self.response_keys
                .push(anchor::response_key(self.request.scope, &output.id));
        }
        let client_ids: Vec<String> = calls
            .iter()
            .filter(|(tool, _)| tool.is_none())
            .map(|(_, call)| call.id.clone())
            .collect();
        let needs_replay = calls.len() > client_ids.len() || self.is_mid_reply();
        self.said.push(&shown);
        let marker = self.marker(&ran.deeds);
        let text = (needs_replay && !continues && !self.has_spoken).then_some(prompt::NO_ANSWER);
        self.said.push(text.unwrap_or_default());

        let has_opaque_parts = output
            .parts
            .iter()
            .any(|part| matches!(part, Part::Other(_)));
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
            said: self.said.digest(),
            usage,
            reading,
            replay,
        }));
        if !ran.blocks.is_empty() {
            ran.blocks
                .into_iter()
                .for_each(|block| self.record(Event::Compaction(block)));
            self.record_break();
        }
        if !continues {
            let reply = Reply {
                said: self.said.digest(),
                calls: client_ids.len() as u32,
                evidence: evidence(self.last_stamp, &client_ids),
            };
            let chain = self.chain();
            self.batch.keys = chain.keys_of_new(&reply);
            // Clients with tools keep their order. Those without put the files last, anew each time.
            if self.request.tool_names.is_empty() {
                self.batch.keys.extend(chain.moved_key(&reply));
            }
            self.batch.keys.append(&mut self.response_keys);
        }
        marker
    }

    /// A marker would spoil forced output, and a side request's answer is not read by the user.
    pub(super) fn marker(&mut self, deeds: &[String]) -> Option<String> {
        if deeds.is_empty() || !self.writes() || self.request.class == Class::Constrained {
            return None;
        }
        let stamp = self.author().stamp;
        let line = marker::line(deeds, stamp);
        self.markers_sent += 1;
        self.last_stamp = Some(stamp);
        self.said.push(&line);
        self.batch.keys = vec![self.chain().evidence_key(stamp.evidence())];
        Some(line)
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
