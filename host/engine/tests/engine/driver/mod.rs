//! Whole conversations in memory. A [`Chat`] plays the client and the host around [`Turn`], a
//! closure plays the model, and [`Seen`] is what that model is shown.

// Each test module uses its own part of this.
#![allow(dead_code)]

mod journal;
mod seen;

use std::rc::Rc;
use std::sync::Arc;

use pleat_engine::journal::{Context, Event, Transcript};
use pleat_engine::tokens::Usage;
use pleat_engine::{
    Action, Batch, Cause, Digest, End, History, Input, Message, Part, Parts, Piece, Policy,
    Request, Role, RoundOutput, Setback, ToolCall, ToolResult, Turn, anchor,
};
use serde_json::{Value, json};

pub use journal::Journal;
pub use seen::Seen;

/// What the upstream does in one round.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// Calls get their ids from the driver.
    pub parts: Vec<Part>,
    /// Commands of the text protocol.
    pub commands: Vec<(String, String)>,
    pub is_cut_short: bool,
    pub refusal: Option<Cause>,
    /// The stream breaks after the text, and the client keeps what it has.
    pub breaks_off: bool,
}

impl Output {
    pub fn say(text: &str) -> Self {
        Self::default().with(Part::Text(text.into()))
    }

    /// A call to the client's tool.
    pub fn work() -> Self {
        Self::default().call("bash", json!({"command": "make"}))
    }

    pub fn compress(start: &str, end: &str, summary: &str) -> Self {
        let range = json!({"startId": start, "endId": end, "summary": summary});
        Self::default().call("compress", json!({"content": [range]}))
    }

    pub fn refuse(cause: Cause) -> Self {
        Self {
            refusal: Some(cause),
            ..Self::default()
        }
    }

    pub fn call(self, name: &str, arguments: Value) -> Self {
        self.with(Part::Call(ToolCall {
            id: String::new(),
            name: name.into(),
            arguments: arguments.to_string(),
        }))
    }

    pub fn with(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    pub fn broken_off(self) -> Self {
        Self {
            breaks_off: true,
            ..self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallIds {
    Random,
    Counting,
    Absent,
}

/// What came of one client request.
#[derive(Debug, Default)]
pub struct Served {
    /// What the model was shown in each round.
    pub rounds: Vec<Seen>,
    /// The text that the client got, markers included.
    pub text: String,
    /// The reply did not end, or the upstream's refusal stood.
    pub failed: bool,
}

impl Served {
    pub fn last(&self) -> &Seen {
        &self.rounds[self.rounds.len() - 1]
    }
}

/// One client. A clone is a fork that shares the journal.
#[derive(Clone)]
pub struct Chat {
    pub journal: Rc<Journal>,
    /// A message's span is its index.
    pub messages: Vec<Message>,
    pub request: Request,
    pub policy: Policy,
    pub call_ids: CallIds,
    /// The size of each tool result.
    pub output_bytes: usize,
    /// In milliseconds.
    pub time: u64,
    /// The last node that this client's requests wrote.
    pub node: Option<Digest>,
    /// The state that the last request left.
    pub context: Context,
}

impl Chat {
    /// A client with one tool and an opening request. Only its last step is protected as recent.
    pub fn new() -> Self {
        let mut chat = Self {
            journal: Rc::default(),
            messages: Vec::new(),
            request: Request {
                model: "model".into(),
                protocol: "test".into(),
                adapter: "first".into(),
                tool_names: vec!["bash".into()],
                envelope_tokens: 100,
                ..Request::default()
            },
            policy: Policy {
                recent_tokens: Some(1),
                ..Policy::default()
            },
            call_ids: CallIds::Random,
            output_bytes: 2000,
            time: 0,
            node: None,
            context: Context::default(),
        };
        chat.user("Fix the build.");
        chat
    }

    pub fn user(&mut self, text: &str) -> &mut Self {
        self.messages.push(text_message(Role::User, text));
        self
    }

    /// Runs tool steps with a model that ignores nudges. Each result opens with `output-N-begins`.
    pub fn work(&mut self, steps: usize) -> &mut Self {
        (0..steps).for_each(|_| drop(self.play([Output::work()])));
        self
    }

    /// One tool step in which the model first folds `start..end`.
    #[track_caller]
    pub fn fold(&mut self, start: &str, end: &str, summary: &str) -> Served {
        let served = self.play([Output::compress(start, end, summary), Output::work()]);
        assert!(served.text.contains("folded"), "{}", served.last().text());
        served
    }

    /// One request in which the model gives `outputs`, a round each.
    pub fn play(&mut self, outputs: impl IntoIterator<Item = Output>) -> Served {
        let mut outputs = outputs.into_iter();
        self.ask(|_| outputs.next().expect("the model was asked once too often"))
    }

    /// What the next request's first round would show. Nothing is written.
    pub fn peek(&self) -> Seen {
        let mut turn = self.begin().0;
        let Action::Send(plan) = turn.poll() else {
            panic!("a turn begins with a request")
        };
        Seen::new(plan, &self.messages, turn.context())
    }

    /// The history in steps, and its content.
    pub fn history(&self) -> (History, Parts) {
        let (mut history, mut parts) = (History::default(), Parts::new());
        let placed = (0..).zip(&self.messages).map(|(at, message)| Message {
            span: at..at + 1,
            ..message.clone()
        });
        history.extend(placed, &mut parts);
        (history, parts)
    }

    pub fn transcript(&self) -> Transcript {
        self.journal.replay(self.node).finish(0)
    }

    /// The next request's turn, the node that it is anchored at, and what it adds there.
    pub fn begin(&self) -> (Box<Turn>, Option<Digest>, Option<Batch>) {
        let (history, parts) = self.history();
        let found = anchor::find(&self.request, &history, &parts, &*self.journal);
        let (node, anchor) = found.unwrap().unzip();
        let request = Request {
            seed: self.journal.fresh_digest(),
            ..self.request.clone()
        };
        let policy = Arc::new(self.policy.clone());
        let begun = Turn::begin(anchor, Arc::new(history), parts, request, policy, self.time);
        let (turn, batch) = begun.expect("every part was given");
        (turn, node, batch)
    }

    /// One request. The reply joins the history, with a result for each of the client's calls.
    pub fn ask(&mut self, mut model: impl FnMut(&Seen) -> Output) -> Served {
        let (mut turn, anchor, batch) = self.begin();
        self.node = anchor;
        self.store(batch, Some(turn.context()));
        let (mut served, mut kept, mut commands) = (Served::default(), Vec::new(), Vec::new());
        let mut inputs = Vec::new().into_iter();
        loop {
            match turn.poll() {
                Action::Send(plan) => {
                    let seen = Seen::new(plan, &self.messages, turn.context());
                    let (output, tokens) =
                        (model(&seen), seen.tokens() + self.request.envelope_tokens);
                    served.rounds.push(seen);
                    commands.clone_from(&output.commands);
                    inputs = self.inputs(output, tokens, kept.len()).into_iter();
                    turn.handle(inputs.next().unwrap());
                }
                Action::Read { .. } => turn.handle(inputs.next().unwrap()),
                Action::Emit(Piece::Text { text, .. }) => served.text += &text,
                Action::Emit(Piece::Marker(line)) => served.text += &format!("\n{line}\n"),
                Action::Emit(
                    Piece::Reasoning { frame, .. }
                    | Piece::Call { frame, .. }
                    | Piece::Opaque(frame),
                ) => {
                    kept.push(serde_json::from_slice(&frame).unwrap());
                }
                Action::Emit(Piece::Keepalive) | Action::Wait(_) => {}
                Action::Learn(lesson, _) => self.request.lesson = lesson,
                Action::ReadCommands(_) => turn.handle(Input::Commands(commands.clone())),
                Action::RunTools(job) => {
                    turn.handle(Input::ToolsRan(job.run(&*self.journal).unwrap()))
                }
                Action::Store(batch) => {
                    // In mid-round, the turn may be ahead of the batch.
                    let is_level =
                        (batch.events.iter()).any(|event| matches!(event, Event::RoundEnd(_)));
                    self.store(Some(batch), is_level.then(|| turn.context()));
                }
                Action::End(End::Complete { .. }) => {
                    let finished = turn.finish();
                    self.store(finished.batch, Some(finished.state.sink()));
                    self.context = finished.state.sink().clone();
                    break;
                }
                Action::End(end) => {
                    (served.failed, self.context) = (end == End::Fail, turn.context().clone());
                    kept.retain(|part| !matches!(part, Part::Call(_)));
                    for input in inputs {
                        if let Input::Piece(Piece::Text { text, .. }) = input {
                            served.text += &text;
                        }
                    }
                    break;
                }
            }
        }
        self.keep_reply(&served.text, kept);
        served
    }

    fn store(&mut self, batch: Option<Batch>, live: Option<&Context>) {
        if let Some(batch) = batch {
            self.node = Some(self.journal.append(self.node, batch, live));
        }
    }

    /// What the host would tell the turn of `output`. A piece's frame is its part.
    fn inputs(&self, mut output: Output, input: u32, earlier: usize) -> Vec<Input> {
        let failed = |status, cause| {
            Input::Failed(Setback {
                status,
                cause,
                ..Setback::default()
            })
        };
        if let Some(cause) = output.refusal {
            return vec![failed(400, cause)];
        }
        if !output.commands.is_empty() {
            output.parts.push(Part::Text("<acp_status/>".into()));
        }
        let mut inputs = vec![Input::Accepted];
        for (index, part) in output.parts.iter_mut().enumerate() {
            if let Part::Call(call) = part {
                call.id = match self.call_ids {
                    CallIds::Random => format!("call_0{}", self.journal.fresh_digest()),
                    CallIds::Counting => format!("call_{}", earlier + index),
                    CallIds::Absent => String::new(),
                }
            }
            let frame = serde_json::to_vec(part).unwrap();
            inputs.push(Input::Piece(match part.clone() {
                Part::Text(text) => Piece::Text { text, frame },
                Part::Reasoning(text) => Piece::Reasoning { text, frame },
                Part::Call(ToolCall { name, .. }) => Piece::Call { name, frame },
                _ => Piece::Opaque(frame),
            }));
        }
        if output.breaks_off {
            inputs.push(failed(502, Cause::Transient));
            return inputs;
        }
        inputs.push(Input::Usage(Usage {
            input,
            output: output.parts.iter().map(Part::tokens).sum(),
            ..Usage::default()
        }));
        inputs.push(Input::RoundEnded(RoundOutput {
            id: "round".into(),
            message: serde_json::to_string(&output.parts).unwrap(),
            parts: output.parts,
            is_cut_short: output.is_cut_short,
            time: self.time,
        }));
        inputs
    }

    fn keep_reply(&mut self, text: &str, mut parts: Vec<Part>) {
        let result = |part: &Part| {
            let Part::Call(call) = part else { return None };
            let filler = "the build goes on and on\n".repeat(self.output_bytes / 25);
            Some(Part::Result(ToolResult {
                call_id: call.id.clone(),
                text: format!("output-{}-begins\n{filler}", self.journal.next_output()),
                ..ToolResult::default()
            }))
        };
        let results: Vec<Part> = parts.iter().filter_map(result).collect();
        if !text.is_empty() {
            parts.insert(0, Part::Text(text.into()));
        }
        for (role, parts) in [(Role::Assistant, parts), (Role::Tool, results)] {
            if !parts.is_empty() {
                self.messages.push(message(role, parts));
            }
        }
    }
}

pub fn message(role: Role, parts: Vec<Part>) -> Message {
    Message {
        span: 0..0,
        role,
        parts,
        joins_previous: false,
        pinned: false,
        wants_only_results: false,
        cache_markers: Vec::new(),
    }
}

pub fn text_message(role: Role, text: &str) -> Message {
    message(role, vec![Part::Text(text.into())])
}
