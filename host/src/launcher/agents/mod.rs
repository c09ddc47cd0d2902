//! The agents that `pleat run` knows. Each module reads its agent's settings, never writes them, and
//! either gives a route to the upstream that the agent would have used, or says why there is none.

mod aider;
mod claude;
mod codex;
mod gemini;
mod hook;
mod opencode;
mod pi;

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow};
use clap::ValueEnum as _;

use super::route::{Route, Site};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Opencode,
    Pi,
    Gemini,
    Aider,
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
            Self::Pi => "npm install -g @mariozechner/pi-coding-agent",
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
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().expect("no agent is skipped");
        f.write_str(value.get_name())
    }
}

/// One of an agent's settings files, or the default if there is none. A file that cannot be read may
/// name another upstream, so it is an error; the parser's message is left out, as it may quote a key.
fn read_settings<T: Default, E>(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> anyhow::Result<T> {
    let text = match std::fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            String::new()
        }
        text => text.with_context(|| format!("cannot read {}", path.display()))?,
    };
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(T::default()),
        text => parse(text).map_err(|_| anyhow!("cannot parse {}", path.display())),
    }
}
