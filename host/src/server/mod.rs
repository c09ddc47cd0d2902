//! The HTTP server: accepts connections, and sends each request to pleat's own pages or the proxy.

pub mod body;
mod target;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;

pub use body::Body;
pub use target::{BaseUrl, Target};

use crate::pages;
use crate::proxy::Proxy;

const SHUTDOWN_GRACE: Duration = Duration::from_secs(30);

/// Serves until `stop` completes, then lets the responses in flight finish.
pub async fn serve(listener: TcpListener, proxy: Arc<Proxy>, stop: impl Future<Output = ()>) {
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new());
    let connections = GracefulShutdown::new();
    let mut stop = std::pin::pin!(stop);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        match accepted.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
            Ok(stream) => {
                let proxy = proxy.clone();
                let service = service_fn(move |request| handle(proxy.clone(), request));
                tokio::spawn(
                    connections.watch(
                        http.serve_connection(TokioIo::new(stream), service)
                            .into_owned(),
                    ),
                );
            }
            Err(error) => {
                // Usually the process is out of file descriptors, and only time can free some.
                log::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
    drop(listener);
    if tokio::time::timeout(SHUTDOWN_GRACE, connections.shutdown())
        .await
        .is_err()
    {
        log::warn!("stopping with responses still in flight");
    }
    proxy.journal.flush().await;
}

async fn handle(
    proxy: Arc<Proxy>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Infallible> {
    let tenant = Arc::from("local");
    Ok(match request.uri().path().strip_prefix("/_pleat") {
        Some(page) if page.is_empty() || page.starts_with('/') => {
            pages::handle(&proxy, &tenant, &request).await
        }
        _ => proxy.handle(tenant, request).await,
    })
}

pub fn json_response(status: StatusCode, json: impl Into<bytes::Bytes>) -> Response<Body> {
    let mut response = Response::new(body::full(json));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// An error in the shape that the usual clients can all read, for when no adapter can give its own.
pub fn error_response(status: StatusCode, message: &str) -> Response<Body> {
    let error = serde_json::json!({"type": "error", "error": {"type": "pleat_error", "code": status.as_u16(), "message": format!("pleat: {message}")}});
    json_response(status, error.to_string())
}
