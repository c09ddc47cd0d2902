//! The adapters of a running proxy.
//!
//! The [`reloader`] follows the adapter [`folder`], and keeps the [`catalog`] of what serves now. What
//! must outlast a restart is in the [`ledger`], which [`changes`] edits on behalf of commands.

pub mod built_in;
mod catalog;
pub mod changes;
pub mod folder;
mod ledger;
mod lookup;
mod presence;
mod records;
mod reloader;
pub mod report;
mod routes;
mod slot;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Context;
use futures_util::future::try_join_all;
use tokio::task::JoinSet;

pub use lookup::{Ask, RouteError};
pub use watch::Watch;

use super::{Adapter, Runtime, Settings, short};
use crate::sync::{lock, off_thread};
use built_in::BuiltIns;
use catalog::Catalog;
use records::Records;
use reloader::Reloader;
use report::{Inventory, ShadowReport};

pub struct Registry {
    shared: Arc<Shared>,
    /// Cancelled when the registry is dropped.
    _tasks: JoinSet<()>,
}

/// What requests and the reloader both use.
struct Shared {
    runtime: Arc<Runtime>,
    records: Records,
    built_ins: BuiltIns,
    catalog: Mutex<Catalog>,
}

impl Registry {
    /// Loads the adapters in `adapter_dir` and the built-ins that have been in use, and follows that
    /// folder from then on.
    pub async fn start(
        settings: Settings,
        adapter_dir: impl AsRef<Path>,
        cache_dir: impl AsRef<Path>,
    ) -> anyhow::Result<Arc<Self>> {
        let runtime = Runtime::new(settings, cache_dir.as_ref())?;
        let shared = Shared::new(runtime, adapter_dir.as_ref());
        let mut reloader = Reloader::new(shared.clone());
        let in_use = (shared.built_ins.iter()).filter(|it| shared.records.is_in_use(it.name));
        tokio::try_join!(try_join_all(in_use.map(|it| it.load())), reloader.follow())?;
        let mut tasks = JoinSet::new();
        tasks.spawn(reloader.run());
        Ok(Arc::new(Self {
            shared,
            _tasks: tasks,
        }))
    }

    /// What a proxy would report if it started now, and then loaded every built-in.
    pub async fn survey(runtime: Arc<Runtime>, adapter_dir: &Path) -> anyhow::Result<Inventory> {
        let shared = Shared::new(runtime, adapter_dir);
        for built_in in shared.built_ins.iter() {
            built_in.load().await?;
        }
        Reloader::new(shared.clone()).scan().await?;
        let inventory = shared.catalog().inventory();
        Ok(inventory)
    }

    pub fn inventory(&self) -> Inventory {
        self.shared.catalog().inventory()
    }

    /// The ends of the paths that adapters serve.
    pub fn routes(&self) -> Vec<String> {
        let catalog = self.shared.catalog();
        catalog.routes.served().map(|it| it.route.clone()).collect()
    }

    /// The candidates that want copies of what `adapter` serves.
    pub fn shadows_of(&self, adapter: &Adapter) -> Vec<Arc<Adapter>> {
        let catalog = self.shared.catalog();
        catalog.shadows_of(adapter.name()).cloned().collect()
    }

    /// Where `candidate` saves the exchanges in which it differs.
    pub fn fixtures_of(&self, candidate: &Adapter) -> Option<PathBuf> {
        self.shared.catalog().fixtures_of(candidate.name())
    }

    /// Changes the tally of `candidate`, unless it has been replaced.
    pub fn tally(&self, candidate: &Arc<Adapter>, change: impl FnOnce(&mut ShadowReport)) {
        self.shared.catalog().shadow_tally(candidate).map(change);
    }
}

impl Shared {
    fn new(runtime: Arc<Runtime>, adapter_dir: &Path) -> Arc<Self> {
        let built_ins = BuiltIns::new(&runtime);
        Arc::new(Self {
            catalog: Mutex::new(Catalog::new(runtime.settings.clone(), &built_ins)),
            records: Records::new(adapter_dir),
            built_ins,
            runtime,
        })
    }

    /// The catalog, once it has acted on the latest faults and successes.
    fn catalog(&self) -> MutexGuard<'_, Catalog> {
        let mut catalog = lock(&self.catalog);
        catalog.settle();
        catalog
    }

    async fn load_kept(&self, name: &str, digest: &str) -> anyhow::Result<Arc<Adapter>> {
        let load = async {
            self.runtime.settings.check_pin(name, digest)?;
            let (records, digest) = (self.records.clone(), digest.to_owned());
            let wasm = off_thread(move || records.kept(&digest)).await?;
            Adapter::load(&self.runtime, Some(name), &wasm).await
        };
        (load.await).with_context(|| format!("cannot load version {} of {name}", short(digest)))
    }
}
