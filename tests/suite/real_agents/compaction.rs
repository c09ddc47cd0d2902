//! After an agent has compacted its history, the model still finds and opens what came before.

use pleat_sim::Objection;

use super::agents::*;
use super::bench::{Bench, Way};
use super::codex_server::CodexServer;
use super::long::{DEAF, dense, small_model};
use super::reader::{QUESTION, READ_ON, Reader, answer};

cases! {
    claude_by_command => claude_on_command(),
    claude_by_itself => by_itself(claude(dense(), SONNET_4_6), 12),
    claude_goes_on_when_pleat_steps_aside => without_folding(),
    codex_by_command_on_a_custom_provider => codex_on_command(codex_custom(dense())),
    codex_by_command_on_the_built_in_provider => codex_on_command(codex_built_in(dense(), None).await),
    codex_by_itself_on_a_custom_provider => by_itself(codex_custom(dense()), 20),
    codex_by_itself_on_the_built_in_provider => by_itself(codex_built_in(dense(), None).await, 20),
    gemini_by_itself => by_itself(gemini_on_vertex(dense(), 0.06), 7),
    opencode_by_itself => by_itself(opencode(dense(), "deepseek", "own-model", small_model()), 8),
    pi_by_itself => by_itself(pi(dense(), "openai-completions", "own-model", 128_000), 10),
}

/// pleat is told of no limit that is near, so only the agent's own compaction keeps it going.
async fn by_itself(bench: Bench, steps: u64) {
    let bench = bench.folding("client_limit = 9_000_000\nwindow = 9_000_000\nfolding = 'late'");
    let reader = Reader::new(&bench, DEAF);
    bench
        .ask(Way::ThroughPleat, reader.expect(steps, READ_ON))
        .await;
    let output = bench
        .resume(Way::ThroughPleat, reader.expect(1, QUESTION))
        .await;
    check(&bench, &reader, &output);
}

/// The provider takes nothing but the agent's own requests, and the history passes its window.
async fn without_folding() {
    let any_change = Objection::When(|prompt| prompt.system_text().contains("can be folded"));
    let options = dense()
        .window(200_000)
        .refuse(any_change, 400, "Not today.");
    let bench = claude(options, SONNET_4_6);
    let reader = Reader::new(&bench, DEAF);
    let output = bench
        .ask(Way::ThroughPleat, reader.expect(20, QUESTION))
        .await;
    assert_eq!(output.trim_end(), answer());
    assert!(reader.compactions() > 0 && (1..=6).contains(&bench.provider.refused()));
}

async fn claude_on_command() {
    let bench = claude(dense(), "default");
    let reader = Reader::new(&bench, DEAF);
    bench
        .ask(Way::ThroughPleat, reader.expect(3, READ_ON))
        .await;
    bench.resume(Way::ThroughPleat, "/compact").await;
    let output = bench
        .resume(Way::ThroughPleat, reader.expect(1, QUESTION))
        .await;
    check(&bench, &reader, &output);
}

async fn codex_on_command(bench: Bench) {
    let reader = Reader::new(&bench, DEAF);
    let mut codex = CodexServer::start(&bench, Way::ThroughPleat).await;
    codex.say(reader.expect(3, READ_ON), "low").await;
    codex.compact().await;
    codex.say(reader.expect(1, QUESTION), "low").await;
    check(&bench, &reader, codex.end().await.last().unwrap());
}

fn check(bench: &Bench, reader: &Reader, output: &str) {
    bench.provider.assert_no_rejections();
    assert!(reader.compactions() > 0, "the agent did not compact");
    assert!(output.trim_end().ends_with(&answer()), "{output}");
}
