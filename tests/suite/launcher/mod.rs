//! `pleat run` and `pleat doctor`, with shell scripts in the agents' places.

mod bedrock;
mod control;
mod doctor;
mod lifetime;
mod limits;
mod live;
pub mod markers;
mod routes;
mod saving;
pub mod setup;
mod setup_changes;
mod status;
mod team;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt as _;
use std::os::unix::process::CommandExt as _;
use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::Pid;
use tokio::io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::process::{Child, ChildStdout, Command};

use crate::harness::{Launch, Pleat, eventually, program};

/// Prints what it was given, and then runs the commands on its standard input.
const AGENT: &str = r#"#!/bin/sh
[ "$1" = login ] && { echo "$LOGIN" >&2; exit; }
[ "$1" = --version ] && { echo 1.2.3; exit; }
for argument; do printf 'argument=%s\n' "$argument"; done
/usr/bin/env
echo ready
while read -r command; do eval "$command"; done
"#;

/// A home with a project folder in it, and every agent on its PATH.
#[derive(Clone)]
struct Machine(Launch);

impl Machine {
    fn new() -> Self {
        let launch = Pleat::launch();
        let bin = launch.home().join("bin");
        let machine = Self(launch.env("PATH", bin).env("PLEAT_LISTEN", "0"));
        machine.write("project/README", "");
        for agent in ["claude", "codex", "opencode", "pi", "gemini", "aider"] {
            let path = machine.write(&format!("bin/{agent}"), AGENT);
            std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
        }
        machine
    }

    fn env(&self, name: &str, value: &str) -> Self {
        Self(self.0.clone().env(name, value))
    }

    fn write(&self, name: &str, content: &str) -> PathBuf {
        self.0.write(name, content)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        self.command_of(program().into(), arguments)
    }

    fn command_of(&self, binary: PathBuf, arguments: &[&str]) -> Command {
        let like = self.0.command();
        let variables = like
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        let mut command = std::process::Command::new(binary);
        command
            .env_clear()
            .envs(variables)
            .stdin(Stdio::null())
            .args(arguments)
            .current_dir(self.0.home().join("project"))
            .process_group(0);
        command.into()
    }

    /// The standard output of a command that must succeed.
    async fn says(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// `pleat run` with these arguments, once the agent is ready.
    async fn run(&self, arguments: &[&str]) -> Run {
        Self::start(self.command(&[&["run"], arguments].concat())).await
    }

    async fn start(mut command: Command) -> Run {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut run = Run {
            output: BufReader::new(child.stdout.take().unwrap()),
            child,
            arguments: Vec::new(),
            variables: BTreeMap::new(),
            own_urls: BTreeMap::new(),
        };
        loop {
            let Some(line) = run.line().await else {
                panic!("the agent did not start: {:?}", run.end().await);
            };
            match line.split_once('=') {
                Some(("argument", value)) => run.arguments.push(value.into()),
                Some((name, value)) => drop(run.variables.insert(name.into(), value.into())),
                None => break,
            }
        }
        // Claude Code names its run in a header. The simulated client names it in the URL instead.
        let headers = run.variable("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default();
        let prefix = headers.replace("x-pleat-run: ", "/run-");
        run.own_urls = (run.variables.iter())
            .filter(|(_, value)| value.contains("/run-claude"))
            .map(|(name, url)| (name.clone(), url.replacen("/run-claude", &prefix, 1)))
            .collect();
        run
    }

    fn proxy_log(&self) -> String {
        std::fs::read_to_string(self.0.data_dir().join("proxy.log")).unwrap_or_default()
    }
}

/// The agent exits when this is dropped.
struct Run {
    child: Child,
    output: BufReader<ChildStdout>,
    arguments: Vec<String>,
    variables: BTreeMap<String, String>,
    own_urls: BTreeMap<String, String>,
}

impl Run {
    async fn line(&mut self) -> Option<String> {
        (&mut self.output).lines().next_line().await.unwrap()
    }

    async fn tell(&mut self, command: &str) {
        let input = self.child.stdin.as_mut().unwrap();
        input
            .write_all(format!("{command}\n").as_bytes())
            .await
            .unwrap();
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap().cast_signed()).unwrap()
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    fn base_url(&self) -> &str {
        let name = "ANTHROPIC_BASE_URL";
        self.own_urls.get(name).unwrap_or(&self.variables[name])
    }

    /// `http://ADDRESS/run-ID`, wherever the agent was given it.
    fn entrance(&self) -> &str {
        let mut given =
            (self.own_urls.values().chain(&self.arguments)).chain(self.variables.values());
        let found = given.find_map(|text| {
            let end = text.find("/run-")? + "/run-".len() + 32;
            text.get(text.find("http://")?..end)
        });
        found.expect("the agent is not routed")
    }

    fn proxy_address(&self) -> String {
        self.base_url().split('/').nth(2).unwrap().into()
    }

    /// The exit code and standard error.
    async fn end(self) -> (Option<i32>, String) {
        let output = self.child.wait_with_output().await.unwrap();
        (
            output.status.code(),
            String::from_utf8(output.stderr).unwrap(),
        )
    }
}

async fn until_closed(address: &str) {
    eventually("the proxy to stop", async || {
        tokio::net::TcpStream::connect(address).await.err()
    })
    .await;
}
