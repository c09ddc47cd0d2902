//! The client, the engine and the provider in one process, with no adapter and no journal.

use std::sync::Arc;

use anyhow::{anyhow, bail};
use pleat_engine::bill::Bill;
use pleat_engine::search::Query;
use pleat_engine::tokens::Usage;
use pleat_engine::tools::{Archive, ArchiveError};
use pleat_engine::{
    Action, Anchor, Digest, End, History, Input, Message, Part, Parts, Piece, Plan, Policy,
    Request, Role, RoundOutput, Turn,
};

use super::model::{Answer, Model};
use super::provider::{Block, Cache, Held, Prompt};
use super::recording::Recording;
use super::{Line, MAX_OUTPUT, Served, tokens};

pub struct Offline<'a> {
    recording: &'a Recording,
    /// None without pleat.
    policy: Option<Arc<Policy>>,
    held: Held,
    history: History,
    anchor: Option<Anchor>,
    cache: Cache,
    originals: Originals,
    rounds: u64,
    /// What pleat reported for each request.
    pub bills: Vec<Bill>,
}

impl<'a> Offline<'a> {
    pub fn new(recording: &'a Recording, policy: Option<Policy>) -> Self {
        Self {
            recording,
            policy: policy.map(Arc::new),
            held: Held::default(),
            history: History::default(),
            anchor: None,
            cache: Cache::default(),
            originals: Originals::default(),
            rounds: 0,
            bills: Vec::new(),
        }
    }

    /// Moves the cache marker to the last message, and reads again what that changes.
    fn read_history(&mut self) -> Parts {
        let kept = self.history.steps.len().saturating_sub(1);
        let last = self.history.steps.last();
        let from = last.map_or(0, |step| step.first_span().start as usize);
        let ttl = if self.recording.has_hour_cache {
            r#","ttl":"1h""#
        } else {
            ""
        };
        let (messages, mut parts) = (&mut self.held.messages[from..], Parts::new());
        messages.iter_mut().for_each(|it| it.cache_markers.clear());
        if let Some(last) = messages.last_mut() {
            last.cache_markers = vec![format!(r#"{{"type":"ephemeral"{ttl}}}"#)];
        }
        self.history.truncate(kept);
        self.history.extend(messages.iter().cloned(), &mut parts);
        parts
    }

    fn round(&mut self, plan: &Plan, model: &Model) -> (Answer, Usage) {
        let prompt = Prompt::new(plan, &self.held, self.recording.envelope);
        let mut answer = model.answer(&prompt.shown());
        self.rounds += 1;
        for (index, part) in answer.parts.iter_mut().enumerate() {
            if let Part::Call(call) = part {
                call.id = format!("call_{}_{index}", self.rounds);
            }
        }
        let usage = Usage {
            output: answer.parts.iter().map(tokens).sum(),
            ..self.cache.charge(&prompt)
        };
        (answer, usage)
    }

    fn turn(&mut self, policy: Arc<Policy>, model: &Model, time: u64) -> anyhow::Result<Served> {
        let parts = self.read_history();
        self.originals.0.extend(parts.clone());
        let request = Request {
            tool_names: vec!["Bash".into()],
            max_output_tokens: Some(MAX_OUTPUT),
            envelope_tokens: self.recording.envelope,
            cache_marker_room: 3,
            seed: Digest::of(&[&self.rounds.to_le_bytes()]),
            ..Request::default()
        };
        let history = Arc::new(self.history.clone());
        let (mut turn, _) = Turn::begin(self.anchor.take(), history, parts, request, policy, time)
            .map_err(|_| anyhow!("the engine lost its place in the history"))?;
        let (mut served, mut inputs) = (Served::default(), Vec::new().into_iter());
        loop {
            match turn.poll() {
                Action::Send(plan) => {
                    let (answer, usage) = self.round(&plan, model);
                    inputs = response(&answer.parts, usage, time).into_iter();
                    served.usage.push(usage);
                    served.answer = answer;
                    turn.handle(Input::Accepted);
                }
                Action::Read { .. } => turn.handle(inputs.next().expect("a response has an end")),
                Action::RunTools(job) => turn.handle(Input::ToolsRan(job.run(&self.originals)?)),
                Action::End(End::Complete { .. }) => break,
                Action::End(end) => bail!("a turn ended in {end:?}"),
                _ => {}
            }
        }
        let finished = turn.finish();
        self.bills.push(finished.bill);
        self.anchor = Some(Anchor {
            state: Arc::new(finished.state),
            step: Some(self.history.steps.len()),
        });
        Ok(served)
    }
}

impl Line for Offline<'_> {
    fn push(&mut self, role: Role, mut parts: Vec<Part>) {
        let asked = self.held.messages.last().into_iter();
        let ids = asked
            .flat_map(|it| &it.parts)
            .filter_map(|part| match part {
                Part::Call(call) => Some(&call.id),
                _ => None,
            });
        for (part, id) in parts.iter_mut().zip(ids) {
            if let Part::Result(result) = part {
                result.call_id.clone_from(id);
            }
        }
        let at = self.held.messages.len() as u32;
        (self.held.blocks).push(parts.iter().map(Block::new).collect());
        self.held.messages.push(Message {
            span: at..at + 1,
            role,
            parts,
            joins_previous: false,
            pinned: false,
            wants_only_results: false,
            cache_markers: Vec::new(),
        });
    }

    async fn ask(&mut self, model: Model, time: u64) -> anyhow::Result<Served> {
        let served = match self.policy.clone() {
            Some(policy) => self.turn(policy, &model, time)?,
            None => {
                let plan = Plan {
                    is_original: true,
                    ..Plan::default()
                };
                let (answer, usage) = self.round(&plan, &model);
                let usage = vec![usage];
                Served { answer, usage }
            }
        };
        self.push(Role::Assistant, served.answer.parts.clone());
        Ok(served)
    }

    fn len(&self) -> usize {
        self.held.messages.len()
    }

    fn restart(&mut self, summary: String, tail: std::ops::Range<usize>) {
        let messages = std::mem::take(&mut self.held).messages;
        (self.history, self.anchor) = (History::default(), None);
        self.push(Role::User, vec![Part::Text(summary)]);
        for message in &messages[tail] {
            self.push(message.role, message.parts.clone());
        }
    }

    fn expire_cache(&mut self) {
        self.cache = Cache::default();
    }
}

fn response(parts: &[Part], usage: Usage, time: u64) -> Vec<Input> {
    let piece = |part: &Part| {
        let frame = Vec::new();
        Input::Piece(match part.clone() {
            Part::Text(text) => Piece::Text { text, frame },
            Part::Reasoning(text) => Piece::Reasoning { text, frame },
            Part::Call(call) => Piece::Call {
                name: call.name,
                frame,
            },
            _ => Piece::Opaque(frame),
        })
    };
    let output = RoundOutput {
        message: serde_json::to_string(parts).expect("parts are plain data"),
        parts: parts.to_vec(),
        time,
        ..RoundOutput::default()
    };
    let end = [Input::Usage(usage), Input::RoundEnded(output)];
    parts.iter().map(piece).chain(end).collect()
}

#[derive(Default)]
struct Originals(Parts);

impl Archive for Originals {
    fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>, ArchiveError> {
        let read = |digest| self.0.get(digest).cloned();
        let parts: Option<_> = digests.iter().map(read).collect();
        parts.ok_or_else(|| ArchiveError("a part is missing".into()))
    }

    fn search(&self, _: &[Digest], _: &Query, _: usize) -> Result<Vec<Digest>, ArchiveError> {
        Err(ArchiveError(
            "the scripted model searches for nothing".into(),
        ))
    }
}
