//! The adapter folder: what is in it, and when that may have changed.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::adapter::Wasm;

/// Events come before a write is complete, so wait for this long a pause.
const QUIET: Duration = Duration::from_millis(20);
/// A folder that never pauses is still read this often.
const MAX_DEBOUNCE: Duration = Duration::from_millis(250);
const MAX_FILE_MB: u64 = 256;

/// Tells, without reading a file, that it has changed.
#[derive(Clone, PartialEq)]
pub struct Stamp {
    /// With links resolved.
    target: PathBuf,
    len: u64,
    created: Option<SystemTime>,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        let (created, modified) = (metadata.created().ok(), metadata.modified().ok());
        Some(Self {
            target: fs::canonicalize(path).ok()?,
            len: metadata.len(),
            created,
            modified,
        })
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Listing {
    folder: Option<Stamp>,
    /// By adapter name. A dangling link has no stamp.
    pub files: BTreeMap<String, Option<Stamp>>,
}

pub fn path_of(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.wasm"))
}

/// Lists each `NAME.wasm` that is not hidden. A missing folder is an empty one.
pub fn list(folder: &Path) -> io::Result<Listing> {
    let mut listing = Listing {
        folder: Stamp::of(folder),
        files: BTreeMap::new(),
    };
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(listing),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let file_name = entry.file_name();
        let name = file_name
            .to_str()
            .and_then(|name| name.strip_suffix(".wasm"));
        if let Some(name) = name.filter(|name| !name.starts_with('.')) {
            listing
                .files
                .insert(name.to_owned(), Stamp::of(&entry.path()));
        }
    }
    Ok(listing)
}

pub fn read(path: &Path) -> anyhow::Result<Wasm> {
    let read = || {
        let metadata = fs::metadata(path)?;
        ensure!(metadata.is_file(), "it is not a file");
        ensure!(
            metadata.len() <= MAX_FILE_MB << 20,
            "it is over {MAX_FILE_MB} MB"
        );
        Ok(Wasm::new(fs::read(path)?))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Hears from the system about changes to the folder, and to the files that its links lead to.
pub struct Watch {
    watcher: Option<RecommendedWatcher>,
    watched: Vec<PathBuf>,
    heard: Arc<Notify>,
}

impl Watch {
    pub fn new() -> Self {
        let heard = Arc::new(Notify::new());
        let bell = heard.clone();
        // Without the mask, reading a file would announce a change. Any event, or error, means "look again".
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |_| bell.notify_one(), config)
            .inspect_err(|error| log::warn!("the adapter folder will only be polled: {error}"));
        Self {
            watcher: watcher.ok(),
            watched: Vec::new(),
            heard,
        }
    }

    /// Watches afresh, since a watch dies with the file or folder that it was set on.
    pub fn follow(&mut self, listing: &Listing) {
        let (Some(watcher), Some(folder)) = (&mut self.watcher, &listing.folder) else {
            return;
        };
        for path in self.watched.drain(..) {
            let _already_gone = watcher.unwatch(&path);
        }
        let targets = listing.files.values().flatten().map(|stamp| &stamp.target);
        let elsewhere = targets.filter(|target| target.parent() != Some(&folder.target));
        for path in elsewhere.chain([&folder.target]) {
            match watcher.watch(path, RecursiveMode::NonRecursive) {
                Ok(()) => self.watched.push(path.clone()),
                Err(error) => log::debug!("{} will only be polled: {error}", path.display()),
            }
        }
    }

    /// Waits up to `patience` for a burst of events, and then for its end. Returns whether one came.
    pub async fn burst(&self, patience: Duration) -> bool {
        if timeout(patience, self.heard.notified()).await.is_err() {
            return false;
        }
        let pause = async { while timeout(QUIET, self.heard.notified()).await.is_ok() {} };
        let _still_busy = timeout(MAX_DEBOUNCE, pause).await;
        true
    }
}
