//! What must outlast a restart: the versions that each name has had, how they fared, and who asked
//! for a route first. No I/O happens here.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::built_in;

const VERSIONS_KEPT: usize = 10;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// Counts the changes that commands have made, so that a command can wait for a proxy to see its own.
    pub revision: u64,
    pub adapters: BTreeMap<String, Lineage>,
    /// Oldest first. A claim keeps its place for as long as its adapter is installed.
    pub claims: Vec<FiledClaim>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FiledClaim {
    pub adapter: String,
    pub route: String,
    /// The user let it take the route from its owner.
    pub replaces: bool,
}

/// The versions that have been installed under one name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    /// Oldest first.
    pub versions: Vec<Kept>,
    /// The revision that last installed a file.
    pub installed: u64,
    /// The only SHA-256 that the file may have.
    pub pin: Option<String>,
    /// It serves only the requests that name it.
    pub is_candidate: bool,
    /// Where a shadow saves the exchanges in which it differs.
    pub fixtures: Option<PathBuf>,
    /// Why the file does not serve, though it loads.
    pub rollback: Option<Rollback>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    pub digest: String,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// It was rolled back, and serves only the requests that give its digest.
    Withdrawn,
    Untried,
    Served,
    /// Its probation is over.
    Proven,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    pub digest: String,
    pub reason: String,
}

impl Ledger {
    pub fn forget(&mut self, name: &str) {
        self.adapters.remove(name);
        self.claims.retain(|claim| claim.adapter != name);
    }

    pub fn place_of(&self, name: &str, route: &str) -> Option<usize> {
        (self.claims.iter()).position(|claim| claim.adapter == name && claim.route == route)
    }

    pub fn file_claim(&mut self, name: &str, route: &str) {
        if self.place_of(name, route).is_none() {
            self.claims.push(FiledClaim {
                adapter: name.to_owned(),
                route: route.to_owned(),
                replaces: false,
            });
        }
    }

    /// Gives `route` to `name`, whoever has had it. The newest grant counts, so the one before it holds
    /// again once `name` goes.
    pub fn grant(&mut self, name: &str, route: &str) {
        self.claims
            .retain(|claim| claim.adapter != name || claim.route != route);
        // A built-in's claim is the oldest for ever, so it can only win alone.
        if built_in::named(name).is_some() {
            for claim in &mut self.claims {
                claim.replaces &= claim.route != route;
            }
        }
        self.claims.push(FiledClaim {
            adapter: name.to_owned(),
            route: route.to_owned(),
            replaces: true,
        });
    }

    pub fn has_replaced_an_owner(&self, name: &str) -> bool {
        (self.claims.iter()).any(|claim| claim.adapter == name && claim.replaces)
    }

    pub fn keeps(&self, digest: &str) -> bool {
        (self.adapters.values()).any(|lineage| lineage.standing(digest).is_some())
    }
}

impl Lineage {
    pub fn standing(&self, digest: &str) -> Option<Standing> {
        let kept = self.versions.iter().find(|kept| kept.digest == digest);
        kept.map(|kept| kept.standing)
    }

    pub fn set_standing(&mut self, digest: &str, standing: Standing) {
        if let Some(kept) = self.versions.iter_mut().find(|kept| kept.digest == digest) {
            kept.standing = standing;
        }
    }

    /// Makes `digest` the newest version.
    pub fn promote(&mut self, digest: &str) {
        let standing = self.standing(digest).filter(|it| *it > Standing::Untried);
        self.versions.retain(|kept| kept.digest != digest);
        if self.versions.len() >= VERSIONS_KEPT {
            // A run of builds must not push out the one that a rollback would need.
            let last_good = self.last_served().map(str::to_owned);
            let is_oldest_needed = last_good.as_ref() == Some(&self.versions[0].digest);
            self.versions.remove(usize::from(is_oldest_needed));
        }
        self.versions.push(Kept {
            digest: digest.to_owned(),
            standing: standing.unwrap_or(Standing::Untried),
        });
        self.rollback = None;
    }

    /// Withdraws `from`, and the versions between it and `to`.
    pub fn roll_back(&mut self, from: &str, to: Option<&str>) {
        let from_there = (self.versions.iter_mut().rev()).skip_while(|kept| kept.digest != from);
        for kept in from_there.take_while(|kept| Some(&*kept.digest) != to) {
            kept.standing = Standing::Withdrawn;
        }
    }

    /// The versions that have not been withdrawn, newest first.
    pub fn good(&self) -> impl Iterator<Item = &Kept> {
        (self.versions.iter().rev()).filter(|kept| kept.standing != Standing::Withdrawn)
    }

    fn last_served(&self) -> Option<&str> {
        let served = self.good().find(|kept| kept.standing >= Standing::Served);
        served.map(|kept| kept.digest.as_str())
    }

    /// The earlier version that `serving` gives way to if it fails. One that never served a request is
    /// worse than a built-in.
    pub fn fallback(&self, serving: &str, has_built_in: bool) -> Option<&str> {
        let earlier = || self.good().skip_while(|it| it.digest != serving).skip(1);
        let served = earlier().find(|kept| kept.standing >= Standing::Served);
        let fallback = served.or(earlier().next().filter(|_| !has_built_in));
        fallback.map(|kept| kept.digest.as_str())
    }

    /// `pleat adapter rollback` took the file away, to let another adapter serve again.
    pub fn needs_no_file(&self) -> bool {
        self.rollback.is_none() && self.good().next().is_none()
    }
}
