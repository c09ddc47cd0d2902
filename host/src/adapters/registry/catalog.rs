//! Which version serves under each name, and how that changes. No I/O happens here.
//!
//! A good file replaces the serving version, which is kept as the fallback while the new one is on
//! probation. A bad file changes nothing. A version that keeps failing on probation gives way to
//! the fallback. When the file goes, so does all but the built-in.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::UNIX_EPOCH;

use super::report::{
    AdapterReport, Health, Inventory, Reload, ReloadKind, ShadowReport, Source, WithheldRoute,
};
use super::routes::{Claim, Routes};
use crate::adapters::runtime::Code;
use crate::adapters::{Adapter, Settings};

const HISTORY_LEN: usize = 20;

#[derive(Default)]
struct Versions {
    built_in: Option<Arc<Adapter>>,
    serving: Option<Arc<Adapter>>,
    fallback: Option<Arc<Adapter>>,
    /// Why the newest candidate is not serving.
    error: Option<String>,
    history: VecDeque<Reload>,
    loaded: Vec<Weak<Code>>,
    shadow: ShadowReport,
}

impl Versions {
    fn note(&mut self, event: ReloadKind, digest: Option<&str>, detail: String) {
        match event {
            ReloadKind::Loaded | ReloadKind::Removed => tracing::info!("{detail}"),
            ReloadKind::Rejected | ReloadKind::RolledBack => tracing::error!("{detail}"),
        }
        if self.history.len() == HISTORY_LEN {
            self.history.pop_front();
        }
        let unix_ms = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        self.history.push_back(Reload {
            unix_ms,
            event,
            digest: digest.map(str::to_owned),
            detail,
        });
    }

    fn serve(&mut self, adapter: Arc<Adapter>) -> Option<Arc<Adapter>> {
        self.loaded.retain(|code| code.strong_count() > 0);
        self.loaded.push(Arc::downgrade(&adapter.code));
        self.error = None;
        self.shadow = ShadowReport::default();
        self.serving.replace(adapter)
    }

    fn is_built_in(&self, adapter: &Arc<Adapter>) -> bool {
        self.built_in
            .as_ref()
            .is_some_and(|built_in| Arc::ptr_eq(built_in, adapter))
    }

    /// Ends the serving version's probation if it is due. Returns whether it was rolled back.
    fn settle(&mut self, settings: &Settings) -> bool {
        let (Some(serving), Some(fallback)) = (&self.serving, &self.fallback) else {
            return false;
        };
        if serving.successes() >= settings.probation_requests {
            self.fallback = None;
            return false;
        }
        if !serving.keeps_failing() {
            return false;
        }
        let (failed, restored) = (serving.clone(), fallback.clone());
        let cause = failed.code.record.last_fault().unwrap_or_default();
        let error =
            format!("rolled back to {restored} after repeated faults, the last being: {cause}");
        self.note(ReloadKind::RolledBack, Some(failed.digest()), error.clone());
        self.error = Some(error);
        self.fallback = self
            .built_in
            .clone()
            .filter(|_| !self.is_built_in(&restored));
        self.serving = Some(restored);
        true
    }

    fn health(&self) -> Health {
        match &self.serving {
            None => Health::Unavailable,
            Some(serving) if serving.keeps_failing() => Health::Failing,
            Some(_) if self.error.is_some() => Health::Stale,
            Some(_) => Health::Ok,
        }
    }
}

pub struct Catalog {
    settings: Settings,
    by_name: BTreeMap<String, Versions>,
    routes: Routes,
}

impl Catalog {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            by_name: BTreeMap::new(),
            routes: Routes::default(),
        }
    }

    pub fn add_built_in(&mut self, adapter: Arc<Adapter>) {
        let versions = self.by_name.entry(adapter.name().to_owned()).or_default();
        versions.built_in = Some(adapter.clone());
        versions.serve(adapter);
        self.reassign_routes();
    }

    /// A pin rules the built-in out. That is no error if a file takes its place, so it is not logged.
    pub fn withhold_built_in(&mut self, name: &str, error: &anyhow::Error) {
        let versions = self.by_name.entry(name.to_owned()).or_default();
        versions.error = Some(format!(
            "the built-in adapter {name} was not loaded: {error:#}"
        ));
    }

    pub fn accept(&mut self, adapter: Arc<Adapter>) {
        let versions = self.by_name.entry(adapter.name().to_owned()).or_default();
        versions.note(
            ReloadKind::Loaded,
            Some(adapter.digest()),
            format!("loaded adapter {adapter}"),
        );
        let outgoing = versions
            .serve(adapter.clone())
            .filter(|outgoing| !outgoing.keeps_failing());
        // A version that never served a request is a worse fallback than the one before it.
        if outgoing
            .as_ref()
            .is_some_and(|outgoing| outgoing.successes() > 0)
            || versions.fallback.is_none()
        {
            versions.fallback = outgoing.or_else(|| versions.built_in.clone());
        }
        self.reassign_routes();
        let name = adapter.name();
        for Claim {
            suffix,
            withheld_for,
            ..
        } in self.routes.of(name)
        {
            if let Some(owner) = withheld_for {
                tracing::warn!(
                    "adapter {name} does not serve {suffix}, which belongs to {owner}; \
                     adapters.takes_routes_from.{name} = [\"{owner}\"] would let it"
                );
            }
        }
    }

    pub fn reject(&mut self, name: &str, digest: Option<&str>, error: &anyhow::Error) {
        let versions = self.by_name.entry(name.to_owned()).or_default();
        let error = format!("adapter {name} was not loaded: {error:#}");
        versions.note(ReloadKind::Rejected, digest, error.clone());
        versions.error = Some(error);
    }

    pub fn remove(&mut self, name: &str) {
        let Some(versions) = self.by_name.get_mut(name) else {
            return;
        };
        versions.note(
            ReloadKind::Removed,
            None,
            format!("the file of adapter {name} is gone"),
        );
        (versions.serving, versions.fallback, versions.error) =
            (versions.built_in.clone(), None, None);
        if versions.serving.is_none() {
            self.by_name.remove(name);
        }
        self.reassign_routes();
    }

    /// Acts on the faults and successes that were counted since the last call.
    pub fn settle(&mut self) {
        let mut rolled_back = false;
        for versions in self.by_name.values_mut() {
            rolled_back |= versions.settle(&self.settings);
        }
        if rolled_back {
            self.reassign_routes();
        }
    }

    fn reassign_routes(&mut self) {
        let mut claims = Vec::new();
        for (name, versions) in &self.by_name {
            let Some(adapter) = &versions.serving else {
                continue;
            };
            if self.settings.shadowed_by(name).is_some() {
                continue;
            }
            claims.extend(adapter.description().routes.iter().map(|route| {
                Claim {
                    adapter: adapter.clone(),
                    suffix: route.path_suffix.clone(),
                    built_in: versions
                        .built_in
                        .as_ref()
                        .is_some_and(|it| it.description().routes.contains(route)),
                    withheld_for: None,
                }
            }));
        }
        self.routes.reassign(claims, &self.settings);
    }

    pub fn for_path(&self, path: &str) -> Option<Arc<Adapter>> {
        self.routes.find(path).cloned()
    }

    pub fn serving(&self) -> impl Iterator<Item = &Arc<Adapter>> {
        self.by_name
            .values()
            .filter_map(|versions| versions.serving.as_ref())
    }

    pub fn shadows_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Arc<Adapter>> {
        self.serving()
            .filter(move |candidate| self.settings.shadowed_by(candidate.name()) == Some(name))
    }

    /// The tally of `candidate`, unless it has been replaced.
    pub fn shadow_tally(&mut self, candidate: &Arc<Adapter>) -> Option<&mut ShadowReport> {
        let versions = self.by_name.get_mut(candidate.name())?;
        Arc::ptr_eq(versions.serving.as_ref()?, candidate).then_some(&mut versions.shadow)
    }

    pub fn inventory(&self) -> Inventory {
        Inventory {
            adapters: self
                .by_name
                .iter()
                .map(|(name, versions)| self.report_slot(name, versions))
                .collect(),
        }
    }

    fn report_slot(&self, name: &str, versions: &Versions) -> AdapterReport {
        let serving = versions.serving.as_ref();
        let record = serving.map(|adapter| &adapter.code.record);
        let (mut routes, mut withheld_routes) = (Vec::new(), Vec::new());
        for claim in self.routes.of(name) {
            match claim.withheld_for.clone() {
                Some(owner) => withheld_routes.push(WithheldRoute {
                    route: claim.suffix.clone(),
                    owner,
                }),
                None => routes.push(claim.suffix.clone()),
            }
        }
        AdapterReport {
            name: name.to_owned(),
            version: serving.map(|adapter| adapter.description().version.clone()),
            digest: serving.map(|adapter| adapter.digest().to_owned()),
            protocol: serving.map(|adapter| adapter.protocol().to_owned()),
            source: serving.map(|it| {
                if versions.is_built_in(it) {
                    Source::BuiltIn
                } else {
                    Source::File
                }
            }),
            health: versions.health(),
            routes,
            withheld_routes,
            successes: serving.map_or(0, |adapter| adapter.successes()),
            faults: record.map_or(0, |record| record.faults.load(Relaxed)),
            last_error: versions.error.clone().or_else(|| record?.last_fault()),
            loaded_versions: versions
                .loaded
                .iter()
                .filter(|code| code.strong_count() > 0)
                .count(),
            history: versions.history.iter().cloned().collect(),
            shadow: (self.settings.shadowed_by(name)).map(|of| ShadowReport {
                of: of.to_owned(),
                ..versions.shadow.clone()
            }),
        }
    }
}
