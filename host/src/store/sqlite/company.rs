//! Whether other proxies serve from the same data folder. Locks tell, since they end with a process.

use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use super::files::open_private;
use crate::sync::lock;

pub struct Company {
    /// Locked by one proxy.
    first: File,
    /// Each of the others has a shared lock on it.
    others: File,
    is_first: Mutex<bool>,
}

impl Company {
    pub fn open(data_dir: &Path) -> std::io::Result<Self> {
        Ok(Self {
            first: open_private(&data_dir.join("first.lock"))?,
            others: open_private(&data_dir.join("others.lock"))?,
            is_first: Mutex::new(false),
        })
    }

    /// A command that only reads or deletes does not join.
    pub fn join(&self) -> std::io::Result<()> {
        self.others.lock_shared()
    }

    pub fn is_alone(&self) -> bool {
        let mut is_first = lock(&self.is_first);
        if !*is_first && self.first.try_lock().is_ok() {
            *is_first = self.others.unlock().is_ok();
        }
        *is_first && self.others.try_lock().is_ok() && self.others.unlock().is_ok()
    }
}
