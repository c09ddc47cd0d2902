//! Hears from the system that files have changed. Says only when to look again, never what changed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::timeout;

/// Events come before a write is complete, so wait for this long a pause.
const QUIET: Duration = Duration::from_millis(20);
/// Files that never pause are still read this often.
const MAX_DEBOUNCE: Duration = Duration::from_millis(250);

pub struct Watch {
    watcher: RecommendedWatcher,
    watched: Vec<PathBuf>,
    heard: Arc<Notify>,
}

impl Watch {
    pub fn new() -> notify::Result<Self> {
        let heard = Arc::new(Notify::new());
        let bell = heard.clone();
        // Without the mask, reading a file would announce a change.
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |_| bell.notify_one(), config)?;
        Ok(Self {
            watcher,
            watched: Vec::new(),
            heard,
        })
    }

    /// Watches `paths` afresh, since a watch dies with the file or folder that it was set on.
    pub fn only(&mut self, paths: impl IntoIterator<Item = (PathBuf, RecursiveMode)>) {
        for path in self.watched.drain(..) {
            let _already_gone = self.watcher.unwatch(&path);
        }
        for (path, mode) in paths {
            match self.watcher.watch(&path, mode) {
                Ok(()) => self.watched.push(path),
                Err(error) => tracing::warn!("cannot watch {}: {error}", path.display()),
            }
        }
    }

    /// Waits up to `patience` for a burst of events, and then for its end. Returns whether one came.
    pub async fn burst(&self, patience: Duration) -> bool {
        self.burst_before(tokio::time::sleep(patience)).await
    }

    pub(super) async fn burst_before(&self, patience: impl Future) -> bool {
        tokio::select! {
            biased;
            () = self.heard.notified() => {}
            _ = patience => return false,
        }
        let pause = async { while timeout(QUIET, self.heard.notified()).await.is_ok() {} };
        let _still_busy = timeout(MAX_DEBOUNCE, pause).await;
        true
    }
}
