//! Which adapter serves which path. A route belongs to the adapter that claimed it first.

use std::sync::Arc;

use crate::adapters::{Adapter, Settings, route};

pub struct Claim {
    pub adapter: Arc<Adapter>,
    pub suffix: String,
    /// The built-in adapter of this name claims the route too, so this claim comes before all others.
    pub built_in: bool,
    /// The adapter that serves these paths instead.
    pub withheld_for: Option<String>,
}

/// Claims, oldest first.
#[derive(Default)]
pub struct Routes(Vec<Claim>);

impl Routes {
    /// Replaces all claims. One that was made before keeps its seniority.
    pub fn reassign(&mut self, mut claims: Vec<Claim>, settings: &Settings) {
        claims.sort_by_cached_key(|claim| {
            let same = |old: &Claim| {
                old.suffix == claim.suffix && old.adapter.name() == claim.adapter.name()
            };
            (
                !claim.built_in,
                self.0.iter().position(same).unwrap_or(usize::MAX),
            )
        });
        self.0.clear();
        for claim in claims {
            self.add(claim, settings);
        }
    }

    fn add(&mut self, mut claim: Claim, settings: &Settings) {
        let name = claim.adapter.name();
        // A longer suffix would win some of an owner's paths, so it counts as taking them.
        let mut owners: Vec<_> = (self.0.iter_mut())
            .filter(|old| old.withheld_for.is_none() && old.adapter.name() != name)
            .filter(|old| route::takes_from(&claim.suffix, &old.suffix))
            .collect();
        let keeper = owners
            .iter()
            .find(|old| !claim.built_in && !settings.may_take(name, old.adapter.name()));
        claim.withheld_for = keeper.map(|old| old.adapter.name().to_owned());
        if claim.withheld_for.is_none() {
            for old in owners.iter_mut().filter(|old| old.suffix == claim.suffix) {
                old.withheld_for = Some(name.to_owned());
            }
        }
        self.0.push(claim);
    }

    pub fn find(&self, path: &str) -> Option<&Arc<Adapter>> {
        let matching = self
            .0
            .iter()
            .filter(|claim| claim.withheld_for.is_none() && route::matches(&claim.suffix, path));
        matching
            .max_by_key(|claim| route::weight(&claim.suffix))
            .map(|claim| &claim.adapter)
    }

    pub fn of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Claim> {
        self.0
            .iter()
            .filter(move |claim| claim.adapter.name() == name)
    }
}
