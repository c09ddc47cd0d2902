//! A launcher's hold on a proxy: one that was running, or one that it started.

use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt as _, Empty, Limited};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt as _};
use tokio::net::TcpStream;
use tokio_util::io::StreamReader;

use super::daemon::{ANY_PORT, Daemon, note, own_program};
use super::folder::{RunFolder, StartLock};
use super::route::Entrance;
use crate::runs::Totals;
use crate::runs::{self, Grant, PREFIX, STOP_FILE};

/// Whatever holds the port may never answer, or never stop.
const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_ANSWER_BYTES: usize = 1 << 20;
const RESTART_PAUSE: Duration = Duration::from_secs(1);

pub struct Lease {
    applicant: Applicant,
    held: Held,
    was_restarted: bool,
}

struct Held {
    address: SocketAddr,
    routes: Vec<String>,
    response: Box<dyn AsyncBufRead + Unpin>,
}

struct Applicant {
    folder: RunFolder,
    data_dir: PathBuf,
    daemon: Daemon,
}

impl Lease {
    pub async fn take(data_dir: &Path, listen: SocketAddr, daemon: Daemon) -> anyhow::Result<Self> {
        // Found now, before an upgrade can replace it.
        own_program();
        let data_dir = data_dir.to_owned();
        let unwritable = || format!("cannot write in {}", data_dir.display());
        let start_lock = StartLock::take(&data_dir).await.with_context(unwritable)?;
        let applicant = Applicant {
            folder: RunFolder::new(&start_lock).with_context(unwritable)?,
            data_dir,
            daemon,
        };
        let held = if applicant.daemon.is_private {
            applicant.start(ANY_PORT).await?
        } else {
            applicant.find_or_start(listen).await?
        };
        Ok(Self {
            applicant,
            held,
            was_restarted: false,
        })
    }

    pub fn entrance(&self) -> Entrance {
        Entrance {
            address: self.held.address,
            prefix: format!("{PREFIX}{}", self.applicant.folder.id),
            is_shared: true,
            routes: self.held.routes.clone(),
            is_own: true,
        }
    }

    pub fn folder(&self) -> &Path {
        self.applicant.folder.path()
    }

    /// Puts a new proxy at the same address whenever the old one goes away.
    pub async fn keep(&mut self) -> Infallible {
        loop {
            let _ = tokio::io::copy_buf(&mut self.held.response, &mut tokio::io::sink()).await;
            self.was_restarted = true;
            tokio::time::sleep(RESTART_PAUSE / 5).await;
            let mut last_error = String::new();
            self.held = loop {
                let error = match self.applicant.replace(self.held.address).await {
                    Ok(held) => break held,
                    Err(error) => format!("{error:#}"),
                };
                if error != last_error {
                    note(&self.applicant.data_dir, &error);
                }
                last_error = error;
                tokio::time::sleep(RESTART_PAUSE).await;
            };
        }
    }

    /// Keeps the proxy running after the last run, until `pleat stop`.
    async fn stay(&self) -> anyhow::Result<()> {
        let path = format!("{}/stay", self.entrance().prefix);
        ask(self.held.address, &path).await
    }

    /// As [`Self::stay`], and the run's files stay too.
    pub async fn outlive_run(&mut self) -> anyhow::Result<()> {
        self.applicant.folder.keep()?;
        self.stay().await
    }

    pub async fn totals(&self) -> anyhow::Result<Totals> {
        let path = format!("{}/totals", self.entrance().prefix);
        ask(self.held.address, &path).await
    }

    pub async fn summary(&self) -> String {
        match self.totals().await {
            Ok(totals) if self.was_restarted => format!("since the proxy restarted: {totals}"),
            Ok(totals) => totals.to_string(),
            Err(error) => format!("the proxy has no totals: {}", error.root_cause()),
        }
    }
}

impl Applicant {
    async fn find_or_start(&self, listen: SocketAddr) -> anyhow::Result<Held> {
        let note = address_note(&self.data_dir);
        for address in addresses(&self.data_dir, listen) {
            if let Ok(held) = self.folder.apply(address).await {
                return Ok(held);
            }
        }
        let held = self.start(listen).await?;
        if held.address.port() == listen.port() {
            let _ = std::fs::remove_file(note);
            return Ok(held);
        }
        std::fs::write(note, held.address.to_string())?;
        if listen.port() != 0 {
            eprintln!(
                "pleat: {listen} is held by another program, or a pleat with another data folder; using {}",
                held.address
            );
        }
        Ok(held)
    }

    async fn replace(&self, address: SocketAddr) -> anyhow::Result<Held> {
        let _start_lock = StartLock::take(&self.data_dir).await?;
        if let Ok(held) = self.folder.apply(address).await {
            return Ok(held);
        }
        // The agent knows no other address, so a proxy elsewhere would be of no use.
        drop(std::net::TcpListener::bind(address)?);
        let held = self.start(address).await?;
        ensure!(held.address == address);
        Ok(held)
    }

    async fn start(&self, wanted: SocketAddr) -> anyhow::Result<Held> {
        let address = self.daemon.start(wanted, &self.data_dir).await?;
        let held = self.folder.apply(address).await;
        held.with_context(|| format!("cannot use the proxy that was started at {address}"))
    }
}

impl RunFolder {
    async fn apply(&self, address: SocketAddr) -> anyhow::Result<Held> {
        let apply = async {
            let body = get(address, &format!("{PREFIX}{}/lease", self.id)).await?;
            let chunks = body.map_err(std::io::Error::other).into_data_stream();
            let mut response = StreamReader::new(chunks);
            let mut line = String::new();
            response.read_line(&mut line).await?;
            let Grant { proof, routes } = serde_json::from_str(&line)?;
            ensure!(proof == self.proof, "it is not this user's pleat");
            Ok(Held {
                address: reachable(address),
                routes,
                response: Box::new(response),
            })
        };
        tokio::time::timeout(PATIENCE, apply).await?
    }
}

/// Holds where the last proxy went when it found the usual address taken.
fn address_note(data_dir: &Path) -> PathBuf {
    runs::folder(data_dir).join("address")
}

/// Where this data folder's proxy may be.
pub(super) fn addresses(data_dir: &Path, listen: SocketAddr) -> Vec<SocketAddr> {
    let noted = std::fs::read_to_string(address_note(data_dir)).unwrap_or_default();
    [listen].into_iter().chain(noted.parse()).collect()
}

/// Whether the proxy at `address` is this user's, on this data folder.
pub async fn is_own_proxy(data_dir: &Path, address: SocketAddr) -> anyhow::Result<bool> {
    let start_lock = StartLock::take(data_dir).await?;
    Ok(RunFolder::new(&start_lock)?.apply(address).await.is_ok())
}

/// Finds or starts a proxy, and leaves it running.
pub async fn keep_running(
    data_dir: &Path,
    listen: SocketAddr,
    daemon: Daemon,
) -> anyhow::Result<SocketAddr> {
    let lease = Lease::take(data_dir, listen, daemon).await?;
    lease.stay().await?;
    Ok(lease.held.address)
}

/// Tells this user's proxy on this data folder to stop. Returns whether there was one.
pub async fn stop(data_dir: &Path, listen: SocketAddr) -> anyhow::Result<bool> {
    // No run can start a new proxy before the old one has let go of its port.
    let start_lock = StartLock::take(data_dir).await?;
    start_lock.release_kept()?;
    let folder = RunFolder::new(&start_lock)?;
    std::fs::write(folder.path().join(STOP_FILE), "")?;
    let mut has_stopped = false;
    for address in addresses(data_dir, listen) {
        let path = format!("{PREFIX}{}/stop", folder.id);
        if ask::<()>(address, &path).await.is_ok() {
            has_stopped = true;
            let closed = async {
                while TcpStream::connect(reachable(address)).await.is_ok() {
                    tokio::time::sleep(RESTART_PAUSE / 50).await;
                }
            };
            let closed = tokio::time::timeout(PATIENCE, closed).await;
            closed.with_context(|| format!("{address} is still open"))?;
        }
    }
    Ok(has_stopped)
}

/// Reads one of the JSON pages of the proxy at `address`.
pub async fn ask<T: DeserializeOwned>(address: SocketAddr, path: &str) -> anyhow::Result<T> {
    let ask = async {
        let body = get(address, path).await?.collect().await;
        let bytes = body.map_err(anyhow::Error::from_boxed)?.to_bytes();
        Ok(serde_json::from_slice(&bytes)?)
    };
    tokio::time::timeout(PATIENCE, ask).await?
}

async fn get(address: SocketAddr, path: &str) -> anyhow::Result<Limited<Incoming>> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let url = format!("http://{}{path}", reachable(address));
    let response = client.get(url.parse()?).await?;
    let status = response.status();
    ensure!(status.is_success(), "it answered {status}");
    Ok(Limited::new(response.into_body(), LONGEST_ANSWER_BYTES))
}

/// A proxy that listens on every interface is reached on loopback.
pub(super) fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(match address {
            SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
        });
    }
    address
}
