//! What load balancers, operators and `pleat status` ask. No answer holds any text of a conversation.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, Shared};
use hyper::header::{CACHE_CONTROL, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Method, Response, StatusCode};
use serde_json::{Value, json};

use super::Server;
use crate::access::Caller;
use crate::http::{Body, document, error_response, json_response};
use crate::journal::Journal;
use crate::runs::Status;
use crate::store::Store;
use crate::sync::lock;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub enum Report {
    Health,
    StoreHealth,
    Status { is_operator: bool },
    Adapters,
    AllMetrics,
    AllTotals,
}

impl Report {
    /// An operator gets these and nothing else, so a new page is closed to operators by default.
    pub fn at(path: &str, caller: Option<&Caller>) -> Option<Self> {
        let is_operator = matches!(caller, Some(Caller::Operator));
        Some(match path.strip_prefix("/_pleat/")? {
            "health" => Self::Health,
            "health/store" => Self::StoreHealth,
            "api/status" => Self::Status { is_operator },
            "api/adapters" if is_operator => Self::Adapters,
            "api/tenants" if is_operator => Self::AllTotals,
            "metrics" if is_operator => Self::AllMetrics,
            _ => return None,
        })
    }
}

impl Server {
    pub async fn report(&self, report: Report, method: &Method) -> Response<Body> {
        if !matches!(*method, Method::GET | Method::HEAD) {
            return error_response(StatusCode::METHOD_NOT_ALLOWED, "this page is read-only");
        }
        let proxy = &self.proxy;
        let ok = |value: Value| json_response(StatusCode::OK, value.to_string());
        let unavailable = |why: &str| error_response(StatusCode::SERVICE_UNAVAILABLE, why);
        let mut response = match report {
            Report::StoreHealth if !self.store_probe.is_in_reach(&proxy.journal).await => {
                unavailable("the store is out of reach; the log says why")
            }
            Report::Health | Report::StoreHealth => ok(json!({"status": "ok", "version": VERSION})),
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
            Report::AllTotals => match proxy.journal.read(Store::totals_by_tenant).await {
                Ok(totals) => ok(json!(totals)),
                Err(error) => unavailable(&error.to_string()),
            },
        };
        let headers = response.headers_mut();
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    }
}

type Probe = Shared<BoxFuture<'static, bool>>;

/// Anyone may ask about health, so all share one question to the store, and its answer for a moment.
#[derive(Default)]
pub struct StoreProbe(Mutex<Option<(Instant, Probe)>>);

impl StoreProbe {
    async fn is_in_reach(&self, journal: &Arc<Journal>) -> bool {
        const FRESH: Duration = Duration::from_millis(500);
        const PATIENCE: Duration = Duration::from_secs(2);
        let ask = || {
            let journal = journal.clone();
            let reached = tokio::spawn(async move {
                let reached = journal.check_reach().await;
                reached.inspect_err(|error| tracing::warn!("health: {error}"))
            });
            let is_reached = reached.map(|reached| matches!(reached, Ok(Ok(()))));
            (Instant::now(), is_reached.boxed().shared())
        };
        let probe = {
            let mut last = lock(&self.0);
            last.take_if(|(asked, probe)| {
                asked.elapsed() > FRESH && probe.clone().now_or_never().is_some()
            });
            last.get_or_insert_with(ask).1.clone()
        };
        tokio::time::timeout(PATIENCE, probe).await == Ok(true)
    }
}
