//! One unattended run in a scratch folder, through a proxy and a journal of its own.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use tempfile::TempDir;

use super::daemon::{ANY_PORT, Daemon};
use super::lease::Lease;
use super::{Agent, foreground, routed_command};
use crate::config::Terms;
use crate::runs::Totals;

/// A model that goes astray must not run up a bill.
pub const MOST_REQUESTS: u64 = 20;
/// Agents retry for minutes, even with a key that is wrong.
const MOST_ERRORS: u32 = 4;
const LONGEST_RUN: Duration = Duration::from_secs(300);
const WATCH_PAUSE: Duration = Duration::from_millis(200);

/// Removed when it is dropped, and its proxy stops then.
pub struct Trial {
    lease: Lease,
    folder: TempDir,
}

pub struct TrialResult {
    /// Why the agent did not finish, if it did not.
    pub failure: Option<String>,
    pub output: String,
    pub totals: Totals,
}

impl Trial {
    /// Starts a proxy with `settings`, but with its data in a scratch folder.
    pub async fn start(mut settings: Vec<(OsString, OsString)>) -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new().prefix("pleat-check-").tempdir();
        let folder = folder.context("cannot make a scratch folder")?;
        let data_dir = folder.path().join("data");
        settings.push(("PLEAT_DATA_DIR".into(), data_dir.clone().into()));
        settings.push(("PLEAT_STORE".into(), OsString::new()));
        let daemon = Daemon {
            settings,
            is_private: true,
        };
        let lease = Lease::take(&data_dir, ANY_PORT, daemon).await?;
        let trial = Self { lease, folder };
        std::fs::create_dir(trial.project())?;
        Ok(trial)
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Where the agent works.
    pub fn project(&self) -> PathBuf {
        self.folder.path().join("project")
    }

    /// Gives `task` to the agent on its standard input. An error means that nothing was sent.
    pub async fn run(
        &self,
        agent: Agent,
        extra: &[OsString],
        task: &str,
    ) -> anyhow::Result<TrialResult> {
        let program = agent.locate().with_context(|| agent.how_to_install())?;
        let own = agent.trial().arguments.iter().map(OsString::from);
        let arguments: Vec<_> = own.chain(extra.iter().cloned()).collect();
        let terms = Terms {
            is_headless: true,
            is_trial: true,
            ..Terms::default()
        };
        let project = self.project();
        let way = (self.lease.entrance(), self.lease.folder());
        let command = routed_command(agent, &program, &arguments, &project, way, terms);
        let mut command = command.await.context("it would run without pleat")?;

        // Files, since a program that the agent leaves behind would hold a pipe open.
        let [input, output, errors] =
            ["input", "output", "errors"].map(|name| self.folder.path().join(name));
        std::fs::write(&input, task)?;
        command
            .current_dir(&project)
            // OpenCode goes by this, and not by the folder that it is in.
            .env("PWD", &project)
            .stdin(File::open(input)?)
            .stdout(File::create(&output)?)
            .stderr(File::create(&errors)?)
            .kill_on_drop(true);
        let failure = tokio::select! {
            code = foreground::run(command) => (code? != ExitCode::SUCCESS).then(|| {
                let words = last_line(&errors).or_else(|| last_line(&output));
                format!("{agent} failed: {}", words.as_deref().unwrap_or("it gave no reason"))
            }),
            reason = self.reason_to_stop() => Some(format!("{agent} was stopped after {reason}")),
            () = tokio::time::sleep(LONGEST_RUN) => {
                Some(format!("{agent} was stopped after {} seconds", LONGEST_RUN.as_secs()))
            }
        };
        let totals = self.lease.totals().await;
        Ok(TrialResult {
            failure,
            output: text_of(&output),
            totals: totals.map_err(|error| anyhow!("the proxy has no totals: {error}"))?,
        })
    }

    async fn reason_to_stop(&self) -> String {
        loop {
            let totals = self.lease.totals().await.unwrap_or_default();
            if let Some((status, MOST_ERRORS..)) = totals.errors {
                return format!("{MOST_ERRORS} errors in a row, the last with status {status}");
            }
            if totals.requests() >= MOST_REQUESTS {
                return format!("{MOST_REQUESTS} requests");
            }
            tokio::time::sleep(WATCH_PAUSE).await;
        }
    }
}

fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

/// The last line that names an error, since a stack trace or a footer may follow it.
fn last_line(path: &Path) -> Option<String> {
    let text = text_of(path);
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let error = (lines.clone()).rfind(|line| line.to_ascii_lowercase().contains("error"));
    let line = error.or(lines.next_back())?;
    Some(pleat_engine::opening_of(line, 300).to_string())
}
