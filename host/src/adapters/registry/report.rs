//! The state of all adapters, as `/_pleat/api/adapters` and `pleat adapter list` show it.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Inventory {
    pub adapters: Vec<AdapterReport>,
}

#[derive(Serialize, Deserialize)]
pub struct AdapterReport {
    pub name: String,
    /// These four describe the serving version, and are null if there is none.
    pub version: Option<String>,
    pub digest: Option<String>,
    pub protocol: Option<String>,
    pub source: Option<Source>,
    pub health: Health,
    pub routes: Vec<String>,
    pub withheld_routes: Vec<WithheldRoute>,
    /// It serves only the requests that name it.
    #[serde(default)]
    pub is_candidate: bool,
    pub successes: u64,
    pub faults: u64,
    /// Why the file is not serving, or else the serving version's last fault.
    pub last_error: Option<String>,
    /// Versions still in memory: the serving one, the one to roll back to, and those that requests hold.
    pub loaded_versions: usize,
    /// The digests of the versions that were installed, newest first.
    #[serde(default)]
    pub kept: Vec<String>,
    /// Oldest first.
    pub history: Vec<Reload>,
    pub shadow: Option<ShadowReport>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    BuiltIn,
    File,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    Ok,
    /// The file was rejected or rolled back, and an earlier version serves.
    Stale,
    /// The serving version keeps failing, and there is none to roll back to.
    Failing,
    /// No version serves.
    Unavailable,
}

#[derive(Serialize, Deserialize)]
pub struct WithheldRoute {
    pub route: String,
    pub owner: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Reload {
    pub unix_ms: u64,
    pub event: ReloadKind,
    pub digest: Option<String>,
    pub detail: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReloadKind {
    Loaded,
    Rejected,
    RolledBack,
    Removed,
}

/// How a candidate has compared with the adapter that it shadows, since it was loaded.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ShadowReport {
    pub of: String,
    pub compared: u64,
    pub differed: u64,
    /// Exchanges left out because the queue was full.
    pub skipped: u64,
    /// The latest, oldest first.
    pub differences: Vec<String>,
    /// Where the exchanges that differed are saved as fixtures.
    pub fixtures: Option<std::path::PathBuf>,
}
