//! A throw-away PostgreSQL cluster on loopback, with the server's default settings.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use tempfile::TempDir;

use crate::process::cpu_time;

/// Stopped when dropped.
pub struct Cluster {
    pub address: SocketAddr,
    home: TempDir,
    programs: PathBuf,
    /// PostgreSQL does not run as root.
    is_for_root: bool,
    password: String,
}

impl Cluster {
    pub fn start() -> anyhow::Result<Self> {
        let versions = fs::read_dir("/usr/lib/postgresql").context("install postgresql first")?;
        let programs = versions.flatten().map(|it| it.path().join("bin")).max();
        let home = tempfile::tempdir()?;
        let cluster = Self {
            address: TcpListener::bind("127.0.0.1:0")?.local_addr()?,
            programs: programs.context("install postgresql first")?,
            is_for_root: home.path().metadata()?.uid() == 0,
            password: format!("{:032x}", fastrand::u128(..)),
            home,
        };
        fs::write(cluster.home.path().join("password"), &cluster.password)?;
        if cluster.is_for_root {
            output(
                Command::new("chown")
                    .args(["-R", "postgres"])
                    .arg(cluster.home.path()),
            )?;
        }
        let setup = "-D data --username pleat --pwfile password --auth scram-sha-256 --encoding UTF8 --locale C --no-sync";
        output(cluster.as_owner("initdb").args(setup.split(' ')))?;
        let port = cluster.address.port();
        let options =
            format!("-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=");
        output(
            cluster
                .as_owner("pg_ctl")
                .args(["-D", "data", "-l", "log", "start", "-o", &options]),
        )?;
        Ok(cluster)
    }

    /// Makes a database, and returns the URL that leads to it by way of `address`.
    pub fn database(&self, address: SocketAddr) -> anyhow::Result<String> {
        let name = format!("pleat_{:x}", fastrand::u64(..));
        self.sql(&format!("CREATE DATABASE {name}"))?;
        Ok(self.url(address, &name))
    }

    pub fn size_bytes(&self, url: &str) -> anyhow::Result<u64> {
        let name = url.rsplit('/').next().unwrap_or_default();
        Ok(self
            .sql(&format!("SELECT pg_database_size('{name}')"))?
            .trim()
            .parse()?)
    }

    /// Of the server's processes that are running now.
    pub fn cpu_time(&self) -> anyhow::Result<Duration> {
        let pid_file = fs::read_to_string(self.home.path().join("data/postmaster.pid"))?;
        let parent = format!("PPid:\t{}\n", pid_file.lines().next().unwrap_or_default());
        let is_child = |proc: &PathBuf| {
            fs::read_to_string(proc.join("status")).is_ok_and(|it| it.contains(&parent))
        };
        let processes = fs::read_dir("/proc")?.flatten().map(|it| it.path());
        Ok(processes
            .filter(is_child)
            .flat_map(|it| cpu_time(&it))
            .sum())
    }

    fn url(&self, address: SocketAddr, database: &str) -> String {
        format!("postgres://pleat:{}@{address}/{database}", self.password)
    }

    fn sql(&self, statement: &str) -> anyhow::Result<String> {
        let url = self.url(self.address, "postgres");
        output(Command::new(self.programs.join("psql")).args(["-XAt", "-d", &url, "-c", statement]))
    }

    fn as_owner(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new("env");
        if self.is_for_root {
            command.args(["/usr/sbin/runuser", "-u", "postgres", "--"]);
        }
        command
            .arg(self.programs.join(program))
            .current_dir(self.home.path());
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = output(
            self.as_owner("pg_ctl")
                .args(["-D", "data", "-m", "immediate", "stop"]),
        );
    }
}

pub fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}
