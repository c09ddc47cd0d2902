//! The programs under measurement, and what Linux says they use.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use tempfile::TempDir;

/// A server in a scratch folder of its own, on a port that it keeps across restarts. It is killed
/// when dropped.
pub struct Server {
    pub address: SocketAddr,
    pub home: TempDir,
    command: Command,
    child: Child,
}

impl Server {
    /// Runs the command that `prepare` makes for a folder and an address, until it listens there.
    pub async fn start(
        prepare: impl FnOnce(&Path, SocketAddr) -> anyhow::Result<Command>,
    ) -> anyhow::Result<Self> {
        let home = tempfile::tempdir()?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut command = prepare(home.path(), address)?;
        let log = File::create(home.path().join("log"))?;
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        let child = command
            .spawn()
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let mut server = Self {
            address,
            home,
            command,
            child,
        };
        server.listening().await?;
        Ok(server)
    }

    /// `pleat serve` with `arguments`, and with `config` as its settings file.
    pub async fn pleat(binary: &Path, arguments: &[&str], config: &str) -> anyhow::Result<Self> {
        Self::start(|home, address| {
            fs::write(home.join("config.toml"), config)?;
            let mut command = pleat_command(binary, home);
            command
                .args(["serve", "--listen", &address.to_string()])
                .args(arguments);
            Ok(command)
        })
        .await
    }

    /// As `kill -9` does.
    pub fn stop(&mut self) -> std::io::Result<()> {
        self.child.kill()?;
        self.child.wait().map(drop)
    }

    pub async fn restart(&mut self) -> anyhow::Result<()> {
        self.stop()?;
        self.child = self.command.spawn()?;
        self.listening().await
    }

    /// Stops it. From the next restart on, `program` runs in its place.
    pub fn replace_with(&mut self, program: &Path) -> anyhow::Result<()> {
        self.stop()?;
        let mut command = Command::new(program);
        let variables = self.command.get_envs();
        let log = File::options()
            .append(true)
            .open(self.home.path().join("log"))?;
        command
            .args(self.command.get_args())
            .env_clear()
            .envs(variables.filter_map(|(name, value)| Some((name, value?))))
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        self.command = command;
        Ok(())
    }

    async fn listening(&mut self) -> anyhow::Result<()> {
        let started = Instant::now();
        while tokio::net::TcpStream::connect(self.address).await.is_err() {
            let is_starting =
                self.child.try_wait()?.is_none() && started.elapsed() < Duration::from_secs(120);
            ensure!(
                is_starting,
                "{} did not start:\n{}",
                self.command.get_program().display(),
                self.log()
            );
            tokio::time::sleep(Duration::from_micros(500)).await;
        }
        Ok(())
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("log")).unwrap_or_default()
    }

    fn proc(&self) -> PathBuf {
        Path::new("/proc").join(self.child.id().to_string())
    }

    /// The time that its present threads have spent on a processor.
    pub fn cpu_time(&self) -> anyhow::Result<Duration> {
        cpu_time(&self.proc())
    }

    pub fn descriptors(&self) -> anyhow::Result<usize> {
        Ok(fs::read_dir(self.proc().join("fd"))?.count())
    }

    /// A line of `/proc/PID/status` in megabytes: `VmRSS` now, or `VmHWM` at its peak.
    pub fn megabytes(&self, field: &str) -> anyhow::Result<f64> {
        let status = fs::read_to_string(self.proc().join("status"))?;
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix(field))
            .context("no such field")?;
        Ok(line
            .trim_matches(|c: char| !c.is_ascii_digit())
            .parse::<f64>()?
            / 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

/// The time that the present threads of the process with the folder `proc` have spent on a processor.
pub fn cpu_time(proc: &Path) -> anyhow::Result<Duration> {
    let threads = fs::read_dir(proc.join("task"))?.flatten();
    let stats =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
    let nanoseconds = stats.filter_map(|stat| stat.split(' ').next()?.parse::<u64>().ok());
    Ok(Duration::from_nanos(nanoseconds.sum()))
}

/// The binary with no arguments, keeping its journal in `home/data`.
pub fn pleat_command(binary: &Path, home: &Path) -> Command {
    let mut command = Command::new(binary);
    command
        .env_clear()
        .env("HOME", home)
        .env("PLEAT_DATA_DIR", home.join("data"))
        .env("PLEAT_CONFIG", home.join("config.toml"));
    // Beside the binary, so that each adapter is compiled once.
    command.env("XDG_CACHE_HOME", binary.with_file_name("bench-cache"));
    command
}
