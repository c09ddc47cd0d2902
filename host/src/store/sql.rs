//! The little that the store asks of a database.

use std::borrow::Cow;

use pleat_engine::Digest;
use pleat_engine::search::Query;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Result, StoreError};

#[derive(Clone, Copy)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

pub trait Connection: Send {
    fn dialect(&self) -> Dialect;

    /// Runs one statement with parameters `?1`, `?2`…. `json_each(?1)` lists a [`Value::json`] array.
    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>>;

    /// Runs `statements` in order, in one round trip.
    fn batch(&mut self, statements: &[Statement]) -> Result<Vec<Vec<Row>>> {
        let run = |statement: &Statement| self.query(statement.sql, &statement.parameters);
        statements.iter().map(run).collect()
    }

    /// As [`Connection::batch`], in a transaction. On a server it locks only the rows that it writes.
    fn write(&mut self, statements: &[Statement]) -> Result<Vec<Vec<Row>>> {
        self.begin()?;
        let rows = self.batch(statements)?;
        self.query("COMMIT", &[])?;
        Ok(rows)
    }

    /// Runs statements that have no parameters.
    fn execute(&mut self, script: &str) -> Result<()>;

    /// Whether the server is known to have hung up.
    fn is_closed(&self) -> bool {
        false
    }

    /// Begins a transaction, once no other that was begun in this way is open in any process.
    fn begin(&mut self) -> Result<()>;

    /// The version of the journal's format, or 0 for an empty database.
    fn format(&mut self) -> Result<i64>;

    /// From now on, the database answers a node of an earlier format with `refusal`.
    fn set_format(&mut self, version: i64, refusal: &str) -> Result<()>;

    /// Makes `passages` searchable in one transaction, but for those whose part has been deleted.
    fn index(&mut self, passages: &[Passage]) -> Result<()>;

    /// Takes `parts`, which have just been deleted, out of the search index.
    fn unindex(&mut self, _parts: &[Digest]) -> Result<()> {
        Ok(())
    }

    /// The best `limit` of the documents in `among`, the best first.
    fn search(&mut self, among: &[i64], query: &Query, limit: usize) -> Result<Vec<i64>>;

    /// Does the upkeep that writes have made due.
    fn tidy(&mut self) -> Result<()> {
        Ok(())
    }

    /// Lets the next write use the space of the log again.
    fn reuse_log(&mut self) -> Result<()> {
        Ok(())
    }

    /// Leaves no old page in a log that pleat owns. No transaction is open.
    fn empty_log(&mut self) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
pub struct Statement<'a> {
    pub sql: &'a str,
    pub parameters: Vec<Value<'a>>,
}

impl<'a> Statement<'a> {
    pub fn new(sql: &'a str, parameters: impl Into<Vec<Value<'a>>>) -> Self {
        let parameters = parameters.into();
        Self { sql, parameters }
    }
}

/// Some of a part's terms, with spaces between them. It becomes a row of `documents`.
pub struct Passage {
    pub part: Digest,
    pub number: u32,
    /// How many passages the part has.
    pub count: u32,
    pub terms: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
}

impl Value<'_> {
    pub fn json(value: &(impl Serialize + ?Sized)) -> Self {
        Self::Text(
            serde_json::to_string(value)
                .expect("stored types have only string keys")
                .into(),
        )
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<Digest> for Value<'_> {
    fn from(digest: Digest) -> Self {
        Self::Text(digest.to_string().into())
    }
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::Integer(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<u32> for Value<'_> {
    fn from(number: u32) -> Self {
        Self::Integer(number.into())
    }
}

impl From<f64> for Value<'_> {
    fn from(number: f64) -> Self {
        Self::Real(number)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub struct Row(pub Vec<Value<'static>>);

impl Row {
    fn unexpected(column: usize) -> StoreError {
        StoreError::Damaged(format!(
            "column {column} of a row holds the wrong kind of value"
        ))
    }

    pub fn is_null(&self, column: usize) -> bool {
        self.0[column] == Value::Null
    }

    pub fn integer(&self, column: usize) -> Result<i64> {
        match self.0[column] {
            Value::Integer(number) => Ok(number),
            _ => Err(Self::unexpected(column)),
        }
    }

    pub fn real(&self, column: usize) -> Result<f64> {
        match self.0[column] {
            Value::Real(number) => Ok(number),
            _ => Err(Self::unexpected(column)),
        }
    }

    pub fn text(&self, column: usize) -> Result<&str> {
        match &self.0[column] {
            Value::Text(text) => Ok(text),
            _ => Err(Self::unexpected(column)),
        }
    }

    pub fn digest(&self, column: usize) -> Result<Digest> {
        self.text(column)?
            .parse()
            .map_err(|_| Self::unexpected(column))
    }

    /// The parser's own message is left out, since it can quote the conversation.
    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(self.text(column)?).map_err(|_| Self::unexpected(column))
    }

    pub fn optional<'a, T>(
        &'a self,
        column: usize,
        read: fn(&'a Self, usize) -> Result<T>,
    ) -> Result<Option<T>> {
        (!self.is_null(column))
            .then(|| read(self, column))
            .transpose()
    }
}

/// The first column of each row.
pub fn digests(rows: &[Row]) -> Result<Vec<Digest>> {
    rows.iter().map(|row| row.digest(0)).collect()
}
