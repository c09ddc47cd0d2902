//! The one task that turns changes in the adapter folder into changes in the catalog, and that writes
//! down how each version has fared.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use notify::RecursiveMode;

use super::folder::{self, FolderContents};
use super::ledger::{Ledger, Lineage, Standing};
use super::presence::{Notice, Presence};
use super::records::Turnstile;
use super::report::ReloadKind;
use super::slot::Choice;
use super::{Shared, Watch};
use crate::adapters::{Adapter, Fault, FaultKind, Wasm, permissions};
use crate::sync::off_thread;

/// Some editors and deploy tools delete a file before they write the next.
const ABSENCE_GRACE: Duration = Duration::from_millis(200);

pub struct Reloader {
    shared: Arc<Shared>,
    listing: FolderContents,
    /// The ledger as it last stood on disk. The catalog's is ahead of it if the folder is read-only.
    stored: Ledger,
    /// The files that did not load, so that none is tried again until it changes.
    rejected: BTreeMap<String, Rejection>,
    /// The name, digest and error of each new rejection. The catalog gets them with the scan's choices,
    /// so that a report never shows one without the other.
    untold: Vec<(String, Option<String>, String)>,
    /// Something that was not the file's fault kept it from loading.
    must_retry: bool,
    presence: Option<Presence>,
    has_warned: bool,
}

struct Rejection {
    /// The file's digest or why it could not be read, and the revision that installed it.
    of: (String, u64),
    error: String,
}

impl Reloader {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            listing: FolderContents::default(),
            stored: Ledger::default(),
            rejected: BTreeMap::new(),
            untold: Vec::new(),
            must_retry: false,
            presence: None,
            has_warned: false,
        }
    }

    pub async fn run(mut self) {
        let runtime = self.shared.runtime.clone();
        let poll_interval = Duration::from_millis(runtime.settings.poll_interval_ms.get().into());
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
            // A rollback must be written down at once, since the proxy may be restarted because of it.
            let patience = tokio::time::timeout(poll_interval, runtime.faulted.notified());
            announced = match &watch {
                Some(watch) => watch.burst_before(patience).await,
                None => {
                    let _either = patience.await;
                    false
                }
            };
        }
    }

    async fn refresh(&mut self, watch: Option<&mut Watch>, announced: bool) -> anyhow::Result<()> {
        let listing = self.list().await?;
        let has_changed = announced || listing != self.listing;
        if has_changed {
            if (self.listing.files.keys()).any(|name| !listing.files.contains_key(name)) {
                tokio::time::sleep(ABSENCE_GRACE).await;
            }
            if let Some(watch) = watch {
                let paths = listing.paths_to_watch();
                watch.only(paths.map(|path| (path.clone(), RecursiveMode::NonRecursive)));
            }
        }
        if has_changed || self.must_retry || self.shared.catalog().has_news() {
            self.follow().await?;
        }
        Ok(())
    }

    async fn list(&self) -> anyhow::Result<FolderContents> {
        let folder = &self.shared.records.adapter_dir;
        let path = folder.clone();
        let listing = off_thread(move || folder::list(&path)).await;
        listing.with_context(|| format!("cannot list the adapter folder {}", folder.display()))
    }

    /// Brings the catalog in line with the folder, and the folder's records in line with the catalog.
    pub async fn follow(&mut self) -> anyhow::Result<()> {
        let turnstile = self.shared.records.lock().await;
        let serving = self.scan().await?;
        let recorded = turnstile.and_then(|turnstile| self.record(&serving, &turnstile));
        // With no file in it there is nothing to lose, as in a container without a volume.
        if let Err(error) = recorded
            && !self.listing.files.is_empty()
            && !std::mem::replace(&mut self.has_warned, true)
        {
            tracing::warn!(
                "a restart will forget rollbacks, and `pleat adapter install` cannot wait for this \
                 proxy: {error:#}"
            );
        }
        Ok(())
    }

    fn record(&mut self, serving: &[Wasm], turnstile: &Turnstile) -> anyhow::Result<()> {
        let records = &self.shared.records;
        let (ledger, mut notice) = (self.shared.catalog().ledger.clone(), Notice::default());
        notice.revision = ledger.revision;
        for (name, slot) in &self.shared.catalog().slots {
            match (&slot.choice.error, &slot.choice.serving) {
                (Some(error), _) => notice.refused.insert(name.clone(), error.clone()),
                (_, Some(adapter)) => notice.serving.insert(name.clone(), adapter.digest().into()),
                (None, None) => None,
            };
        }
        serving.iter().try_for_each(|wasm| records.keep(wasm))?;
        if ledger != self.stored {
            records.write_ledger(&ledger)?;
            self.stored = ledger;
        }
        let presence = match self.presence.take().filter(Presence::is_intact) {
            Some(presence) => presence,
            None => Presence::announce(records, turnstile)?,
        };
        self.presence.insert(presence).post(notice)
    }

    /// Brings the catalog in line with the folder, and writes nothing. Returns the files that serve.
    pub async fn scan(&mut self) -> anyhow::Result<Vec<Wasm>> {
        let (listing, stored) = (self.list().await?, self.shared.records.ledger()?);
        let mut ledger = match stored == self.stored {
            true => self.shared.catalog().ledger.clone(),
            false => stored.clone(),
        };
        (self.stored, self.must_retry) = (stored, false);
        self.shared.catalog().tell(&mut ledger);

        let (mut choices, mut serving) = (Vec::new(), Vec::new());
        for name in listing.files.keys() {
            let mut lineage = ledger.adapters.remove(name).unwrap_or_default();
            let (choice, wasm) = self.choose(name, &mut lineage).await;
            choices.push((name, choice));
            serving.extend(wasm);
            if lineage != Lineage::default() {
                ledger.adapters.insert(name.clone(), lineage);
            }
        }
        let is_gone = |name: &&String| !listing.files.contains_key(*name);
        let forgotten = (ledger.adapters.iter())
            .filter(|(name, lineage)| is_gone(name) && !lineage.needs_no_file());
        for name in Vec::from_iter(forgotten.map(|(name, _)| name.clone())) {
            ledger.forget(&name);
        }

        let mut catalog = self.shared.catalog();
        for name in self.listing.files.keys().filter(is_gone) {
            self.rejected.remove(name);
            catalog.remove(name);
        }
        for (name, digest, error) in self.untold.drain(..) {
            (catalog.slot(&name)).note(ReloadKind::Rejected, digest.as_deref(), error);
        }
        for (name, choice) in choices {
            catalog.slot(name).choose(choice);
        }
        catalog.ledger = ledger;
        catalog.assign_routes();
        self.listing = listing.clone();
        Ok(serving)
    }

    /// What should serve as `name`, and its file if that is what serves.
    async fn choose(&mut self, name: &str, lineage: &mut Lineage) -> (Choice, Option<Wasm>) {
        let (outgoing, has_built_in) = (self.shared.catalog().slots.get(name))
            .map(|slot| (slot.choice.serving.clone(), slot.built_in.is_some()))
            .unwrap_or_default();
        let (mut choice, mut file) = (Choice::default(), None);
        match self.load_file(name, lineage).await {
            Ok((adapter, wasm)) => {
                if let Some(outgoing) = outgoing.filter(|it| it.digest() != adapter.digest())
                    && outgoing.keeps_failing()
                    && lineage.standing(outgoing.digest()) > Some(Standing::Untried)
                {
                    lineage.set_standing(outgoing.digest(), Standing::Untried);
                }
                lineage.promote(adapter.digest());
                (choice.serving, file) = (Some(adapter), Some(wasm));
            }
            Err(error) => choice.error = Some(error),
        }
        for kept in lineage.good() {
            if choice.serving.is_none() {
                choice.serving = self.load_kept(name, &kept.digest).await;
            }
        }
        if let Some(digest) = choice.serving.as_ref().map(|it| it.digest().to_owned()) {
            choice.is_on_probation = lineage.standing(&digest) != Some(Standing::Proven);
            if choice.is_on_probation
                && let Some(digest) = lineage.fallback(&digest, has_built_in)
            {
                choice.fallback = self.load_kept(name, digest).await;
            }
        }
        (choice, file)
    }

    async fn load_file(
        &mut self,
        name: &str,
        lineage: &mut Lineage,
    ) -> Result<(Arc<Adapter>, Wasm), String> {
        let path = folder::path_of(&self.shared.records.adapter_dir, name);
        let wasm = off_thread(move || folder::read(&path)).await;
        let digest = wasm.as_ref().ok().map(|wasm| wasm.digest.clone());
        if let Some(rollback) = &lineage.rollback
            && digest.as_ref() == Some(&rollback.digest)
        {
            return Err(rollback.reason.clone());
        }
        let state =
            (wasm.as_ref()).map_or_else(|error| format!("{error:#}"), |it| it.digest.clone());
        let of = (state, lineage.installed);
        if let Some(rejection) = self.rejected.get(name).filter(|it| it.of == of) {
            return Err(rejection.error.clone());
        }
        self.rejected.remove(name);
        let loaded = async {
            let wasm = wasm?;
            permissions::check_name(name)?;
            self.shared.runtime.settings.check_pin(name, &wasm.digest)?;
            if let Some(pin) = &lineage.pin {
                ensure!(
                    *pin == wasm.digest,
                    "its SHA-256 is {}, but `pleat adapter install --sha256` pinned {pin}; \
                     `pleat adapter install --replace` changes that",
                    wasm.digest
                );
            }
            let adapter = match self.in_memory(name, &wasm.digest) {
                Some(adapter) => adapter,
                None => Adapter::load(&self.shared.runtime, Some(name), &wasm).await?,
            };
            Ok((adapter, wasm))
        };
        let cause = match loaded.await {
            Ok(loaded) => return Ok(loaded),
            Err(cause) => cause,
        };
        let error = format!("adapter {name} was not loaded: {cause:#}");
        self.untold.push((name.to_owned(), digest, error.clone()));
        match cause.downcast_ref() {
            Some(Fault {
                kind: FaultKind::Busy(_),
                ..
            }) => self.must_retry = true,
            _ => {
                let error = error.clone();
                self.rejected
                    .insert(name.to_owned(), Rejection { of, error });
            }
        }
        Err(error)
    }

    async fn load_kept(&self, name: &str, digest: &str) -> Option<Arc<Adapter>> {
        if let Some(adapter) = self.in_memory(name, digest) {
            return Some(adapter);
        }
        let loaded = self.shared.load_kept(name, digest).await;
        loaded
            .inspect_err(|error| tracing::debug!("{error:#}"))
            .ok()
    }

    /// The version that serves or stands by, which keeps its record.
    fn in_memory(&self, name: &str, digest: &str) -> Option<Arc<Adapter>> {
        let catalog = self.shared.catalog();
        let choice = &catalog.slots.get(name)?.choice;
        let mut loaded = choice.serving.iter().chain(&choice.fallback);
        loaded.find(|adapter| adapter.digest() == digest).cloned()
    }
}
