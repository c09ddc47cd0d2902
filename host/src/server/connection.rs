//! One client's connection: TLS if it begins so, then HTTP/1.1 or HTTP/2.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::Watcher;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

use super::{Server, half_close};
use crate::http::tls::Identity;

/// A connection keeps its buffer for as long as it is open.
const BUFFER_BYTES: usize = 64 << 10;
const FIRST_BYTE_OF_TLS: u8 = 22;

type Opened = Either<TcpStream, Box<tokio_rustls::server::TlsStream<TcpStream>>>;

pub struct Connection {
    pub server: Arc<Server>,
    pub shutdown: Watcher,
    pub peer: IpAddr,
}

impl Connection {
    pub async fn serve(self, stream: TcpStream) {
        let settings = self.server.proxy.config.live();
        let patience = settings.limits.header_timeout();
        let tls = settings.tls.as_ref().map(Identity::server_config);
        drop(settings);
        let Some(tls) = tls else {
            return self.speak_http(Either::Left(stream) as Opened, false).await;
        };
        let opened = timeout(patience, Box::pin(open(stream, tls)));
        match self.server.stopping.run_until_cancelled(opened).await {
            Some(Ok(Ok(stream))) => {
                let is_secure = matches!(stream, Either::Right(_));
                self.speak_http(stream, is_secure).await;
            }
            Some(Ok(Err(error))) => tracing::warn!("no TLS with {}: {error}", self.peer),
            Some(Err(_)) | None => {}
        }
    }

    async fn speak_http(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        is_secure: bool,
    ) {
        // pleat's own commands use plain HTTP, which on loopback crosses no network.
        let is_exposed = !is_secure && !self.peer.to_canonical().is_loopback();
        let patience = self.server.proxy.config.live().limits.header_timeout();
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
        let (stream, exchange) = half_close::tolerate(stream);
        let has_asked = AtomicBool::new(false);
        let service = service_fn(|request| {
            has_asked.store(true, Relaxed);
            let (server, exchange) = (self.server.clone(), exchange.begin(&request));
            async move {
                let response = server.dispatch(request, is_exposed).await;
                Ok::<_, Infallible>(exchange.answer(response))
            }
        });
        let connection = http.serve_connection(TokioIo::new(stream), service);
        let mut connection = std::pin::pin!(self.shutdown.watch(connection));
        // hyper's own timer starts only once the first bytes have told it the protocol.
        let is_open = timeout(patience, &mut connection).await.is_err();
        if is_open && has_asked.load(Relaxed) {
            let _ = connection.await;
        }
    }
}

async fn open(stream: TcpStream, tls: Arc<ServerConfig>) -> io::Result<Opened> {
    let mut first = [0];
    // A load balancer's probe that connects and resets is no failure of TLS.
    if stream.peek(&mut first).await.is_err() || first != [FIRST_BYTE_OF_TLS] {
        return Ok(Either::Left(stream));
    }
    let accepted = TlsAcceptor::from(tls).accept(stream).await?;
    Ok(Either::Right(Box::new(accepted)))
}
