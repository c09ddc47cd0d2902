//! Which version serves under one name, and which one it gives way to while it is on probation.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::UNIX_EPOCH;

use super::built_in::BuiltIn;
use super::ledger::Rollback;
use super::report::{Health, Reload, ReloadKind, ShadowReport};
use crate::adapters::runtime::Code;
use crate::adapters::{Adapter, Settings, short};

const HISTORY_LEN: usize = 20;

#[derive(Clone)]
pub enum Version {
    BuiltIn(Arc<BuiltIn>),
    File(Arc<Adapter>),
}

impl Version {
    pub fn digest(&self) -> &str {
        match self {
            Self::BuiltIn(built_in) => built_in.digest(),
            Self::File(adapter) => adapter.digest(),
        }
    }

    pub fn routes(&self) -> Vec<String> {
        match self {
            Self::BuiltIn(built_in) => built_in.routes.clone(),
            Self::File(adapter) => adapter.routes().map(str::to_owned).collect(),
        }
    }

    pub fn loaded(&self) -> Option<&Arc<Adapter>> {
        match self {
            Self::BuiltIn(built_in) => built_in.loaded(),
            Self::File(adapter) => Some(adapter),
        }
    }
}

/// What the reloader has made of a name's file and its earlier versions.
#[derive(Default)]
pub struct Choice {
    /// Without one, the built-in serves.
    pub serving: Option<Arc<Adapter>>,
    pub is_on_probation: bool,
    /// Without one, a version on probation gives way to the built-in.
    pub fallback: Option<Arc<Adapter>>,
    /// Why the file is not what serves.
    pub error: Option<String>,
}

#[derive(Default)]
pub struct Slot {
    pub built_in: Option<Arc<BuiltIn>>,
    pub choice: Choice,
    /// A kept version that a request asked for by its digest.
    pub recalled: Option<Arc<Adapter>>,
    /// One that the ledger has yet to hear of, with the digest that it restored.
    pub rollback: Option<(Rollback, Option<String>)>,
    pub history: VecDeque<Reload>,
    pub shadow: ShadowReport,
    loaded: Vec<Weak<Code>>,
}

impl Slot {
    pub fn serving(&self) -> Option<Version> {
        self.or_built_in(&self.choice.serving)
    }

    pub fn fallback(&self) -> Option<Version> {
        let fallback = || self.or_built_in(&self.choice.fallback);
        self.choice.is_on_probation.then(fallback).flatten()
    }

    fn or_built_in(&self, file: &Option<Arc<Adapter>>) -> Option<Version> {
        let built_in = || self.built_in.clone().map(Version::BuiltIn);
        file.clone().map(Version::File).or_else(built_in)
    }

    pub fn choose(&mut self, choice: Choice) {
        let is_new = |adapter: &&Arc<Adapter>| {
            (self.choice.serving.as_ref()).is_none_or(|old| !Arc::ptr_eq(old, adapter))
        };
        if let Some(adapter) = choice.serving.as_ref().filter(is_new) {
            let detail = format!("loaded adapter {adapter}");
            self.note(ReloadKind::Loaded, Some(adapter.digest()), detail);
            self.shadow = ShadowReport::default();
            self.recalled = None;
        }
        (choice.serving.iter().chain(&choice.fallback)).for_each(|it| self.count(it));
        self.choice = choice;
    }

    pub fn recall(&mut self, adapter: Arc<Adapter>) {
        self.count(&adapter);
        self.recalled = Some(adapter);
    }

    fn count(&mut self, adapter: &Adapter) {
        let code = Arc::downgrade(&adapter.code);
        (self.loaded).retain(|other| other.strong_count() > 0 && !other.ptr_eq(&code));
        self.loaded.push(code);
    }

    pub fn loaded_versions(&self) -> usize {
        let files = self.loaded.iter().filter(|code| code.strong_count() > 0);
        files.count()
            + usize::from((self.built_in.as_ref()).is_some_and(|it| it.loaded().is_some()))
    }

    pub fn note(&mut self, event: ReloadKind, digest: Option<&str>, detail: String) {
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

    /// Ends the serving version's probation if it is due. Returns whether it was rolled back, which a
    /// first version is only if it has `displaced` another adapter.
    pub fn settle<'a>(
        &mut self,
        settings: &Settings,
        displaced: impl FnOnce() -> Option<&'a str>,
    ) -> bool {
        let Some(serving) = (self.choice.serving.as_ref()).filter(|_| self.choice.is_on_probation)
        else {
            return false;
        };
        if serving.successes() >= settings.probation_requests {
            (self.choice.is_on_probation, self.choice.fallback) = (false, None);
            return false;
        }
        if !serving.keeps_failing() {
            return false;
        }
        let restored = self.fallback();
        let label = match (&restored, displaced()) {
            (Some(Version::File(adapter)), _) => adapter.to_string(),
            (Some(Version::BuiltIn(it)), _) => {
                format!("the built-in {} ({})", it.name, short(it.digest()))
            }
            (None, Some(owner)) => format!("{owner}, whose route it took,"),
            (None, None) => return false,
        };
        let cause = serving.code.record.last_fault().unwrap_or_default();
        let rollback = Rollback {
            digest: serving.digest().to_owned(),
            reason: format!(
                "rolled back to {label} after repeated faults, the last being: {cause}"
            ),
        };
        let reason = rollback.reason.clone();
        self.note(ReloadKind::RolledBack, Some(&rollback.digest), reason);
        self.choice = Choice {
            serving: self.choice.fallback.take(),
            error: Some(rollback.reason.clone()),
            ..Choice::default()
        };
        self.rollback = Some((rollback, restored.map(|it| it.digest().to_owned())));
        true
    }

    pub fn health(&self) -> Health {
        match self.serving() {
            None => Health::Unavailable,
            Some(serving) if serving.loaded().is_some_and(|it| it.keeps_failing()) => {
                Health::Failing
            }
            Some(_) if self.choice.error.is_some() => Health::Stale,
            Some(_) => Health::Ok,
        }
    }
}
