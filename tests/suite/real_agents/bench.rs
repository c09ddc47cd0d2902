//! An empty home with the task in it, the simulator, and what must hold after each turn.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use pleat_sim::{Options, Prompt, Provider, Signatures};
use tokio::io::AsyncWriteExt as _;
use tokio::process::Command;

use super::task::{
    self, CODE, CODE_LABEL, DONE, FOLLOW_UP, PARTS, REQUEST, RESUMED, SUMMARY, Shell,
};
use crate::harness::{Launch, Pleat};

pub const KEY: &str = "made-up-key-0123456789";
/// Only turns a hang into a message.
const PATIENCE: Duration = Duration::from_secs(400);

pub struct Bench {
    pub launch: Launch,
    /// The agent itself changes its history when it resumes.
    pub rewrites_on_resume: bool,
    provider: Provider,
    shell: Shell,
    installed: PathBuf,
}

impl Bench {
    pub fn new(shell: Shell) -> Self {
        Self::with(shell, Options::new())
    }

    /// Sonnet 4.6 signs its thinking, but does not bind it to what came before.
    pub fn for_model(shell: Shell, model: &str) -> Self {
        match model.contains("claude-sonnet-4-6") {
            true => Self::with(shell, Options::new().signatures(Signatures::Unbound)),
            false => Self::new(shell),
        }
    }

    fn with(shell: Shell, options: Options) -> Self {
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
        let launch = Pleat::launch()
            .config("listen = 0\n[context]\nmin_fold_tokens = 2500\nrecent_tokens = 500");
        let outbound = dead_proxy();
        let mut bench = Self {
            launch: launch.env("PATH", std::env::join_paths(path).unwrap()),
            provider: Provider::with(options, task::model(shell)),
            rewrites_on_resume: false,
            shell,
            installed,
        };
        let temporary = bench.write("tmp/.keep", "").with_file_name("");
        for (name, value) in [
            ("TMPDIR", temporary.to_str().unwrap()),
            ("SHELL", "/bin/bash"),
            ("LANG", "C.UTF-8"),
            ("TERM", "dumb"),
            ("DO_NOT_TRACK", "1"),
            // As in an office: only the upstream is exempt, and pleat must exempt itself.
            ("HTTP_PROXY", &outbound),
            ("HTTPS_PROXY", &outbound),
            ("NO_PROXY", "localhost"),
        ] {
            bench.env(name, value);
        }
        for number in 1..=PARTS {
            bench.write(&format!("project/part-{number}.txt"), task::part(number));
        }
        bench.write("project/answer.txt", "");
        bench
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

    /// The task, and then a follow-up in a new process of the agent and of the proxy.
    pub async fn both_turns(&self, agent: &str, common: &[&str], first: &[&str], resume: &[&str]) {
        self.check_task(
            &self
                .run_agent(agent, &[common, first, &[REQUEST]].concat(), "")
                .await,
        );
        self.check_follow_up(
            &self
                .run_agent(agent, &[common, resume, &[FOLLOW_UP]].concat(), "")
                .await,
        );
    }

    pub async fn run_agent(&self, agent: &str, arguments: &[&str], input: &str) -> String {
        let mut command = self.launch.command();
        command.args(["run", agent, "--"]).args(arguments);
        let output = self.finish(command.into(), input).await;
        assert!(
            output
                .trim_end()
                .lines()
                .last()
                .unwrap()
                .contains("tokens sent for")
        );
        output
    }

    /// The launcher finds an upstream from the login alone. Nothing is sent to it.
    pub async fn check_login_is_known(&self, agent: &str) {
        let mut command = self.launch.command();
        command.args(["run", agent, "--", "--version"]);
        let output = self.finish(command.into(), "").await;
        assert!(output.ends_with("pleat: no request went through pleat\n"));
    }

    pub async fn run_sdk(&self, arguments: &[&str]) -> String {
        let mut command = Command::new(self.installed.join("venv/bin/python"));
        command
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/e2e/sdk_agent.py"
            ))
            .args(arguments);
        command.env_clear().env("HOME", self.launch.home());
        self.finish(command, "").await
    }

    /// Standard output, and then standard error.
    async fn finish(&self, mut command: Command, input: &str) -> String {
        command
            .current_dir(self.launch.home().join("project"))
            .kill_on_drop(true);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .await
            .unwrap();
        let output = tokio::time::timeout(PATIENCE, child.wait_with_output())
            .await
            .unwrap()
            .unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        for line in text.lines() {
            println!("{line:.160}");
        }
        self.provider.assert_no_rejections();
        assert!(output.status.success(), "{}", output.status);
        text
    }

    fn turns(&self) -> Vec<Arc<Prompt>> {
        let mut prompts = self.provider.prompts();
        prompts.retain(|prompt| task::is_turn(prompt, self.shell));
        prompts
    }

    pub fn check_task(&self, output: &str) {
        let read =
            |name: &str| std::fs::read_to_string(self.launch.home().join("project").join(name));
        assert!(output.contains(DONE));
        assert_eq!(read("answer.txt").unwrap().trim(), CODE);
        assert!(!read("inherited.txt").unwrap_or_default().contains("pleat"));

        let turns = self.turns();
        let fold = turns
            .iter()
            .position(|prompt| prompt.contains(SUMMARY))
            .unwrap();
        assert!(turns[fold].tokens() + 1500 < turns[fold - 1].tokens());
        assert!(!turns[fold].contains(CODE), "the fold hides the code");
        assert!(turns[fold + 2].contains("(in b1)"), "the search finds it");
    }

    pub fn check_follow_up(&self, output: &str) {
        assert!(output.contains(RESUMED));
        let turns = self.turns();
        let last = turns.last().unwrap();
        assert!(last.contains(FOLLOW_UP) && last.contains(SUMMARY));
        assert_eq!(
            last.occurrences(CODE_LABEL),
            2,
            "once from the search, once from decompress"
        );
        for prompt in &turns {
            assert!(!prompt.contains("[pleat]"));
            let mut values = prompt.headers.values();
            assert!(values.any(|value| value.to_str().unwrap().ends_with(KEY)));
        }

        // aider itself rewrites the end of its history in every request.
        if matches!(self.shell, Shell::None) {
            return;
        }
        let fold = turns
            .iter()
            .position(|prompt| prompt.contains(SUMMARY))
            .unwrap();
        let breaks: Vec<_> = (1..turns.len() - usize::from(self.rewrites_on_resume))
            .filter(|&index| index != fold)
            .filter_map(|index| Some((index, turns[index].divergence(&turns[index - 1])?)))
            .collect();
        assert_eq!(
            breaks,
            [],
            "of {} requests, with the fold in {fold}",
            turns.len()
        );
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
        for (index, prompt) in self.turns().iter().enumerate() {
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
