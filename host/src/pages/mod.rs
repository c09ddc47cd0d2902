//! pleat's own pages, under `/_pleat/`. They only read.

mod assets;
mod conversations;
mod parameters;

use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use serde::Serialize;
use serde_json::json;

use crate::http::{Body, body, document, error_response};
use crate::proxy::Proxy;

/// Only pleat's own files run or load, and no script can turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub async fn handle(proxy: &Proxy, tenant: &str, request: &Request<Incoming>) -> Response<Body> {
    let mut response = page(proxy, tenant, request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // A deleted conversation must not live on in a browser's cache.
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn page(proxy: &Proxy, tenant: &str, request: &Request<Incoming>) -> Response<Body> {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return error_response(StatusCode::METHOD_NOT_ALLOWED, "these pages are read-only");
    }
    match request.uri().path() {
        "/_pleat/api/adapters" => json(&proxy.adapters.inventory()),
        "/_pleat/api/traffic" => {
            let records = proxy.lessons.all().into_iter();
            let refusals: Vec<_> = (records.filter(|record| record.subject.tenant == tenant))
                .map(|record| json!({"time": record.time, "sentence": record.sentence(), "report": record.report()}))
                .collect();
            json(
                &json!({"not_folded": proxy.metrics.of(tenant).not_folded(), "refusals": refusals}),
            )
        }
        "/_pleat/metrics" => {
            let metrics = proxy.metrics.of(tenant).render(&proxy.adapters.inventory());
            document(crate::metrics::MEDIA_TYPE, metrics)
        }
        "/_pleat" => Response::builder()
            .status(StatusCode::PERMANENT_REDIRECT)
            .header(header::LOCATION, "_pleat/")
            .body(body::full(""))
            .expect("the header is valid"),
        path if let Some((media_type, content)) =
            path.strip_prefix("/_pleat/").and_then(assets::find) =>
        {
            document(media_type, content)
        }
        path if let Some(below) = path.strip_prefix("/_pleat/api/conversations") => {
            let query = request.uri().query().unwrap_or_default();
            conversations::handle(&proxy.journal, tenant, below, query).await
        }
        _ => error_response(StatusCode::NOT_FOUND, "no such page"),
    }
}

fn json(value: &impl Serialize) -> Response<Body> {
    let json = serde_json::to_vec(value).expect("pages have only string keys");
    document("application/json", json)
}
