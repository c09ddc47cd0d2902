//! The store in one SQLite file, which several processes can share.

mod company;
mod deletion_counter;
mod files;
mod log;
mod reserve;
mod search;

use std::path::Path;
use std::time::{Duration, Instant};

use pleat_engine::Digest;
use pleat_engine::search::Query;
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql};

pub use files::Files;
pub use search::{next_unscrubbed, scrub_index};

use super::sql::{Connection, Dialect, Passage, Row, Value};
use super::{Result, StoreError};

/// Each keeps a cache of pages, and a new one costs little.
pub const IDLE_CONNECTIONS: usize = 4;
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// SQLite's own waits grow to 100 ms, and would miss the pauses that long work leaves.
pub const LOCK_POLL: Duration = Duration::from_micros(500);

/// A commit survives the end of the process; after a power cut the last few may be gone, whole. Left to
/// SQLite, a checkpoint would hold up the commit that a reply waits for.
const SESSION: &str = "
    PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 8000000; PRAGMA cache_spill = 1500";

pub fn connect(path: &Path) -> Result<rusqlite::Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = rusqlite::Connection::open_with_flags(path, flags)?;
    wait_for_locks(&mut connection, LOCK_WAIT)?;
    // A connection is closed when it fails, and must not then copy the log into a damaged file.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch(SESSION)?;
    connection.set_prepared_statement_cache_capacity(48);
    Ok(connection)
}

fn wait_for_locks(connection: &mut rusqlite::Connection, patience: Duration) -> Result<()> {
    let mut since = Instant::now();
    let wait = move |earlier_tries| {
        if earlier_tries == 0 {
            since = Instant::now();
        }
        std::thread::sleep(LOCK_POLL);
        since.elapsed() < patience
    };
    Ok(connection.busy_handler(Some(wait))?)
}

pub fn read_row(row: &rusqlite::Row) -> rusqlite::Result<Row> {
    let value = |value: ValueRef| match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(text) | ValueRef::Blob(text) => {
            // Several times faster than the lossy reading, which only damage needs.
            let sound = String::from_utf8(text.to_vec());
            Value::Text(
                sound
                    .unwrap_or_else(|_| String::from_utf8_lossy(text).into())
                    .into(),
            )
        }
    };
    let values = (0..row.as_ref().column_count()).map(|column| row.get_ref(column).map(value));
    values.collect::<rusqlite::Result<_>>().map(Row)
}

impl Connection for rusqlite::Connection {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        let mut statement = self.prepare_cached(sql)?;
        let rows = statement.query_map(rusqlite::params_from_iter(parameters), read_row)?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn begin(&mut self) -> Result<()> {
        self.query("BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn execute(&mut self, script: &str) -> Result<()> {
        Ok(self.execute_batch(script)?)
    }

    fn format(&mut self) -> Result<i64> {
        // One statement, since another process may be making the schema right now.
        let sql =
            "SELECT user_version, EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_user_version";
        let row = self.query(sql, &[])?.remove(0);
        match (row.integer(0)?, row.integer(1)?) {
            (0, 0) => Ok(0),
            (..=0, _) => Err(StoreError::Damaged("it has no format version".into())),
            (version, _) => Ok(version),
        }
    }

    fn set_format(&mut self, version: i64, refusal: &str) -> Result<()> {
        Ok(self.execute_batch(&format!(
            "PRAGMA user_version = {version};
             DROP TRIGGER IF EXISTS refuse_older_formats;
             CREATE TRIGGER refuse_older_formats BEFORE INSERT ON nodes WHEN NEW.format < {version}
             BEGIN SELECT RAISE (ROLLBACK, '{refusal}'); END"
        ))?)
    }

    fn index(&mut self, passages: &[Passage]) -> Result<()> {
        search::index(self, passages)
    }

    fn unindex(&mut self, parts: &[Digest]) -> Result<()> {
        search::unindex(self, parts)
    }

    fn search(&mut self, among: &[i64], query: &Query, limit: usize) -> Result<Vec<i64>> {
        search::search(self, among, query, limit)
    }

    fn tidy(&mut self) -> Result<()> {
        log::tidy(self)
    }

    fn reuse_log(&mut self) -> Result<()> {
        log::copy(self).map(drop)
    }

    fn empty_log(&mut self) -> Result<()> {
        log::empty(self)
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
        };
        value.to_sql(assign)
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::SystemIoFailure) => {
                Self::Unavailable(format!("{error}; the disk may be full"))
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
