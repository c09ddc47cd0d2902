//! The components that are embedded in the binary. None is compiled, or even read, until it is needed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use pleat_built_ins::{EMBEDDED, Embedded};
use tokio::sync::OnceCell;

use crate::adapters::{Adapter, Runtime, Wasm, route, wit};
use crate::memory;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn named(wanted: &str) -> Option<&'static [u8]> {
    let embedded = EMBEDDED.iter().find(|it| it.name == wanted);
    embedded.map(|it| it.bytes)
}

/// Each one's name, and its own routes.
pub fn routes() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    EMBEDDED.iter().map(|it| (it.name, it.routes))
}

pub(super) fn claims(name: &str, route: &str) -> bool {
    (EMBEDDED.iter()).any(|it| it.name == name && it.routes.contains(&route))
}

pub(super) struct BuiltIn {
    pub name: &'static str,
    pub protocol: &'static str,
    /// With those that the settings add.
    pub routes: Vec<String>,
    bytes: &'static [u8],
    runtime: Arc<Runtime>,
    digest: OnceLock<String>,
    adapter: OnceCell<Arc<Adapter>>,
    /// A request has needed it since the proxy started.
    is_used: AtomicBool,
}

impl BuiltIn {
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| Wasm::new(self.bytes).digest)
    }

    pub fn loaded(&self) -> Option<&Arc<Adapter>> {
        self.adapter.get()
    }

    pub async fn load(&self) -> anyhow::Result<&Arc<Adapter>> {
        let load = async {
            let wasm = Wasm::new(self.bytes);
            self.digest.get_or_init(|| wasm.digest.clone());
            Adapter::load(&self.runtime, Some(self.name), &wasm).await
        };
        let loaded = self.adapter.get_or_try_init(|| memory::without_reuse(load));
        (loaded.await).with_context(|| format!("cannot load the built-in adapter {}", self.name))
    }

    /// Returns whether this is the first use.
    pub fn note_use(&self) -> bool {
        !self.is_used.load(Relaxed) && !self.is_used.swap(true, Relaxed)
    }
}

pub(super) struct BuiltIns(Vec<Arc<BuiltIn>>);

impl BuiltIns {
    pub fn new(runtime: &Arc<Runtime>) -> Self {
        let built_in = |embedded: &Embedded| {
            let route = |route: &&str| wit::Route {
                path_suffix: (*route).to_owned(),
            };
            let mut routes = embedded.routes.iter().map(route).collect();
            runtime.settings.add_routes(embedded.name, &mut routes);
            Arc::new(BuiltIn {
                name: embedded.name,
                protocol: embedded.protocol,
                routes: routes.into_iter().map(|it| it.path_suffix).collect(),
                bytes: embedded.bytes,
                runtime: runtime.clone(),
                digest: OnceLock::new(),
                adapter: OnceCell::new(),
                is_used: AtomicBool::new(false),
            })
        };
        Self(EMBEDDED.iter().map(built_in).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<BuiltIn>> {
        self.0.iter()
    }

    /// The one that would serve `path` if there were no other adapters.
    pub fn for_path(&self, path: &str) -> Option<&Arc<BuiltIn>> {
        self.best(|own| route::matches(own, path))
    }

    /// The one that would lose paths to `route`.
    pub fn for_route(&self, route: &str) -> Option<&Arc<BuiltIn>> {
        self.best(|own| route::takes_from(route, own))
    }

    pub fn for_protocol(&self, protocol: &str) -> Option<&Arc<BuiltIn>> {
        self.iter().find(|built_in| built_in.protocol == protocol)
    }

    fn best(&self, fits: impl Fn(&str) -> bool) -> Option<&Arc<BuiltIn>> {
        let routes = self
            .iter()
            .flat_map(|built_in| built_in.routes.iter().map(move |route| (built_in, route)));
        let best = routes
            .filter(|(_, route)| fits(route))
            .max_by_key(|(_, route)| route::weight(route));
        best.map(|(built_in, _)| built_in)
    }
}
