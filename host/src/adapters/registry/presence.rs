//! How a command learns what the running proxies made of its change. Each proxy posts that in the
//! adapter folder, so the command needs neither its address nor a token.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::records::{Records, Turnstile};
use crate::whole_file::{Readers, write_whole};

const FOLDER: &str = "proxies";
/// Locked while the proxy lives.
const ALIVE_FILE: &str = "alive";
const NOTICE_FILE: &str = "notice.json";
/// A proxy with a cache of its own has to compile the component first.
const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// The ledger's revision that the proxy has acted on.
    pub revision: u64,
    /// For each file that serves, its digest.
    pub serving: BTreeMap<String, String>,
    /// For each file that does not, why.
    pub refused: BTreeMap<String, String>,
}

pub struct Presence {
    _alive: File,
    folder: TempDir,
    posted: Notice,
}

impl Presence {
    pub fn announce(records: &Records, turnstile: &Turnstile) -> anyhow::Result<Self> {
        Proxies::following(records, turnstile);
        fs::create_dir_all(records.path(FOLDER))?;
        let folder = tempfile::tempdir_in(records.path(FOLDER))?;
        let _alive = File::create(folder.path().join(ALIVE_FILE))?;
        _alive.lock()?;
        Ok(Self {
            _alive,
            folder,
            posted: Notice::default(),
        })
    }

    /// False once the adapter folder has been deleted or replaced.
    pub fn is_intact(&self) -> bool {
        self.folder.path().join(ALIVE_FILE).exists()
    }

    pub fn post(&mut self, notice: Notice) -> anyhow::Result<()> {
        if notice != self.posted {
            let path = self.folder.path().join(NOTICE_FILE);
            write_whole(&path, &serde_json::to_vec(&notice)?, Readers::Anyone)?;
            self.posted = notice;
        }
        Ok(())
    }
}

/// The proxies that follow an adapter folder.
pub struct Proxies(Vec<PathBuf>);

impl Proxies {
    /// Also clears away what killed ones have left.
    pub fn following(records: &Records, _: &Turnstile) -> Self {
        let entries = fs::read_dir(records.path(FOLDER)).into_iter().flatten();
        let folders = entries.flatten().map(|entry| entry.path());
        let (alive, dead): (Vec<_>, _) = folders.partition(|folder| is_alive(folder));
        for folder in dead {
            let _may_be_another_users = fs::remove_dir_all(folder);
        }
        Self(alive)
    }

    /// What each says once it has seen `revision`. One that stops before that is left out.
    pub async fn notices(self, revision: u64) -> anyhow::Result<Vec<Notice>> {
        let (started, mut notices) = (Instant::now(), Vec::new());
        for folder in self.0 {
            while is_alive(&folder) {
                let json = fs::read(folder.join(NOTICE_FILE)).unwrap_or_default();
                let notice: Notice = serde_json::from_slice(&json).unwrap_or_default();
                if notice.revision >= revision {
                    notices.push(notice);
                    break;
                }
                ensure!(
                    started.elapsed() < PATIENCE,
                    "the adapter folder has changed, but a running proxy has not acted on that in {} s; \
                     see its log",
                    PATIENCE.as_secs()
                );
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
        Ok(notices)
    }
}

fn is_alive(folder: &Path) -> bool {
    let alive = File::open(folder.join(ALIVE_FILE));
    alive.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
