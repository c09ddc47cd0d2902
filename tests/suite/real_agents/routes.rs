//! Each way of pointing an agent or an SDK at a provider leads through pleat.

use pleat_sim::Options;
use serde_json::json;

use super::agents::*;
use super::bench::{Agent, Bench};
use super::shell::Shell;
use super::task::{both_turns, with_sdk};
use crate::harness::in_repository;

cases! {
    claude_with_its_default_model => both_turns(claude(usual(), "default")),
    claude_with_sonnet_and_a_settings_file => both_turns(claude_with_settings(usual(), SONNET_4_6)),
    codex_with_a_custom_provider => both_turns(codex_custom(usual())),
    codex_with_the_built_in_provider => both_turns(codex_built_in(usual(), Some("gpt-5.4")).await),
    codex_with_a_chatgpt_login => both_turns(codex_chatgpt(usual()).await),
    opencode_on_messages => both_turns(opencode(usual(), "anthropic", SONNET_4_6, json!({}))),
    opencode_on_responses => both_turns(opencode(usual(), "openai", "gpt-5.4", json!({}))),
    opencode_on_chat => both_turns(opencode(usual(), "deepseek", "own-model", json!({}))),
    opencode_on_gemini => both_turns(opencode(usual(), "google", "gemini-2.5-pro", json!({}))),
    pi_on_messages => both_turns(pi(usual(), "anthropic-messages", "claude-opus-5-6", 128_000)),
    pi_on_responses => both_turns(pi(usual(), "openai-responses", "gpt-5.4", 128_000)),
    pi_on_chat => both_turns(pi(usual(), "openai-completions", "own-model", 128_000)),
    pi_on_gemini => both_turns(pi(usual(), "google-generative-ai", "gemini-2.5-pro", 128_000)),
    gemini_with_an_env_file => both_turns(gemini_with_env_file(usual())),
    aider_on_chat => both_turns(aider(usual(), "openai/gpt-4o")),
    aider_on_messages => both_turns(aider(usual(), "anthropic/claude-sonnet-4-6")),
    sdk_anthropic => python("messages"),
    sdk_openai_on_chat => python("chat"),
    sdk_openai_on_responses => python("responses"),
    sdk_google_genai => python("gemini"),
    sdk_vercel_with_its_defaults => vercel(),
}

fn usual() -> Options {
    Options::new()
}

fn sdk_bench() -> Bench {
    let agent = Agent {
        shell: Shell::Tool("bash", "command"),
        ..Agent::default()
    };
    Bench::new(usual(), agent)
}

async fn python(api: &str) {
    let bench = sdk_bench();
    let python = bench.installed.join("venv/bin/python");
    with_sdk(
        bench,
        &python,
        &in_repository("tests/e2e/sdk_agent.py"),
        api,
    )
    .await;
}

async fn vercel() {
    let bench = sdk_bench();
    // Node looks for packages beside the script.
    let script = std::fs::read_to_string(in_repository("tests/e2e/vercel_agent.mjs")).unwrap();
    let script = bench.write("agent.mjs", script);
    let packages = bench.installed.join("vercel/node_modules");
    std::os::unix::fs::symlink(packages, script.with_file_name("node_modules")).unwrap();
    let bench = with_sdk(bench, "node".as_ref(), &script, "responses").await;
    let last = bench.provider.last_prompt().json();
    assert!(last["store"] != false && last.to_string().contains("item_reference"));
}
