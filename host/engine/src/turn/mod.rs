//! One client request, from its place in the journal to the end of its reply.
//!
//! A [`Turn`] makes every decision and does nothing. Its driver calls [`Turn::poll`], carries out the
//! [`Action`], tells [`Turn::handle`] what came of it, and polls again until the action is an end.

mod action;
mod continuation;
mod plan;
mod round;
mod setback;
mod stream;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

pub use action::{Action, Cause, End, Input, Piece, RoundOutput, Setback};
pub use plan::Plan;

use crate::align::align;
use crate::anchor::Chain;
use crate::bill::{Baseline, Bill};
use crate::folding::Author;
use crate::journal::{Context, Event, Link, Mode, Reducer, Setup, Slot};
use crate::marker::{Stamp, Wording};
use crate::policy::{ASSUMED_WINDOW, Budget};
use crate::survey::Survey;
use crate::tools::{Tool, Toolbox};
use crate::{Class, Digest, HeldStep, History, Part, Parts, Policy, Ref, Request, prompt, tokens};
use stream::OpenRound;

/// The most upstream requests that one client request may cause, retries included.
const MAX_ROUNDS: u32 = 10;

/// The journal's state at the latest reply that a request holds.
pub struct Anchor {
    pub state: Arc<Reducer<Context>>,
    /// Which step of the request that reply is.
    pub step: usize,
}

/// The journal lacks steps whose content was not given. Read the whole history and begin again.
#[derive(Debug)]
pub struct PartsNeeded;

/// Events to store as one.
#[derive(Debug, Default)]
pub struct Batch {
    pub events: Vec<Event>,
    pub time: u64,
    pub parts: Vec<(Digest, Part)>,
    /// Later requests find the state after these events by any of these keys.
    pub keys: Vec<Digest>,
    /// The parts that these events put out of view, for the search index.
    pub folded: Vec<Digest>,
    /// Set on the batch that ends a reply.
    pub bill: Option<Bill>,
}

impl Batch {
    pub fn folds(&self) -> u32 {
        let is_fold = |event: &&Event| matches!(event, Event::Compaction(_));
        self.events.iter().filter(is_fold).count() as u32
    }
}

/// A turn whose reply is complete.
pub struct Finished {
    pub bill: Bill,
    /// What is left to store. The next request would bring it again, so the client need not wait.
    pub batch: Option<Batch>,
    pub state: Reducer<Context>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stance {
    /// pleat adds nothing to this request.
    Aloof,
    /// As aloof, but the first nudge or overflow starts the text protocol.
    Dormant,
    /// The request gets the live view, and changes nothing.
    Reading(Mode),
    Writing(Mode),
}

pub struct Turn {
    state: Reducer<Context>,
    history: Arc<History>,
    request: Request,
    policy: Arc<Policy>,
    toolbox: Toolbox,
    stance: Stance,
    /// pleat's prompt, and the estimated size of it and the tools.
    prompt: Option<String>,
    own_tokens: u32,
    time: u64,
    actions: VecDeque<Action>,
    round: OpenRound,
    is_reading: bool,
    /// The last round has nothing hidden in it, and is journalled only in [`Turn::finish`].
    ends_plainly: bool,
    /// Of each round that ended cleanly.
    usage: Vec<tokens::Usage>,
    retries: usize,
    batch: Batch,
    /// Something that only the journal will know has happened in this turn.
    is_irreplaceable: bool,
    /// The first round differs from the request before it by pleat's doing.
    broke_cache: bool,
    reply: Ref,
    rounds_sent: u32,
    markers_sent: u32,
    last_stamp: Option<Stamp>,
    /// The text that the client has been sent.
    said: Box<Wording>,
    has_spoken: bool,
    /// What pleat did by itself and has not yet told the user.
    untold: Vec<String>,
    sent: plan::Sent,
    /// In a continuation, what the next round continues.
    link: Option<Link>,
    /// The client may continue this reply by the id of any of its rounds.
    response_keys: Vec<Digest>,
    opening_gauge: tokens::Gauge,
}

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
        let stance = stance(
            &request,
            &policy,
            &history,
            anchor.as_ref().map(|anchor| anchor.state.sink()),
        );
        let anchor = anchor.filter(|_| stance != Stance::Aloof);
        let (state, anchor_step) = anchor.map_or_else(Default::default, |anchor| {
            (Arc::unwrap_or_clone(anchor.state), Some(anchor.step))
        });
        let new_reader = state
            .sink()
            .setup
            .as_ref()
            .is_some_and(|setup| setup.adapter != request.adapter);
        let alignment = align(state.sink(), &history, &parts, anchor_step, new_reader);
        let mut turn = Self::idle(state, history, request, policy, time);
        turn.is_irreplaceable = alignment.is_break;
        turn.broke_cache |=
            (alignment.events.iter()).any(|event| matches!(event, Event::Unfold { .. }));
        let mut lacks_parts = false;
        for event in alignment.events {
            if let Event::Message { outline, .. } | Event::Revision { outline, .. } = &event {
                lacks_parts |= !outline
                    .parts
                    .iter()
                    .all(|digest| parts.contains_key(digest));
            }
            turn.record(event);
        }
        turn.reply = turn.context().next_ref();
        if alignment.is_break {
            turn.record_break();
        }
        turn.take_stance(stance);
        if stance == Stance::Dormant && turn.needs_attention() {
            turn.take_stance(Stance::Writing(Mode::Text));
        }
        if lacks_parts && (turn.reads_response() || stance == Stance::Dormant) {
            return Err(PartsNeeded);
        }
        for event in &turn.batch.events {
            if let Event::Message { outline, .. } | Event::Revision { outline, .. } = event {
                turn.batch.parts.extend(
                    outline
                        .parts
                        .iter()
                        .filter_map(|digest| parts.remove_entry(digest)),
                );
            }
        }
        let batch = turn.take_batch();
        Ok((Box::new(turn), batch))
    }

    fn idle(
        state: Reducer<Context>,
        history: Arc<History>,
        request: Request,
        policy: Arc<Policy>,
        time: u64,
    ) -> Self {
        Self {
            toolbox: Toolbox::beside(&request.tool_names),
            stance: Stance::Aloof,
            prompt: None,
            own_tokens: 0,
            actions: VecDeque::new(),
            round: OpenRound::default(),
            is_reading: false,
            ends_plainly: false,
            usage: Vec::new(),
            retries: 0,
            batch: Batch::default(),
            is_irreplaceable: false,
            broke_cache: state.sink().just_broken,
            reply: Ref(0),
            rounds_sent: 0,
            markers_sent: 0,
            last_stamp: None,
            said: Box::default(),
            has_spoken: false,
            untold: Vec::new(),
            sent: plan::Sent::default(),
            opening_gauge: state.sink().gauge,
            link: None,
            response_keys: Vec::new(),
            state,
            history,
            request,
            policy,
            time,
        }
    }

    pub fn poll(&mut self) -> Action {
        match self.actions.pop_front() {
            Some(action) => action,
            None if self.is_reading => Action::Read {
                may_pass: self.may_pass(),
            },
            None => Action::Send(self.plan()),
        }
    }

    pub fn handle(&mut self, input: Input) {
        match input {
            Input::Accepted if self.reads_response() => self.open_round(),
            Input::Accepted => self.end(End::Relay),
            Input::Passed { text, has_content } => self.note_passed(text, has_content),
            Input::Piece(piece) => self.take_piece(piece),
            Input::Usage(usage) => self.round.usage = usage,
            Input::RoundEnded(output) => self.close_round(output),
            Input::Commands(commands) => self.take_commands(commands),
            Input::ToolsRan(ran) => self.end_round(ran),
            Input::Failed(setback) => self.meet(&setback),
        }
    }

    /// Call it after [`End::Complete`], at leisure.
    pub fn finish(mut self: Box<Self>) -> Finished {
        if self.ends_plainly {
            self.record_round(Default::default());
        }
        let bill = self.bill();
        let batch = self.take_batch().filter(|batch| !batch.events.is_empty());
        Finished {
            bill,
            batch: batch.map(|batch| Batch {
                bill: Some(bill),
                ..batch
            }),
            state: self.state,
        }
    }

    pub fn context(&self) -> &Context {
        self.state.sink()
    }

    /// The name that the reply will have.
    pub fn reply_name(&self) -> Ref {
        self.reply
    }

    /// The tools whose calls are pleat's to run, and must not reach the client.
    pub fn own_tools(&self) -> Vec<String> {
        let tools = self.toolbox.declarations().into_iter();
        let names = tools.map(|tool| tool.name);
        names.filter(|name| self.own_tool(name).is_some()).collect()
    }

    fn end(&mut self, end: End) {
        self.actions.push_back(Action::End(end));
    }

    /// Whether this request is a step of a conversation that pleat manages.
    fn writes(&self) -> bool {
        matches!(self.stance, Stance::Writing(_))
    }

    /// Whether the model can call pleat's tools, so that the response must be read.
    fn reads_response(&self) -> bool {
        self.mode().is_some() && !matches!(self.request.class, Class::Count | Class::Rewrite)
    }

    fn store(&mut self) {
        let batch = self.take_batch();
        self.actions.extend(batch.map(Action::Store));
    }

    /// What has happened since the last batch. None if this request writes nothing.
    fn take_batch(&mut self) -> Option<Batch> {
        if !self.writes() && !self.has_link_to_store() {
            return None;
        }
        let batch = std::mem::take(&mut self.batch);
        let mut folded = HashSet::new();
        for event in &batch.events {
            if let Event::Compaction(block) = event {
                let steps = block.steps.iter().flat_map(Clone::clone);
                folded.extend(steps.flat_map(|at| self.context().slots[at as usize].step.parts()));
                folded.insert(block.as_part().digest());
            }
        }
        Some(Batch {
            time: self.time,
            folded: folded.into_iter().collect(),
            ..batch
        })
    }

    fn bill(&self) -> Bill {
        let baseline = match self.usage.first() {
            // Without pleat, the request would have been just the same.
            Some(first) if self.is_continuation() => Baseline {
                tokens: first.context(),
                ..Baseline::default()
            },
            _ => self.baseline(),
        };
        Bill::new(&self.usage, baseline, &self.policy)
    }

    /// What the request would have been without pleat.
    pub fn baseline(&self) -> Baseline {
        let steps = &self.history.steps;
        let tokens = |steps: &[Arc<HeldStep>]| {
            steps
                .iter()
                .map(|step| step.outline.tokens)
                .fold(0, u32::saturating_add)
        };
        let gauge = self.context().gauge;
        let whole = gauge.total(tokens(steps).saturating_add(self.request.envelope_tokens));
        let last_reply = steps.iter().rposition(|step| step.outline.said.is_some());
        Baseline {
            tokens: whole,
            new_tokens: last_reply.map_or(whole, |at| gauge.scale(tokens(&steps[at..]))),
            envelope_tokens: gauge.scale(self.request.envelope_tokens),
            window: Some(self.budget().window.unwrap_or(ASSUMED_WINDOW)),
            pleat_broke_cache: self.broke_cache,
        }
    }

    fn own_tool(&self, name: &str) -> Option<Tool> {
        self.toolbox
            .find(name)
            .filter(|_| self.mode() == Some(Mode::Tools))
    }

    fn mode(&self) -> Option<Mode> {
        match self.stance {
            Stance::Reading(mode) | Stance::Writing(mode) => Some(mode),
            Stance::Aloof | Stance::Dormant => None,
        }
    }

    fn prompt_text(&self, mode: Mode) -> String {
        let custom = self.policy.prompt.clone();
        custom.unwrap_or_else(|| prompt::system(mode, self.toolbox))
    }

    fn take_stance(&mut self, stance: Stance) {
        self.stance = stance;
        let Some(mode) = self.mode().filter(|_| self.request.class != Class::Rewrite) else {
            return;
        };
        let prompt = self.prompt_text(mode);
        let tools = self.declarations();
        let texts: Vec<&[u8]> = tools
            .iter()
            .flat_map(|tool| [&tool.name, tool.description, tool.schema])
            .chain([&*prompt])
            .map(str::as_bytes)
            .collect();
        self.own_tokens = texts.iter().map(|text| tokens::in_bytes(text)).sum();
        let setup = Setup {
            mode,
            adapter: self.request.adapter.clone(),
            prompt: Digest::of(&texts),
            renames_tools: self.toolbox != Toolbox::new(false),
        };
        self.prompt = Some(prompt);
        let earlier = self.context().setup.as_ref();
        if earlier != Some(&setup) {
            if earlier.is_some_and(|earlier| earlier.prompt != setup.prompt) {
                self.record_break();
            }
            self.record(Event::Setup(setup));
        }
    }

    fn record(&mut self, event: Event) {
        if let Event::Compaction(block) = &event {
            let part = block.as_part();
            self.batch.parts.push((part.digest(), part));
        }
        self.is_irreplaceable |= matches!(
            event,
            Event::Injection(_) | Event::Compaction(_) | Event::Clip { .. } | Event::Break { .. }
        );
        self.broke_cache |= !self.is_mid_reply()
            && matches!(
                event,
                Event::Compaction(_) | Event::Clip { .. } | Event::Setup(_)
            );
        self.state.apply(&event, self.time);
        self.batch.events.push(event);
    }

    /// All reasoning goes, not just what follows the change: upstreams refuse a run with a gap.
    fn record_break(&mut self) {
        if self.request.binds_reasoning || self.context().binds_reasoning {
            self.record(Event::Break { refused: false });
        }
    }

    fn budget(&self) -> Budget {
        Budget::new(
            &self.policy,
            &self.request,
            self.context(),
            self.opening_gauge,
        )
    }

    fn envelope_tokens(&self) -> u32 {
        self.request.envelope_tokens + self.own_tokens
    }

    fn survey_within(&self, budget: Budget) -> Survey<'_> {
        Survey::new(
            self.context(),
            &self.history,
            &self.policy,
            budget,
            self.envelope_tokens(),
        )
    }

    fn survey(&self) -> Survey<'_> {
        self.survey_within(self.budget())
    }

    fn author(&self) -> Author {
        Author {
            reply: self.reply,
            stamp: Stamp::new(self.request.seed, self.markers_sent),
        }
    }

    fn chain(&self) -> Chain {
        Chain::before(self.history.steps.len(), &self.history, self.request.scope)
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
    if !has_tools && earlier.map_or_else(|| history.has_tool_calls(), |mode| mode == Mode::Tools) {
        let is_folded =
            anchored.is_some_and(|context| context.slots.iter().any(Slot::is_out_of_view));
        return if is_folded {
            Stance::Reading(Mode::Tools)
        } else {
            Stance::Aloof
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
