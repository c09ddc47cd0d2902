//! `pleat run` in a real terminal, which util-linux's `script` provides.

mod always_on;

use std::os::unix::fs::PermissionsExt as _;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::process::Child;

use crate::harness::{Launch, Pleat};
use crate::launcher::markers::marked;

/// Counts the interrupts that come before the launcher passes on a later signal.
const AGENT: &str = r#"#!/usr/bin/env node
let interrupts = 0;
process.on("SIGINT", () => interrupts++ || setTimeout(() => process.kill(process.ppid), 300));
process.on("SIGTERM", () => process.exit(40 + interrupts));
console.log(`terminal: ${process.stdin.isTTY && process.stdout.isTTY}`);
process.stdin.resume();
"#;

/// Prints where its requests would enter pleat, and waits for a line.
const WAITING_AGENT: &str = r#"#!/bin/sh
{ env; echo "$@"; } | sed "s|/run-claude|/run-${ANTHROPIC_CUSTOM_HEADERS##* }|" | grep -Eo 'http://[0-9.:]+/run-[0-9a-f]+' | head -1
read -r line
"#;

cases! {
    the_agent_has_the_terminal_and_gets_ctrl_c_once => ctrl_c(),
    only_a_run_with_a_person_at_it_has_markers => markers(),
}

/// `pleat run WORDS`, with `script` in the place of the agent that the first word names.
fn in_terminal(launch: &Launch, words: &str, script: &str) -> Child {
    let agent = launch.write(&format!("bin/{}", words.split(' ').next().unwrap()), script);
    std::fs::set_permissions(&agent, std::fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!(
        "{}:{}",
        agent.with_file_name("").display(),
        std::env::var("PATH").unwrap()
    );
    let line = format!(r#"exec "$PLEAT" run {words}"#);
    tokio::process::Command::new("script")
        .args(["--quiet", "--return", "--command", &line, "/dev/null"])
        .env_clear()
        .envs(
            launch
                .command()
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .envs([("PATH", &*path), ("PLEAT", crate::harness::program())])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

async fn markers() {
    let launch = Pleat::launch();
    launch.write(
        ".codex/config.toml",
        "openai_base_url = 'https://a.example'",
    );
    let pleat = launch.clone().start().await;
    let launch = launch.env("PLEAT_LISTEN", &pleat.url);
    for (words, is_headless) in [
        ("claude 'fix it'", false),
        ("claude -- --continue -p", true),
        ("claude | cat", true),
        ("codex -- -p work", false),
        ("codex exec", true),
        ("opencode", false),
        ("opencode run hi", true),
        ("pi", false),
        ("pi -- --mode json", true),
        ("gemini -- --prompt-interactive hi", false),
        ("gemini -- --prompt=hi", true),
        ("aider -- --model m", false),
        ("aider -- --message hi", true),
    ] {
        let mut script = in_terminal(&launch, words, WAITING_AGENT);
        let mut screen = BufReader::new(script.stdout.take().unwrap()).lines();
        let entrance = screen.next_line().await.unwrap().unwrap();
        assert_eq!(marked(&entrance).await, [!is_headless, false], "{words}");
        script
            .stdin
            .as_mut()
            .unwrap()
            .write_all(b"\n")
            .await
            .unwrap();
        assert!(script.wait().await.unwrap().success());
    }
}

async fn ctrl_c() {
    let launch = Pleat::launch().env("PLEAT_LISTEN", "0");
    let mut script = in_terminal(&launch, "claude", AGENT);
    let mut screen = BufReader::new(script.stdout.take().unwrap()).lines();
    assert_eq!(screen.next_line().await.unwrap().unwrap(), "terminal: true");
    let mut keyboard = script.stdin.take().unwrap();
    keyboard.write_all(b"\x03").await.unwrap();
    assert_eq!(script.wait().await.unwrap().code(), Some(41));
    let last = screen.next_line().await.unwrap().unwrap();
    assert!(
        last.ends_with("pleat: no request went through pleat"),
        "{last}"
    );
}
