//! The files of launchers, under `runs` in the data folder.

use std::fs::File;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::runs::{self, ID_DIGITS, PROOF_FILE};
use crate::whole_file::make_private_folder;

/// Locked while the launcher lives.
const ALIVE_FILE: &str = "alive";
/// In a folder that background tasks may still read.
const KEPT_FILE: &str = "kept";

/// Launchers that start together take turns, so that they end up with one proxy.
pub struct StartLock {
    runs: PathBuf,
    _lock: File,
}

impl StartLock {
    pub async fn take(data_dir: &Path) -> anyhow::Result<Self> {
        let runs = runs::folder(data_dir);
        make_private_folder(&runs)?;
        let lock = File::create(runs.join("lock"))?;
        let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        Ok(Self { runs, _lock })
    }

    pub fn release_kept(&self) -> std::io::Result<()> {
        for entry in self.runs.read_dir()?.flatten() {
            let _not_kept = std::fs::remove_file(entry.path().join(KEPT_FILE));
        }
        Ok(())
    }
}

/// Private to the user, and removed when the run ends.
pub struct RunFolder {
    pub id: String,
    pub proof: String,
    _alive: File,
    folder: TempDir,
}

impl RunFolder {
    pub fn new(start_lock: &StartLock) -> anyhow::Result<Self> {
        // A launcher that was killed left its folder behind.
        for entry in start_lock.runs.read_dir()?.flatten() {
            let alive = File::open(entry.path().join(ALIVE_FILE));
            let is_kept = entry.path().join(KEPT_FILE).exists();
            if !is_kept && alive.is_ok_and(|file| file.try_lock().is_ok()) {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
        let (id, proof) = (random_name()?, random_name()?);
        let folder = tempfile::Builder::new()
            .prefix(&id)
            .rand_bytes(0)
            .tempdir_in(&start_lock.runs)?;
        std::fs::write(folder.path().join(PROOF_FILE), &proof)?;
        let _alive = File::create(folder.path().join(ALIVE_FILE))?;
        _alive.lock()?;
        Ok(Self {
            id,
            proof,
            _alive,
            folder,
        })
    }

    /// Leaves the folder until [`StartLock::release_kept`].
    pub fn keep(&mut self) -> std::io::Result<()> {
        self.folder.disable_cleanup(true);
        std::fs::write(self.path().join(KEPT_FILE), "")
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn random_name() -> anyhow::Result<String> {
    let mut bytes = [0; ID_DIGITS / 2];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?;
    Ok(format!("{:0ID_DIGITS$x}", u128::from_le_bytes(bytes)))
}
