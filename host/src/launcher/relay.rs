//! A run's way to the team's proxy. The agent is routed to a port of the launcher, which adds the
//! token. So no agent has to support a header for it, and none can send it to the wrong host.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context as _, ensure};
use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::TcpListener;

use super::Agent;
use super::daemon::ANY_PORT;
use super::folder::{RunFolder, StartLock};
use super::remote::Remote;
use super::route::Entrance;
use crate::access::TOKEN_HEADER;
use crate::http::{Body, NO_WEBSOCKETS, UpstreamUrl, asks_for_websocket, body, error_response};
use crate::runs::{self, PREFIX, Status, TERMS_FILE, TERMS_HEADER, claude, split_prefix};
use crate::sync::lock;
use crate::upstream::remove_hop_headers;

pub struct Relay {
    listener: TcpListener,
    folder: RunFolder,
    routes: Vec<String>,
    shared: Arc<Shared>,
}

struct Shared {
    team: Remote,
    /// Only who knows it may use the token.
    id: String,
    is_for_claude: bool,
    terms_file: PathBuf,
    terms: OnceLock<Option<HeaderValue>>,
    session: Mutex<Option<String>>,
    to_team: AtomicU64,
    direct: AtomicU64,
}

impl Relay {
    pub async fn open(data_dir: &Path, team: Remote, agent: Agent) -> anyhow::Result<Self> {
        let status: Status = team.ask("api/status").await?;
        ensure!(
            !status.is_operator,
            "that is an operator's token; an agent needs a tenant's"
        );
        let folder = async { RunFolder::new(&StartLock::take(data_dir).await?) }.await;
        let folder = folder.with_context(|| format!("cannot write in {}", data_dir.display()))?;
        let shared = Shared {
            team,
            id: folder.id.clone(),
            is_for_claude: agent == Agent::Claude,
            terms_file: folder.path().join(TERMS_FILE),
            terms: OnceLock::new(),
            session: Mutex::default(),
            to_team: AtomicU64::new(0),
            direct: AtomicU64::new(0),
        };
        Ok(Self {
            listener: TcpListener::bind(ANY_PORT).await?,
            folder,
            routes: status.routes,
            shared: shared.into(),
        })
    }

    pub fn entrance(&self) -> Entrance {
        Entrance {
            address: self.listener.local_addr().expect("it is bound"),
            prefix: format!("{PREFIX}{}", self.folder.id),
            is_shared: false,
            routes: self.routes.clone(),
            is_own: false,
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub async fn serve(&self) -> Infallible {
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let shared = self.shared.clone();
            tokio::spawn(async move {
                let service = service_fn(|request| shared.clone().answer(request));
                let http = auto::Builder::new(TokioExecutor::new());
                let _ = http.serve_connection(TokioIo::new(stream), service).await;
            });
        }
    }

    pub fn session(&self) -> Option<String> {
        lock(&self.shared.session).clone()
    }

    /// Any replica may have served any request, so only the store has the totals.
    pub fn summary(&self) -> String {
        let team = &self.shared.team;
        let mut line = match self.shared.to_team.load(Relaxed) {
            0 => "no request went through pleat".into(),
            count => format!(
                "requests through your team's proxy: {count}. What they saved is at {}",
                team.dashboard()
            ),
        };
        if let count @ 1.. = self.shared.direct.load(Relaxed) {
            line += &format!("; requests to this machine, sent directly and not folded: {count}");
        }
        line
    }
}

impl Shared {
    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let whole = request.uri().path_and_query().map_or("", |it| it.as_str());
        let is_own = |id: &str| blake3::hash(id.as_bytes()) == blake3::hash(self.id.as_bytes());
        let Some((_, path)) = split_prefix(whole).filter(|(id, _)| is_own(id)) else {
            return Ok(error_response(StatusCode::NOT_FOUND, "no such run"));
        };
        if asks_for_websocket(request.headers()) {
            return Ok(error_response(StatusCode::UPGRADE_REQUIRED, NO_WEBSOCKETS));
        }
        // The agent's own base URL may lead through the team's proxy already.
        let through_team = path[1..].strip_prefix(&self.team.url.to_string());
        let path = through_team
            .filter(|rest| rest.starts_with('/'))
            .unwrap_or(path);
        if path.starts_with("/_pleat") {
            let why = "a run reaches models, and not the dashboard";
            return Ok(error_response(StatusCode::FORBIDDEN, why));
        }
        let passed = self.pass_on(path.into(), request).await;
        Ok(passed
            .unwrap_or_else(|error| error_response(StatusCode::BAD_GATEWAY, &format!("{error:#}"))))
    }

    async fn pass_on(
        &self,
        path: String,
        request: Request<Incoming>,
    ) -> anyhow::Result<Response<Body>> {
        let (head, content) = request.into_parts();
        let (mut headers, content) = (head.headers, body::incoming(content));
        remove_hop_headers(&mut headers);
        headers.remove(TOKEN_HEADER);
        headers.remove(claude::RUN_HEADER);
        if let Some(session) = runs::session(&headers) {
            *lock(&self.session) = Some(session);
        }
        // On the team's machine, `localhost` would be somebody else.
        let local = UpstreamUrl::of_request(&path.parse()?, None).ok();
        let local =
            local.filter(|it| it.is_on_this_machine() && !self.team.url.is_on_this_machine());
        let mut response = if let Some(upstream) = local {
            self.direct.fetch_add(1, Relaxed);
            let network = &self.team.network;
            network
                .send(head.method, &upstream, headers, content)
                .await?
        } else {
            self.to_team.fetch_add(1, Relaxed);
            headers.extend(self.terms().map(|terms| (TERMS_HEADER, terms)));
            if self.is_for_claude && !claude::is_the_sender(&headers) {
                headers.insert(runs::BYPASS_HEADER, HeaderValue::from_static("1"));
            }
            let headers = self.team.with_token(headers);
            self.team.send(head.method, &path, headers, content).await?
        };
        remove_hop_headers(response.headers_mut());
        *response.version_mut() = hyper::Version::default();
        Ok(response.map(body::incoming))
    }

    /// Read at the first request: the launcher works them out after it has its port.
    fn terms(&self) -> Option<HeaderValue> {
        let read = || std::fs::read(&self.terms_file).ok()?.try_into().ok();
        self.terms.get_or_init(read).clone()
    }
}
