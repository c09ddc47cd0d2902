//! The proxy that a launcher starts: `pleat serve --for-runs`, apart from the terminal and logging to
//! a file.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs::File;
use std::io::Write as _;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use tokio::io::{AsyncBufReadExt as _, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

use crate::store::UPGRADING;

pub(super) const ANY_PORT: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
const LONGEST_LOG_BYTES: u64 = 5 << 20;

/// How to start a proxy with the launcher's own settings.
pub struct Daemon {
    /// The flags, as environment variables: a command line is public, and a flag can hold a password.
    pub settings: Vec<(OsString, OsString)>,
    /// The settings are for this run alone, so the proxy is not shared.
    pub is_private: bool,
}

impl Daemon {
    /// Returns the address once the proxy serves: `wanted`, or a free port if that is taken.
    pub(super) async fn start(
        &self,
        wanted: SocketAddr,
        data_dir: &Path,
    ) -> anyhow::Result<SocketAddr> {
        let mut command = Command::new(own_program());
        command
            .args(["serve", "--for-runs", "--listen", &wanted.to_string()])
            // Each run chooses its own markers, so the first run's choice must not become the proxy's
            // default.
            .env_remove(crate::config::MARKERS_VARIABLE)
            .envs(self.settings.iter().cloned())
            .stdin(Stdio::null());
        #[cfg(windows)]
        command.creation_flags(/* DETACHED_PROCESS */ 0x8);
        Ok(until_serving(command, data_dir).await?.1)
    }
}

/// The path by which this program was started, where an upgrade puts the next one. The system would
/// name the file that is running: behind any links, and even when it has been replaced.
pub(super) fn own_program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let running = std::env::current_exe().unwrap_or_default();
        let called = (std::env::args_os().next()).and_then(|name| which::which(name).ok());
        let called = called.and_then(|path| std::path::absolute(path).ok());
        (called.filter(|path| path.canonicalize().ok() == running.canonicalize().ok()))
            .unwrap_or(running)
    });
    &PROGRAM
}

/// Starts a proxy that logs to the data folder, and returns once it has printed its address.
pub(super) async fn until_serving(
    mut command: Command,
    data_dir: &Path,
) -> anyhow::Result<(Child, SocketAddr)> {
    let (log, path) = open_log(data_dir).context("cannot open the proxy's log")?;
    let earlier_bytes = log.metadata()?.len() as usize;
    let child = command.stdout(Stdio::piped()).stderr(log).spawn();
    let mut child =
        child.with_context(|| format!("cannot start the proxy {}", own_program().display()))?;
    let output = child.stdout.take().expect("it was piped");
    let mut lines = BufReader::new(output).lines();
    let line = tokio::select! {
        line = lines.next_line() => line?,
        () = show_upgrade(&path, earlier_bytes) => None,
    };
    if let Some(address) = line.and_then(|line| line.parse().ok()) {
        return Ok((child, address));
    }
    let status = child.wait().await?;
    let log = std::fs::read(path)?;
    let cause = String::from_utf8_lossy(log.get(earlier_bytes..).unwrap_or_default());
    Err(anyhow!(
        "the proxy did not start ({status})\n{}",
        cause.trim_end()
    ))
}

/// Adds a line to the proxy's log, for a process whose own output nobody reads.
pub(super) fn note(data_dir: &Path, line: impl Display) {
    let line = format!("{:.6}  WARN {line}\n", jiff::Timestamp::now());
    let _ = open_log(data_dir).and_then(|(mut log, _)| log.write_all(line.as_bytes()));
}

/// Never returns. An upgrade of a large journal takes minutes, and the proxy tells only its log.
async fn show_upgrade(log: &Path, earlier_bytes: usize) {
    let mut shown = 0;
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let log = std::fs::read(log).unwrap_or_default();
        let news = String::from_utf8_lossy(log.get(earlier_bytes..).unwrap_or_default());
        let lines = news.lines().filter_map(|line| line.split_once(UPGRADING));
        for (_, rest) in lines.skip(shown) {
            eprintln!("pleat: {UPGRADING}{rest}");
            shown += 1;
        }
    }
}

fn open_log(data_dir: &Path) -> std::io::Result<(File, PathBuf)> {
    crate::whole_file::make_private_folder(data_dir)?;
    let path = data_dir.join("proxy.log");
    if path
        .metadata()
        .is_ok_and(|log| log.len() > LONGEST_LOG_BYTES)
    {
        std::fs::rename(&path, path.with_extension("log.old"))?;
    }
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    Ok((options.create(true).append(true).open(&path)?, path))
}

/// Leaves the terminal's session, so that neither Ctrl-C nor a hang-up reaches the proxy, and binds
/// `wanted` or else a free port.
pub async fn become_daemon(wanted: SocketAddr) -> std::io::Result<TcpListener> {
    #[cfg(unix)]
    rustix::process::setsid()?;
    match TcpListener::bind(wanted).await {
        Err(error) if error.kind() == std::io::ErrorKind::AddrInUse => {
            TcpListener::bind(ANY_PORT).await
        }
        bound => bound,
    }
}
