//! What commands do to the adapter folder. Each change returns once the running proxies have made it.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};

use super::ledger::{Ledger, Standing};
use super::presence::{Notice, Proxies};
use super::records::Turnstile;
use super::reloader::Reloader;
use super::report::WithheldRoute;
use super::{Shared, built_in, folder};
use crate::adapters::{Adapter, Runtime, Wasm, check_name, short};
use crate::whole_file::{Readers, write_whole};

pub struct Editor(Arc<Shared>);

/// What installing a component would do.
pub struct Proposal {
    pub adapter: Arc<Adapter>,
    wasm: Wasm,
    /// What has the name now, in words, unless that is this very file.
    pub replaces: Option<String>,
    /// The routes that it would take from other adapters.
    pub takes: Vec<WithheldRoute>,
    pub role: Role,
    pub oversight: Vec<(String, Oversight)>,
    /// No other file may serve under the name.
    pub is_pinned: bool,
    /// Where a shadow saves the exchanges in which it differs.
    pub fixtures: Option<PathBuf>,
    /// The files that serve now. No proxy may have seen them yet.
    present: Vec<Wasm>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Owner,
    /// It serves only the requests that name it.
    Candidate,
    Shadow,
}

/// Who checks an adapter on one of its routes.
#[derive(Clone, Copy, PartialEq)]
pub enum Oversight {
    /// The component is a built-in's.
    Needless,
    Lifted,
    /// The built-in whose route it is.
    Referee(&'static str),
    /// The built-in whose protocol it names, wherever that can read the traffic.
    RefereeIfAble(&'static str),
    Impossible,
}

/// A change that has been made.
pub struct Made {
    /// The digest that serves under the name now, unless none does.
    pub digest: Option<String>,
    /// How many running proxies have followed.
    pub proxies: usize,
}

impl Editor {
    pub fn new(runtime: Arc<Runtime>, adapter_dir: &Path) -> Self {
        Self(Shared::new(runtime, adapter_dir))
    }

    pub fn path_of(&self, name: &str) -> PathBuf {
        folder::path_of(&self.0.records.adapter_dir, name)
    }

    /// Loads `wasm` as `name`, and holds it against what is installed. Changes nothing.
    pub async fn propose(&self, name: &str, wasm: Wasm) -> anyhow::Result<Proposal> {
        let (shared, settings) = (&self.0, &self.0.runtime.settings);
        check_name(name)?;
        settings.check_pin(name, &wasm.digest)?;
        let adapter = Adapter::load(&shared.runtime, Some(name), &wasm).await?;
        let present = Reloader::new(shared.clone()).scan().await?;

        let catalog = shared.catalog();
        let mut takes = Vec::new();
        for route in adapter.routes() {
            let is_owned =
                (catalog.routes.served()).any(|it| it.adapter == name && it.route == route);
            let owner = catalog.routes.keepers(name, route, settings).last();
            takes.extend(owner.filter(|_| !is_owned).map(|owner| WithheldRoute {
                route: route.to_owned(),
                owner: owner.to_owned(),
            }));
        }
        let (own_name, slot) = (&adapter.description().name, catalog.slots.get(name));
        let is_candidate = own_name != name
            && !settings.takes_routes_from.contains_key(name)
            && match slot {
                Some(_) if built_in::named(name).is_some() => false,
                Some(_) => catalog.routes.served().all(|it| it.adapter != name),
                None => catalog.slots.contains_key(own_name) || !takes.is_empty(),
            };
        let role = match settings.shadowed_by(name) {
            Some(_) => Role::Shadow,
            None if is_candidate => Role::Candidate,
            None => Role::Owner,
        };
        takes.retain(|_| role == Role::Owner);
        let replaces = slot.and_then(|slot| match (&slot.choice.serving, &slot.built_in) {
            (Some(serving), _) if serving.digest() == wasm.digest => None,
            (Some(serving), _) => Some(serving.to_string()),
            (None, Some(_)) => Some("a built-in adapter".to_owned()),
            (None, None) => {
                (self.path_of(name).exists()).then(|| "a file that does not load".into())
            }
        });
        let oversight = (adapter.routes())
            .map(|route| (route.to_owned(), self.oversight(&adapter, route)))
            .collect();
        Ok(Proposal {
            adapter,
            wasm,
            replaces,
            takes,
            role,
            oversight,
            is_pinned: false,
            fixtures: None,
            present,
        })
    }

    fn oversight(&self, adapter: &Adapter, route: &str) -> Oversight {
        let (built_ins, name) = (&self.0.built_ins, adapter.name());
        let by_route = built_ins.for_route(route);
        match by_route.or_else(|| built_ins.for_protocol(adapter.protocol())) {
            _ if self.0.runtime.settings.is_unrefereed(name) => Oversight::Lifted,
            None => Oversight::Impossible,
            Some(it) if !self.0.referees(it, name, adapter.digest()) => Oversight::Needless,
            Some(it) if by_route.is_some() => Oversight::Referee(it.name),
            Some(it) => Oversight::RefereeIfAble(it.name),
        }
    }

    /// If a proxy will not serve it, puts back what was there and fails with that proxy's reason.
    pub async fn install(&self, proposal: Proposal) -> anyhow::Result<Made> {
        let (records, name) = (&self.0.records, proposal.adapter.name());
        let turnstile = records.lock().await?;
        let mut ledger = records.ledger()?;
        // The survey may know of files that were put there by hand.
        let surveyed = self.0.catalog().ledger.clone();
        if let Some(newest) = (surveyed.adapters.get(name)).and_then(|it| it.good().next())
            && let Some(wasm) = (proposal.present.iter()).find(|it| it.digest == newest.digest)
        {
            records.keep(wasm)?;
            (ledger.adapters.entry(name.to_owned()).or_default()).promote(&wasm.digest);
        }
        for claim in &surveyed.claims {
            ledger.file_claim(&claim.adapter, &claim.route);
        }
        let before = (ledger.clone(), folder::read(&self.path_of(name)).ok());

        let digest = &proposal.wasm.digest;
        let lineage = ledger.adapters.entry(name.to_owned()).or_default();
        lineage.promote(digest);
        lineage.pin = (lineage.pin.take().filter(|pin| pin == digest))
            .or_else(|| proposal.is_pinned.then(|| digest.clone()));
        lineage.fixtures.clone_from(&proposal.fixtures);
        lineage.is_candidate = proposal.role == Role::Candidate;
        for route in (proposal.adapter.routes()).filter(|_| proposal.role == Role::Owner) {
            match proposal.takes.iter().any(|taken| taken.route == route) {
                true => ledger.grant(name, route),
                false => ledger.file_claim(name, route),
            }
        }
        records.keep(&proposal.wasm)?;
        let notices = (self.commit(name, ledger, Some(&proposal.wasm), turnstile)).await?;
        let made = made(name, Some(digest), &notices);
        if made.is_err() {
            let (earlier, file) = before;
            let turnstile = records.lock().await?;
            let ledger = Ledger {
                revision: records.ledger()?.revision,
                ..earlier
            };
            self.commit(name, ledger, file.as_ref(), turnstile).await?;
        }
        made
    }

    /// Withdraws the version in the file, and puts the one before it in its place. A first version gives
    /// way to the built-in, or to the adapter whose routes it took.
    pub async fn roll_back(&self, name: &str) -> anyhow::Result<Made> {
        check_name(name)?;
        let (records, path) = (&self.0.records, self.path_of(name));
        let built_in = self.0.built_ins.iter().find(|it| it.name == name);
        ensure!(
            path.symlink_metadata().is_ok(),
            match built_in {
                Some(_) => format!("{name} is built in, and no file overrides it"),
                None => format!("no adapter named {name} is installed"),
            }
        );
        let turnstile = records.lock().await?;
        let mut ledger = records.ledger()?;
        let has_replaced = ledger.has_replaced_an_owner(name);
        let lineage = ledger.adapters.entry(name.to_owned()).or_default();
        if let Ok(wasm) = folder::read(&path) {
            lineage.set_standing(&wasm.digest, Standing::Withdrawn);
        }
        let earlier = lineage.good().next().map(|kept| records.kept(&kept.digest));
        let earlier = earlier.transpose()?;
        let digest = match (&earlier, built_in) {
            (Some(wasm), _) => Some(wasm.digest.clone()),
            (None, built_in) => built_in.map(|it| it.digest().to_owned()),
        };
        match &digest {
            Some(digest) => (self.0.runtime.settings.check_pin(name, digest))
                .with_context(|| format!("cannot go back to version {}", short(digest)))?,
            None => ensure!(
                has_replaced,
                "{name} has no earlier version; `pleat adapter remove {name}` takes it away"
            ),
        }
        let file_digest = earlier.as_ref().map(|wasm| &wasm.digest);
        lineage.pin = lineage.pin.as_ref().and(file_digest.cloned());
        lineage.rollback = None;
        // With the file go the routes that it was granted.
        (ledger.claims).retain(|claim| earlier.is_some() || claim.adapter != name);
        let notices = (self.commit(name, ledger, earlier.as_ref(), turnstile)).await?;
        Ok(Made {
            digest,
            ..made(name, file_digest, &notices)?
        })
    }

    /// Takes the file away, with its earlier versions.
    pub async fn remove(&self, name: &str) -> anyhow::Result<Made> {
        check_name(name)?;
        let (records, path) = (&self.0.records, self.path_of(name));
        let built_in = self.0.built_ins.iter().find(|it| it.name == name);
        if let Err(error) = path.symlink_metadata()
            && !records.ledger()?.adapters.contains_key(name)
        {
            ensure!(
                built_in.is_none(),
                "{name} is built in, and no file overrides it"
            );
            bail!("cannot remove {}: {error}", path.display());
        }
        let turnstile = records.lock().await?;
        let mut ledger = records.ledger()?;
        ledger.forget(name);
        Ok(Made {
            proxies: self.commit(name, ledger, None, turnstile).await?.len(),
            digest: built_in.map(|it| it.digest().to_owned()),
        })
    }

    /// Writes `ledger`, makes `file` the file of `name`, and waits for what the proxies say.
    async fn commit(
        &self,
        name: &str,
        mut ledger: Ledger,
        file: Option<&Wasm>,
        turnstile: Turnstile,
    ) -> anyhow::Result<Vec<Notice>> {
        let (records, path) = (&self.0.records, self.path_of(name));
        ledger.revision += 1;
        if let Some(lineage) = ledger.adapters.get_mut(name) {
            lineage.installed = ledger.revision;
        }
        // First, so that a crash between the two leaves no file without its pin or its role.
        records.write_ledger(&ledger)?;
        match file {
            Some(wasm) => write_whole(&path, wasm.bytes(), Readers::Anyone)?,
            None => match fs::remove_file(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.with_context(|| format!("cannot remove {}", path.display()))?,
            },
        }
        let proxies = Proxies::following(records, &turnstile);
        drop(turnstile);
        proxies.notices(ledger.revision).await
    }
}

/// Checks that each proxy serves the file with `digest` as `name`, or no file if there is none.
fn made(name: &str, digest: Option<&String>, notices: &[Notice]) -> anyhow::Result<Made> {
    if let Some(notice) = notices.iter().find(|it| it.serving.get(name) != digest) {
        return Err(match notice.refused.get(name) {
            Some(reason) => anyhow!("the running proxy will not serve it: {reason}"),
            None => anyhow!("something else changed {name} at the same time"),
        });
    }
    Ok(Made {
        digest: digest.cloned(),
        proxies: notices.len(),
    })
}
