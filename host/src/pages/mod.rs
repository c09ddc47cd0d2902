//! pleat's own pages, under `/_pleat/`. They only read.

mod conversations;

use hyper::body::Incoming;
use hyper::{Method, Request, Response, StatusCode};
use serde::Serialize;

use crate::proxy::Proxy;
use crate::server::{Body, error_response, json_response};

pub async fn handle(proxy: &Proxy, tenant: &str, request: &Request<Incoming>) -> Response<Body> {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return error_response(StatusCode::METHOD_NOT_ALLOWED, "these pages are read-only");
    }
    match request.uri().path() {
        "/_pleat/health" => {
            json(&serde_json::json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")}))
        }
        "/_pleat/api/adapters" => json(&proxy.adapters.report()),
        path if let Some(below) = path.strip_prefix("/_pleat/api/conversations") => {
            let query = request.uri().query().unwrap_or_default();
            conversations::handle(&proxy.journal, tenant, below, query).await
        }
        _ => error_response(StatusCode::NOT_FOUND, "no such page"),
    }
}

fn json(value: &impl Serialize) -> Response<Body> {
    json_response(
        StatusCode::OK,
        serde_json::to_vec(value).expect("pages have only string keys"),
    )
}
