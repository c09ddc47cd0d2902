//! Sending requests on, over HTTP/1.1 or HTTP/2, with or without TLS. No redirect is followed.

use std::sync::OnceLock;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{self, HeaderName};
use hyper::{HeaderMap, Method, Request, Response};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};

use crate::server::{Body, Target};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Finds a dead peer during long silent thinking, which has no time limit of its own.
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
#[error("cannot reach {origin}: {cause}")]
pub struct Unreachable {
    origin: String,
    cause: String,
}

/// Each client is made on first use: reading the system's certificates would slow start-up.
#[derive(Default)]
pub struct Upstreams {
    plain: OnceLock<Client<HttpConnector, Body>>,
    secure: OnceLock<Client<HttpsConnector<HttpConnector>, Body>>,
}

impl Upstreams {
    pub async fn send(
        &self,
        method: Method,
        target: &Target,
        headers: HeaderMap,
        body: Body,
    ) -> Result<Response<Incoming>, Unreachable> {
        let mut request = Request::new(body);
        (
            *request.method_mut(),
            *request.uri_mut(),
            *request.headers_mut(),
        ) = (method, target.uri.clone(), headers);
        let response = if target.uri.scheme_str() == Some("https") {
            self.secure
                .get_or_init(|| builder().build(tls()))
                .request(request)
        } else {
            self.plain
                .get_or_init(|| builder().build(tcp()))
                .request(request)
        };
        response.await.map_err(|error| Unreachable {
            origin: target.origin.clone(),
            cause: format!("{:#}", anyhow::Error::from(error)),
        })
    }
}

fn builder() -> hyper_util::client::legacy::Builder {
    let mut builder = Client::builder(TokioExecutor::new());
    builder
        .pool_timer(TokioTimer::new())
        .timer(TokioTimer::new())
        .http2_adaptive_window(true);
    builder
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(TCP_KEEPALIVE));
    tcp
}

fn tls() -> HttpsConnector<HttpConnector> {
    let found = rustls_native_certs::load_native_certs();
    found
        .errors
        .iter()
        .for_each(|error| log::warn!("cannot read a root certificate: {error}"));
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    let config = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .expect("the provider supports the default versions")
    .with_root_certificates(roots)
    .with_no_client_auth();
    HttpsConnectorBuilder::new()
        .with_tls_config(config)
        .https_only()
        .enable_all_versions()
        .wrap_connector(tcp())
}

/// Removes the headers that speak of one connection, and so must not be passed on.
pub fn remove_hop_headers(headers: &mut HeaderMap) {
    let named = headers
        .get_all(header::CONNECTION)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','));
    let named: Vec<HeaderName> = named.filter_map(|name| name.trim().parse().ok()).collect();
    let always = [
        header::CONNECTION,
        header::EXPECT,
        header::HOST,
        header::PROXY_AUTHENTICATE,
        header::PROXY_AUTHORIZATION,
        header::TE,
        header::TRAILER,
        header::TRANSFER_ENCODING,
        header::UPGRADE,
        HeaderName::from_static("keep-alive"),
        HeaderName::from_static("proxy-connection"),
    ];
    for name in named.into_iter().chain(always) {
        headers.remove(name);
    }
}
