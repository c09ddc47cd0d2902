//! What load balancers, operators and `pleat status` ask. No answer holds any text of a conversation.

use hyper::header::{CACHE_CONTROL, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Method, Response, StatusCode};
use serde_json::{Value, json};

use super::Server;
use crate::access::Caller;
use crate::http::{Body, document, error_response, json_response};
use crate::runs::Status;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub enum Report {
    Health,
    Status { is_operator: bool },
    Adapters,
    AllMetrics,
}

impl Report {
    /// An operator gets these and nothing else, so a new page is closed to operators by default.
    pub fn at(path: &str, caller: Option<&Caller>) -> Option<Self> {
        let is_operator = matches!(caller, Some(Caller::Operator));
        Some(match path.strip_prefix("/_pleat/")? {
            "health" => Self::Health,
            "api/status" => Self::Status { is_operator },
            "api/adapters" if is_operator => Self::Adapters,
            "metrics" if is_operator => Self::AllMetrics,
            _ => return None,
        })
    }
}

impl Server {
    pub fn report(&self, report: Report, method: &Method) -> Response<Body> {
        if !matches!(*method, Method::GET | Method::HEAD) {
            return error_response(StatusCode::METHOD_NOT_ALLOWED, "this page is read-only");
        }
        let proxy = &self.proxy;
        let ok = |value: Value| json_response(StatusCode::OK, value.to_string());
        let mut response = match report {
            Report::Health => ok(json!({"status": "ok", "version": VERSION})),
            Report::Status { is_operator } => ok(json!(Status {
                version: VERSION.into(),
                is_operator,
                routes: proxy.adapters.routes(),
                runs: proxy.runs.count(),
                settings: proxy.config.unapplied(),
            })),
            Report::Adapters => ok(json!(proxy.adapters.inventory())),
            Report::AllMetrics => document(
                crate::metrics::MEDIA_TYPE,
                proxy.metrics.render(&proxy.adapters.inventory()),
            ),
        };
        let headers = response.headers_mut();
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    }
}
