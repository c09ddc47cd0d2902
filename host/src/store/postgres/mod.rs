//! The store in PostgreSQL, which any number of replicas can share.
//!
//! A turn's statements are pipelined, and lock only the rows that they write. Deletions and migrations
//! take turns under one lock, which no turn asks for.

mod pipeline;
mod search;
mod server;
mod values;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use futures_util::TryStreamExt as _;
use pleat_engine::search::Query;
use tokio::task::AbortHandle;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

pub use server::Server;
pub use values::escaped;

use super::migration::{self, FORMAT_VERSION, readable_format};
use super::sql::{Connection, Dialect, Passage, Row, Statement, Value};
use super::{Result, StoreError};
use pipeline::wait_for_all;
use values::Parameter;

/// The time-outs free the locks of a replica that has frozen. Every query has an index, and a plan that
/// was made while the tables were empty must use it too. Each statement of a transaction must see what
/// others have committed before it.
const SESSION: &str = "
    SET statement_timeout = '20s'; SET idle_in_transaction_session_timeout = '10s';
    SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan; SET jit = off;
    SET default_transaction_isolation = 'read committed'";
/// For a server that has gone silent, and so enforces no time-out of its own.
const LONGEST_SILENCE: Duration = Duration::from_secs(25);
/// The lock's number spells "pleat". Under format 1 every writer takes it, so a migration waits for those.
const BEGIN: &str = "BEGIN; SELECT pg_advisory_xact_lock(482854920564)";

pub struct Postgres {
    client: Arc<Client>,
    driver: AbortHandle,
    statements: HashMap<String, tokio_postgres::Statement>,
    patience: Duration,
}

/// Makes or upgrades the schema.
pub fn prepare(server: &Arc<Server>) -> anyhow::Result<()> {
    let mut connection = connect(server)?;
    let encoding = connection.query("SELECT current_setting('server_encoding')", &[])?;
    ensure!(
        encoding[0].text(0)? == "UTF8",
        "the database's encoding must be UTF8"
    );
    // Another replica's migration may have the tables locked.
    connection.lift_time_limits()?;
    let format = readable_format(&mut connection)?;
    if format < FORMAT_VERSION {
        // It reads whole tables.
        connection.execute("RESET enable_seqscan; RESET plan_cache_mode")?;
        migration::reporting(format, |it| migration::migrate(&mut connection, it))?;
    }
    Ok(())
}

pub fn connect(server: &Arc<Server>) -> Result<Postgres> {
    let server = server.clone();
    let connecting = async move { server.connect().await };
    let (client, driver) = wait_for_all(vec![connecting], LONGEST_SILENCE)?.remove(0);
    let mut connection = Postgres {
        client: Arc::new(client),
        driver,
        statements: HashMap::new(),
        patience: LONGEST_SILENCE,
    };
    connection.execute(SESSION)?;
    Ok(connection)
}

pub fn size_bytes(connection: &mut dyn Connection) -> Result<u64> {
    let sql = "SELECT sum(pg_total_relation_size(name))::bigint
               FROM unnest('{nodes, anchors, parts, uses, conversations, documents, terms}'::regclass[]) name";
    Ok(connection.query(sql, &[])?[0].integer(0)? as u64)
}

/// `sql` in PostgreSQL's words. A list becomes an array, which no plan can turn into a join.
fn translated(sql: &str) -> String {
    let mut stretches = sql.split("IN (SELECT value FROM json_each(");
    let mut own = stretches.next().unwrap_or_default().to_owned();
    for stretch in stretches {
        own += "= ANY (ARRAY (SELECT value FROM json_each(";
        own += &stretch.replacen(')', "))", 1);
    }
    own.replace('?', "$")
        .replace("json_each(", "json_array_elements_text(")
}

impl Postgres {
    /// For work that takes as long as it takes.
    pub fn lift_time_limits(&mut self) -> Result<()> {
        self.execute(
            "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = '5min'",
        )?;
        self.patience = Duration::MAX;
        Ok(())
    }

    /// Prepares those of `statements` that this connection has not run before.
    fn learn(&mut self, statements: &[(&str, &[Value])]) -> Result<()> {
        let texts = statements.iter().map(|&(sql, _)| sql);
        let new: BTreeSet<&str> =
            (texts.filter(|&sql| !self.statements.contains_key(sql))).collect();
        if !new.is_empty() {
            let requests = new.iter().map(|sql| {
                let (client, sql) = (self.client.clone(), translated(sql));
                async move { client.prepare(&sql).await }
            });
            let prepared = wait_for_all(requests.collect(), self.patience)?;
            (self.statements).extend(new.into_iter().map(Into::into).zip(prepared));
        }
        Ok(())
    }

    fn run(&mut self, statements: &[(&str, &[Value])]) -> Result<Vec<Vec<Row>>> {
        self.learn(statements)?;
        let requests = statements.iter().map(|&(sql, parameters)| {
            let (client, statement) = (self.client.clone(), self.statements[sql].clone());
            let parameters: Vec<Parameter> = parameters.iter().map(Into::into).collect();
            async move {
                let rows = client.query_raw(&statement, parameters).await?;
                rows.try_collect::<Vec<_>>().await
            }
        });
        let read = |row: tokio_postgres::Row| {
            let values = (0..row.len()).map(|column| Ok(row.try_get(column)?));
            values.collect::<Result<_>>().map(Row)
        };
        let results = wait_for_all(requests.collect(), self.patience)?.into_iter();
        (results.map(|rows| rows.into_iter().map(read).collect())).collect()
    }
}

fn borrowed<'a>(statement: &'a Statement) -> (&'a str, &'a [Value<'a>]) {
    (statement.sql, &statement.parameters)
}

impl Connection for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        Ok(self.run(&[(sql, parameters)])?.remove(0))
    }

    fn batch(&mut self, statements: &[Statement]) -> Result<Vec<Vec<Row>>> {
        self.run(&Vec::from_iter(statements.iter().map(borrowed)))
    }

    /// After an error the server skips all that follows, and takes the commit for a rollback.
    fn write(&mut self, statements: &[Statement]) -> Result<Vec<Vec<Row>>> {
        let mut all = vec![("BEGIN", &[][..])];
        all.extend(statements.iter().map(borrowed));
        all.push(("COMMIT", &[]));
        Ok(self.run(&all)?.drain(1..=statements.len()).collect())
    }

    fn execute(&mut self, script: &str) -> Result<()> {
        let (client, script) = (self.client.clone(), script.to_owned());
        let request = async move { client.batch_execute(&script).await };
        wait_for_all(vec![request], self.patience).map(drop)
    }

    fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    fn begin(&mut self) -> Result<()> {
        self.execute(BEGIN)
    }

    fn format(&mut self) -> Result<i64> {
        const VERSION: &str = "SELECT max(version) FROM journal_format";
        // Unlike `to_regclass`, this sees a table that was made while the transaction waited for its lock.
        let exists = "SELECT 1 FROM pg_tables WHERE tablename = 'journal_format' AND schemaname = ANY (current_schemas(false))";
        if !self.statements.contains_key(VERSION) && self.query(exists, &[])?.is_empty() {
            return Ok(0);
        }
        self.query(VERSION, &[])?[0].integer(0)
    }

    fn set_format(&mut self, version: i64, refusal: &str) -> Result<()> {
        self.execute(&format!(
            "DELETE FROM journal_format; INSERT INTO journal_format (version) VALUES ({version});
             DROP TRIGGER IF EXISTS refuse_older_formats ON nodes;
             CREATE TRIGGER refuse_older_formats BEFORE INSERT ON nodes FOR EACH ROW
             WHEN (NEW.format < {version}) EXECUTE FUNCTION refuse('{refusal}')"
        ))
    }

    fn index(&mut self, passages: &[Passage]) -> Result<()> {
        search::index(self, passages)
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
            SqlState::FOREIGN_KEY_VIOLATION | SqlState::T_R_DEADLOCK_DETECTED => Self::Crossed,
            _ => Self::Unavailable(reported.message().into()),
        }
    }
}
