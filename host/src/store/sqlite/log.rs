//! The write-ahead log: keeping it short without holding up turns.

use std::time::{Duration, Instant};

use rusqlite::ErrorCode;

use super::{LOCK_WAIT, wait_for_locks};
use crate::store::sql::Connection;
use crate::store::{Result, StoreError};

/// From this length on, the log is copied into the journal.
const LONG_PAGES: i64 = 1000;
/// The log begins anew only when all of it has been copied, which two busy writers never allow. From
/// this length on, they are made to wait.
const OVERLONG_PAGES: i64 = 5000;
/// For how long a reader may keep writers waiting behind a checkpoint.
const BRIEF_WAIT: Duration = Duration::from_millis(50);

/// Sets up an empty file.
pub fn start(connection: &rusqlite::Connection) -> rusqlite::Result<()> {
    let deadline = Instant::now() + LOCK_WAIT;
    loop {
        // SQLite does not wait for the lock that this takes, and another process may be looking.
        match connection.execute_batch("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && Instant::now() < deadline =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
}

pub fn tidy(connection: &mut rusqlite::Connection) -> Result<()> {
    let pages = connection.query("PRAGMA wal_checkpoint(NOOP)", &[])?[0].integer(1)?;
    if pages >= LONG_PAGES && copy(connection)? && pages >= OVERLONG_PAGES {
        cut(connection)?;
    }
    Ok(())
}

pub fn empty(connection: &mut rusqlite::Connection) -> Result<()> {
    let deadline = Instant::now() + LOCK_WAIT;
    while !(copy(connection)? && cut(connection)?) {
        if Instant::now() > deadline {
            let cause = "another process keeps its log in use, which may still hold deleted text";
            return Err(StoreError::Unavailable(cause.into()));
        }
        std::thread::sleep(BRIEF_WAIT);
    }
    Ok(())
}

/// Holds up nobody. False if another checkpoint, or a reader that is far behind, is in the way.
pub fn copy(connection: &mut dyn Connection) -> Result<bool> {
    let row = (connection.query("PRAGMA wal_checkpoint(PASSIVE)", &[])?).remove(0);
    Ok(row.integer(0)? == 0 && row.integer(1)? - row.integer(2)? < LONG_PAGES)
}

/// Holds up writers while it copies the rest. False if somebody stayed in the way.
fn cut(connection: &mut rusqlite::Connection) -> Result<bool> {
    wait_for_locks(connection, BRIEF_WAIT)?;
    let rows = connection.query("PRAGMA wal_checkpoint(TRUNCATE)", &[]);
    wait_for_locks(connection, LOCK_WAIT)?;
    Ok(rows?[0].integer(0)? == 0)
}
