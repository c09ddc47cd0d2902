//! What every request passes first: it must not come from a web page, and it must have a token if
//! there are any.

use std::net::IpAddr;

use hyper::header::{HOST, HeaderName, HeaderValue, ORIGIN, WWW_AUTHENTICATE};
use hyper::{Request, Response, StatusCode};

use crate::access::{Access, Caller};
use crate::http::{Body, error_response};

const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
const FETCH_MODE: HeaderName = HeaderName::from_static("sec-fetch-mode");
const FETCH_DESTINATION: HeaderName = HeaderName::from_static("sec-fetch-dest");

#[derive(Clone, Copy, PartialEq)]
pub enum Door {
    Proxy,
    Pages,
    /// A page that needs no token, so that a load balancer can ask.
    Health,
}

impl Door {
    pub fn of(path: &str) -> Self {
        match path.strip_prefix("/_pleat") {
            Some("/health" | "/health/store") => Self::Health,
            Some(page) if page.is_empty() || page.starts_with('/') => Self::Pages,
            _ => Self::Proxy,
        }
    }
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Denial {
    #[error(
        "the Host header does not name this machine; use 127.0.0.1, or add the name to access.hosts"
    )]
    ForeignHost,
    #[error("requests from web pages are refused; to let one in, add its origin to access.origins")]
    WebPage,
    #[error("send a valid access token in the x-pleat-token header")]
    NoToken,
    #[error("send a valid access token as the password, or in the x-pleat-token header")]
    NoPassword,
    #[error(
        "an operator's token opens only /_pleat/metrics and /_pleat/api/tenants, status and adapters; \
         conversations need a tenant's token"
    )]
    Operator,
    #[error("this proxy takes plain HTTP only from its own machine; use https://")]
    NoTls,
}

impl Denial {
    pub fn response(self) -> Response<Body> {
        let status = match self {
            Self::NoTls => StatusCode::BAD_REQUEST,
            Self::ForeignHost | Self::WebPage | Self::Operator => StatusCode::FORBIDDEN,
            Self::NoToken | Self::NoPassword => StatusCode::UNAUTHORIZED,
        };
        let mut response = error_response(status, &self.to_string());
        if let Self::NoPassword = self {
            let challenge = HeaderValue::from_static("Basic realm=\"pleat\"");
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
        response
    }
}

/// Who asks; nobody, if it is about health. `lacks_tls` says that the connection should have had it.
pub fn admit<B>(
    access: &Access,
    door: Door,
    lacks_tls: bool,
    request: &Request<B>,
) -> Result<Option<Caller>, Denial> {
    if lacks_tls && door != Door::Health {
        return Err(Denial::NoTls);
    }
    let headers = request.headers();
    let authority = match request.uri().authority() {
        Some(authority) => authority.as_str(),
        None => header(request, &HOST).unwrap_or_default(),
    };
    // A page can point its own name at this machine, but it has no token.
    if !access.needs_token() && !is_own_name(access, authority) {
        return Err(Denial::ForeignHost);
    }
    if is_from_web_page(access, door, authority, request) {
        return Err(Denial::WebPage);
    }
    match door {
        Door::Proxy => access.caller(headers).map(Some).ok_or(Denial::NoToken),
        Door::Pages => access
            .caller(headers)
            .or_else(|| access.caller_by_authorization(headers))
            .map(Some)
            .ok_or(Denial::NoPassword),
        Door::Health => Ok(None),
    }
}

fn header<'a, B>(request: &'a Request<B>, name: &HeaderName) -> Option<&'a str> {
    let value = request.headers().get(name)?;
    Some(value.to_str().unwrap_or_default())
}

/// Browsers send `Sec-Fetch-Site` to loopback's usual names, but not to `0.0.0.0` and the like.
fn is_own_name(access: &Access, authority: &str) -> bool {
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => authority,
    };
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    address.is_ok_and(|address| address.is_loopback())
        || host.eq_ignore_ascii_case("localhost")
        || access
            .hosts
            .iter()
            .any(|name| name.eq_ignore_ascii_case(host))
}

/// Node's `fetch` sends `Sec-Fetch-Mode` alone, so that header is no sign of a browser.
fn is_from_web_page<B>(access: &Access, door: Door, authority: &str, request: &Request<B>) -> bool {
    let (origin, site) = (header(request, &ORIGIN), header(request, &FETCH_SITE));
    let is_listed = |origin| access.origins.iter().any(|listed| listed == origin);
    if origin.map_or(site.is_none(), is_listed) {
        return false;
    }
    let is_navigation = header(request, &FETCH_MODE) == Some("navigate");
    if door == Door::Proxy {
        // A page that was opened through the proxy would share the dashboard's origin.
        return origin.is_some() || site != Some("none") || is_navigation;
    }
    match (site, origin) {
        (Some("same-origin" | "none"), _) => false,
        (None, Some(origin)) => origin.split_once("://").map(|(_, rest)| rest) != Some(authority),
        // Following a link shows the page to the user alone; a frame does not.
        _ => !is_navigation || header(request, &FETCH_DESTINATION) != Some("document"),
    }
}
