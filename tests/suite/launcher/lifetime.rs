//! The proxy's life among several launchers, signals and exit codes.

use pleat_sim::{Client, Protocol, Provider, Reply};
use rustix::process::{Signal, kill_process, kill_process_group};

use super::{Machine, Run, until_closed};
use crate::harness::{Pleat, Rig, eventually, obedient};

fn machine_with_upstream() -> (Machine, Provider) {
    let provider = Provider::start(|_| Reply::say("Hello."));
    (
        Machine::new().env("ANTHROPIC_BASE_URL", &provider.url()),
        provider,
    )
}

async fn chat(run: &Run) {
    let mut client = Client::new(Protocol::Anthropic, run.base_url());
    assert_eq!(client.ask("Hi.").await.unwrap().text, "Hello.");
}

#[tokio::test]
async fn launchers_share_one_proxy_until_the_last_has_ended() {
    let (machine, provider) = machine_with_upstream();
    let (first, second) = tokio::join!(machine.run(&["claude"]), machine.run(&["claude"]));
    let address = first.proxy_address();
    assert_eq!(second.proxy_address(), address);
    chat(&first).await;
    chat(&second).await;
    assert!(first.end().await.1.starts_with("pleat: 1 turn, "));
    chat(&second).await;
    let (code, line) = second.end().await;
    assert!(
        line.starts_with("pleat: 2 turns, ") && line.lines().count() == 1,
        "{line}"
    );
    assert_eq!(code, Some(0));

    until_closed(&address).await;
    assert_eq!(machine.proxy_log().matches("listening on").count(), 1);
    assert_eq!(provider.last_prompt().path, "/v1/messages");
    let left = machine.0.data_dir().join("runs").read_dir().unwrap();
    assert!(left.flatten().all(|entry| entry.path().is_file()));
}

#[tokio::test]
async fn ctrl_c_or_a_kill_in_one_terminal_spares_the_others() {
    let (machine, _provider) = machine_with_upstream();
    let starter = machine.run(&["claude"]).await;
    let (killed, last) = tokio::join!(machine.run(&["claude"]), machine.run(&["claude"]));
    kill_process_group(starter.pid(), Signal::INT).unwrap();
    assert_eq!(starter.end().await.0, Some(130));
    kill_process_group(killed.pid(), Signal::KILL).unwrap();
    killed.end().await;
    machine.run(&["claude"]).await.end().await;
    let left = machine.0.data_dir().join("runs").read_dir().unwrap();
    assert_eq!(left.flatten().filter(|it| it.path().is_dir()).count(), 1);

    chat(&last).await;
    let address = last.proxy_address();
    assert!(last.end().await.1.starts_with("pleat: 1 turn, "));
    until_closed(&address).await;
}

#[tokio::test]
async fn signals_reach_the_agent_and_its_exit_code_comes_back() {
    let machine = Machine::new();
    let _keeps_the_proxy = machine.run(&["claude"]).await;
    for (signal, name) in [
        (Signal::TERM, "TERM"),
        (Signal::INT, "INT"),
        (Signal::QUIT, "QUIT"),
    ] {
        let mut run = machine.run(&["claude"]).await;
        run.tell(&format!(
            "trap 'exit 42' {name}; echo set; while /bin/sleep 0.05; do :; done"
        ))
        .await;
        run.line().await;
        kill_process(run.pid(), signal).unwrap();
        assert_eq!(
            run.end().await,
            (Some(42), "pleat: no request went through pleat\n".into())
        );
    }
}

#[tokio::test]
async fn a_running_proxy_is_reused_and_replaced_if_it_dies() {
    let (machine, _provider) = machine_with_upstream();
    let mut pleat = machine.0.clone().start().await;
    let address = pleat.url.replace("http://", "");
    let machine = machine.env("PLEAT_LISTEN", &address);
    machine.run(&["claude"]).await.end().await;
    let run = machine.run(&["claude"]).await;
    assert_eq!(run.proxy_address(), address);
    assert_eq!(machine.proxy_log(), "");

    pleat.kill();
    eventually("a new proxy", async || {
        machine.proxy_log().contains("listening").then_some(())
    })
    .await;
    chat(&run).await;
    assert!(
        run.end()
            .await
            .1
            .starts_with("pleat: since the proxy restarted: ")
    );
    until_closed(&address).await;
}

#[tokio::test]
async fn a_port_held_by_a_stranger_is_left_alone() {
    let other_program = Provider::start(|_| Reply::error(500));
    let other_pleat = Pleat::start().await;
    for url in [other_program.url(), other_pleat.url.clone()] {
        let (machine, _provider) = machine_with_upstream();
        let machine = machine.env("PLEAT_LISTEN", &url);
        let (first, second) = (
            machine.run(&["claude"]).await,
            machine.run(&["claude"]).await,
        );
        assert!(!first.base_url().starts_with(&format!("{url}/")));
        assert_eq!(first.proxy_address(), second.proxy_address());
        chat(&first).await;
        assert!(first.end().await.1.contains("is held by another program"));
    }
}

#[tokio::test]
async fn the_last_line_gives_what_the_upstream_counted() {
    let provider = Provider::start(obedient);
    let machine = Machine::new().env("ANTHROPIC_BASE_URL", &provider.url());
    let shared = machine.run(&["claude"]).await;
    let run = machine.run(&["--context-window", "20000", "claude"]).await;
    assert_ne!(run.proxy_address(), shared.proxy_address());
    let mut rig = Rig {
        client: Client::new(Protocol::Anthropic, run.base_url()).cache_markers(),
        provider,
        outputs: Vec::new(),
    };
    rig.client.user("Fix the build.");
    for _ in 0..40 {
        rig.step().await;
    }
    let sent: u64 = rig
        .provider
        .prompts()
        .iter()
        .map(|prompt| prompt.tokens())
        .sum();
    let line = run.end().await.1;
    let start = format!(
        "pleat: 40 turns, {}k tokens sent, against ",
        (sent + 500) / 1000
    );
    let unfolded = line
        .strip_prefix(&start)
        .and_then(|rest| rest.split_once("k without pleat. Estimate: "));
    assert!(
        unfolded.expect(&line).0.parse::<u64>().unwrap() > sent / 1000,
        "{line}"
    );
}

#[tokio::test]
async fn what_prevents_a_start_is_named() {
    let machine = Machine::new();
    let missing = machine
        .env("PATH", "/nonexistent")
        .command(&["run", "codex"])
        .output()
        .await
        .unwrap();
    assert_eq!(missing.status.code(), Some(127));
    assert!(String::from_utf8_lossy(&missing.stderr).contains("npm install -g @openai/codex"));

    let machine = Machine(machine.0.on_sqlite());
    let guarded = machine.env("PLEAT_TOKENS", "me=0123456789abcdef");
    let refused = guarded.command(&["run", "claude"]).output().await.unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("have access tokens"));

    machine.write("data/journal.sqlite/in the way", "");
    let failed = machine.command(&["run", "claude"]).output().await.unwrap();
    assert_eq!((failed.status.code(), failed.stdout.len()), (Some(1), 0));
    assert!(String::from_utf8_lossy(&failed.stderr).contains("journal.sqlite"));
}
