//! An empty home with an agent set up in it, and the simulator as its upstream.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use pleat_sim::{Options, Prompt, Provider, Reply};
use tokio::io::AsyncWriteExt as _;
use tokio::process::Command;

use super::shell::Shell;
use crate::harness::{Launch, Pleat};

pub const KEY: &str = "made-up-key-0123456789";
/// Only turns a hang into a message.
pub const PATIENCE: Duration = Duration::from_secs(400);

pub struct Bench {
    pub launch: Launch,
    pub provider: Provider,
    pub agent: Agent,
    pub installed: PathBuf,
}

/// An agent's command line is `permissions`, `model`, and then `first` or `resume` and a message.
#[derive(Default)]
pub struct Agent {
    pub program: &'static str,
    pub shell: Shell,
    pub permissions: &'static [&'static str],
    pub model: Vec<&'static str>,
    pub first: &'static [&'static str],
    pub resume: &'static [&'static str],
    /// It changes its own history when it resumes.
    pub rewrites_on_resume: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    ThroughPleat,
    Direct,
}

impl Bench {
    pub fn new(options: Options, agent: Agent) -> Self {
        assert_isolated();
        let installed =
            PathBuf::from(std::env::var_os("PLEAT_AGENTS_DIR").expect("set by .ci/agents"));
        let npm = ["claude", "codex", "opencode", "pi", "gemini"]
            .map(|name| installed.join(name).join("node_modules/.bin"));
        let system = std::env::var_os("PATH").unwrap();
        let path = npm
            .into_iter()
            .chain([installed.join("aider/bin")])
            .chain(std::env::split_paths(&system));
        let launch = Pleat::launch().env("PATH", std::env::join_paths(path).unwrap());
        let outbound = dead_proxy();
        let mut bench = Self {
            launch: launch.env("PLEAT_LISTEN", "0"),
            provider: Provider::with(options, |_| Reply::error(400)),
            agent,
            installed,
        };
        let temporary = bench.write("tmp/.keep", "").with_file_name("");
        for (name, value) in [
            ("TMPDIR", temporary.to_str().unwrap()),
            ("SHELL", "/bin/bash"),
            ("LANG", "C.UTF-8"),
            ("TERM", "dumb"),
            ("DO_NOT_TRACK", "1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("METADATA_SERVER_DETECTION", "none"),
            // As in an office: only the upstream is exempt, and pleat must exempt itself.
            ("HTTP_PROXY", &outbound),
            ("HTTPS_PROXY", &outbound),
            ("NO_PROXY", "localhost"),
        ] {
            bench.env(name, value);
        }
        bench.write("project/answer.txt", "");
        bench
    }

    /// pleat's settings, under `[context]`.
    pub fn folding(mut self, settings: &str) -> Self {
        self.launch = self
            .launch
            .clone()
            .config(&format!("[context]\n{settings}"));
        self
    }

    pub fn upstream(&self) -> String {
        format!("http://localhost:{}", self.provider.address().port())
    }

    pub fn env(&mut self, name: &str, value: &str) {
        self.launch = self.launch.clone().env(name, value);
    }

    pub fn write(&self, name: &str, content: impl ToString) -> PathBuf {
        self.launch.write(name, &content.to_string())
    }

    pub fn pleat(&self, arguments: &[&str]) -> Command {
        let mut command = Command::from(self.launch.command());
        command
            .args(arguments)
            .current_dir(self.launch.home().join("project"));
        command.kill_on_drop(true);
        command
    }

    /// Any other program, with the same environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let like = self.launch.command();
        let variables = like
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(variables)
            .current_dir(self.launch.home().join("project"));
        command.kill_on_drop(true);
        command
    }

    /// The agent, with no arguments yet.
    pub fn agent_command(&self, way: Way) -> Command {
        match way {
            Way::ThroughPleat => self.pleat(&["run", self.agent.program, "--"]),
            Way::Direct => self.command(self.agent.program),
        }
    }

    /// Each of these gives standard output.
    pub async fn ask(&self, way: Way, message: &str) -> String {
        self.run_agent(way, &[self.agent.first, &[message]].concat(), "")
            .await
    }

    pub async fn resume(&self, way: Way, message: &str) -> String {
        self.run_agent(way, &[self.agent.resume, &[message]].concat(), "")
            .await
    }

    pub async fn run_agent(&self, way: Way, arguments: &[&str], input: &str) -> String {
        let mut command = self.agent_command(way);
        command
            .args(self.agent.permissions)
            .args(&self.agent.model)
            .args(arguments);
        let (output, errors) = self.finish(command, input).await;
        let last_line = errors.lines().last().unwrap_or("");
        assert_eq!(last_line.starts_with("pleat: "), way == Way::ThroughPleat);
        assert!(!last_line.contains("no request"));
        output
    }

    /// Standard output and standard error.
    pub async fn finish(&self, mut command: Command, input: &str) -> (String, String) {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let feed = async move { stdin.write_all(input.as_bytes()).await };
        let ended = tokio::time::timeout(PATIENCE, child.wait_with_output());
        let output = tokio::join!(ended, feed).0.unwrap().unwrap();
        let texts = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        for text in &texts {
            let lines: Vec<_> = text.lines().collect();
            for line in &lines[lines.len().saturating_sub(20)..] {
                println!("{line:.200}");
            }
        }
        assert!(
            output.status.success(),
            "{}: {:?}",
            output.status,
            self.provider.rejections()
        );
        texts.into()
    }

    pub fn turns(&self) -> Vec<Arc<Prompt>> {
        let mut prompts = self.provider.prompts();
        prompts.retain(|prompt| self.agent.shell.is_turn(prompt));
        prompts
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))
            .unwrap()
            .keep();
        for (index, prompt) in self.provider.prompts().iter().enumerate() {
            std::fs::write(folder.join(format!("{index:02}.json")), &prompt.body).unwrap();
        }
        let log = std::fs::read_to_string(self.launch.data_dir().join("proxy.log"));
        eprintln!(
            "{}the upstream's requests are in {}",
            log.unwrap_or_default(),
            folder.display()
        );
    }
}

fn assert_isolated() {
    let mut command = std::process::Command::new("ip");
    let links = command
        .args(["-brief", "link", "show", "up"])
        .output()
        .unwrap()
        .stdout;
    let links = String::from_utf8(links).unwrap();
    let names: Vec<_> = links
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert_eq!(
        names,
        ["lo"],
        "these tests run only in a loopback-only network namespace; use .ci/agents"
    );
}

/// The URL of an outbound proxy that hangs up on everyone.
pub fn dead_proxy() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    url
}
