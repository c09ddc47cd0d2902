//! The adapters of a running proxy.

pub mod built_in;
mod catalog;
pub mod folder;
mod reloader;
pub mod report;
mod routes;
mod watch;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Context;
use futures_util::future::try_join_all;
use tokio::task::JoinSet;

pub use watch::Watch;

use super::{Adapter, Runtime, Settings, Wasm};
use catalog::Catalog;
use reloader::Reloader;
use report::{Inventory, ShadowReport};

#[derive(Debug, thiserror::Error)]
#[error("no adapter is named {wanted:?}; there are: {}", known.join(", "))]
pub struct RouteError {
    wanted: String,
    known: Vec<String>,
}

pub struct Registry {
    catalog: Arc<Mutex<Catalog>>,
    /// Cancelled when the registry is dropped.
    _tasks: JoinSet<()>,
}

impl Registry {
    /// Loads the built-in adapters and those in `adapter_dir`, and follows that folder from then on.
    pub async fn start(
        settings: Settings,
        adapter_dir: impl AsRef<Path>,
        cache_dir: impl AsRef<Path>,
    ) -> anyhow::Result<Arc<Self>> {
        let adapter_dir = adapter_dir.as_ref();
        // A folder that exists can be watched. One that cannot be made is polled for.
        if let Err(error) = std::fs::create_dir_all(adapter_dir) {
            tracing::debug!("cannot create {}: {error}", adapter_dir.display());
        }
        let (catalog, reloader) =
            load(Runtime::new(settings, cache_dir.as_ref())?, adapter_dir).await?;
        let mut tasks = JoinSet::new();
        tasks.spawn(reloader.run());
        Ok(Arc::new(Self {
            catalog,
            _tasks: tasks,
        }))
    }

    /// What a proxy would report if it started now.
    pub async fn survey(runtime: Arc<Runtime>, adapter_dir: &Path) -> anyhow::Result<Inventory> {
        let (catalog, _) = load(runtime, adapter_dir).await?;
        let report = catalog.lock().unwrap().inventory();
        Ok(report)
    }

    /// The adapter named `wanted`, or else the one that serves `path`.
    pub fn route(
        &self,
        path: &str,
        wanted: Option<&str>,
    ) -> Result<Option<Arc<Adapter>>, RouteError> {
        let catalog = self.settled();
        let Some(wanted) = wanted else {
            return Ok(catalog.for_path(path));
        };
        let named = catalog
            .serving()
            .find(|adapter| adapter.name() == wanted)
            .cloned();
        named.map(Some).ok_or_else(|| RouteError {
            wanted: wanted.to_owned(),
            known: catalog
                .serving()
                .map(|adapter| adapter.name().to_owned())
                .collect(),
        })
    }

    pub fn inventory(&self) -> Inventory {
        self.settled().inventory()
    }

    /// The ends of the paths that adapters serve.
    pub fn routes(&self) -> Vec<String> {
        let adapters = self.inventory().adapters.into_iter();
        adapters.flat_map(|adapter| adapter.routes).collect()
    }

    /// The candidates that want copies of what `adapter` serves.
    pub fn shadows_of(&self, adapter: &Adapter) -> Vec<Arc<Adapter>> {
        self.settled().shadows_of(adapter.name()).cloned().collect()
    }

    /// Changes the tally of `candidate`, unless it has been replaced.
    pub fn tally(&self, candidate: &Arc<Adapter>, change: impl FnOnce(&mut ShadowReport)) {
        self.settled().shadow_tally(candidate).map(change);
    }

    fn settled(&self) -> MutexGuard<'_, Catalog> {
        let mut catalog = self.catalog.lock().unwrap();
        catalog.settle();
        catalog
    }
}

async fn load(
    runtime: Arc<Runtime>,
    adapter_dir: &Path,
) -> anyhow::Result<(Arc<Mutex<Catalog>>, Reloader)> {
    let built_ins = built_in::COMPONENTS.iter().map(|&(name, bytes)| {
        let runtime = &runtime;
        async move {
            let loaded = Adapter::load(runtime, Some(name), &Wasm::new(bytes)).await;
            loaded.with_context(|| format!("cannot load the built-in adapter {name}"))
        }
    });
    let mut catalog = Catalog::new(runtime.settings.clone());
    for adapter in try_join_all(built_ins).await? {
        match runtime.settings.check_pin(adapter.name(), adapter.digest()) {
            Ok(()) => catalog.add_built_in(adapter),
            Err(error) => catalog.withhold_built_in(adapter.name(), &error),
        }
    }
    let catalog = Arc::new(Mutex::new(catalog));
    let mut reloader = Reloader::new(runtime, catalog.clone(), adapter_dir.to_owned());
    reloader.scan().await?;
    Ok((catalog, reloader))
}
