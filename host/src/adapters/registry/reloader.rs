//! The one task that turns changes in the adapter folder into changes in the catalog.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use notify::RecursiveMode;
use tokio::task::spawn_blocking;

use super::Watch;
use super::catalog::Catalog;
use super::folder::{self, FolderContents};
use crate::adapters::{Adapter, Fault, FaultKind, Runtime, permissions};

/// Some editors and deploy tools delete a file before they write the next.
const ABSENCE_GRACE: Duration = Duration::from_millis(200);

pub struct Reloader {
    runtime: Arc<Runtime>,
    catalog: Arc<Mutex<Catalog>>,
    folder: PathBuf,
    listing: FolderContents,
    /// Each file's digest, or why it could not be read, when it was last acted on. So a version that
    /// was rejected or rolled back is not tried again until the file changes.
    seen: BTreeMap<String, String>,
}

impl Reloader {
    pub fn new(runtime: Arc<Runtime>, catalog: Arc<Mutex<Catalog>>, folder: PathBuf) -> Self {
        Self {
            runtime,
            catalog,
            folder,
            listing: FolderContents::default(),
            seen: BTreeMap::new(),
        }
    }

    pub async fn run(mut self) {
        let poll_interval =
            Duration::from_millis(self.runtime.settings.poll_interval_ms.get().into());
        let mut watch = Watch::new()
            .inspect_err(|error| tracing::warn!("the adapter folder will only be polled: {error}"))
            .ok();
        let mut last_error = None;
        // The first pass catches what changed before the watch began.
        let mut announced = true;
        loop {
            let error = self
                .refresh(watch.as_mut(), announced)
                .await
                .err()
                .map(|error| format!("{error:#}"));
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::error!("{error}");
            }
            last_error = error;
            announced = match &watch {
                Some(watch) => watch.burst(poll_interval).await,
                None => {
                    tokio::time::sleep(poll_interval).await;
                    false
                }
            };
        }
    }

    async fn refresh(&mut self, watch: Option<&mut Watch>, announced: bool) -> anyhow::Result<()> {
        let listing = self.list().await?;
        if announced || listing != self.listing {
            if self
                .seen
                .keys()
                .any(|name| !listing.files.contains_key(name))
            {
                tokio::time::sleep(ABSENCE_GRACE).await;
            }
            if let Some(watch) = watch {
                watch.only(
                    listing
                        .paths_to_watch()
                        .map(|path| (path.clone(), RecursiveMode::NonRecursive)),
                );
            }
            self.scan().await?;
        }
        Ok(())
    }

    async fn list(&self) -> anyhow::Result<FolderContents> {
        let path = self.folder.clone();
        let listing = spawn_blocking(move || folder::list(&path)).await?;
        listing.with_context(|| format!("cannot list the adapter folder {}", self.folder.display()))
    }

    /// Brings the catalog in line with the folder.
    pub async fn scan(&mut self) -> anyhow::Result<()> {
        let listing = self.list().await?;
        self.listing = listing.clone();
        for (name, _) in self
            .seen
            .extract_if(.., |name, _| !listing.files.contains_key(name))
        {
            self.catalog.lock().unwrap().remove(&name);
        }
        for name in listing.files.keys() {
            self.load(name).await?;
        }
        Ok(())
    }

    async fn load(&mut self, name: &str) -> anyhow::Result<()> {
        let path = folder::path_of(&self.folder, name);
        let wasm = spawn_blocking(move || folder::read(&path)).await?;
        let digest = wasm.as_ref().ok().map(|wasm| wasm.digest.clone());
        let state = wasm
            .as_ref()
            .map_or_else(|error| format!("{error:#}"), |wasm| wasm.digest.clone());
        if self.seen.insert(name.to_owned(), state.clone()) == Some(state) {
            return Ok(());
        }
        let loaded = async {
            let wasm = wasm?;
            permissions::check_name(name)?;
            self.runtime.settings.check_pin(name, &wasm.digest)?;
            Adapter::load(&self.runtime, Some(name), &wasm).await
        };
        match loaded.await {
            Ok(adapter) => self.catalog.lock().unwrap().accept(adapter),
            Err(error) => {
                if let Some(Fault {
                    kind: FaultKind::Busy(_),
                    ..
                }) = error.downcast_ref()
                {
                    // The file is not at fault, so the next poll tries it again.
                    self.seen.insert(name.to_owned(), String::new());
                    self.listing = FolderContents::default();
                }
                self.catalog
                    .lock()
                    .unwrap()
                    .reject(name, digest.as_deref(), &error);
            }
        }
        Ok(())
    }
}
