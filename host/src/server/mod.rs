//! The HTTP server: accepts connections, and sends each request to pleat's own pages or the proxy.

mod gate;
mod threads;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use crate::http::{Body, upload};
use crate::pages;
use crate::proxy::Proxy;
use gate::Door;

/// A connection keeps its buffer for as long as it is open.
const BUFFER_BYTES: usize = 64 << 10;
/// How long the last writes may take when pleat stops.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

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
    stop: impl Future<Output = ()>,
) -> std::io::Result<()> {
    // A request takes two descriptors, and the usual soft limit is 256 or 1024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    let mut threads = threads::Threads::start()?;
    let connections = GracefulShutdown::new();
    let mut stop = std::pin::pin!(stop);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        let handed_over = accepted.and_then(|(stream, _)| {
            stream.set_nodelay(true)?;
            threads.hand_over(stream, |stream| {
                serve_connection(stream, proxy.clone(), connections.watcher())
            })
        });
        if let Err(error) = handed_over {
            // Usually the process is out of file descriptors, and only time can free some.
            tracing::warn!("cannot accept a connection: {error}");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    drop(listener);
    tracing::info!("stopping once the responses in flight have ended");
    let grace = proxy.config.limits.shutdown_timeout();
    if tokio::time::timeout(grace, connections.shutdown())
        .await
        .is_err()
    {
        tracing::warn!(
            "limits.shutdown_timeout_s has passed; stopping with responses still in flight"
        );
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

async fn serve_connection(stream: TcpStream, proxy: Arc<Proxy>, shutdown: Watcher) {
    let patience = proxy.config.limits.header_timeout();
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .max_buf_size(BUFFER_BYTES)
        // An event is small, and copying it costs less than a write in three parts.
        .writev(false)
        .header_read_timeout(patience);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(patience);
    let has_asked = AtomicBool::new(false);
    let service = service_fn(|request| {
        has_asked.store(true, Relaxed);
        handle(proxy.clone(), request)
    });
    let connection = http.serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(shutdown.watch(connection));
    // hyper's own timer starts only once the first bytes have told it the protocol.
    let is_open = tokio::time::timeout(patience, &mut connection)
        .await
        .is_err();
    if is_open && has_asked.load(Relaxed) {
        let _ = connection.await;
    }
}

async fn handle(
    proxy: Arc<Proxy>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Infallible> {
    proxy.afterwork.catch_up();
    let door = Door::of(request.uri().path());
    let patience = proxy.config.limits.body_stall_timeout();
    let watched = |body| upload::watch(body, patience);
    Ok(match gate::admit(&proxy.config.access, door, &request) {
        Ok(tenant) if door == Door::Proxy => proxy.handle(tenant, request.map(watched)).await,
        Ok(tenant) => pages::handle(&proxy, &tenant, &request).await,
        Err(denial) => {
            tracing::warn!("{} refused: {denial}", request.method());
            drop(request.map(watched));
            denial.response()
        }
    })
}
