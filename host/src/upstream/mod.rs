//! Sending requests on, over HTTP/1.1 or HTTP/2, with or without TLS. No redirect is followed.

pub mod aws;
mod connector;
mod hop;
mod outbound;
mod pump;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

use hyper::body::Incoming;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioTimer;

pub use outbound::Outbound;
pub use pump::Pump;

use crate::http::tls::Trust;
use crate::http::{Body, UpstreamUrl, addresses};
use crate::sync::lock;
use addresses::Forbidden;
use connector::{Connector, Network, is_secure};
use outbound::{Proxies, is_socks};

#[derive(Debug, thiserror::Error)]
#[error("cannot reach {origin}: {cause}")]
pub struct Unreachable {
    pub status: StatusCode,
    origin: String,
    cause: String,
}

impl Unreachable {
    fn new(target: &UpstreamUrl, error: anyhow::Error) -> Self {
        // Clients retry a 502, which cannot help against a rule.
        let is_forbidden = error.chain().any(|cause| cause.is::<Forbidden>());
        Self {
            status: if is_forbidden {
                StatusCode::FORBIDDEN
            } else {
                StatusCode::BAD_GATEWAY
            },
            origin: target.origin.clone(),
            cause: format!("{error:#}"),
        }
    }
}

pub struct Upstreams {
    /// One for each thread, so that a response is read on the thread that passes it on.
    clients: Mutex<HashMap<ThreadId, Client<Connector, Body>>>,
    network: Arc<Network>,
    /// Marks this process's requests, so that it knows one which another proxy has sent back.
    via: HeaderValue,
}

impl Upstreams {
    /// `own` is where pleat listens.
    pub fn new(outbound: &Outbound, own: SocketAddr) -> anyhow::Result<Self> {
        let network = Arc::new(Network {
            own,
            proxies: Proxies::from_environment(outbound)?,
            trust: Trust::new(&outbound.extra_root_certificates)?,
        });
        let mark = getrandom::u64().map_err(anyhow::Error::msg)?;
        Ok(Self {
            clients: Mutex::default(),
            network,
            via: HeaderValue::from_maybe_shared(bytes::Bytes::from(format!(
                "1.1 pleat-{mark:016x}"
            )))?,
        })
    }

    fn client(&self) -> Client<Connector, Body> {
        let new = || {
            Client::builder(Pump::of_this_thread())
                .pool_timer(TokioTimer::new())
                .timer(TokioTimer::new())
                .http2_adaptive_window(true)
                .build(Connector(self.network.clone()))
        };
        lock(&self.clients)
            .entry(std::thread::current().id())
            .or_insert_with(new)
            .clone()
    }

    pub async fn send(
        &self,
        method: Method,
        target: &UpstreamUrl,
        mut headers: HeaderMap,
        body: Body,
    ) -> Result<Response<Incoming>, Unreachable> {
        let is_own =
            |via: &HeaderValue| memchr::memmem::find(via.as_bytes(), self.via.as_bytes()).is_some();
        if headers.get_all(header::VIA).iter().any(is_own) {
            return Err(Unreachable::new(target, Forbidden::Itself.into()));
        }
        headers.append(header::VIA, self.via.clone());
        // Only a proxy that reads the request itself takes its credentials out again.
        if !is_secure(&target.uri)
            && let Some(proxy) = self.network.proxies.for_upstream(&target.uri)
            && let Some(credentials) = proxy.basic_auth().filter(|_| !is_socks(&proxy))
        {
            headers.insert(header::PROXY_AUTHORIZATION, credentials.clone());
        }
        let mut request = Request::new(body);
        (
            *request.method_mut(),
            *request.uri_mut(),
            *request.headers_mut(),
        ) = (method, target.uri.clone(), headers);
        let response = self.client().request(request).await;
        response.map_err(|error| Unreachable::new(target, error.into()))
    }
}

/// Without the brackets of an IPv6 address.
fn bare_host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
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
