//! Which adapter serves which path. A route belongs to the adapter that claimed it first.

use crate::adapters::{Settings, route};

pub struct Claim {
    pub adapter: String,
    pub route: String,
    /// It may win paths from older claims: it is a built-in's, or the user has said so.
    pub may_take: bool,
    /// The adapter that serves these paths instead.
    pub withheld_for: Option<String>,
}

/// Claims, oldest first.
#[derive(Default)]
pub struct Routes(Vec<Claim>);

impl Routes {
    /// Replaces all claims with these, the oldest first.
    pub fn reassign(&mut self, claims: impl Iterator<Item = Claim>, settings: &Settings) {
        let earlier = std::mem::take(&mut self.0);
        for mut claim in claims {
            let name = &claim.adapter;
            let keeper = (self.keepers(name, &claim.route, settings).next())
                .filter(|_| !claim.may_take)
                .map(str::to_owned);
            let is_same = |old: &Claim| {
                (&old.adapter, &old.route, &old.withheld_for) == (name, &claim.route, &keeper)
            };
            match &keeper {
                Some(_) if earlier.iter().any(is_same) => {}
                Some(owner) => tracing::warn!(
                    "adapter {name} does not serve {}, which belongs to {owner}; `pleat adapter install \
                     --replace` or adapters.takes_routes_from.{name} = [\"{owner}\"] would let it",
                    claim.route
                ),
                None => {
                    for old in self.0.iter_mut().filter(|old| old.adapter != *name) {
                        if old.route == claim.route {
                            old.withheld_for = Some(name.clone());
                        }
                    }
                }
            }
            claim.withheld_for = keeper;
            self.0.push(claim);
        }
    }

    /// The adapters that would lose paths if `name` served `route`, and that the settings do not let
    /// it take from. A longer route wins some of an owner's paths, so it counts as taking them.
    pub fn keepers(
        &self,
        name: &str,
        route: &str,
        settings: &Settings,
    ) -> impl Iterator<Item = &str> {
        let rivals = (self.served())
            .filter(move |old| old.adapter != name && route::takes_from(route, &old.route));
        (rivals.map(|old| old.adapter.as_str())).filter(move |it| !settings.may_take(name, it))
    }

    /// An adapter with an older claim, from which `name` has won paths.
    pub fn displaced_by(&self, name: &str) -> Option<&str> {
        let displaced = self.0.iter().enumerate().filter(|(place, old)| {
            let mut later = (self.0[*place..].iter())
                .filter(|claim| claim.adapter == name && claim.withheld_for.is_none());
            old.adapter != name && later.any(|it| route::takes_from(&it.route, &old.route))
        });
        let (_, last_owner) = displaced
            .rev()
            .max_by_key(|(place, old)| old.may_take.then_some(*place))?;
        Some(&last_owner.adapter)
    }

    pub fn find(&self, path: &str) -> Option<&str> {
        let matching = (self.served()).filter(|claim| route::matches(&claim.route, path));
        let best = matching.max_by_key(|claim| route::weight(&claim.route));
        best.map(|claim| claim.adapter.as_str())
    }

    pub fn served(&self) -> impl Iterator<Item = &Claim> {
        self.0.iter().filter(|claim| claim.withheld_for.is_none())
    }

    pub fn of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Claim> {
        self.0.iter().filter(move |claim| claim.adapter == name)
    }
}
