//! The store in one SQLite file, which several processes can share.

use std::fs::{DirBuilder, OpenOptions};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use pleat_engine::search::Query;
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, TransactionBehavior};

use super::deletion_counter::DeletionCounter;
use super::sql::{Connection, Row, Value};
use super::{FORMAT_VERSION, Result, StoreError};

const FILE_NAME: &str = "journal.sqlite";
const DELETIONS_FILE_NAME: &str = "deletions";
/// Each keeps a cache of pages, and a new one costs little.
pub const IDLE_CONNECTIONS: usize = 4;
const LOCK_WAIT: Duration = Duration::from_secs(5);

/// The index holds no text of its own, and `documents` gives each part the small number it needs.
const SEARCH_SCHEMA: &str = "
    CREATE TABLE documents (id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE);
    CREATE VIRTUAL TABLE terms USING fts5(text, content='', contentless_delete=1, tokenize='porter unicode61');
";

/// Makes the folder, the file and the schema where they are missing, private to the user.
pub fn prepare(data_dir: &Path) -> anyhow::Result<(PathBuf, DeletionCounter)> {
    let path = data_dir.join(FILE_NAME);
    let (mut folder, mut file) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        // SQLite gives its side files the same mode.
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    let mut prepare = || -> anyhow::Result<_> {
        folder.recursive(true).create(data_dir)?;
        refuse_orphaned_log(&path)?;
        file.create(true).append(true).open(&path)?;
        create_schema(&mut connect(&path)?)?;
        Ok(DeletionCounter(
            file.open(data_dir.join(DELETIONS_FILE_NAME))?,
        ))
    };
    let deletions = prepare().with_context(|| format!("cannot open {}", path.display()))?;
    Ok((path, deletions))
}

/// SQLite deletes the log of an empty file, and the log may be all that is left of the journal.
fn refuse_orphaned_log(path: &Path) -> Result<()> {
    let has_content = |path: &Path| path.metadata().is_ok_and(|file| file.len() > 0);
    if has_content(&path.with_extension("sqlite-wal")) && !has_content(path) {
        let finding = "the file is empty or gone, but its -wal file is still there";
        return Err(StoreError::Damaged(finding.into()));
    }
    Ok(())
}

pub fn connect(path: &Path) -> Result<rusqlite::Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = rusqlite::Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(LOCK_WAIT)?;
    // A connection is closed when it fails, and must not then copy the log into a damaged file.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // A commit survives the end of the process. After a power cut the last few may be gone, whole.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")?;
    // Left to SQLite, a checkpoint would hold up the commit that a reply waits for.
    connection.pragma_update(None, "wal_autocheckpoint", 0)?;
    // A long new history would otherwise be written out and read back several times before its commit.
    connection.pragma_update(None, "cache_spill", 4000)?;
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

fn create_schema(connection: &mut rusqlite::Connection) -> Result<()> {
    // One statement, since another process may be making the schema right now.
    let look = |connection: &rusqlite::Connection| {
        let sql =
            "SELECT user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version";
        connection.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
    };
    const BLANK: (i64, i64) = (0, 0);
    if look(connection)? == BLANK {
        switch_to_log(connection)?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if look(&transaction)? == BLANK {
            transaction.execute_batch(include_str!("schema.sql"))?;
            transaction.execute_batch(SEARCH_SCHEMA)?;
            transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
        }
        transaction.commit()?;
    }
    match look(connection)?.0 {
        FORMAT_VERSION => Ok(()),
        ..FORMAT_VERSION => Err(StoreError::Damaged("it has no format version".into())),
        newer => Err(StoreError::TooNew(newer)),
    }
}

/// SQLite does not wait for the lock that this takes, so two first starts would collide.
fn switch_to_log(connection: &rusqlite::Connection) -> rusqlite::Result<()> {
    let deadline = std::time::Instant::now() + LOCK_WAIT;
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && std::time::Instant::now() < deadline =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
}

impl Connection for rusqlite::Connection {
    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        let mut statement = self.prepare_cached(sql)?;
        let columns = statement.column_count();
        let value = |value: ValueRef| match value {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => Value::Integer(number),
            ValueRef::Real(number) => Value::Real(number),
            ValueRef::Text(text) | ValueRef::Blob(text) => {
                Value::Text(String::from_utf8_lossy(text).into_owned().into())
            }
        };
        let read = |row: &rusqlite::Row| {
            (0..columns)
                .map(|column| row.get_ref(column).map(value))
                .collect::<rusqlite::Result<_>>()
                .map(Row)
        };
        Ok(statement
            .query_map(rusqlite::params_from_iter(parameters), read)?
            .collect::<rusqlite::Result<_>>()?)
    }

    fn begin(&mut self) -> Result<()> {
        self.query("BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn index(&mut self, document: i64, terms: &str) -> Result<()> {
        self.query(
            "INSERT INTO terms (rowid, text) VALUES (?1, ?2)",
            &[Value::Integer(document), terms.into()],
        )
        .map(drop)
    }

    fn unindex(&mut self, document: i64) -> Result<()> {
        self.query(
            "DELETE FROM terms WHERE rowid = ?1",
            &[Value::Integer(document)],
        )
        .map(drop)
    }

    fn tidy(&mut self) -> Result<()> {
        const MOST_LOG_PAGES: i64 = 1000;
        if self.query("PRAGMA wal_checkpoint(NOOP)", &[])?[0].integer(1)? >= MOST_LOG_PAGES {
            self.query("PRAGMA wal_checkpoint(PASSIVE)", &[])?;
        }
        Ok(())
    }

    /// `secure_delete` zeroes what is freed. But the index frees terms only when it is merged, and
    /// the log holds old pages until it is cut.
    fn scrub(&mut self) -> Result<()> {
        self.query("INSERT INTO terms (terms) VALUES ('optimize')", &[])?;
        // SQLite waits for readers and writers here, but not for another checkpoint.
        let deadline = std::time::Instant::now() + LOCK_WAIT;
        while self.query("PRAGMA wal_checkpoint(TRUNCATE)", &[])?[0].integer(0)? != 0 {
            if std::time::Instant::now() > deadline {
                return Err(StoreError::Unavailable(
                    "another process keeps its log in use".into(),
                ));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    fn search(&mut self, among: &[i64], query: &Query, limit: usize) -> Result<Vec<i64>> {
        let phrases = query.phrases.iter().map(|phrase| {
            format!(
                "\"{}\"{}",
                phrase.terms.join(" "),
                if phrase.is_prefix { "*" } else { "" }
            )
        });
        let expression =
            phrases
                .collect::<Vec<_>>()
                .join(if query.needs_all { " AND " } else { " OR " });
        // The `+` keeps SQLite from running the match once for each listed row.
        let sql = "SELECT rowid FROM terms WHERE terms MATCH ?1 AND +rowid IN (SELECT value FROM json_each(?2))
                   ORDER BY bm25(terms), rowid DESC LIMIT ?3";
        let rows = self.query(
            sql,
            &[
                expression.as_str().into(),
                Value::json(among),
                (limit as u64).into(),
            ],
        )?;
        rows.iter().map(|row| row.integer(0)).collect()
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
