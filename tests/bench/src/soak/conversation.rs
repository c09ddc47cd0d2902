//! One client. All open with the same words, and each marks what follows with its own number.

use pleat_sim::{Client, Failure, Protocol, Turn};

use super::Run;
use super::model::{BAD_RESPONSE, CROSS_TALK, numbers};

pub const FOLDS: &str = "folds";
const REQUESTS_PER_HANG_UP: u32 = 40;

/// A step that the client holds.
struct Step {
    /// The length of the history before it.
    start: usize,
    /// The request that made it, if its reply told of a fold.
    fold: Option<u64>,
}

pub struct Conversation {
    number: u64,
    client: Client,
    steps: Vec<Step>,
    random: fastrand::Rng,
    /// As it was when the last request began. A kill since then may have left a dead connection.
    epoch: u64,
}

impl Conversation {
    pub fn new(number: u64, seed: u64) -> Self {
        let protocol = Protocol::ALL[number as usize % 4];
        let mut client = Client::new(protocol, "")
            .streaming(number % 5 != 4)
            .thinking()
            .cache_markers();
        if protocol == Protocol::Anthropic {
            // This model binds its reasoning to all that came before.
            client.model = "claude-opus-5-6".into();
        }
        client.user("Fix the build.");
        Self {
            number,
            client,
            steps: Vec::new(),
            random: fastrand::Rng::with_seed(seed << 32 | number),
            epoch: 0,
        }
    }

    pub async fn take_turn(&mut self, request: u64, run: &Run) {
        if self.steps.len() >= run.longest {
            let kept = self.random.usize(run.longest / 4..run.longest * 3 / 4);
            self.client.history.truncate(self.steps[kept].start);
            self.steps.truncate(kept);
            run.count("rewinds");
        }
        self.instruct(request);
        self.client.base_url = run.base_urls[self.random.usize(..run.base_urls.len())].clone();
        let earlier_epoch = std::mem::replace(&mut self.epoch, run.epoch.get());
        let start = self.client.history.len();
        let hangs_up = self.random.u32(..REQUESTS_PER_HANG_UP) == 0;
        let outcome = match self.client.start().await {
            Ok(mut response) if hangs_up => {
                response.next_bytes().await;
                return run.count("client disconnects");
            }
            Ok(response) => response.finish().await,
            Err(failure) => Err(failure),
        };
        let is_explained = |failure: &Failure| match failure {
            Failure::Violation { .. } => false,
            Failure::Connection(_) | Failure::Cut { dropped: true, .. } => {
                run.epoch.get() != earlier_epoch
            }
            _ => run.model.has_faulted(request),
        };
        match outcome {
            Ok(turn) => self.accept(&turn, request, start, run),
            Err(failure) if is_explained(&failure) => run.count("failures from a fault or a kill"),
            Err(failure) => run.model.report(
                BAD_RESPONSE,
                format!("request {request} ({:?}): {failure}", self.client.protocol),
            ),
        }
    }

    fn instruct(&mut self, request: u64) {
        let folds = self.steps.iter().filter_map(|step| step.fold);
        let act = match self.random.u8(..20) {
            0..4 => "fold",
            4 => "search",
            _ => "work",
        };
        let headers = [
            ("x-chat", self.number.to_string()),
            ("x-request", request.to_string()),
            (
                "x-folds",
                folds.map(|fold| format!("fold-{fold}")).collect(),
            ),
            ("x-act", act.into()),
        ];
        self.client.headers = headers.map(|(name, value)| (name.into(), value)).into();
    }

    fn accept(&mut self, turn: &Turn, request: u64, start: usize, run: &Run) {
        let chat = self.number;
        if numbers(&turn.text, "chat-") != [chat].into() {
            run.model
                .report(CROSS_TALK, format!("chat {chat} was told {:?}", turn.text));
        }
        if turn.call_names() != ["bash"] {
            run.model.report(
                BAD_RESPONSE,
                format!("request {request} called {:?}", turn.call_names()),
            );
        }
        let fold = turn.text.contains("[pleat] folded").then_some(request);
        if fold.is_some() {
            run.count(FOLDS);
        }
        run.count("turns completed");
        run.adapter_versions
            .borrow_mut()
            .extend(turn.header("x-pleat-adapter").map(Into::into));
        self.steps.push(Step { start, fold });
        self.client.results_by(|_| {
            format!(
                "chat-{chat} built target {request}.{}",
                " It linked.".repeat(12)
            )
        });
    }
}
