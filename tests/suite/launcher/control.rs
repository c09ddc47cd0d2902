//! `pleat stop` and `pleat dashboard`, and a proxy that outlives its run.

use pleat_sim::{Client, Protocol, Provider, Reply};

use super::setup::{Managed, executable};
use super::{Machine, until_closed};
use crate::harness::{Pleat, eventually};

/// Stops the proxy that a failing test would leave behind.
struct Stopper(Machine);

impl Drop for Stopper {
    fn drop(&mut self) {
        let _ = self.0.0.command().arg("stop").output();
    }
}

#[tokio::test]
async fn the_dashboard_opens_with_no_run_and_stays_until_stop() {
    let Stopper(machine) = &Stopper(Machine::new());
    for opener in ["bin/xdg-open", "bin/open"] {
        executable(&machine.0, opener, "#!/bin/sh\necho \"$1\" >$HOME/opened");
    }
    let url = machine.says(&["dashboard"]).await;
    let opened = || std::fs::read_to_string(machine.0.home().join("opened")).ok();
    eventually("a browser", async || opened().filter(|it| *it == url)).await;
    machine.run(&["claude"]).await.end().await;
    assert!(machine.says(&["status"]).await.contains(url.trim()));

    assert_eq!(machine.says(&["stop"]).await, "Stopped.\n");
    until_closed(url.split('/').nth(2).unwrap()).await;
    assert_eq!(machine.says(&["stop"]).await, "No proxy is running.\n");
}

#[tokio::test]
async fn only_its_own_user_stops_a_proxy() {
    let (machine, other) = (Machine::new(), Pleat::start().await);
    let mut stop = machine.env("PLEAT_LISTEN", &other.url).command(&["stop"]);
    let said = String::from_utf8(stop.output().await.unwrap().stderr).unwrap();
    assert!(said.contains("another data folder"), "{said}");
    assert_eq!(other.get("/_pleat/health").await.status(), 200);

    // An agent knows its run's id, which is not enough.
    let own = machine.0.clone().start().await;
    let run = machine.env("PLEAT_LISTEN", &own.url).run(&["pi"]).await;
    let path = run.entrance().replace(&own.url, "") + "/stop";
    assert_eq!(own.get(&path).await.status(), 404);
}

#[tokio::test]
async fn claudes_background_tasks_keep_the_proxy_and_every_run_has_the_same_url() {
    let provider = Provider::start(|_| Reply::say("Hello."));
    let Stopper(machine) = &Stopper(Machine::new().env("ANTHROPIC_BASE_URL", &provider.url()));
    let run = machine.run(&["claude"]).await;
    let url = run.variables["ANTHROPIC_BASE_URL"].clone();
    machine.write(
        ".claude/daemon/roster.json",
        r#"{"workers": {"818c11ce": {}}}"#,
    );
    assert!(run.end().await.1.contains("stays on for background tasks"));
    let later = machine.run(&["claude"]).await;
    assert_eq!(later.variables["ANTHROPIC_BASE_URL"], url);
    later.end().await;

    // A program that the agent starts inherits that URL.
    for (name, is_folded) in [("claude-cli/2.1", true), ("Anthropic/Python 2.25", false)] {
        let mut client = Client::new(Protocol::Anthropic, &url).header("user-agent", name);
        client.ask("Hi.").await.unwrap();
        assert_eq!(
            provider.last_prompt().system_text().contains("compress"),
            is_folded
        );
    }
    assert_eq!(machine.proxy_log().matches("listening on").count(), 1);
}

#[tokio::test]
async fn a_run_starts_the_new_binary_after_a_stop_and_logs_why_if_it_cannot() {
    let machine = Machine::new();
    let managed = Managed::new(&machine.0);
    let command = machine.command_of(managed.install_binary(), &["run", "claude"]);
    let run = Machine::start(command).await;
    std::fs::remove_file(machine.0.home().join("bin/pleat")).unwrap();
    assert!(machine.says(&["stop"]).await.contains("The open runs (1)"));
    let has =
        |words: &str, count| (machine.proxy_log().matches(words).count() == count).then_some(());
    eventually("the reason", async || has("cannot start the proxy", 1)).await;
    managed.install_binary();
    eventually("a new proxy", async || has("listening on", 2)).await;
    run.end().await;
}
