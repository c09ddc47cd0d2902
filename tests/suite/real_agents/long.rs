//! Long tasks end as they do without pleat, with no refused request, whether or not the model folds.

use pleat_sim::Options;
use serde_json::json;

use super::agents::*;
use super::bench::{Bench, Way};
use super::codex_server::CodexServer;
use super::reader::{Habits, QUESTION, READ_ON, Reader, answer};

cases! {
    claude_folds_on_its_default_model => folds(claude(dense(), "default")),
    claude_folds_on_sonnet => folds(claude(dense(), "sonnet")),
    claude_folds_on_haiku => folds(claude(dense(), "haiku")),
    claude_folds_on_sonnet_4_6 => folds(claude(dense().window(200_000), SONNET_4_6)),
    codex_folds_after_a_change_of_effort => codex_changes_effort(OBEDIENT, 5),
    gemini_folds_on_vertex => folds(gemini_on_vertex(dense(), 0.5)),
    opencode_folds => folds(opencode(dense(), "openai", "gpt-5.4", json!({}))),
    pi_folds => folds(pi(dense(), "anthropic-messages", "claude-opus-5-6", 1_000_000)),

    claude_ignores_nudges_on_its_default_model => ignores(claude(dense(), "default"), 367_000),
    claude_ignores_nudges_on_sonnet => ignores(claude(dense(), "sonnet"), 367_000),
    claude_ignores_nudges_on_haiku => ignores(claude(dense(), "haiku"), 367_000),
    claude_ignores_nudges_on_sonnet_4_6 => ignores(claude(dense().window(200_000), SONNET_4_6), 167_000),
    claude_ignores_nudges_with_25_reads_a_step => reads_in_parallel(),
    codex_ignores_nudges_after_a_change_of_effort => codex_changes_effort(DEAF, 9),
    gemini_ignores_nudges_on_vertex => ignores(gemini_on_vertex(dense(), 0.1), 104_857),
    opencode_states_its_limit => stays_under(opencode(dense(), "deepseek", "own-model", small_model()), 92_000),
    pi_states_its_limit => stays_under(pi(dense(), "openai-completions", "own-model", 110_000), 93_616),
}

/// Two bytes a token, so that a history gets long in few steps.
pub fn dense() -> Options {
    Options::new().token_rate(2.0)
}

pub fn small_model() -> serde_json::Value {
    json!({"limit": {"context": 100_000, "output": 8000}})
}

/// Each step is about 13,000 tokens. An agent cuts a longer output.
pub const DEAF: Habits = Habits {
    obeys_nudges: false,
    files_a_step: 1,
    file_bytes: 26_000,
};
const OBEDIENT: Habits = Habits {
    obeys_nudges: true,
    ..DEAF
};
const SEVERAL: usize = 3;

/// The task, as it went through pleat.
struct Done {
    bench: Bench,
    habits: Habits,
    steps: u64,
    output: String,
    /// Of each request.
    sizes: Vec<u64>,
    compactions: usize,
}

impl Done {
    async fn new(bench: Bench, habits: Habits, steps: u64) -> Self {
        let reader = Reader::new(&bench, habits);
        let output = bench
            .ask(Way::ThroughPleat, reader.expect(steps, QUESTION))
            .await;
        let (sizes, compactions) = (sizes(&bench), reader.compactions());
        assert!(output.trim_end().ends_with(&answer()), "{output}");
        Self {
            bench,
            habits,
            steps,
            output,
            sizes,
            compactions,
        }
    }

    /// The history grows to half as much again as the size at which the agent would compact it.
    async fn under(bench: Bench, limit: u64) -> Self {
        // Otherwise old output would be set aside long before the limit.
        let bench = bench.folding("folding = 'late'");
        let done = Self::new(bench, DEAF, limit * 3 / DEAF.file_bytes as u64).await;
        let largest = done.sizes.iter().max().unwrap();
        assert!((limit * 2 / 3..limit).contains(largest), "{largest}");
        assert_eq!(done.compactions, 0);
        done
    }

    async fn check_output_without_pleat(self) {
        let reader = Reader::new(&self.bench, self.habits);
        let message = reader.expect(self.steps, QUESTION);
        assert_eq!(self.output, self.bench.ask(Way::Direct, message).await);
    }
}

fn sizes(bench: &Bench) -> Vec<u64> {
    let sizes = bench.turns().iter().map(|turn| turn.tokens()).collect();
    println!("tokens: {sizes:?}");
    bench.provider.assert_no_rejections();
    sizes
}

fn count_folds(sizes: &[u64]) -> usize {
    sizes
        .windows(2)
        .filter(|pair| pair[1] + 10_000 < pair[0])
        .count()
}

async fn folds(bench: Bench) {
    let done = Done::new(bench.folding("min_fold_tokens = 30000"), OBEDIENT, 14).await;
    assert!(count_folds(&done.sizes) >= SEVERAL && done.compactions == 0);
    done.check_output_without_pleat().await;
}

async fn ignores(bench: Bench, limit: u64) {
    Done::under(bench, limit)
        .await
        .check_output_without_pleat()
        .await;
}

/// For an agent that prints something else after it has compacted, as it would without pleat.
async fn stays_under(bench: Bench, limit: u64) {
    Done::under(bench, limit).await;
}

/// The agent adds each step's 50,000 tokens to the last count, so it may compact too.
async fn reads_in_parallel() {
    let habits = Habits {
        files_a_step: 25,
        file_bytes: 4000,
        ..DEAF
    };
    let bench = claude(dense().window(200_000), SONNET_4_6);
    Done::new(bench, habits, 8)
        .await
        .check_output_without_pleat()
        .await;
}

/// Three turns of `steps` each, in one process. The effort rises in the second.
async fn codex_changes_effort(habits: Habits, steps: u64) {
    let bench = codex_built_in(dense(), None)
        .await
        .folding("min_fold_tokens = 30000");
    let converse = async |way| {
        let reader = Reader::new(&bench, habits);
        let mut codex = CodexServer::start(&bench, way).await;
        codex.say(reader.expect(steps, READ_ON), "low").await;
        let at_low_effort = bench.turns().len();
        codex.say(reader.expect(steps, READ_ON), "high").await;
        codex.say(reader.expect(steps, QUESTION), "high").await;
        (codex.end().await, at_low_effort, reader.compactions())
    };
    let (messages, at_low_effort, compactions) = converse(Way::ThroughPleat).await;
    let (sizes, turns) = (sizes(&bench), bench.turns());
    assert_eq!((messages.last(), compactions), (Some(&answer()), 0));
    assert!(count_folds(&sizes) >= if habits.obeys_nudges { SEVERAL } else { 1 });
    for (index, turn) in turns.iter().enumerate() {
        let effort = if index < at_low_effort { "low" } else { "high" };
        assert_eq!(turn.effort.as_deref(), Some(effort), "request {index}");
        assert_eq!(
            turn.json()["reasoning"]["effort"],
            "low",
            "only an item raises it"
        );
    }
    assert_eq!(messages, converse(Way::Direct).await.0);
}
