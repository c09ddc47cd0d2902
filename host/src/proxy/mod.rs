//! The proxy: decides what a request gets. [`managed`] follows one that an adapter claims.

mod afterwork;
pub mod convert;
pub mod driver;
mod failure;
mod managed;
pub mod request;
mod request_log;
mod response;
mod secrets;
mod signed;
mod tap;

use std::num::NonZeroU32;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::HeaderName;
use hyper::{HeaderMap, Method, Request, Response, StatusCode};
use pleat_engine::Digest;
use tracing::Instrument as _;

use crate::access::TOKEN_HEADER;
use crate::adapters::{Adapter, Ask, Registry, RouteError};
use crate::config::{Config, Live, Terms, parse_window};
use crate::http::{self, Body, InFlight, Overloaded, Permit, UpstreamUrl, body};
use crate::journal::Journal;
use crate::lessons::Lessons;
use crate::runs::{BYPASS_HEADER, Runs};
use crate::upstream::aws::{Claim, Keyring, Signer};
use crate::upstream::{Upstreams, remove_hop_headers};
use afterwork::Afterwork;
pub use failure::Failure;
use managed::Managed;
use request::RequestCache;
use request_log::RequestLog;
pub use response::Burst;
use response::{Downstream, outlet};
pub use secrets::Secrets;
pub use tap::{HttpExchange, Observer, UpstreamResponse};

const ADAPTER_HEADER: HeaderName = HeaderName::from_static("x-pleat-adapter");
const LIMIT_HEADER: HeaderName = HeaderName::from_static("x-pleat-client-limit");
const LABEL_HEADER: HeaderName = HeaderName::from_static("x-acp-session");

pub struct Proxy {
    pub config: Config,
    pub adapters: Arc<Registry>,
    pub journal: Arc<Journal>,
    pub runs: Runs,
    pub lessons: Lessons,
    pub metrics: crate::metrics::Tenants,
    pub afterwork: Afterwork,
    observers: Vec<Box<dyn Observer>>,
    upstreams: Upstreams,
    aws_keys: Keyring,
    load: Arc<InFlight>,
    requests: RequestCache,
}

/// A request on its way to the upstream, without its body.
struct Forward {
    /// As they were when the request came.
    settings: Arc<Live>,
    tenant: Arc<str>,
    /// The tenant and the upstream's origin. Nothing is shared between scopes.
    scope: Digest,
    method: Method,
    target: UpstreamUrl,
    /// Without hop-by-hop headers and pleat's own.
    headers: HeaderMap,
    label: Option<String>,
    terms: Terms,
    permit: Arc<Permit>,
    /// Set if the caller signed for Bedrock, with a key that pleat holds.
    signer: Option<Box<Signer>>,
}

/// The adapter that claims a request, and the request or why it is not let through.
type Routed = (Option<Arc<Adapter>>, Result<Forward, Failure>);

impl Proxy {
    pub fn new(
        config: Config,
        adapters: Arc<Registry>,
        journal: Arc<Journal>,
        observers: Vec<Box<dyn Observer>>,
    ) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            upstreams: Upstreams::new(&config.outbound, config.listen)?,
            aws_keys: Keyring::default(),
            load: Arc::default(),
            runs: Runs::new(&config.data_dir),
            lessons: Lessons::open(&config.data_dir, crate::journal::now()),
            config,
            adapters,
            journal,
            metrics: Default::default(),
            afterwork: Afterwork::default(),
            observers,
            requests: RequestCache::start(),
        }))
    }

    pub async fn handle(
        self: Arc<Self>,
        settings: Arc<Live>,
        tenant: Arc<str>,
        mut request: Request<Body>,
    ) -> Response<Body> {
        // A signature covers the path as it came.
        let claim = Claim::of(&request);
        let routes = || self.adapters.routes();
        if let Some(response) = self.runs.intercept(&mut request, routes).await {
            return response;
        }
        let (mut head, incoming) = request.into_parts();
        let mut log = RequestLog::new(&head.method, &tenant, self.metrics.of(&tenant));
        log.run = head.extensions.remove();
        let keepalive = settings.keepalive;
        let (adapter, forward) = match self.route(settings, tenant, head).await {
            Ok((adapter, Ok(forward))) => (adapter, forward),
            Ok((Some(adapter), Err(failure))) => {
                log.failed(&failure);
                let refuse = |outlet| Downstream::new(adapter, outlet, keepalive).fail(failure);
                return outlet::respond(refuse).await;
            }
            Ok((None, Err(failure))) | Err(failure) => {
                return log.failed(&failure).plain_response();
            }
        };
        log.origin.clone_from(&forward.target.origin);
        let permit = forward.permit.clone();
        let response = self.forward(forward, adapter, claim, incoming, log).await;
        response.map(|body| body::holding(body, permit))
    }

    async fn forward(
        self: Arc<Self>,
        mut forward: Forward,
        adapter: Option<Arc<Adapter>>,
        claim: Option<Result<Box<Claim>, &'static str>>,
        mut incoming: Body,
        mut log: RequestLog,
    ) -> Response<Body> {
        let mut why_untouched = None;
        if let Some(claim) = claim {
            match Box::pin(self.check_signature(claim, &mut forward, incoming, &log)).await {
                Ok(checked) => (incoming, why_untouched) = checked,
                Err(failure) => return log.failed(&failure).plain_response(),
            }
        }
        let Some(adapter) = adapter.filter(|_| why_untouched.is_none()) else {
            let why = why_untouched.unwrap_or("no adapter was used");
            let relayed = self.relay(&forward, incoming, &mut log, why).await;
            return relayed.unwrap_or_else(|failure| log.failed(&failure).plain_response());
        };
        let routed = adapter.clone();
        let span = log.span.clone();
        let serve = |outlet| {
            let managed = Managed {
                downstream: Downstream::new(adapter, outlet, forward.settings.keepalive),
                proxy: self,
                forward,
                log,
            };
            managed.serve(incoming).instrument(span)
        };
        let mut response = outlet::respond(serve).await;
        response
            .headers_mut()
            .insert(ADAPTER_HEADER, routed.header_value());
        response
    }

    async fn route(
        &self,
        settings: Arc<Live>,
        tenant: Arc<str>,
        head: hyper::http::request::Parts,
    ) -> Result<Routed, Failure> {
        if head.method == Method::CONNECT {
            let message = "pleat cannot see into a tunnel; make it the client's base URL, not its HTTPS_PROXY";
            return Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, message));
        }
        if http::asks_for_websocket(&head.headers) {
            return Err(Failure::new(
                StatusCode::UPGRADE_REQUIRED,
                http::NO_WEBSOCKETS,
            ));
        }
        let bad_request =
            |error: &dyn std::error::Error| Failure::new(StatusCode::BAD_REQUEST, error);
        let target = UpstreamUrl::of_request(&head.uri, settings.upstream.as_ref())
            .map_err(|error| bad_request(&error))?;
        let mut headers = head.headers;
        remove_hop_headers(&mut headers);
        let [wanted, bypass, label, _] =
            [ADAPTER_HEADER, BYPASS_HEADER, LABEL_HEADER, TOKEN_HEADER].map(|name| {
                headers
                    .remove(name)
                    .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
            });
        let terms = Terms {
            stated_limit: stated_limit(&mut headers)?,
            ..head.extensions.get().copied().unwrap_or_default()
        };
        let is_bypassed = self.config.passthrough
            || bypass.is_some_and(|value| !matches!(value.as_str(), "0" | "false"));
        let adapter = if is_bypassed || head.method != Method::POST {
            None
        } else {
            let ask = Ask {
                uri: &target.uri,
                headers: &headers,
                wanted: wanted.as_deref(),
            };
            (self.adapters.route(ask).await).map_err(|error| match error {
                RouteError::Unloadable(_) => Failure::new(StatusCode::SERVICE_UNAVAILABLE, error),
                _ => bad_request(&error),
            })?
        };
        let forward = self
            .admit(&settings, &tenant, &target)
            .map(|permit| Forward {
                settings,
                scope: Digest::of(&[tenant.as_bytes(), target.origin.as_bytes()]),
                tenant,
                method: head.method,
                target,
                headers,
                label,
                terms,
                permit,
                signer: None,
            });
        Ok((adapter, forward))
    }

    fn admit(
        &self,
        settings: &Live,
        tenant: &Arc<str>,
        target: &UpstreamUrl,
    ) -> Result<Arc<Permit>, Failure> {
        if !settings.access.allows(target) {
            let message = format!(
                "this URL at {} is not among access.upstreams",
                target.origin
            );
            return Err(Failure::new(StatusCode::FORBIDDEN, message));
        }
        Ok(self.permit(settings, tenant)?)
    }

    /// Counts a request toward its tenant's share.
    pub fn permit(&self, settings: &Live, tenant: &Arc<str>) -> Result<Arc<Permit>, Overloaded> {
        let is_shared = settings.access.has_several_tenants();
        self.load.admit(tenant, &settings.limits, is_shared)
    }

    /// Passes a request on and its response back, both untouched.
    async fn relay(
        &self,
        forward: &Forward,
        body: Body,
        log: &mut RequestLog,
        why: &'static str,
    ) -> Result<Response<Body>, Failure> {
        log.passed_by = Some(why);
        let response = self.send(forward, forward.headers.clone(), body).await?;
        log.status = Some(response.status());
        Ok(relayed(response))
    }
}

fn stated_limit(headers: &mut HeaderMap) -> Result<Option<NonZeroU32>, Failure> {
    let Some(value) = headers.remove(LIMIT_HEADER) else {
        return Ok(None);
    };
    let text = value.to_str().unwrap_or_default();
    match parse_window(text) {
        Ok(tokens) => Ok(Some(tokens)),
        // A client may work out such a limit by itself, and its request is good without one.
        Err(why) if text.parse::<u32>().is_ok() => {
            tracing::warn!("{LIMIT_HEADER} is ignored: {why}");
            Ok(None)
        }
        Err(why) => Err(Failure::new(
            StatusCode::BAD_REQUEST,
            format!("{LIMIT_HEADER}: {why}"),
        )),
    }
}

fn relayed(mut response: Response<Incoming>) -> Response<Body> {
    remove_hop_headers(response.headers_mut());
    *response.version_mut() = hyper::Version::default();
    response.map(body::incoming)
}
