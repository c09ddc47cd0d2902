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
    /// The size at which the client says it compacts, from a request header.
    #[serde(skip)]
    pub stated_limit: Option<NonZeroU32>,
    /// The run is `pleat doctor --live`, whose conversation must fold although it is tiny.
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
