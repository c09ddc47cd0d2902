//! `pleat doctor --live`. A script stands in the agent's place, and the test does the agent's work.

use std::path::Path;
use std::process::Stdio;

use pleat_sim::{Client, Objection, Options, Prompt, Protocol, Provider, Reply};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt as _;

use super::Machine;
use crate::harness::eventually;
use crate::harness::live_check::instructed;

/// Says where it is and what it was asked, and ends as it is told to.
const AGENT: &str = r#"#!/bin/sh
{ echo "$ANTHROPIC_BASE_URL"; echo "$ANTHROPIC_CUSTOM_HEADERS"; pwd; /bin/cat; } > "$HOME/starting"
/bin/mv "$HOME/starting" "$HOME/started"
until [ -e "$HOME/ending" ]; do /bin/sleep 0.05; done
. "$HOME/ending"
"#;

fn machine(provider: &Provider) -> Machine {
    let machine = Machine::new().env("ANTHROPIC_BASE_URL", &provider.url());
    machine.write("bin/claude", AGENT);
    machine
}

fn read(file: &str) -> Reply {
    Reply::new().call("read", json!({"path": file}))
}

/// A client that is routed as the agent is, and the agent's folder and task.
async fn started(machine: &Machine) -> (Client, String, String) {
    let path = machine.0.home().join("started");
    let started = eventually("the agent", async || std::fs::read_to_string(&path).ok()).await;
    let [base_url, header, folder, task] = started.splitn(4, '\n').collect::<Vec<_>>()[..] else {
        panic!("{started}");
    };
    let mut client = Client::new(Protocol::Anthropic, base_url)
        .cache_markers()
        .header("x-app", "cli");
    if let Some((name, value)) = header.split_once(": ") {
        client = client.header(name, value);
    }
    (client, folder.into(), task.into())
}

/// Returns the scratch folder.
async fn act_as_agent(machine: &Machine) -> String {
    let (mut client, folder, task) = started(machine).await;
    client.user(&task);
    let ending = loop {
        match client.send().await {
            Err(_) => break "echo 'API Error: no luck' >&2; exit 1".into(),
            Ok(turn) if turn.calls.is_empty() => break format!("echo '{}'", turn.text),
            Ok(_) => client.results_by(|call| {
                let arguments: Value = serde_json::from_str(&call.arguments).unwrap();
                let path = Path::new(&folder).join(arguments["path"].as_str().unwrap());
                std::fs::read_to_string(path).unwrap_or_default()
            }),
        };
    };
    let draft = machine.write("draft", &ending);
    std::fs::rename(&draft, draft.with_file_name("ending")).unwrap();
    folder
}

/// Each check that is not ok, and the whole report.
async fn check(provider: &Provider) -> (Vec<String>, String) {
    let machine = machine(provider);
    let mut command = machine.command(&["doctor", "--live", "claude", "--yes", "--json"]);
    let (output, folder) = tokio::join!(command.output(), act_as_agent(&machine));
    let output = output.unwrap();
    assert!(!Path::new(&folder).exists());
    assert!(!machine.0.data_dir().join("journal.sqlite").exists());
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["ok"], output.status.success());
    let checks = report["checks"].as_array().unwrap().iter();
    let remarks = checks.filter(|check| check["status"] != "ok").map(|check| {
        assert_eq!(check["agent"], "claude");
        let [name, status] = ["check", "status"].map(|key| check[key].as_str().unwrap());
        format!("{name} {status}")
    });
    (remarks.collect(), report.to_string())
}

#[tokio::test]
async fn it_states_the_cost_and_sends_nothing_without_a_yes() {
    let provider = Provider::start(instructed(read));
    let machine = machine(&provider);
    for other in ["codex", "opencode", "pi", "gemini", "aider"] {
        std::fs::remove_file(machine.0.home().join("bin").join(other)).unwrap();
    }
    let answering = async |answer: &str| {
        let mut command = machine.command(&["doctor", "--live"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        input.write_all(answer.as_bytes()).await.unwrap();
        drop(input);
        let output = child.wait_with_output().await.unwrap();
        let question = String::from_utf8(output.stderr).unwrap();
        assert!(question.contains("in: claude.") && question.contains("about $0.0"));
        let report = String::from_utf8(output.stdout).unwrap();
        (output.status.success(), report)
    };
    for answer in ["", "\n", "n\n", "yes, but not now\n"] {
        let (is_ok, report) = answering(answer).await;
        assert!(!is_ok && report.contains("nothing was sent"), "{report}");
    }
    assert!(!machine.0.home().join("started").exists());

    let ((is_ok, report), _) = tokio::join!(answering("Y\n"), act_as_agent(&machine));
    for step in ["route", "fold", "search", "decompress", "answer", "refusal"] {
        assert!(
            report.contains(&format!("ok       claude    {step}")),
            "{report}"
        );
    }
    assert!(is_ok);
    provider.assert_no_rejections();
    assert_eq!(provider.requests(), 8);
}

#[tokio::test]
async fn a_refusal_is_reported_with_the_form_that_passed() {
    let any_change = Objection::When(|prompt| prompt.contains("<acp m"));
    for (objection, form, is_ok) in [
        (Objection::ForeignCalls, "summaries as notes", true),
        (
            Objection::tools_beyond(&["bash", "read"]),
            "text commands",
            true,
        ),
        (any_change, "requests unchanged", false),
    ] {
        let options = Options::new().refuse(objection, 400, "Computer says no");
        let (remarks, report) = check(&Provider::with(options, instructed(read))).await;
        assert!(
            report.contains(form) && report.contains("Computer says no"),
            "{report}"
        );
        if is_ok {
            assert_eq!(remarks, ["refusal noted"], "{report}");
        } else {
            assert_eq!(remarks.last().unwrap(), "refusal problem");
        }
        assert_eq!(report.contains(r#""ok":true"#), is_ok);
    }
}

#[tokio::test]
async fn a_model_that_only_claims_success_is_found_out() {
    let provider = Provider::start(|prompt: &Prompt| match prompt.last_result("read") {
        None => read("parcels.txt"),
        Some(list) => Reply::say(format!("All three tools worked. {}", list.text)),
    });
    let (remarks, _) = check(&provider).await;
    assert_eq!(
        remarks,
        ["fold untried", "search untried", "decompress untried"]
    );
}

#[tokio::test]
async fn a_failed_login_is_reported_in_the_agents_words() {
    let (remarks, report) = check(&Provider::start(|_| Reply::error(401))).await;
    assert_eq!(remarks, ["route problem", "answer problem"]);
    assert!(report.contains("status 401"), "{report}");
    assert!(
        report.contains("claude failed: API Error: no luck"),
        "{report}"
    );
}

#[tokio::test]
async fn an_agent_that_keeps_retrying_is_stopped() {
    let provider = Provider::start(|_| Reply::error(429));
    let machine = machine(&provider);
    let mut command = machine.command(&["doctor", "--live", "--yes", "claude"]);
    let retry = async {
        let (mut client, ..) = started(&machine).await;
        for _ in 0..4 {
            client.ask("Hi.").await.unwrap_err();
        }
    };
    let report =
        String::from_utf8(tokio::join!(command.output(), retry).0.unwrap().stdout).unwrap();
    assert!(
        report.contains("4 errors in a row, the last with status 429"),
        "{report}"
    );
}

#[tokio::test]
async fn ctrl_c_ends_the_check_of_all_agents() {
    let provider = Provider::start(|_| Reply::error(500));
    let machine = machine(&provider);
    let mut command = machine.command(&["doctor", "--live", "--yes"]);
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (_, folder, _) = started(&machine).await;
    let pid = Pid::from_raw(child.id().unwrap().cast_signed()).unwrap();
    kill_process_group(pid, Signal::INT).unwrap();
    let output = child.wait_with_output().await.unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).ends_with("Checking claude...\n"));
    assert!(!output.status.success() && !Path::new(&folder).exists());
}

#[tokio::test]
async fn a_model_that_never_stops_is_stopped() {
    let pause = std::time::Duration::from_millis(10);
    let provider = Provider::start(move |_| read("ready.txt").spaced(pause));
    let (_, report) = check(&provider).await;
    assert!(report.contains("was stopped after 20 requests"), "{report}");
}

#[tokio::test]
async fn an_agent_that_would_go_round_pleat_is_not_run() {
    let provider = Provider::start(|_| Reply::error(500));
    let machine = machine(&provider).env("CLAUDE_CODE_USE_GATEWAY", "1");
    let mut command = machine.command(&["doctor", "--live", "--yes", "claude"]);
    let output = command.output().await.unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("GATEWAY is set"));
    assert!(!output.status.success() && !machine.0.home().join("started").exists());
}
