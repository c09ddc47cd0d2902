//! OpenCode installs a package in the background, and leaves its lock if it ends before that is done.
//! With any plugin, the next OpenCode waits a minute for the lock to go stale.

use std::fs;
use std::path::Path;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::Deserialize;

use crate::launcher::route::Site;

#[derive(Deserialize)]
struct Owner {
    pid: u32,
    hostname: String,
}

/// A lock that cannot be removed only makes the agent wait.
pub fn clear_abandoned(site: &Site) {
    let state = site.environment.home("XDG_STATE_HOME", ".local/state");
    let entries = state.join("opencode/locks").read_dir().into_iter();
    for lock in entries.flatten().flatten().map(|entry| entry.path()) {
        // As OpenCode does it: only the maker of this folder may break the lock, after a second look.
        let breaker = lock.with_added_extension("breaker");
        if is_abandoned(&lock) && fs::create_dir(&breaker).is_ok() {
            if is_abandoned(&lock) {
                let _ = fs::remove_dir_all(&lock);
            }
            let _ = fs::remove_dir(breaker);
        }
    }
}

fn is_abandoned(lock: &Path) -> bool {
    let json = fs::read(lock.join("meta.json")).unwrap_or_default();
    serde_json::from_slice(&json).is_ok_and(|owner: Owner| {
        let pid = owner.pid.try_into().ok().and_then(Pid::from_raw);
        whoami::hostname().is_ok_and(|here| here == owner.hostname)
            && pid.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
    })
}
