//! The user's own service, under systemd or launchd. It runs `pleat serve --always-on`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, bail, ensure};

use super::disk;
use crate::config::LISTEN_VARIABLE;
use crate::whole_file::{Readers, write_whole};

const UNIT: &str = "pleat.service";
const LABEL: &str = "pleat.proxy";

pub struct Service {
    pub file: PathBuf,
    manager: Manager,
}

enum Manager {
    Systemd,
    /// With the user's domain.
    #[cfg_attr(windows, expect(dead_code))]
    Launchd(String),
}

impl Service {
    pub fn of_this_user() -> anyhow::Result<Self> {
        let home = dirs::home_dir().context("this user has no home")?;
        if which::which("systemctl").is_ok() {
            let folder = dirs::config_dir().unwrap_or_else(|| home.join(".config"));
            return Ok(Self {
                file: folder.join("systemd/user").join(UNIT),
                manager: Manager::Systemd,
            });
        }
        #[cfg(unix)]
        if which::which("launchctl").is_ok() {
            return Ok(Self {
                file: home.join(format!("Library/LaunchAgents/{LABEL}.plist")),
                manager: Manager::Launchd(format!("gui/{}", rustix::process::getuid().as_raw())),
            });
        }
        bail!("this machine has neither systemd nor launchd; use `pleat run`")
    }

    /// Where the installed service listens.
    pub fn address(&self) -> Option<SocketAddr> {
        let text = self.text()?;
        let (before, after) = match self.manager {
            Manager::Systemd => (format!("\"{LISTEN_VARIABLE}="), '"'),
            Manager::Launchd(_) => (format!("<key>{LISTEN_VARIABLE}</key><string>"), '<'),
        };
        text.split_once(&before)?
            .1
            .split_once(after)?
            .0
            .parse()
            .ok()
    }

    /// None if it is not installed.
    pub fn text(&self) -> Option<String> {
        disk::read(&self.file).ok().flatten()
    }

    /// Goes back to what [`Self::text`] gave.
    pub fn restore(&self, text: Option<String>) -> anyhow::Result<()> {
        let Some(text) = text else {
            return self.remove();
        };
        if self.text().as_ref() == Some(&text) {
            return Ok(());
        }
        write_whole(&self.file, text.as_bytes(), Readers::Owner)?;
        self.stop()?;
        self.start()
    }

    /// Only its owner may read the file, since a variable can hold a password.
    pub fn install(
        &self,
        program: &Path,
        variables: &BTreeMap<String, String>,
    ) -> anyhow::Result<()> {
        let program = program.to_str().context("pleat's path is not Unicode")?;
        let text = match self.manager {
            Manager::Systemd => unit(program, variables),
            Manager::Launchd(_) => property_list(program, variables),
        };
        write_whole(&self.file, text.as_bytes(), Readers::Owner)
    }

    /// Does nothing to a service that runs already.
    pub fn start(&self) -> anyhow::Result<()> {
        match &self.manager {
            Manager::Systemd => {
                systemctl(&["daemon-reload"])?;
                systemctl(&["enable", "--now", UNIT])
            }
            Manager::Launchd(domain) if is_loaded(domain) => {
                run("launchctl", &["kickstart", &format!("{domain}/{LABEL}")])
            }
            Manager::Launchd(domain) => run(
                "launchctl",
                &["bootstrap", domain, &self.file.to_string_lossy()],
            ),
        }
    }

    /// It starts again at the next login.
    pub fn stop(&self) -> anyhow::Result<()> {
        match &self.manager {
            Manager::Systemd => systemctl(&["stop", UNIT]),
            Manager::Launchd(domain) if is_loaded(domain) => {
                run("launchctl", &["bootout", &format!("{domain}/{LABEL}")])
            }
            Manager::Launchd(_) => Ok(()),
        }
    }

    /// The file goes even if the manager does not answer.
    pub fn remove(&self) -> anyhow::Result<()> {
        if !self.file.exists() {
            // It may run all the same. If not, the manager does not know it, and says so.
            let _ = self.stop();
            return Ok(());
        }
        let stopped = match self.manager {
            Manager::Systemd => systemctl(&["disable", "--now", UNIT]),
            Manager::Launchd(_) => self.stop(),
        };
        std::fs::remove_file(&self.file)
            .with_context(|| format!("cannot remove {}", self.file.display()))?;
        stopped
    }
}

fn is_loaded(domain: &str) -> bool {
    run("launchctl", &["print", &format!("{domain}/{LABEL}")]).is_ok()
}

fn systemctl(arguments: &[&str]) -> anyhow::Result<()> {
    run("systemctl", &[&["--user"], arguments].concat())
}

fn run(program: &str, arguments: &[&str]) -> anyhow::Result<()> {
    let mut command = Command::new(program);
    let output = command.args(arguments).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "`{program} {}` failed: {}",
        arguments.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}

fn unit(program: &str, variables: &BTreeMap<String, String>) -> String {
    let quoted = |text: &str| {
        let text = text.replace('\\', r"\\").replace('"', "\\\"");
        let text = text.replace('\n', r"\n").replace('\r', r"\r");
        format!("\"{}\"", text.replace('%', "%%"))
    };
    let line = |(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}")));
    format!(
        "[Unit]\nDescription=pleat, a proxy for coding agents\n\n\
         [Service]\nExecStart={} serve --always-on\n{}KillMode=mixed\nRestart=on-failure\nRestartSec=3\n\n\
         [Install]\nWantedBy=default.target\n",
        quoted(program),
        variables.iter().map(line).collect::<String>(),
    )
}

fn property_list(program: &str, variables: &BTreeMap<String, String>) -> String {
    let escaped = |text: &str| {
        let text = text.replace('&', "&amp;");
        text.replace('<', "&lt;").replace('>', "&gt;")
    };
    let line = |(name, value): (&String, &String)| {
        format!(
            "    <key>{}</key><string>{}</string>\n",
            escaped(name),
            escaped(value)
        )
    };
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array><string>{}</string><string>serve</string><string>--always-on</string></array>
  <key>EnvironmentVariables</key>
  <dict>
{}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ProcessType</key><string>Interactive</string>
  <key>ExitTimeOut</key><integer>60</integer>
</dict>
</plist>
"#,
        escaped(program),
        variables.iter().map(line).collect::<String>(),
    )
}
