//! One client request, from its place in the journal to the end of its reply.
//!
//! A [`Turn`] makes every decision and does nothing. Its driver calls [`Turn::poll`], carries out the
//! [`Action`], tells [`Turn::handle`] what came of it, and polls again until the action is an end.

mod action;
mod begin;
mod billing;
mod continuation;
mod obey;
mod plan;
mod relief;
mod round;
mod stream;
mod way_down;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

pub use action::{Action, Cause, End, Input, Piece, Refused, RoundOutput, Setback};
pub use plan::Plan;

use crate::anchor::Chain;
use crate::bill::Bill;
use crate::journal::{Context, Event, Link, Mode, Reducer, Setup};
use crate::marker::Wording;
use crate::policy::Budget;
use crate::survey::Survey;
use crate::tools::{Tool, Toolbox};
use crate::{Class, Digest, Form, History, Part, Policy, Ref, Request, prompt, tokens};
use stream::OpenRound;

/// The most upstream requests that one client request may cause. Refused ones do not count.
const MAX_ROUNDS: u32 = 10;

/// The journal's state at the latest reply that a request holds.
#[derive(Default)]
pub struct Anchor {
    pub state: Arc<Reducer<Context>>,
    /// How many steps of the request come before that reply. For a request's own state, that may be all
    /// of them. None if the client has compacted the reply away.
    pub step: Option<usize>,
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
    /// The share of the turn's bill for the rounds in this batch, which stands if the turn fails.
    pub charge: Bill,
    /// The batch comes from a side request. The conversation's next request replaces it.
    pub is_aside: bool,
}

impl Batch {
    /// Such a batch adds no node to the journal. Its keys point to the last node.
    pub fn has_only_keys(&self) -> bool {
        self.events.is_empty() && !self.keys.is_empty()
    }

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
    /// pleat adds nothing, but reads the reply: it may be a summary that a later history begins with.
    Listening,
    /// pleat adds nothing until a nudge or an overflow is due, and then starts the text protocol.
    Dormant,
    /// The request gets the folded history, but adds no step to the journal.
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
    form: Form,
    descent: way_down::Descent,
    /// The most tokens that the upstream's limit on bytes leaves room for.
    ceiling: Option<u32>,
    /// The state before this request's note was added, to go back to if the request is refused.
    before_note: Option<Box<Reducer<Context>>>,
    /// What to store for a side request.
    aside: Option<Batch>,
    /// The client's response has begun, so all that follows must be read.
    has_begun: bool,
    /// pleat's prompt, and the estimated size of it and the tools.
    prompt: Option<String>,
    own_tokens: u32,
    time: u64,
    actions: VecDeque<Action>,
    round: OpenRound,
    is_reading: bool,
    /// The last round has nothing hidden in it, and is journalled only in [`Turn::finish`].
    ends_plainly: bool,
    /// The usage of each round that ended cleanly.
    usage: Vec<tokens::Usage>,
    meter: billing::Meter,
    retries: usize,
    batch: Batch,
    /// The client's next request will not repeat all that happened, so it is stored before the reply
    /// ends.
    is_irreplaceable: bool,
    /// pleat changed the history since the last request, so the first round misses the prompt cache.
    broke_cache: bool,
    reply: Ref,
    rounds_sent: u32,
    markers_sent: u32,
    /// The last round's text must be set apart from the next.
    needs_gap: bool,
    /// The text that the client has been sent, and the same without markers.
    said: Box<Wording>,
    said_unmarked: Box<Wording>,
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
            form: request.lesson.form_beside(request.tool_names.len()),
            descent: Default::default(),
            ceiling: None,
            before_note: None,
            aside: None,
            has_begun: false,
            prompt: None,
            own_tokens: 0,
            actions: VecDeque::new(),
            round: OpenRound::default(),
            is_reading: false,
            ends_plainly: false,
            usage: Vec::new(),
            meter: billing::Meter::new(state.sink().baseline, time),
            retries: 0,
            batch: Batch::default(),
            is_irreplaceable: false,
            broke_cache: state.sink().just_broken,
            reply: Ref(0),
            rounds_sent: 0,
            markers_sent: 0,
            needs_gap: false,
            said: Box::default(),
            said_unmarked: Box::default(),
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
            Input::Accepted => {
                self.learn();
                self.end(End::Relay);
            }
            Input::Passed { text, has_content } => self.note_passed(text, has_content),
            Input::Piece(piece) => self.take_piece(piece),
            Input::Usage(usage) => self.round.usage = usage,
            Input::RoundEnded(output) => self.close_round(output),
            Input::Commands(commands) => self.take_commands(commands),
            Input::ToolsRan(ran) => self.end_round(ran),
            Input::Failed(setback) => self.handle_failure(&setback),
        }
    }

    /// Call it after [`End::Complete`]. The client need not wait for it.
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
        matches!(self.stance, Stance::Writing(_)) && self.form != Form::Original
    }

    /// Whether the model can call pleat's tools, so that the response must be read.
    fn reads_response(&self) -> bool {
        let is_wanted = self.mode().is_some() || self.aside.is_some();
        self.has_begun || (is_wanted && self.request.class.has_reply())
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
                let spared = block.spared.iter().map(|&at| at as usize);
                let places = block.hidden().map(|(at, _)| at).chain(spared);
                let steps = places.map(|at| &self.context().slots[at].step);
                folded.extend(steps.flat_map(|step| step.parts()));
                folded.insert(block.as_part().digest());
            }
        }
        Some(Batch {
            time: self.time,
            charge: self.take_charge(),
            folded: folded.into_iter().collect(),
            ..batch
        })
    }

    fn own_tool(&self, name: &str) -> Option<Tool> {
        self.toolbox
            .find(name)
            .filter(|_| self.mode() == Some(Mode::Tools))
    }

    fn mode(&self) -> Option<Mode> {
        match self.stance {
            _ if self.form == Form::Original => None,
            Stance::Reading(_) | Stance::Writing(_)
                if self.form == Form::Text || self.request.cannot_inject_tools =>
            {
                Some(Mode::Text)
            }
            Stance::Reading(mode) | Stance::Writing(mode) => Some(mode),
            Stance::Aloof | Stance::Listening | Stance::Dormant => None,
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
            prompt: match self.form {
                Form::Full => Digest::of(&texts),
                form => Digest::of(&[&Digest::of(&texts).0, &[form as u8]]),
            },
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
        self.before_note = None;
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
        let summarised = match &event {
            Event::Compaction(block) => Some(block),
            Event::Rewrite { block, .. } => Some(&self.state.sink().blocks[block].block),
            _ => None,
        };
        let part = summarised.map(|block| block.as_part());
        self.batch.parts.extend(part.map(|it| (it.digest(), it)));
        self.batch.events.push(event);
    }

    /// All reasoning goes, not just what follows the change: upstreams refuse a run with a gap.
    fn record_break(&mut self) {
        if self.binds_reasoning() {
            self.record(Event::Break { refused: false });
        }
    }

    fn binds_reasoning(&self) -> bool {
        self.request.binds_reasoning || self.context().binds_reasoning || self.form >= Form::Plain
    }

    fn budget(&self) -> Budget {
        Budget::new(
            &self.policy,
            self.policy.prices.for_cache(self.history.cache_lifetime()),
            &self.request,
            self.context(),
            self.opening_gauge,
            self.ceiling,
        )
    }

    fn envelope_tokens(&self) -> u32 {
        self.request.envelope_tokens + self.own_tokens
    }

    fn envelope_bytes(&self) -> u32 {
        const BYTES_PER_TOKEN: u32 = 4;
        self.request.envelope_bytes + self.own_tokens * BYTES_PER_TOKEN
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

    fn chain(&self) -> Chain {
        Chain::before(self.history.steps.len(), &self.history, self.request.scope)
    }
}
