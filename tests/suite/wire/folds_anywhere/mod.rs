//! Histories of every shape are folded at every position, and the provider refuses nothing.
//!
//! Each range of steps is folded on a fork of its own. A second fold of a seeded range follows, then a
//! hidden round, then a further turn. `PLEAT_SEED` chooses other second ranges and other generated histories.

mod shapes;

use std::collections::HashSet;

use fastrand::Rng;
use pleat_sim::{Client, Generator, Options, Prompt, Provider, Reply, Signatures, Tally, Turn};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::captures::Capture;
use super::cases::{self, seed};
use crate::harness::Pleat;

/// Summaries must be smaller than the smallest step.
const FIRST: &str = "Zq1";
const SECOND: &str = "Zq2";

/// A proxy that nudges early and lets every step be folded, with recaps as `call` or as `text`.
async fn proxy(recap: &str) -> Pleat {
    let config =
        format!("[context]\nmin_fold_tokens = 100\nrecent_tokens = 0\nrecap = '{recap}'\n");
    Pleat::launch().config(&config).start().await
}

/// A conversation that is about to send its next request.
struct History {
    name: String,
    client: Client,
    /// Its forks take turns, since each sets the model.
    provider: Mutex<Provider>,
    /// The highest ref that the model has seen.
    steps: usize,
}

impl History {
    async fn new(name: String, client: Client, provider: Provider) -> Self {
        provider.set_model(|_| Reply::say("Counted."));
        let _ = client.clone().send().await;
        let text = provider.last_prompt().text();
        let refs = text
            .split("<acp m")
            .skip(1)
            .filter_map(|rest| rest.get(..5)?.parse().ok());
        Self {
            name,
            client,
            steps: refs.max().unwrap_or(0),
            provider: Mutex::new(provider),
        }
    }

    async fn fold(&self, first: (usize, usize), second: (usize, usize)) -> &'static str {
        let provider = self.provider.lock().await;
        let mut fork = Fork {
            client: self.client.clone(),
            provider: &provider,
        };
        let before = provider.requests();
        let mut random = Rng::with_seed(seed() ^ (first.0 * 100 + first.1) as u64);
        for command in [
            Command::Fold(first, FIRST),
            Command::Fold(second, SECOND),
            Command::Search,
        ] {
            fork.turn(Some(command), Sequel::ALL[random.usize(..3)])
                .await;
        }
        fork.turn(None, Sequel::Answer).await;
        let prompts = &provider.prompts()[before..];
        let was_shown = |summary| prompts.iter().any(|prompt| has_recap(prompt, summary));
        let has_calls = prompts.iter().any(|prompt| !prompt.recaps().is_empty());
        match (was_shown(FIRST), was_shown(SECOND), has_calls) {
            (false, false, _) => "neither range could be folded",
            (true, true, true) => "folded twice, into calls",
            (true, true, false) => "folded twice, into notes",
            (.., true) => "folded once, into calls",
            (.., false) => "folded once, into notes",
        }
    }
}

/// Whether the summary stands in the prompt other than in the command that made it.
fn has_recap(prompt: &Prompt, summary: &str) -> bool {
    prompt.occurrences(summary) > prompt.occurrences(&format!(r#""summary":"{summary}""#))
}

enum Command {
    Fold((usize, usize), &'static str),
    Search,
}

impl Command {
    fn reply(&self, has_tools: bool) -> Reply {
        let reply = Reply::new().reasoning("Tidying up.");
        match (self, has_tools) {
            (Self::Search, true) => reply.call("search_context", json!({"query": "cache"})),
            (Self::Search, false) => reply.text("<acp_search_context>cache</acp_search_context>"),
            (Self::Fold((start, end), summary), _) => {
                let content = json!([{"startId": format!("m{start:05}"), "endId": format!("m{end:05}"), "summary": summary}]);
                match has_tools {
                    true => reply.call("compress", json!({"content": content})),
                    false => reply.text(format!("<acp_compress>{content}</acp_compress>")),
                }
            }
        }
    }
}

/// What the model does after a command.
#[derive(Clone, Copy)]
enum Sequel {
    Answer,
    Call,
    /// It calls the client's tool in the command's own round.
    CallBeside,
}

impl Sequel {
    const ALL: [Self; 3] = [Self::Answer, Self::Call, Self::CallBeside];
}

struct Fork<'a> {
    client: Client,
    provider: &'a Provider,
}

impl Fork<'_> {
    /// One request, in which the model gives the command. The client then adds its part.
    async fn turn(&mut self, command: Option<Command>, sequel: Sequel) {
        let tool = self.client.tools.last().cloned();
        let hidden = command.map(|command| command.reply(tool.is_some()));
        let ending = Reply::new().reasoning("Next.").text("Going on.");
        let replies = match (tool, sequel) {
            (Some(tool), Sequel::CallBeside) => {
                [None, Some(hidden.unwrap_or(ending).call(&tool, "{}"))]
            }
            (Some(tool), Sequel::Call) => [hidden, Some(ending.call(&tool, "{}"))],
            _ => [hidden, Some(ending)],
        };
        self.provider.play(replies.into_iter().flatten());
        let turn = send(&mut self.client, self.provider).await;
        let more = Generator::new(self.client.history.len() as u64).prose(300);
        if turn.calls.is_empty() {
            self.client.user(&more);
        } else {
            self.client.results([more]);
        }
    }
}

/// One turn, with no refusal and with the client's effort still in force.
async fn send(client: &mut Client, provider: &Provider) -> Turn {
    let effort = Prompt::read(&client.path(), client.body().to_string()).effort;
    let turn = cases::send_unrefused(client, provider).await;
    assert_eq!(provider.last_prompt().effort, effort, "the effort in force");
    turn
}

async fn fold_everywhere(histories: &[History], recap: &str, mut tally: Tally) {
    let mut random = Rng::with_seed(seed());
    let mut all = Vec::new();
    for history in histories {
        let steps = history.steps;
        if steps == 0 {
            tally.count("skipped: a kind of request that is relayed");
        }
        for first in (1..=steps).flat_map(|start| (start..=steps).map(move |end| (start, end))) {
            let start = random.usize(2..=steps + 1);
            all.push((history, first, (start, random.usize(start..=steps + 1))));
        }
    }
    // Neighbours then seldom wait for the same provider.
    random.shuffle(&mut all);
    let each = all.into_iter().map(|(history, first, second)| {
        (
            format!("{} {first:?} {second:?}", history.name),
            history.fold(first, second),
        )
    });
    cases::run(&mut tally, each).await;
    let form = if recap == "call" { "calls" } else { "notes" };
    tally.finish(&[&format!("folded twice, into {form}")]);
}

async fn fold_generated(recap: &str) {
    let (pleat, mut tally) = (proxy(recap).await, Tally::default());
    let histories = Mutex::new(Vec::new());
    let grow = async |shape: shapes::Shape, seed| {
        let history = shape.grow(&pleat, seed).await;
        histories.lock().await.push(history);
        "histories grown"
    };
    let each = shapes::all()
        .into_iter()
        .zip(seed() * 100..)
        .map(|(shape, seed)| (shape.name.to_owned(), grow(shape, seed)));
    cases::run(&mut tally, each).await;
    let mut histories = histories.into_inner();
    histories.sort_by(|left, right| left.name.cmp(&right.name));
    fold_everywhere(&histories, recap, tally).await;
}

#[tokio::test]
async fn generated_histories_fold_into_calls() {
    fold_generated("call").await;
}

#[tokio::test]
async fn generated_histories_fold_into_notes() {
    fold_generated("text").await;
}

/// The roles and types in an entry, without its content.
fn shape(value: &Value) -> String {
    match value {
        Value::Array(list) => list.iter().map(shape).collect(),
        Value::Object(fields) => {
            let field = |(key, inner): (&String, &Value)| match key.as_str() {
                "role" | "type" => inner.to_string(),
                "content" | "parts" | "tool_calls" | "output" => format!("{key}[{}]", shape(inner)),
                _ => key.clone(),
            };
            fields.iter().map(field).collect()
        }
        _ => String::new(),
    }
}

async fn fold_captured(recap: &str) {
    let (pleat, mut tally) = (proxy(recap).await, Tally::default());
    let (mut histories, mut shapes) = (Vec::new(), HashSet::new());
    for capture in Capture::all()
        .iter()
        .filter(|capture| !capture.body.is_empty())
    {
        let provider = Provider::with(Options::new().signatures(Signatures::Off), |_| Reply::new());
        let mut client = Client::resuming(
            &pleat.to(&provider.url()),
            &capture.path,
            serde_json::from_str(&capture.body).unwrap(),
        );
        client.headers.extend(capture.end_to_end_headers().cloned());
        // The agent replaces its history after it has asked for a compaction, so nothing follows that item.
        client
            .history
            .retain(|entry| entry["type"] != "compaction_trigger");
        if shapes.insert(shape(&client.history.clone().into())) {
            histories.push(History::new(capture.name.clone(), client, provider).await);
            tally.count("histories");
        }
    }
    fold_everywhere(&histories, recap, tally).await;
}

#[tokio::test]
#[ignore = "needs PLEAT_CAPTURES, a folder of AGENT/NN.json and AGENT/NN.headers.json"]
async fn captured_histories_fold_into_calls() {
    fold_captured("call").await;
}

#[tokio::test]
#[ignore = "needs PLEAT_CAPTURES, a folder of AGENT/NN.json and AGENT/NN.headers.json"]
async fn captured_histories_fold_into_notes() {
    fold_captured("text").await;
}
