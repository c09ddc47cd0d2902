//! The little that the store asks of a database.

use std::borrow::Cow;

use pleat_engine::Digest;
use pleat_engine::search::Query;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Result, StoreError};

pub trait Connection: Send {
    /// Runs one statement with parameters `?1`, `?2`…. `json_each(?1)` lists a [`Value::json`] array.
    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>>;

    /// Whether the server is known to have hung up.
    fn is_closed(&self) -> bool {
        false
    }

    /// Begins a transaction that will write, once no other is open in any process.
    fn begin(&mut self) -> Result<()>;

    /// Makes the row `document` of `documents` searchable by `terms`, which have spaces between them.
    fn index(&mut self, document: i64, terms: &str) -> Result<()>;

    /// Takes the row `document`, which has been deleted from `documents`, out of the search index.
    fn unindex(&mut self, document: i64) -> Result<()>;

    /// Does the upkeep that writes have made due.
    fn tidy(&mut self) -> Result<()> {
        Ok(())
    }

    /// Clears deleted rows out of the files that pleat owns. No transaction is open.
    fn scrub(&mut self) -> Result<()>;

    /// The best `limit` of the documents in `among`, the best first.
    fn search(&mut self, among: &[i64], query: &Query, limit: usize) -> Result<Vec<i64>>;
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
