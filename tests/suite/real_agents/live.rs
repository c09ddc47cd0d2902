//! `pleat doctor --live` with each real agent, which gets no permission from the test.

use pleat_sim::{Options, Prompt, Reply};
use serde_json::{Value, json};

use super::agents::*;
use super::bench::Bench;
use super::shell::Shell;
use crate::harness::live_check::{instructed, use_context_tool, wanted_number};

cases! {
    with_claude => reading(claude(Options::new(), "default"), "Read", "file_path"),
    with_codex => codex(),
    with_opencode => reading(opencode(Options::new(), "anthropic", SONNET_4_6, json!({})), "read", "filePath"),
    with_pi => reading(pi(Options::new(), "anthropic-messages", "claude-opus-5-6", 128_000), "read", "path"),
    with_gemini => reading(gemini_on_vertex(Options::new(), 0.5), "read_file", "file_path"),
    with_aider => check(aider(Options::new(), "openai/gpt-4o"), in_text),
}

async fn reading(bench: Bench, tool: &'static str, key: &'static str) {
    check(
        bench,
        instructed(move |file| Reply::new().call(tool, json!({key: file}))),
    )
    .await;
}

async fn codex() {
    let read = |file: &str| Shell::CodexScript.run(&format!("cat {file}"));
    check(codex_custom(Options::new()), instructed(read)).await;
}

/// Does what the last message asks for, by the text protocol.
fn in_text(prompt: &Prompt) -> Reply {
    let tail = prompt.tail().iter().flat_map(|message| &message.parts);
    let asked: String = tail.filter_map(|part| part.text()).collect();
    let steps = [
        ("Use acp_compress", "compress"),
        ("Use acp_search_context", "search_context"),
        ("tool=\"search_context\"", "decompress"),
    ];
    match steps.iter().find(|(cue, _)| asked.contains(cue)) {
        Some((_, tool)) => use_context_tool(prompt, tool),
        None if asked.contains("in digits") => Reply::say(wanted_number(prompt)),
        None => Reply::say("ok"),
    }
}

async fn check(bench: Bench, model: impl Fn(&Prompt) -> Reply + Send + Sync + 'static) {
    bench.provider.set_model(model);
    let mut command = bench.pleat(&["doctor", "--live", "--json", bench.agent.program, "--"]);
    command.args(&bench.agent.model);
    let (report, question) = bench.finish(command, "y\n").await;
    bench.provider.assert_no_rejections();
    assert_eq!(report.parse::<Value>().unwrap()["ok"], true, "{report}");

    // The stated cost leaves room for a real model's thinking, and its denser tokens.
    let (_, stated) = question.split_once("about $").unwrap();
    let stated: f64 = stated.split(' ').next().unwrap().parse().unwrap();
    let usage = bench.provider.total_usage();
    let tokens =
        usage.uncached + usage.cache_write * 5 / 4 + usage.cache_read / 10 + usage.output * 5;
    let dollars = tokens as f64 * 4.0 / 1e6;
    println!(
        "{} requests cost {tokens} tokens",
        bench.provider.requests()
    );
    assert!(
        dollars < stated && stated < dollars + 0.06,
        "${dollars} for ${stated}"
    );
}
