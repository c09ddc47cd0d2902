//! JSON that stays where it is. A [`Document`] checks a text once and notes where each value
//! stands, a [`Json`] reads one of them, and a [`Splice`] edits some and copies the rest.
//!
//! ```
//! use pleat_adapter_sdk::json::{Document, Splice};
//!
//! let document = Document::parse(r#"{"seed": 18446744073709551616, "tools": ["a"]}"#).unwrap();
//! let body = document.root();
//! let mut splice = Splice::new(body);
//! splice.push(body.get("tools"), r#""b""#);
//! assert_eq!(splice.text(), r#"{"seed": 18446744073709551616, "tools": ["a","b"]}"#);
//! ```

mod document;
mod merge;
mod splice;
mod string;
mod value;

use std::borrow::Cow;

pub use document::{Document, Error, MAX_DEPTH, Problem};
pub use merge::Merged;
pub use splice::Splice;
pub use string::{quote, without_lone_surrogates};
pub use value::Json;

/// An array of values that are JSON already.
pub fn array<S: std::borrow::Borrow<str>>(values: &[S]) -> String {
    format!("[{}]", values.join(","))
}

/// A call's arguments in a form that every server parses. What is not JSON is wrapped, so that the
/// model still sees what it wrote.
pub fn valid_arguments(text: &str) -> Cow<'_, str> {
    if text.trim().is_empty() {
        "{}".into()
    } else if Document::parse(text).is_ok() {
        without_lone_surrogates(text)
    } else {
        invalid_arguments(text).into()
    }
}

/// An object that stands for arguments which no server would take back.
pub fn invalid_arguments(text: &str) -> String {
    format!(r#"{{"INVALID_JSON":{}}}"#, quote(text))
}
