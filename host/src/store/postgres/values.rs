//! The store's values to and from PostgreSQL's.

use std::borrow::Cow;
use std::error::Error;
use std::fmt::Write as _;

use bytes::BytesMut;
use tokio_postgres::types::{Format, FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::store::sql::Value;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// PostgreSQL's text cannot hold NUL, which a model's name or a label can. JSON holds neither raw.
const ESCAPE: char = '\u{1}';

pub fn escaped(text: &str) -> Cow<'_, str> {
    match memchr::memchr2(0, ESCAPE as u8, text.as_bytes()) {
        Some(_) => text
            .replace(ESCAPE, "\u{1}1")
            .replace('\0', "\u{1}0")
            .into(),
        None => text.into(),
    }
}

fn unescaped(text: &str) -> String {
    match text.contains(ESCAPE) {
        true => text.replace("\u{1}0", "\0").replace("\u{1}1", "\u{1}"),
        false => text.into(),
    }
}

/// A value as text, which the server reads as whatever type the statement needs.
#[derive(Debug)]
pub struct Parameter(Option<String>);

impl From<&Value<'_>> for Parameter {
    fn from(value: &Value) -> Self {
        Self(match value {
            Value::Null => None,
            Value::Integer(number) => Some(number.to_string()),
            Value::Real(number) => Some(number.to_string()),
            Value::Text(text) => Some(escaped(text).into_owned()),
        })
    }
}

impl ToSql for Parameter {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull> {
        let Some(text) = &self.0 else {
            return Ok(IsNull::Yes);
        };
        out.write_str(text)?;
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value<'static> {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Self> {
        Ok(match *kind {
            Type::BOOL => Self::Integer(bool::from_sql(kind, raw)?.into()),
            Type::INT4 => Self::Integer(i32::from_sql(kind, raw)?.into()),
            Type::INT8 => Self::Integer(i64::from_sql(kind, raw)?),
            Type::FLOAT8 => Self::Real(f64::from_sql(kind, raw)?),
            Type::TEXT => Self::Text(unescaped(<&str>::from_sql(kind, raw)?).into()),
            _ => return Err(format!("the store has no values of type {kind}").into()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::{escaped, unescaped};

    #[test]
    fn any_text_comes_back_as_it_was() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..6)
                .map(|_| ['\0', '\u{1}', '0', '1'][random.usize(..4)])
                .collect();
            assert!(!escaped(&text).contains('\0'));
            assert_eq!(unescaped(&escaped(&text)), text);
        }
    }
}
