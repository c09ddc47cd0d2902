//! Claude Code and Codex as a person uses them, in tmux: with `pleat setup`, and with `pleat run`.

use std::time::Duration;

use pleat_sim::Options;
use serde_json::json;
use tokio::process::{Child, Command};

use crate::harness::eventually;
use crate::launcher::setup::Managed;
use crate::real_agents::agents::{SONNET_4_6, claude_with_settings, codex_custom};
use crate::real_agents::bench::{Bench, PATIENCE};
use crate::real_agents::task::{CODE, DONE, FOLLOW_UP, REQUEST, RESUMED, SUMMARY, prepare};

cases! {
    claude_set_up => set_up(claude(), ".claude/settings.json"),
    codex_set_up => set_up(codex(), ".codex/config.toml"),
    claude_run => run(claude()),
    codex_run => run(codex()),
}

const NEW_PROMPT: &str = "Fold like a tailor.";

fn read(bench: &Bench, name: &str) -> String {
    std::fs::read_to_string(bench.launch.home().join(name)).unwrap()
}

fn claude() -> Bench {
    let bench = prepare(claude_with_settings(Options::new(), SONNET_4_6));
    let project = bench.launch.home().join("project").display().to_string();
    let projects = json!({project: {"hasTrustDialogAccepted": true}});
    bench.write(
        ".claude.json",
        json!({"hasCompletedOnboarding": true, "hasSeenAutoDefaultNudge": true, "projects": projects}),
    );
    let mut settings: serde_json::Value = read(&bench, ".claude/settings.json").parse().unwrap();
    settings["model"] = SONNET_4_6.into();
    settings["permissions"] = json!({"allow": ["Bash"], "defaultMode": "acceptEdits"});
    bench.write(".claude/settings.json", format!("{settings:#}\n"));
    bench
}

fn codex() -> Bench {
    let mut bench = prepare(codex_custom(Options::new()));
    let (settings, project) = (
        read(&bench, ".codex/config.toml"),
        bench.launch.home().join("project"),
    );
    bench.write(
        ".codex/config.toml",
        format!("{settings}\n[projects.{project:?}]\ntrust_level = 'trusted'\n"),
    );
    bench.env("NO_PROXY", "localhost,127.0.0.1");
    bench
}

/// Puts `bin` in the home first on the path.
fn with_own_programs(mut bench: Bench) -> (Managed, Bench) {
    let managed = Managed::new(&bench.launch);
    let like = bench.launch.command();
    let path = like
        .get_envs()
        .find_map(|(name, value)| value.filter(|_| name == "PATH"));
    let bin = managed.install_binary().with_file_name("");
    bench.env(
        "PATH",
        &format!("{}:{}", bin.display(), path.unwrap().display()),
    );
    bench.env("PLEAT_LISTEN", &managed.address);
    (managed, bench)
}

async fn pleat(bench: &Bench, arguments: &[&str]) {
    let mut command = bench.command(bench.launch.home().join("bin/pleat"));
    command.args(arguments);
    bench.finish(command, "").await;
}

async fn set_up(bench: Bench, settings_file: &str) {
    let (managed, bench) = with_own_programs(bench);
    let (agent, began_as) = (bench.agent.program, read(&bench, settings_file));
    pleat(&bench, &["setup", agent]).await;
    let terminal = Terminal::open(&bench).await;
    let screen = terminal.work_past_a_fold(agent).await;
    let printed = screen
        .rfind(&format!("{agent} --resume "))
        .or(screen.rfind(&format!("{agent} resume ")));
    let resume = screen[printed.expect(&screen)..].lines().next().unwrap();
    terminal.start(resume, DONE).await;
    terminal.follow_up().await;

    let logged = async |words| {
        let has_it = async || read(&bench, "data/proxy.log").contains(words).then_some(());
        eventually(words, has_it).await;
    };
    managed.install_binary();
    logged("the new one has taken over").await;
    terminal.follow_up().await;
    if agent == "claude" {
        terminal.go_to_the_background().await;
    }
    bench.write(
        "config.toml",
        format!("{}\nprompt = '{NEW_PROMPT}'", read(&bench, "config.toml")),
    );
    logged("the settings were reloaded").await;
    terminal.follow_up().await;
    assert!(bench.turns().last().unwrap().occurrences(NEW_PROMPT) == 1);

    drop(terminal);
    pleat(&bench, &["setup", agent, "--undo"]).await;
    // Codex has added a table of its own.
    let settings = read(&bench, settings_file);
    assert_eq!(settings.split("\n[tui]").next().unwrap(), began_as);
}

async fn run(bench: Bench) {
    let (_managed, bench) = with_own_programs(bench);
    let agent = bench.agent.program;
    let terminal = Terminal::open(&bench).await;
    let screen = terminal
        .work_past_a_fold(&format!("pleat run {agent}"))
        .await;
    let (_, resume) = screen
        .split_once("to resume with its folds: ")
        .expect(&screen);
    terminal.start(resume.lines().next().unwrap(), DONE).await;
    terminal.follow_up().await;
    if agent == "claude" {
        terminal.go_to_the_background().await;
        terminal.follow_up().await;
        let before = bench.turns().len();
        terminal
            .tmux(&[
                "new-window",
                &format!("pleat run claude -- --bg '{FOLLOW_UP}'"),
            ])
            .await;
        let has_asked = async || (bench.turns().len() > before).then_some(());
        eventually("a second background task", has_asked).await;
        assert!(
            bench
                .turns()
                .last()
                .unwrap()
                .system_text()
                .contains("compress")
        );
    }
}

/// A shell in tmux. All that it starts is in a process namespace, which ends when this is dropped.
struct Terminal<'a> {
    bench: &'a Bench,
    _server: Child,
}

impl<'a> Terminal<'a> {
    async fn open(bench: &'a Bench) -> Self {
        let socket = bench.launch.home().join("tmux");
        let mut server = bench.command("unshare");
        server.args([
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
            "tmux",
            "-D",
            "-S",
        ]);
        let _server = server.arg(&socket).spawn().unwrap();
        eventually("tmux", async || socket.exists().then_some(())).await;
        let this = Self { bench, _server };
        this.tmux(&[
            "new-session",
            "-d",
            "-x200",
            "-y100",
            "PS1='shell> ' exec bash --norc",
        ])
        .await;
        this
    }

    async fn tmux(&self, arguments: &[&str]) -> String {
        let mut command: Command = self.bench.command("tmux");
        command.arg("-S").arg(self.bench.launch.home().join("tmux"));
        let output = command.args(arguments).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    async fn screen_once(&self, what: &str, is_ready: impl Fn(&str) -> bool) -> String {
        let began = std::time::Instant::now();
        loop {
            let screen = self.tmux(&["capture-pane", "-pJ"]).await;
            if is_ready(&screen) {
                return screen;
            }
            assert!(
                began.elapsed() < PATIENCE / 2,
                "no {what:?} in:\n{}",
                screen.trim()
            );
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    }

    async fn shows(&self, words: &str) -> String {
        self.screen_once(words, |screen| screen.contains(words))
            .await
    }

    /// Agents take an Enter that comes with the text for part of a paste.
    async fn enter(&self, line: &str) {
        let before = self
            .tmux(&["capture-pane", "-pJ"])
            .await
            .matches(line)
            .count();
        self.tmux(&["send-keys", "-l", line]).await;
        self.screen_once(line, |screen| screen.matches(line).count() > before)
            .await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        self.tmux(&["send-keys", "Enter"]).await;
    }

    async fn start(&self, command: &str, sign: &str) {
        self.enter(&format!("clear; {}", command.trim())).await;
        self.screen_once("the agent", |it| {
            !it.contains("shell>") && it.contains(sign)
        })
        .await;
    }

    /// Returns what is on the screen once the agent has ended.
    async fn work_past_a_fold(&self, command: &str) -> String {
        let is_claude = self.bench.agent.program == "claude";
        self.start(
            command,
            if is_claude {
                "accept edits on"
            } else {
                "/project"
            },
        )
        .await;
        self.enter(REQUEST).await;
        self.shows(DONE).await;
        assert_eq!(read(self.bench, "project/answer.txt").trim(), CODE);
        self.enter("/exit").await;
        self.shows("shell>").await
    }

    async fn follow_up(&self) {
        let before = self
            .tmux(&["capture-pane", "-pJ"])
            .await
            .matches(RESUMED)
            .count();
        let turns = self.bench.turns().len();
        self.enter(FOLLOW_UP).await;
        self.screen_once(RESUMED, |screen| screen.matches(RESUMED).count() > before)
            .await;
        self.bench.provider.assert_no_rejections();
        let new = self.bench.turns().split_off(turns);
        assert!(!new.is_empty() && new.iter().all(|prompt| prompt.contains(SUMMARY)));
    }

    /// The command in the terminal ends, and a new one attaches to the task.
    async fn go_to_the_background(&self) {
        self.enter("/background").await;
        let screen = self.shows("shell>").await;
        let (_, rest) = screen.split_once("claude attach ").expect(&screen);
        let id = rest.split_whitespace().next().unwrap();
        self.start(&format!("claude attach {id}"), RESUMED).await;
    }
}
