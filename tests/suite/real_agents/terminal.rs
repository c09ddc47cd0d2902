//! `pleat run` in a real terminal, which util-linux's `script` provides.

use std::os::unix::fs::PermissionsExt as _;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader};

use crate::harness::Pleat;

/// Counts the interrupts that come before the launcher passes on a later signal.
const AGENT: &str = r#"#!/usr/bin/env node
let interrupts = 0;
process.on("SIGINT", () => interrupts++ || setTimeout(() => process.kill(process.ppid), 300));
process.on("SIGTERM", () => process.exit(40 + interrupts));
console.log(`terminal: ${process.stdin.isTTY && process.stdout.isTTY}`);
process.stdin.resume();
"#;

#[tokio::test]
#[ignore = "run by .ci/agents"]
async fn the_agent_has_the_terminal_and_gets_ctrl_c_once() {
    let launch = Pleat::launch();
    let agent = launch.write("bin/claude", AGENT);
    std::fs::set_permissions(&agent, std::fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!(
        "{}:{}",
        agent.with_file_name("").display(),
        std::env::var("PATH").unwrap()
    );
    let mut script = tokio::process::Command::new("script")
        .args([
            "--quiet",
            "--return",
            "--command",
            r#"exec "$PLEAT" run --listen 0 claude"#,
            "/dev/null",
        ])
        .env_clear()
        .envs(
            launch
                .command()
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .envs([("PATH", &*path), ("PLEAT", env!("CARGO_BIN_EXE_pleat"))])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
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
