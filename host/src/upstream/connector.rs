//! Opening a connection to an upstream: directly or through a proxy, and then TLS if it is `https`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use hyper::Uri;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::GaiResolver;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Intercept;
use tower_service::Service;

use super::bare_host;
use super::hop::Hop;
use super::outbound::{Proxies, is_socks};
use crate::http::addresses::permitted;
use crate::http::tls::Trust;

/// Covers it all: the name lookup, TCP, a proxy's handshake and TLS.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Finds a dead peer during long silent thinking, which has no time limit of its own.
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);
const SOCKS_PORT: u16 = 1080;

type Error = Box<dyn std::error::Error + Send + Sync>;

pub struct Network {
    /// Where pleat listens.
    pub own: SocketAddr,
    pub proxies: Proxies,
    pub trust: Trust,
}

#[derive(Clone)]
pub struct Connector(pub Arc<Network>);

impl Service<Uri> for Connector {
    type Response = MaybeHttpsStream<Hop>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Self::Response, Error>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, upstream: Uri) -> Self::Future {
        let network = self.0.clone();
        let connect = async move {
            if !is_secure(&upstream) {
                return network.open(upstream).await.map(MaybeHttpsStream::Http);
            }
            HttpsConnectorBuilder::new()
                .with_tls_config(network.trust.client_config())
                .https_only()
                .enable_all_versions()
                .wrap_connector(Calls(move |upstream| network.clone().open(upstream)))
                .call(upstream)
                .await
        };
        Box::pin(async { tokio::time::timeout(CONNECT_TIMEOUT, connect).await? })
    }
}

impl Network {
    async fn open(self: Arc<Self>, upstream: Uri) -> Result<Hop, Error> {
        let Some(proxy) = self.proxies.for_upstream(&upstream) else {
            // Only addresses that were checked are dialled, so a name cannot change in between.
            let addresses = self.resolve(&upstream).await?;
            let resolver =
                Calls(move |_| std::future::ready(Ok::<_, Error>(addresses.clone().into_iter())));
            return Ok(tcp(resolver).call(upstream).await?.into());
        };
        // A proxy resolves names itself.
        if bare_host(&upstream).parse::<std::net::IpAddr>().is_ok() {
            self.resolve(&upstream).await?;
        }
        let opened = if is_socks(&proxy) {
            self.through_socks(&proxy, upstream).await
        } else {
            self.through_http(&proxy, upstream).await
        };
        opened.map_err(|error| {
            error
                .context(format!("through the proxy {}", proxy.uri()))
                .into()
        })
    }

    async fn resolve(&self, upstream: &Uri) -> Result<Vec<SocketAddr>, Error> {
        let default_port = if is_secure(upstream) { 443 } else { 80 };
        let port = upstream.port_u16().unwrap_or(default_port);
        let found = tokio::net::lookup_host((bare_host(upstream), port)).await?;
        Ok(permitted(found.collect(), self.own)?)
    }

    async fn through_http(&self, proxy: &Intercept, upstream: Uri) -> anyhow::Result<Hop> {
        let tls = self.trust.client_config();
        let mut to_proxy = HttpsConnector::from((tcp(GaiResolver::new()), tls));
        let reads_requests = !is_secure(&upstream);
        let stream = if reads_requests {
            let opened = to_proxy.call(proxy.uri().clone()).await;
            opened.map_err(anyhow::Error::from_boxed)?
        } else {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            tunnel.call(upstream).await?
        };
        Ok(Hop {
            stream,
            reads_requests,
        })
    }

    async fn through_socks(&self, proxy: &Intercept, mut upstream: Uri) -> anyhow::Result<Hop> {
        let at = proxy.uri();
        if at.scheme_str() == Some("socks5") {
            let addresses = self.resolve(&upstream).await;
            let mut addresses = addresses.map_err(anyhow::Error::from_boxed)?;
            // The proxy gets one address, and IPv4 is the likelier to work.
            addresses.sort_by_key(SocketAddr::is_ipv6);
            upstream = format!("http://{}", addresses[0]).parse()?;
        }
        let (host, port) = (
            at.host().unwrap_or_default(),
            at.port_u16().unwrap_or(SOCKS_PORT),
        );
        let at = format!("socks5://{host}:{port}").parse()?;
        let mut socks = SocksV5::new(at, tcp(GaiResolver::new()));
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        Ok(socks.call(upstream).await?.into())
    }
}

pub fn is_secure(upstream: &Uri) -> bool {
    upstream.scheme_str() == Some("https")
}

fn tcp<R>(resolver: R) -> HttpConnector<R> {
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // It is shared out among a name's addresses, so that a silent one leaves time for the next.
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(TCP_KEEPALIVE));
    tcp
}

/// A function as a service.
#[derive(Clone)]
struct Calls<F>(F);

impl<F, Input, Output, Answer> Service<Input> for Calls<F>
where
    F: FnMut(Input) -> Answer,
    Answer: Future<Output = Result<Output, Error>>,
{
    type Response = Output;
    type Error = Error;
    type Future = Answer;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, input: Input) -> Answer {
        self.0(input)
    }
}
