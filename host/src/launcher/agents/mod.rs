//! The agents that `pleat run` knows. Each module reads its agent's settings, never writes them, and
//! either gives a route to the upstream that the agent would have used, or says why there is none.

mod aider;
pub(super) mod claude;
mod claude_aws;
mod claude_providers;
pub(super) mod codex;
mod gemini;
mod hook;
mod opencode;
#[cfg(unix)]
mod opencode_locks;
mod pi;

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow};
use clap::ValueEnum as _;

use super::route::{Route, Site};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    Claude,
    Codex,
    Opencode,
    Pi,
    Gemini,
    Aider,
}

/// How an agent takes part in `pleat doctor --live`.
pub struct TrialPlan {
    /// It then reads its task from standard input, and may read files but not change them.
    pub arguments: &'static [&'static str],
    pub has_tools: bool,
    /// About what the trial costs, in uncached input tokens. Most of it is the agent's own prompt.
    pub cost_tokens: u32,
}

impl Agent {
    pub fn locate(self) -> Option<PathBuf> {
        which::which(self.to_string()).ok()
    }

    pub fn how_to_install(self) -> String {
        let command = match self {
            Self::Claude => "npm install -g @anthropic-ai/claude-code",
            Self::Codex => "npm install -g @openai/codex",
            Self::Opencode => "npm install -g opencode-ai",
            Self::Pi => "npm install -g @earendil-works/pi-coding-agent",
            Self::Gemini => "npm install -g @google/gemini-cli",
            Self::Aider => "uv tool install aider-chat",
        };
        format!("{self} is not on PATH; `{command}` installs it")
    }

    pub(super) async fn route(self, site: &Site<'_>) -> anyhow::Result<Route> {
        match self {
            Self::Claude => claude::route(site),
            Self::Codex => codex::route(site).await,
            Self::Opencode => opencode::route(site),
            Self::Pi => pi::route(site),
            Self::Gemini => gemini::route(site),
            Self::Aider => aider::route(site),
        }
    }

    /// Whether it has tasks that go on after its command has ended.
    pub(super) fn has_background_tasks(self) -> bool {
        self == Self::Claude && claude::has_background_tasks()
    }

    /// What goes before a conversation's id.
    pub(super) fn words_to_resume(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("--resume"),
            Self::Codex => Some("resume"),
            _ => None,
        }
    }

    pub fn trial(self) -> TrialPlan {
        match self {
            Self::Claude => claude::TRIAL,
            Self::Codex => codex::TRIAL,
            Self::Opencode => opencode::TRIAL,
            Self::Pi => pi::TRIAL,
            Self::Gemini => gemini::TRIAL,
            Self::Aider => aider::TRIAL,
        }
    }

    /// Whether the command line asks for one answer, and not for a conversation with a person.
    pub(super) fn is_headless(self, site: &Site) -> bool {
        match self {
            Self::Claude => claude::is_headless(site),
            Self::Codex => codex::is_headless(site),
            Self::Opencode => opencode::is_headless(site),
            Self::Pi => pi::is_headless(site),
            Self::Gemini => gemini::is_headless(site),
            Self::Aider => aider::is_headless(site),
        }
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().expect("no agent is skipped");
        f.pad(value.get_name())
    }
}

/// JSON settings that choose no upstream, so null will do if they cannot be read. They may hold comments.
fn read_loosely(path: &Path) -> serde_json::Value {
    let parse = |text: &str| Ok(serde_json::from_str(&without_comments(text))?);
    read_settings(path, parse).unwrap_or_default()
}

fn without_comments(mut json: &str) -> String {
    let mut plain = String::new();
    while let Some(start) = json.find(['"', '/']) {
        let (before, rest) = json.split_at(start);
        plain += before;
        json = if rest.starts_with("//") {
            rest.split_once('\n').unwrap_or_default().1
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.split_once("*/").unwrap_or_default().1
        } else {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            let Some(Ok(_)) = strings.next() else { break };
            let (string, after) = rest.split_at(strings.byte_offset());
            plain += string;
            after
        };
    }
    plain + json
}

fn read_json(path: &Path) -> anyhow::Result<serde_json::Map<String, serde_json::Value>> {
    read_settings(path, |text| {
        serde_json::from_str(text).map_err(|error| match error.is_data() {
            // This message would quote the value.
            true => anyhow!("it holds no JSON object"),
            false => error.into(),
        })
    })
}

/// One of an agent's settings files, or the default if there is none. A file that cannot be read may
/// name another upstream, so it is an error. That of `parse` must not quote the file, which may hold a key.
fn read_settings<T: Default>(
    path: &Path,
    parse: impl FnOnce(&str) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let text = match std::fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            String::new()
        }
        text => text.with_context(|| format!("cannot read {}", path.display()))?,
    };
    match text.trim_start_matches('\u{feff}').trim_end() {
        "" => Ok(T::default()),
        text => parse(text).with_context(|| format!("cannot parse {}", path.display())),
    }
}
