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
        if self.first.try_lock().is_err() {
            return self.others.lock_shared();
        }
        *lock(&self.is_first) = true;
        Ok(())
    }

    /// For a process that has not joined.
    pub fn has_proxy(&self) -> bool {
        let has_proxy = self.first.try_lock().is_err();
        let _not_held = self.first.unlock();
        has_proxy
    }

    pub fn is_alone(&self) -> bool {
        let mut is_first = lock(&self.is_first);
        let was_first = *is_first;
        *is_first = was_first || self.first.try_lock().is_ok();
        // One that takes the first's place gives up its shared lock, and is alone from its next turn on.
        let is_alone = was_first && self.others.try_lock().is_ok();
        if is_alone || *is_first != was_first {
            // Wine reports an error though it has unlocked.
            let _ = self.others.unlock();
        }
        is_alone
    }
}
