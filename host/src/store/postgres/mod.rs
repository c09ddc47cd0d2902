//! The store in PostgreSQL, which any number of replicas can share.
//!
//! Writers take turns under one lock, as in SQLite, so the logic above needs no locking of its own.

mod search;
mod server;
mod values;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use anyhow::ensure;
use futures_util::TryStreamExt as _;
use pleat_engine::search::Query;
use tokio::runtime::Runtime;
use tokio::task::AbortHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Statement};

pub use server::Server;

use super::sql::{Connection, Row, Value};
use super::{FORMAT_VERSION, Result, StoreError};
use values::Parameter;

/// The time-outs free the write lock from a replica that has frozen. Every query has an index, and a
/// plan that was made while the tables were empty must use it too.
const SESSION: &str =
    "SET statement_timeout = '20s'; SET idle_in_transaction_session_timeout = '10s';
                       SET enable_seqscan = off; SET jit = off";
/// For a server that has gone silent, and so enforces no time-out of its own.
const LONGEST_SILENCE: Duration = Duration::from_secs(25);
/// The lock's number spells "pleat". Each later statement must see what the lock's last holder wrote.
const BEGIN: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(482854920564)";

/// Connections live on a thread of their own: any thread may wait for one or drop it, and an idle one
/// notices when the server hangs up.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime
        .worker_threads(1)
        .thread_name("postgres")
        .enable_all()
        .build()
});

pub struct Postgres {
    client: Arc<Client>,
    driver: AbortHandle,
    statements: HashMap<String, Statement>,
}

/// Makes the schema if it is missing.
pub fn prepare(server: &Arc<Server>) -> anyhow::Result<()> {
    let mut connection = connect(server)?;
    // Another replica may be starting too.
    connection.begin()?;
    let sql = "SELECT current_setting('server_encoding'), to_regclass('journal_format') IS NULL";
    let found = connection.query(sql, &[])?.remove(0);
    ensure!(
        found.text(0)? == "UTF8",
        "the database's encoding must be UTF8"
    );
    if found.integer(1)? == 1 {
        connection.execute(concat!(
            include_str!("../schema.sql"),
            include_str!("schema.sql")
        ))?;
        connection.query(
            "INSERT INTO journal_format VALUES (?1)",
            &[Value::Integer(FORMAT_VERSION)],
        )?;
    }
    let version =
        connection.query("SELECT max(version) FROM journal_format", &[])?[0].integer(0)?;
    ensure!(version <= FORMAT_VERSION, StoreError::TooNew(version));
    Ok(connection.execute("COMMIT")?)
}

pub fn connect(server: &Arc<Server>) -> Result<Postgres> {
    let server = server.clone();
    let (client, driver) = wait(async move { server.connect().await })?;
    let connection = Postgres {
        client: Arc::new(client),
        driver,
        statements: HashMap::new(),
    };
    connection.execute(SESSION)?;
    Ok(connection)
}

fn wait<T: Send + 'static>(
    work: impl Future<Output = std::result::Result<T, tokio_postgres::Error>> + Send + 'static,
) -> Result<T> {
    let runtime = RUNTIME.as_ref();
    let runtime = runtime.map_err(|error| StoreError::Unavailable(error.to_string()))?;
    let (done, result) = mpsc::sync_channel(1);
    let task = runtime.spawn(async move { drop(done.send(work.await)) });
    Ok(result.recv_timeout(LONGEST_SILENCE).map_err(|_| {
        task.abort();
        StoreError::Unavailable("the database does not answer".into())
    })??)
}

impl Postgres {
    fn execute(&self, statements: &'static str) -> Result<()> {
        let client = self.client.clone();
        wait(async move { client.batch_execute(statements).await })
    }

    fn statement(&mut self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let own_words = sql
            .replace('?', "$")
            .replace("json_each(", "json_array_elements_text(");
        let client = self.client.clone();
        let statement = wait(async move { client.prepare(&own_words).await })?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

impl Connection for Postgres {
    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        let (client, statement) = (self.client.clone(), self.statement(sql)?);
        let parameters: Vec<Parameter> = parameters.iter().map(Into::into).collect();
        let rows: Vec<tokio_postgres::Row> = wait(async move {
            client
                .query_raw(&statement, parameters)
                .await?
                .try_collect()
                .await
        })?;
        let read = |row: &tokio_postgres::Row| {
            let values = (0..row.len()).map(|column| Ok(row.try_get(column)?));
            values.collect::<Result<_>>().map(Row)
        };
        rows.iter().map(read).collect()
    }

    fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    fn begin(&mut self) -> Result<()> {
        self.execute(BEGIN)
    }

    fn index(&mut self, document: i64, terms: &str) -> Result<()> {
        search::index(self, document, terms)
    }

    /// The document's terms went with its row, by cascade.
    fn unindex(&mut self, _document: i64) -> Result<()> {
        Ok(())
    }

    /// The server's files, log and backups are its operator's to vacuum and expire.
    fn scrub(&mut self) -> Result<()> {
        Ok(())
    }

    fn search(&mut self, among: &[i64], query: &Query, limit: usize) -> Result<Vec<i64>> {
        search::search(self, among, query, limit)
    }
}

impl Drop for Postgres {
    /// Left to itself, the driver would wait for a silent server for ever.
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl From<tokio_postgres::Error> for StoreError {
    /// A server's error goes without its detail, which can quote a row.
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(reported) = error.as_db_error() else {
            return Self::Unavailable(format!("{:#}", anyhow::Error::from(error)));
        };
        match *reported.code() {
            SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED => {
                Self::Damaged(reported.message().into())
            }
            _ => Self::Unavailable(reported.message().into()),
        }
    }
}
