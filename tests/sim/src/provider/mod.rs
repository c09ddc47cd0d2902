//! The strict provider: a server on loopback that judges requests and answers with a scripted model.

mod answer;
mod anthropic;
mod bedrock;
mod cache;
mod chat;
mod delivery;
mod gemini;
mod google;
mod log;
mod objection;
mod ollama;
mod options;
mod reading;
pub(crate) mod rejection;
mod responses;
mod service;
mod signature;
mod stored;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, RwLock};

use tokio::net::TcpSocket;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

pub use self::delivery::ResponseBody;
pub use self::log::{Echo, Exchange};
pub use self::objection::{Objection, Sent};
pub use self::options::{CallIds, Dialect, Options, Quirk, Signatures, Wording};
pub use self::rejection::{Rejection, Rule};
pub use self::service::Service;
use self::{cache::Cache, log::Log, service::State};
use crate::{Prompt, Reply, Usage, patiently, script};

/// Room for a benchmark's connections to arrive all at once.
const BACKLOG: u32 = 4096;

/// A running provider that speaks all four protocols. Dropping it closes its connections.
pub struct Provider {
    address: SocketAddr,
    state: Arc<State>,
    listener: JoinHandle<()>,
}

impl Provider {
    /// Starts with the default options, on the current tokio runtime.
    pub fn start(model: impl Fn(&Prompt) -> Reply + Send + Sync + 'static) -> Self {
        Self::with(Options::new(), model)
    }

    pub fn with(
        options: Options,
        model: impl Fn(&Prompt) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let socket = TcpSocket::new_v4().expect("cannot open a socket");
        socket
            .bind((Ipv4Addr::LOCALHOST, 0).into())
            .expect("cannot bind to loopback");
        let listener = socket.listen(BACKLOG).expect("cannot listen");
        let address = listener.local_addr().expect("a listener has an address");
        let state = Arc::new(State {
            options,
            model: RwLock::new(Arc::new(model)),
            cache: Mutex::default(),
            stored: Mutex::default(),
            log: watch::Sender::default(),
        });
        let service = Service(state.clone());
        let listener = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (connection, _) = listener.accept().await.expect("cannot accept a connection");
                let _ = connection.set_nodelay(true);
                connections.spawn(service.clone().serve(connection));
                while connections.try_join_next().is_some() {}
            }
        });
        Self {
            address,
            state,
            listener,
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn service(&self) -> Service {
        Service(self.state.clone())
    }

    pub fn set_model(&self, model: impl Fn(&Prompt) -> Reply + Send + Sync + 'static) {
        *self.state.model.write().unwrap() = Arc::new(model);
    }

    /// Replaces the model with a [`script`].
    pub fn play(&self, replies: impl IntoIterator<Item = Reply>) {
        self.set_model(script(Vec::from_iter(replies)));
    }

    /// Empties the prompt cache, as a long pause would.
    pub fn expire_cache(&self) {
        *self.state.cache.lock().unwrap() = Cache::default();
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        self.state.log.borrow().exchanges.clone()
    }

    pub fn prompts(&self) -> Vec<Arc<Prompt>> {
        self.exchanges()
            .into_iter()
            .map(|exchange| exchange.prompt)
            .collect()
    }

    #[track_caller]
    pub fn last_prompt(&self) -> Arc<Prompt> {
        self.state
            .log
            .borrow()
            .exchanges
            .last()
            .expect("no request was recorded")
            .prompt
            .clone()
    }

    pub fn echoes(&self) -> Vec<Echo> {
        self.state.log.borrow().echoes.clone()
    }

    pub fn rejections(&self) -> Vec<Rejection> {
        self.state.log.borrow().rejections.clone()
    }

    /// How many requests were refused, under any rule or objection.
    pub fn refused(&self) -> usize {
        self.state.log.borrow().rejections.len()
    }

    /// How many requests came on known paths, recorded or not.
    pub fn requests(&self) -> usize {
        self.state.log.borrow().requests
    }

    /// The sum over all exchanges, recorded or not.
    pub fn total_usage(&self) -> Usage {
        self.state.log.borrow().usage
    }

    /// Each recorded request that does not extend the one before it: its index, and the first place changed.
    pub fn breaks(&self) -> Vec<(usize, String)> {
        let prompts = self.prompts();
        (1..prompts.len())
            .filter_map(|index| Some((index, prompts[index].divergence(&prompts[index - 1])?)))
            .collect()
    }

    #[track_caller]
    pub fn assert_no_rejections(&self) {
        let rejections = self.rejections();
        assert!(
            rejections.is_empty(),
            "the provider rejected requests: {rejections:#?}"
        );
    }

    pub async fn wait_for_requests(&self, count: usize) {
        self.wait("requests", |log| log.requests >= count).await;
    }

    pub async fn wait_for_hang_ups(&self, count: usize) {
        self.wait("the peer to hang up", |log| log.hang_ups >= count)
            .await;
    }

    async fn wait(&self, what: &str, done: impl FnMut(&Log) -> bool) {
        let mut log = self.state.log.subscribe();
        let _ = patiently(what, log.wait_for(done)).await;
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.listener.abort();
    }
}
