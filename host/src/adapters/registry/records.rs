//! pleat's own files in the adapter folder, which proxies and commands share: the ledger, a copy of
//! each version in it, and which built-ins are in use.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};

use super::folder;
use super::ledger::Ledger;
use crate::adapters::{Wasm, short};
use crate::sync::off_thread;
use crate::whole_file::{Readers, write_whole};

/// A built-in that was needed this lately is loaded at start-up.
const IN_USE_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone)]
pub struct Records {
    pub adapter_dir: PathBuf,
}

/// Held while the adapters' files and the ledger are read or changed together.
pub struct Turnstile {
    _locked: File,
}

impl Records {
    pub fn new(adapter_dir: &Path) -> Self {
        Self {
            adapter_dir: adapter_dir.to_owned(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.adapter_dir.join(folder::RECORDS).join(name)
    }

    pub async fn lock(&self) -> anyhow::Result<Turnstile> {
        let (folder, path) = (self.path(""), self.path("lock"));
        let locked = off_thread(move || {
            fs::create_dir_all(folder)?;
            // A proxy that may not write here can still wait for a command.
            let file = File::open(&path).or_else(|_| File::create(&path))?;
            file.lock().map(|()| Turnstile { _locked: file })
        });
        (locked.await).with_context(|| format!("cannot write in {}", self.adapter_dir.display()))
    }

    pub fn ledger(&self) -> anyhow::Result<Ledger> {
        let path = self.path("ledger.json");
        let read = || match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Ledger::default()),
            json => anyhow::Ok(serde_json::from_slice(&json?)?),
        };
        read().with_context(|| {
            format!(
                "cannot read {}; deleting it forgets earlier versions and who owns each route",
                path.display()
            )
        })
    }

    /// Also deletes the versions that `ledger` no longer lists.
    pub fn write_ledger(&self, ledger: &Ledger) -> anyhow::Result<()> {
        let json = serde_json::to_vec_pretty(ledger)?;
        write_whole(&self.path("ledger.json"), &json, Readers::Anyone)?;
        let kept = self.path("kept");
        for digest in folder::list(&kept)?.files.keys() {
            if !ledger.keeps(digest) {
                fs::remove_file(folder::path_of(&kept, digest))?;
            }
        }
        Ok(())
    }

    pub fn keep(&self, wasm: &Wasm) -> anyhow::Result<()> {
        let path = folder::path_of(&self.path("kept"), &wasm.digest);
        match path.exists() {
            true => Ok(()),
            false => write_whole(&path, wasm.bytes(), Readers::Anyone),
        }
    }

    pub fn kept(&self, digest: &str) -> anyhow::Result<Wasm> {
        let wasm = folder::read(&folder::path_of(&self.path("kept"), digest))?;
        ensure!(
            wasm.digest == digest,
            "the kept copy of version {} has been altered",
            short(digest)
        );
        Ok(wasm)
    }

    pub fn note_in_use(&self, built_in: &str) -> anyhow::Result<()> {
        write_whole(&self.path("in-use").join(built_in), &[], Readers::Anyone)
    }

    pub fn is_in_use(&self, built_in: &str) -> bool {
        let noted = fs::metadata(self.path("in-use").join(built_in)).and_then(|it| it.modified());
        noted.is_ok_and(|time| time.elapsed().unwrap_or_default() < IN_USE_FOR)
    }
}
