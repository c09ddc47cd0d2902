//! The proxy's side of `pleat run`. Everything a run asks for lies under `/run-ID/`:
//!
//! - `lease` is a response that never ends. The run lasts until its connection closes, however the
//!   launcher dies.
//! - `totals` adds up the run's requests.
//! - `stay` keeps the proxy running after the last run, and `stop` ends it.
//! - Any other path is proxied as if the prefix were not there, on the [`Terms`] in the run's folder.
//!
//! A run on another machine has no lease. It sends its terms with each request, in a header.

pub mod claude;
mod status;
mod totals;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{StreamExt as _, stream};
use http_body_util::{BodyExt as _, StreamBody};
use hyper::body::Frame;
use hyper::header::{HeaderName, HeaderValue};
use hyper::{HeaderMap, Request, Response, StatusCode};
use pleat_engine::bill::Bill;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use status::Status;
pub use totals::Totals;

use crate::config::Terms;
use crate::http::{Body, error_response, json_response};

pub const PREFIX: &str = "/run-";
pub const ID_DIGITS: usize = 32;
pub const PROOF_FILE: &str = "proof";
/// In the folder of `pleat stop`. Knowing the id of a run, as its agent does, stops nothing.
pub const STOP_FILE: &str = "stop";
pub const BYPASS_HEADER: HeaderName = HeaderName::from_static("x-pleat-bypass");
pub const TERMS_FILE: &str = "terms.json";
pub const TERMS_HEADER: HeaderName = HeaderName::from_static("x-pleat-terms");
/// How long a proxy waits for the launcher that started it.
const FIRST_LEASE_WAIT: Duration = Duration::from_secs(60);
/// A request is counted just after its last byte leaves, and the agent may exit before that.
const STRAGGLER_WAIT: Duration = Duration::from_secs(2);

pub fn folder(data_dir: &Path) -> PathBuf {
    data_dir.join("runs")
}

/// The first line of a lease.
#[derive(Serialize, Deserialize)]
pub struct Grant {
    /// Read from the run's folder. Only the same user's proxy, on the same data folder, knows it.
    pub proof: String,
    /// The ends of the paths that adapters serve.
    pub routes: Vec<String>,
}

#[derive(Default)]
struct Tally {
    totals: Totals,
    in_flight: usize,
    /// Read at the first request: the launcher works them out after it has its lease.
    terms: OnceLock<Terms>,
}

#[derive(Default)]
struct Leases {
    held: HashMap<String, watch::Sender<Tally>>,
    stays: bool,
    is_closed: bool,
}

pub struct Runs {
    folder: PathBuf,
    leases: watch::Sender<Leases>,
}

impl Runs {
    pub fn new(data_dir: &Path) -> Self {
        Self {
            folder: folder(data_dir),
            leases: watch::Sender::default(),
        }
    }

    pub fn count(&self) -> usize {
        self.leases.borrow().held.len()
    }

    /// Completes when the last run has ended. No lease is granted after that.
    pub async fn all_ended(&self) {
        let mut leases = self.leases.subscribe();
        if leases.borrow().held.is_empty() {
            let _ = tokio::time::timeout(FIRST_LEASE_WAIT, leases.changed()).await;
        }
        while !self.close_if(|leases| leases.held.is_empty() && !leases.stays) {
            let _ = leases.changed().await;
        }
    }

    /// Completes when `pleat stop` has asked for it.
    pub async fn told_to_stop(&self) {
        let _ = self.leases.subscribe().wait_for(|it| it.is_closed).await;
    }

    /// Ends every lease, so that none holds up a proxy that was told to stop.
    pub fn close(&self) {
        self.close_if(|_| true);
    }

    fn close_if(&self, condition: impl FnOnce(&Leases) -> bool) -> bool {
        self.leases.send_if_modified(|leases| {
            leases.is_closed |= condition(leases);
            leases.is_closed
        })
    }

    /// Answers the launcher's own requests. Any other request of a run loses its prefix and gains a
    /// [`Ticket`].
    pub async fn intercept<B>(
        &self,
        request: &mut Request<B>,
        routes: impl FnOnce() -> Vec<String>,
    ) -> Option<Response<Body>> {
        if let Some(json) = request.headers_mut().remove(TERMS_HEADER) {
            let Ok(terms) = serde_json::from_slice::<Terms>(json.as_bytes()) else {
                let why = format!("cannot read {TERMS_HEADER}; use the same pleat as the proxy");
                return Some(error_response(StatusCode::BAD_REQUEST, &why));
            };
            request.extensions_mut().insert(terms);
        }
        let named = request.headers_mut().remove(claude::RUN_HEADER);
        let whole = request.uri().path_and_query()?.as_str();
        let (mut id, rest) = split_prefix(whole)?;
        if id == claude::SHARED_ID {
            if !claude::is_the_sender(request.headers()) {
                *request.uri_mut() = rest.parse().ok()?;
                (request.headers_mut()).insert(BYPASS_HEADER, HeaderValue::from_static("1"));
                return None;
            }
            let named = named.as_ref().and_then(|it| it.to_str().ok());
            id = named.filter(|it| is_id(it)).unwrap_or(id);
        }
        let tally = self.leases.borrow().held.get(id).cloned();
        match rest {
            "/lease" => Some(self.grant(id, routes())),
            "/totals" => Some(totals(tally).await),
            "/stay" if tally.is_some() => {
                self.leases.send_modify(|leases| leases.stays = true);
                Some(json_response(StatusCode::OK, "null"))
            }
            "/stop" if self.folder.join(id).join(STOP_FILE).exists() => {
                self.close();
                Some(json_response(StatusCode::OK, "null"))
            }
            "/stay" | "/stop" => Some(no_such_run()),
            _ => {
                if let Some((tally, session)) = tally.as_ref().zip(session(request.headers())) {
                    tally.send_modify(|tally| tally.totals.session = Some(session));
                }
                let terms = (tally.as_ref())
                    .map(|tally| *tally.borrow().terms.get_or_init(|| self.terms(id)));
                *request.uri_mut() = rest.parse().ok()?;
                let extensions = request.extensions_mut();
                extensions.insert(terms?);
                extensions.insert(Arc::new(Ticket::new(tally?)));
                None
            }
        }
    }

    fn terms(&self, id: &str) -> Terms {
        let json = std::fs::read(self.folder.join(id).join(TERMS_FILE)).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    fn grant(&self, id: &str, routes: Vec<String>) -> Response<Body> {
        let Ok(proof) = std::fs::read_to_string(self.folder.join(id).join(PROOF_FILE)) else {
            return no_such_run();
        };
        let is_granted = self.leases.send_if_modified(|leases| {
            let is_free = !leases.is_closed && !leases.held.contains_key(id);
            if is_free {
                leases.held.insert(id.into(), watch::Sender::default());
            }
            is_free
        });
        if !is_granted {
            return error_response(StatusCode::CONFLICT, "this run cannot be leased now");
        }
        let holder = Holder {
            leases: self.leases.clone(),
            id: id.into(),
        };
        let line = format!("{}\n", serde_json::json!(Grant { proof, routes }));
        let until_closed = async move {
            let mut leases = holder.leases.subscribe();
            let _ = leases.wait_for(|leases| leases.is_closed).await;
            String::new()
        };
        let frames = stream::iter([line])
            .chain(stream::once(until_closed))
            .map(|text| Ok(Frame::data(text.into())));
        Response::new(StreamBody::new(frames).boxed_unsync())
    }
}

/// The run's id and the rest of the path, if `path` belongs to a run.
pub fn split_prefix(path: &str) -> Option<(&str, &str)> {
    let path = path.strip_prefix(PREFIX)?;
    let (id, rest) = path.split_at(path.find('/')?);
    (is_id(id) || id == claude::SHARED_ID).then_some((id, rest))
}

fn is_id(text: &str) -> bool {
    text.len() == ID_DIGITS && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// The id by which Claude Code or Codex resumes a conversation. It is printed in a command, so only a
/// UUID's characters pass.
pub fn session(headers: &HeaderMap) -> Option<String> {
    // Codex asks for a title in a conversation of its own.
    let about = headers
        .get("x-codex-turn-metadata")
        .map(HeaderValue::as_bytes);
    let about = about.and_then(|json| serde_json::from_slice::<serde_json::Value>(json).ok());
    if about.is_some_and(|about| {
        about["thread_source"]
            .as_str()
            .is_some_and(|it| it != "user")
    }) {
        return None;
    }
    let names = ["x-claude-code-session-id", "session-id"];
    let id = names.iter().find_map(|name| headers.get(*name))?;
    let is_plain = |byte: &u8| byte.is_ascii_hexdigit() || *byte == b'-';
    Some(
        id.to_str()
            .ok()
            .filter(|id| id.as_bytes().iter().all(is_plain))?
            .into(),
    )
}

async fn totals(tally: Option<watch::Sender<Tally>>) -> Response<Body> {
    let Some(mut tally) = tally.as_ref().map(watch::Sender::subscribe) else {
        return no_such_run();
    };
    let settled = tally.wait_for(|tally| tally.in_flight == 0);
    let _ = tokio::time::timeout(STRAGGLER_WAIT, settled).await;
    let totals = serde_json::json!(tally.borrow().totals);
    json_response(StatusCode::OK, totals.to_string())
}

fn no_such_run() -> Response<Body> {
    error_response(StatusCode::NOT_FOUND, "no such run")
}

/// Ends a lease when its response is dropped.
struct Holder {
    leases: watch::Sender<Leases>,
    id: String,
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.leases
            .send_modify(|leases| drop(leases.held.remove(&self.id)));
    }
}

/// One request of a run, in flight.
pub struct Ticket(watch::Sender<Tally>);

impl Ticket {
    fn new(tally: watch::Sender<Tally>) -> Self {
        tally.send_modify(|tally| tally.in_flight += 1);
        Self(tally)
    }

    /// Adds to the run's last line.
    pub fn tell(&self, sentence: &str) {
        self.0
            .send_modify(|tally| tally.totals.lessons.push(sentence.into()));
    }

    pub fn note_missing_aws_key(&self) {
        self.0
            .send_modify(|tally| tally.totals.lacks_aws_key = true);
    }

    pub fn count(&self, bill: Option<&Bill>, is_complete: bool, status: Option<StatusCode>) {
        self.0
            .send_modify(|tally| tally.totals.add(bill, is_complete, status));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.0.send_modify(|tally| tally.in_flight -= 1);
    }
}
