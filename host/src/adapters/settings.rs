//! The `[adapters]` table of the configuration file.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::{permissions, route, wit};

/// An adapter named `NAME.shadow` shadows `NAME` with no configuration.
pub const SHADOW_SUFFIX: &str = ".shadow";

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The linear memory of one instance.
    pub memory_mb: NonZeroU16,
    /// The wall-clock time of one call, whether it computes or sleeps.
    pub call_timeout_ms: NonZeroU32,
    /// What one call may return, the spans that it asks to have copied included.
    pub output_mb: NonZeroU16,
    /// What one instance may write to its standard output and error.
    pub log_kb: NonZeroU16,
    /// The call stack of one instance.
    pub stack_kb: NonZeroU16,
    /// Instances alive at once, of all adapters. A request holds one or two.
    pub max_instances: NonZeroU16,
    /// A new version is rolled back after this many faults in a row.
    pub rollback_after_faults: NonZeroU32,
    /// A version that has served this many requests is no longer new.
    pub probation_requests: u64,
    /// How often the folder is checked for changes that the system did not announce.
    pub poll_interval_ms: NonZeroU32,
    /// For an adapter's name, the only SHA-256 that may serve under it.
    pub pins: BTreeMap<String, String>,
    /// For an adapter's name, routes that it claims besides its own.
    pub routes: BTreeMap<String, Vec<String>>,
    /// For an adapter's name, the adapters whose routes it may take.
    pub takes_routes_from: BTreeMap<String, Vec<String>>,
    /// The adapters that no built-in referees.
    pub unrefereed: Vec<String>,
    /// For a candidate's name, the adapter whose traffic it gets a copy of.
    pub shadows: BTreeMap<String, String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            memory_mb: const { NonZeroU16::new(512).unwrap() },
            call_timeout_ms: const { NonZeroU32::new(10_000).unwrap() },
            output_mb: const { NonZeroU16::new(128).unwrap() },
            log_kb: const { NonZeroU16::new(64).unwrap() },
            stack_kb: const { NonZeroU16::new(512).unwrap() },
            max_instances: const { NonZeroU16::new(4096).unwrap() },
            rollback_after_faults: const { NonZeroU32::new(3).unwrap() },
            probation_requests: 100,
            poll_interval_ms: const { NonZeroU32::new(1000).unwrap() },
            pins: BTreeMap::new(),
            routes: BTreeMap::new(),
            takes_routes_from: BTreeMap::new(),
            unrefereed: Vec::new(),
            shadows: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        // A refereed request holds up to five.
        ensure!(
            self.max_instances.get() >= 8,
            "adapters.max_instances must be at least 8"
        );
        for (name, pin) in &self.pins {
            ensure!(
                pin.len() == 64 && pin.bytes().all(|byte| byte.is_ascii_hexdigit()),
                "adapters.pins.{name} must be a SHA-256 of 64 hexadecimal digits"
            );
        }
        for (name, routes) in &self.routes {
            (routes
                .iter()
                .try_for_each(|it| route::check(it).and(permissions::check_route(it))))
            .with_context(|| format!("adapters.routes.{name}"))?;
        }
        for (candidate, serving) in &self.shadows {
            ensure!(
                candidate != serving,
                "adapters.shadows: {candidate} cannot shadow itself"
            );
        }
        Ok(())
    }

    pub fn check_pin(&self, name: &str, digest: &str) -> anyhow::Result<()> {
        if let Some(pin) = self.pins.get(name) {
            ensure!(
                pin.eq_ignore_ascii_case(digest),
                "its SHA-256 is {digest}, but adapters.pins.{name} allows only {pin}"
            );
        }
        Ok(())
    }

    /// The adapter that `candidate` shadows, if it is a shadow.
    pub(super) fn shadowed_by<'a>(&'a self, candidate: &'a str) -> Option<&'a str> {
        let configured = self.shadows.get(candidate).map(String::as_str);
        configured.or_else(|| candidate.strip_suffix(SHADOW_SUFFIX))
    }

    /// Adds the routes that the settings give `name`. A shadow gets those of the adapter that it shadows.
    pub(super) fn add_routes(&self, name: &str, routes: &mut Vec<wit::Route>) {
        let further = self.routes.get(self.shadowed_by(name).unwrap_or(name));
        for path_suffix in further.into_iter().flatten().cloned() {
            let route = wit::Route { path_suffix };
            if !routes.contains(&route) {
                routes.push(route);
            }
        }
    }

    pub(super) fn is_unrefereed(&self, name: &str) -> bool {
        self.unrefereed.iter().any(|listed| listed == name)
    }

    pub(super) fn may_take(&self, taker: &str, owner: &str) -> bool {
        let owners = self.takes_routes_from.get(taker);
        owners.is_some_and(|owners| owners.iter().any(|name| name == owner))
    }

    pub(super) fn output_bytes(&self) -> usize {
        usize::from(self.output_mb.get()) << 20
    }
}
