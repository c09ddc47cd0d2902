//! Saves live exchanges as fixtures for the conformance kit.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Context;

use super::Fixture;
use crate::adapters::Adapter;
use crate::proxy::{HttpExchange, Observer};
use crate::whole_file::{Readers, write_whole};

pub struct Recorder {
    folder: PathBuf,
    saved: AtomicU64,
}

impl Recorder {
    pub fn new(folder: impl Into<PathBuf>) -> anyhow::Result<Self> {
        let folder = folder.into();
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self {
            folder,
            saved: AtomicU64::new(0),
        })
    }
}

impl Observer for Recorder {
    fn wants(&self, _: &Adapter) -> bool {
        true
    }

    /// Writes `FOLDER/ADAPTER/TIME-COUNT.json` in the background. A failure is logged.
    fn take(&self, adapter: &Arc<Adapter>, exchange: &HttpExchange) {
        let unix_ms = crate::journal::now();
        let name = format!("{unix_ms}-{:06}.json", self.saved.fetch_add(1, Relaxed));
        let (folder, exchange) = (self.folder.join(adapter.name()), exchange.clone());
        tokio::task::spawn_blocking(move || {
            let saved = (Fixture::of(&exchange).to_json())
                .and_then(|json| write_whole(&folder.join(name), json.as_bytes(), Readers::Owner));
            if let Err(error) = saved {
                tracing::warn!("an exchange was not recorded: {error:#}");
            }
        });
    }
}
