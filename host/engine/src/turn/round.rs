//! What becomes of a round's output.

use super::Turn;
use crate::anchor::{self, Reply};
use crate::history::evidence;
use crate::journal::{Answer, Ending, Event, Replay};
use crate::tokens::{self, Reading, Usage};
use crate::tools::{Archive, ArchiveError, Dispatcher, Tool};
use crate::{Class, Part, ToolCall, marker, prompt};

/// A round that ended cleanly.
#[derive(Debug, Default)]
pub struct RoundOutput {
    pub id: String,
    /// The round in the adapter's form.
    pub message: String,
    pub parts: Vec<Part>,
    /// The model ran out of output, so its calls may be incomplete.
    pub is_cut_short: bool,
    pub usage: Usage,
    /// The text that the client was sent.
    pub shown: String,
    /// The commands that ended the text, in the text protocol.
    pub commands: Vec<(Tool, String)>,
}

impl RoundOutput {
    fn has_reasoning(&self) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, Part::Reasoning(_)))
    }
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// A line that tells the user what pleat did.
    pub marker: Option<String>,
    /// Text to send after the marker, because the model has said nothing.
    pub text: Option<&'static str>,
    /// The model must be asked again.
    pub continues: bool,
}

impl Turn {
    /// Whether [`Turn::end_round`] will run tools, and so may use the archive.
    pub fn calls_own_tools(&self, output: &RoundOutput) -> bool {
        let is_own = |part: &Part| matches!(part, Part::Call(call) if self.owns(&call.name));
        !output.commands.is_empty() || output.parts.iter().any(is_own)
    }

    /// Whether `output` ends the reply, and leaves nothing to show or to store before it does. Then
    /// [`Turn::end_round`] can wait until the client has it all.
    pub fn ends_plainly(&self, output: &RoundOutput) -> bool {
        !(self.is_irreplaceable
            || self.is_continuation()
            || self.is_mid_reply()
            || self.calls_own_tools(output))
    }

    /// Whether the text that the filter withheld is to be dropped, because another round follows.
    pub fn discards_text(&self, output: &RoundOutput) -> bool {
        let only_own = || {
            let calls = self.calls(output);
            !calls.is_empty() && calls.iter().all(|(tool, _)| tool.is_some())
        };
        self.has_fixed_form() && only_own() && !output.is_cut_short && self.has_rounds_left()
    }

    /// Ends a reply whose last round the upstream refused, as servers do that cannot forbid tools.
    pub fn concede(&self) -> Outcome {
        Outcome {
            marker: None,
            text: (!self.has_spoken).then_some(prompt::NO_ANSWER),
            continues: false,
        }
    }

    pub fn has_announcement(&self) -> bool {
        !self.untold.is_empty()
    }

    /// The marker for what pleat did by itself, to send ahead of the round's content once the next
    /// batch is stored.
    pub fn announce(&mut self) -> Option<String> {
        let deeds = std::mem::take(&mut self.untold);
        self.marker(&deeds)
    }

    /// Journals the round, and runs its calls to pleat's tools.
    pub fn end_round(
        &mut self,
        output: RoundOutput,
        archive: &dyn Archive,
        time: u64,
    ) -> Result<Outcome, ArchiveError> {
        self.time = time;
        if self.is_continuation() {
            return self.end_continued_round(output, archive);
        }
        if !output.id.is_empty() {
            self.response_keys
                .push(anchor::response_key(self.request.scope, &output.id));
        }
        let calls = self.calls(&output);
        let client_ids: Vec<String> = calls
            .iter()
            .filter(|(tool, _)| tool.is_none())
            .map(|(_, call)| call.id.clone())
            .collect();
        let has_own_calls = calls.len() > client_ids.len();
        let runs_tools = has_own_calls
            && !output.is_cut_short
            && (self.has_rounds_left() || !client_ids.is_empty());
        let continues = runs_tools && client_ids.is_empty();
        let needs_replay = has_own_calls || self.is_mid_reply();

        self.said.push(&output.shown);
        self.has_spoken |= !output.shown.trim().is_empty() || !client_ids.is_empty();
        let lacks_reasoning = !output.has_reasoning();
        let reading = self.measure(&output);
        let mut dispatcher = runs_tools.then(|| Dispatcher {
            context: self.context().clone(),
            history: &self.history,
            policy: &self.policy,
            budget: self.budget(),
            envelope: self.envelope_tokens(),
            archive,
            unstored: &self.batch.parts,
            author: self.writes().then(|| self.author()),
            made: Vec::new(),
            deeds: Vec::new(),
        });
        let mut answers: Vec<(usize, Answer)> = Vec::new();
        if let Some(dispatcher) = &mut dispatcher {
            if let Some(reading) = reading {
                dispatcher.context.gauge.record(reading);
            }
            for (index, (tool, call)) in calls.iter().enumerate() {
                if let Some(tool) = tool {
                    answers.push((index, dispatcher.run(*tool, call)?));
                }
            }
        }
        let (blocks, deeds) = dispatcher.map_or_else(Default::default, |dispatcher| {
            (dispatcher.made, dispatcher.deeds)
        });

        let marker = self.marker(&deeds);
        let text = (needs_replay && !continues && !self.has_spoken).then_some(prompt::NO_ANSWER);
        self.said.push(text.unwrap_or_default());

        let has_opaque_parts = output
            .parts
            .iter()
            .any(|part| matches!(part, Part::Other(_)));
        self.record(Event::RoundBegin { step: self.reply });
        self.record_content(output.parts, &output.shown, text);
        for (tool, mut call) in calls {
            if tool.is_none() {
                // The client's calls are among the round's parts already.
                call.arguments.clear();
            }
            self.record(Event::ToolCall { tool, call });
        }
        for (call, answer) in answers {
            self.record(Event::ToolResult {
                call: call as u32,
                answer,
            });
        }
        let replay = needs_replay.then(|| Replay {
            protocol: self.request.protocol.clone(),
            id: output.id,
            message: output.message.into(),
            shown: output.shown,
            lacks_reasoning,
            added: text.unwrap_or_default().into(),
            textual: !output.commands.is_empty(),
            has_opaque_parts,
        });
        self.is_irreplaceable |= needs_replay;
        self.record(Event::RoundEnd(Ending {
            said: self.said.digest(),
            usage: output.usage,
            reading,
            replay,
        }));
        if !blocks.is_empty() {
            blocks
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
        Ok(Outcome {
            marker,
            text,
            continues,
        })
    }

    pub(super) fn calls(&self, output: &RoundOutput) -> Vec<(Option<Tool>, ToolCall)> {
        let native = output.parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some((self.own_tool(&call.name), call.clone())),
            _ => None,
        });
        let textual = output.commands.iter().map(|(tool, arguments)| {
            (
                Some(*tool),
                ToolCall {
                    id: String::new(),
                    name: self.toolbox.name(*tool),
                    arguments: arguments.clone(),
                },
            )
        });
        native.chain(textual).collect()
    }

    /// A marker would spoil forced output, and a side request's answer is not read by the user.
    fn marker(&mut self, deeds: &[String]) -> Option<String> {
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
                Part::Call(call) if self.owns(&call.name) => {}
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

    fn measure(&self, output: &RoundOutput) -> Option<Reading> {
        let estimated: u32 =
            output.parts.iter().map(Part::tokens).sum::<u32>() + tokens::PER_MESSAGE;
        // Reasoning that the response does not carry is billed, but never returns to the context.
        let kept = if output.has_reasoning() {
            output.usage.output
        } else {
            output.usage.output.min(2 * estimated + 100)
        };
        let reading = Reading {
            counted: output.usage.context().saturating_add(kept),
            estimated: self.sent_estimate.saturating_add(estimated),
        };
        (output.usage.context() > 0).then_some(reading)
    }
}
