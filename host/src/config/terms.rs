//! Settings that belong to one client, and not to the proxy that it shares with others.

use std::num::NonZeroU32;

use pleat_engine::ShowMarkers;
use serde::{Deserialize, Serialize};

use super::Compaction;

/// What `pleat run` tells the proxy of its agent. Any other client has the default.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// None leaves it to the proxy's settings.
    pub markers: Option<ShowMarkers>,
    /// A program reads the agent's output, not a person.
    pub is_headless: bool,
    pub compaction: Compaction,
    /// The client's own word on where it compacts, from a header of the request.
    #[serde(skip)]
    pub stated_limit: Option<NonZeroU32>,
    /// A tiny conversation that must fold all the same.
    pub is_trial: bool,
}

impl Terms {
    pub(super) fn markers(&self, of_proxy: Option<ShowMarkers>) -> ShowMarkers {
        match self.markers.or(of_proxy).unwrap_or(ShowMarkers::Auto) {
            ShowMarkers::Auto if self.is_headless => ShowMarkers::Never,
            markers => markers,
        }
    }
}
