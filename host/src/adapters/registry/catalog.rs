//! The adapters by name, and who serves which route. No I/O happens here.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::built_in::{self, BuiltIns};
use super::ledger::{Ledger, Rollback, Standing};
use super::report::{AdapterReport, Inventory, ReloadKind, ShadowReport, Source, WithheldRoute};
use super::routes::{Claim, Routes};
use super::slot::{Choice, Slot, Version};
use crate::adapters::{Adapter, Settings};

pub struct Catalog {
    settings: Settings,
    pub slots: BTreeMap<String, Slot>,
    /// As the reloader last left it.
    pub ledger: Ledger,
    pub routes: Routes,
}

impl Catalog {
    pub fn new(settings: Settings, built_ins: &BuiltIns) -> Self {
        let mut slots = BTreeMap::<_, Slot>::new();
        for built_in in built_ins.iter() {
            let (name, mut slot) = (built_in.name, Slot::default());
            // A digest takes reading the whole component, so only a pin asks for it.
            let is_pinned = settings.pins.contains_key(name);
            match is_pinned.then(|| settings.check_pin(name, built_in.digest())) {
                // That is no error if a file takes its place, so it is not logged.
                Some(Err(error)) => {
                    let error = format!("the built-in adapter {name} was not loaded: {error:#}");
                    slot.choice.error = Some(error);
                }
                _ => slot.built_in = Some(built_in.clone()),
            }
            slots.insert(name.to_owned(), slot);
        }
        Self {
            settings,
            slots,
            ledger: Ledger::default(),
            routes: Routes::default(),
        }
    }

    pub fn slot(&mut self, name: &str) -> &mut Slot {
        self.slots.entry(name.to_owned()).or_default()
    }

    pub fn remove(&mut self, name: &str) {
        let slot = self.slot(name);
        let detail = format!("the file of adapter {name} is gone");
        slot.note(ReloadKind::Removed, None, detail);
        slot.choose(Choice::default());
        slot.recalled = None;
        if slot.built_in.is_none() {
            self.slots.remove(name);
        }
    }

    /// Acts on the faults and successes that were counted since the last call.
    pub fn settle(&mut self) {
        let mut rolled_back = false;
        for (name, slot) in &mut self.slots {
            rolled_back |= slot.settle(&self.settings, || self.routes.displaced_by(name));
        }
        if rolled_back {
            self.assign_routes();
        }
    }

    /// Whether a version has been rolled back, or has earned more than the ledger says.
    pub fn has_news(&self) -> bool {
        self.slots.values().any(|slot| slot.rollback.is_some()) || self.risen().next().is_some()
    }

    /// Writes in `ledger` how the serving versions have fared.
    pub fn tell(&mut self, ledger: &mut Ledger) {
        for (name, digest, standing) in self.risen() {
            if let Some(lineage) = ledger.adapters.get_mut(name)
                && lineage.standing(digest) != Some(Standing::Withdrawn)
            {
                lineage.set_standing(digest, standing);
            }
        }
        for (name, slot) in &mut self.slots {
            if let Some((rollback, restored)) = slot.rollback.take()
                && let Some(lineage) = ledger.adapters.get_mut(name)
            {
                lineage.roll_back(&rollback.digest, restored.as_deref());
                // After a second rollback the file still holds the first version to fail.
                let digest = lineage
                    .rollback
                    .take()
                    .map_or(rollback.digest, |it| it.digest);
                lineage.rollback = Some(Rollback { digest, ..rollback });
            }
        }
    }

    fn risen(&self) -> impl Iterator<Item = (&str, &str, Standing)> {
        self.slots.iter().filter_map(|(name, slot)| {
            let adapter = slot.choice.serving.as_ref()?;
            let earned = match adapter.successes() {
                successes if successes >= self.settings.probation_requests => Standing::Proven,
                0 => return None,
                _ => Standing::Served,
            };
            let written = self.ledger.adapters.get(name)?.standing(adapter.digest())?;
            (earned > written).then(|| (name.as_str(), adapter.digest(), earned))
        })
    }

    pub fn is_candidate(&self, name: &str) -> bool {
        (self.ledger.adapters.get(name)).is_some_and(|lineage| lineage.is_candidate)
            && !self.settings.takes_routes_from.contains_key(name)
    }

    /// Settles who serves each route, and files the claims that are new.
    pub fn assign_routes(&mut self) {
        let mut claims = Vec::new();
        for (name, slot) in &self.slots {
            if self.settings.shadowed_by(name).is_some() || self.is_candidate(name) {
                continue;
            }
            let routes = match slot.serving() {
                Some(serving) => serving.routes(),
                None if slot.rollback.is_some()
                    || (self.ledger.adapters.get(name)).is_some_and(|it| it.rollback.is_some()) =>
                {
                    continue;
                }
                // Nobody inherits the routes of a file that is merely broken.
                None => (self.ledger.claims.iter())
                    .filter(|claim| claim.adapter == *name)
                    .map(|claim| claim.route.clone())
                    .collect(),
            };
            let is_renamed =
                (slot.choice.serving.as_ref()).is_some_and(|it| it.description().name != *name);
            for route in routes {
                let place = self.ledger.place_of(name, &route);
                let is_built_in = built_in::claims(name, &route)
                    || (slot.built_in.as_ref()).is_some_and(|it| it.routes.contains(&route));
                let claim = Claim {
                    adapter: name.clone(),
                    may_take: is_built_in
                        || place.is_some_and(|at| self.ledger.claims[at].replaces),
                    route,
                    withheld_for: None,
                };
                claims.push((
                    (!is_built_in, place.unwrap_or(usize::MAX), is_renamed),
                    claim,
                ));
            }
        }
        claims.sort_by_key(|(seniority, _)| *seniority);
        for ((is_from_file, ..), claim) in &claims {
            if *is_from_file {
                self.ledger.file_claim(&claim.adapter, &claim.route);
            }
        }
        let claims = claims.into_iter().map(|(_, claim)| claim);
        self.routes.reassign(claims, &self.settings);
    }

    pub fn shadows_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Arc<Adapter>> {
        let files = (self.slots.values()).filter_map(|slot| slot.choice.serving.as_ref());
        files.filter(move |candidate| self.settings.shadowed_by(candidate.name()) == Some(name))
    }

    /// The tally of `candidate`, unless it has been replaced.
    pub fn shadow_tally(&mut self, candidate: &Arc<Adapter>) -> Option<&mut ShadowReport> {
        let slot = self.slots.get_mut(candidate.name())?;
        Arc::ptr_eq(slot.choice.serving.as_ref()?, candidate).then_some(&mut slot.shadow)
    }

    pub fn fixtures_of(&self, shadow: &str) -> Option<PathBuf> {
        self.ledger.adapters.get(shadow)?.fixtures.clone()
    }

    /// The digests that a request may ask of `name`, newest first.
    pub fn kept(&self, name: &str) -> impl Iterator<Item = &str> {
        let versions = self.ledger.adapters.get(name).map(|it| &it.versions);
        (versions.into_iter().flatten().rev()).map(|kept| kept.digest.as_str())
    }

    pub fn inventory(&self) -> Inventory {
        let reports = (self.slots.iter()).map(|(name, slot)| self.report(name, slot));
        Inventory {
            adapters: reports.collect(),
        }
    }

    fn report(&self, name: &str, slot: &Slot) -> AdapterReport {
        let serving = slot.serving();
        let loaded = serving.as_ref().and_then(Version::loaded);
        let record = loaded.map(|adapter| &adapter.code.record);
        let (mut routes, mut withheld_routes) = (Vec::new(), Vec::new());
        for claim in self.routes.of(name) {
            let route = claim.route.clone();
            match claim.withheld_for.clone() {
                Some(owner) => withheld_routes.push(WithheldRoute { route, owner }),
                None => routes.push(route),
            }
        }
        let facts = serving.as_ref().map(|serving| match serving {
            Version::BuiltIn(it) => (Source::BuiltIn, built_in::VERSION, it.protocol),
            Version::File(it) => (Source::File, &*it.description().version, it.protocol()),
        });
        AdapterReport {
            name: name.to_owned(),
            version: facts.map(|(_, version, _)| version.to_owned()),
            digest: serving.as_ref().map(|it| it.digest().to_owned()),
            protocol: facts.map(|(.., protocol)| protocol.to_owned()),
            source: facts.map(|(source, ..)| source),
            health: slot.health(),
            routes,
            withheld_routes,
            is_candidate: self.is_candidate(name),
            successes: loaded.map_or(0, |adapter| adapter.successes()),
            faults: record.map_or(0, |record| record.faults.load(Relaxed)),
            last_error: slot.choice.error.clone().or_else(|| record?.last_fault()),
            loaded_versions: slot.loaded_versions(),
            kept: self.kept(name).map(str::to_owned).collect(),
            history: slot.history.iter().cloned().collect(),
            shadow: (self.settings.shadowed_by(name)).map(|of| ShadowReport {
                of: of.to_owned(),
                fixtures: self.fixtures_of(name),
                ..slot.shadow.clone()
            }),
        }
    }
}
