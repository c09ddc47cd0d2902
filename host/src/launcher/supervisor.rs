//! `pleat serve --always-on`: holds the port, and keeps a proxy behind it.
//!
//! When the program's file is replaced, the new one is started on the same socket. Once it serves, the
//! old one takes no more connections and finishes its replies. So the port never closes, and a new
//! program that does not start leaves the old one serving.

use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd as _, OwnedFd};
use std::os::unix::fs::MetadataExt as _;
use std::path::Path;
use std::time::Duration;

use anyhow::Context as _;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::time::sleep;

use super::daemon::{note, own_program, until_serving};

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// The socket that [`supervise`] gave this proxy as its standard input.
pub fn inherited_listener() -> std::io::Result<tokio::net::TcpListener> {
    let listener = TcpListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    listener.try_into()
}

/// `listen` opens the port. Returns once `stop` has completed and every proxy has ended.
pub async fn supervise(
    address: SocketAddr,
    listen: fn(SocketAddr) -> std::io::Result<tokio::net::TcpListener>,
    data_dir: &Path,
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    // The last one serves, and the others are finishing.
    let mut proxies = Vec::new();
    let keep = async {
        let socket = loop {
            match listen(address) {
                // The proxy of a `pleat run` has it, and will end with that run.
                Err(error) if error.kind() == std::io::ErrorKind::AddrInUse => {
                    sleep(LOOK_EVERY / 5).await;
                }
                bound => break bound.with_context(|| format!("cannot listen on {address}"))?,
            }
        };
        keep_serving(socket.into_std()?.into(), data_dir, &mut proxies).await
    };
    let outcome = tokio::select! {
        outcome = keep => outcome,
        () = stop => Ok(()),
    };
    proxies.iter().for_each(|proxy| send(proxy, Signal::TERM));
    for proxy in &mut proxies {
        proxy.wait().await?;
    }
    outcome
}

async fn keep_serving(
    socket: OwnedFd,
    data_dir: &Path,
    proxies: &mut Vec<Child>,
) -> anyhow::Result<()> {
    let program = own_program();
    let start = async || {
        let mut command = Command::new(program);
        let others = std::env::args_os().skip(1).filter(|it| it != "--always-on");
        command.args(others).arg("--supervised").kill_on_drop(true);
        command.stdin(socket.try_clone()?);
        anyhow::Ok(until_serving(command, data_dir).await?.0)
    };
    let version = || {
        let file = program.metadata().ok()?;
        Some((
            file.ino(),
            file.len(),
            file.mtime(),
            file.mtime_nsec(),
            file.mode(),
        ))
    };
    let (mut tried, mut seen) = (version(), version());
    proxies.push(start().await?);
    loop {
        sleep(LOOK_EVERY).await;
        let serving = proxies.last_mut().expect("one has started");
        if let Some(status) = serving.try_wait()? {
            note(
                data_dir,
                format_args!("the proxy ended ({status}); starting another"),
            );
            tried = version();
            proxies.push(start().await?);
        }
        // A file that is still being copied differs from one look to the next.
        let is_settled = std::mem::replace(&mut seen, version()) == seen;
        if is_settled && seen.is_some() && std::mem::replace(&mut tried, seen) != seen {
            match start().await {
                Ok(new) => {
                    note(
                        data_dir,
                        "the program was replaced, and the new one has taken over",
                    );
                    proxies.last().inspect(|old| send(old, Signal::HUP));
                    proxies.push(new);
                }
                Err(error) => note(
                    data_dir,
                    format_args!("the program was replaced, but the old one serves on: {error:#}"),
                ),
            }
        }
        let serving = proxies.pop();
        proxies.retain_mut(|old| matches!(old.try_wait(), Ok(None)));
        proxies.extend(serving);
    }
}

fn send(proxy: &Child, signal: Signal) {
    if let Some(pid) = proxy.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        let _already_gone = kill_process(pid, signal);
    }
}
