//! The HTTP server. [`connection`] speaks TLS and HTTP, and [`dispatch`] sends each request through
//! the [`gate`] to the proxy, the pages or the [`reports`].

mod connection;
mod dispatch;
mod gate;
mod half_close;
mod reports;
mod threads;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

use crate::proxy::Proxy;
use connection::Connection;
use reports::StoreProbe;

/// A connection that has just been accepted would be closed before its request is read.
const FIRST_REQUEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_HAND_OVER: Duration = Duration::from_secs(3600);
/// How long the last writes may take when pleat stops.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

/// What all connections share.
struct Server {
    proxy: Arc<Proxy>,
    store_probe: StoreProbe,
    stopping: CancellationToken,
}

pub enum Ending {
    Stop,
    /// Another proxy serves the same socket now. There is no hurry until this completes.
    #[cfg_attr(windows, expect(dead_code))]
    HandOver(BoxFuture<'static, ()>),
}

pub fn listen(address: std::net::SocketAddr) -> std::io::Result<TcpListener> {
    // With the usual queue of 128, a burst of clients gets its connections reset.
    const BACKLOG: u32 = 4096;
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stop` completes, then lets the responses in flight finish.
pub async fn serve(
    listener: TcpListener,
    proxy: Arc<Proxy>,
    stop: impl Future<Output = Ending>,
) -> std::io::Result<()> {
    // A request takes two descriptors, and the usual soft limit is 256 or 1024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    let mut threads = threads::Threads::start()?;
    let connections = GracefulShutdown::new();
    let server = Arc::new(Server {
        proxy: proxy.clone(),
        store_probe: StoreProbe::default(),
        stopping: CancellationToken::new(),
    });
    let mut stop = std::pin::pin!(stop);
    let ending = loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            ending = &mut stop => break ending,
        };
        let handed_over = accepted.and_then(|(stream, peer)| {
            stream.set_nodelay(true)?;
            let connection = Connection {
                server: server.clone(),
                shutdown: connections.watcher(),
                peer: peer.ip(),
            };
            threads.hand_over(stream, |stream| connection.serve(stream))
        });
        if let Err(error) = handed_over {
            // Usually the process is out of file descriptors, and only time can free some.
            tracing::warn!("cannot accept a connection: {error}");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    drop(listener);
    if let Ending::HandOver(_) = ending {
        tokio::time::sleep(FIRST_REQUEST_WAIT).await;
    }
    server.stopping.cancel();
    tracing::info!("stopping once the responses in flight have ended");
    let patience = async {
        if let Ending::HandOver(hurry) = ending {
            let _ = tokio::time::timeout(LONGEST_HAND_OVER, hurry).await;
        }
        tokio::time::sleep(proxy.config.live().limits.shutdown_timeout()).await;
    };
    tokio::select! {
        biased;
        () = connections.shutdown() => {}
        () = patience => tracing::warn!(
            "limits.shutdown_timeout_s has passed; stopping with responses still in flight"
        ),
    }
    proxy.afterwork.catch_up();
    if tokio::time::timeout(FLUSH_TIMEOUT, proxy.journal.flush())
        .await
        .is_err()
    {
        tracing::warn!("stopping before the last turns are stored");
    }
    Ok(())
}
