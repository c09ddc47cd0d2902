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

pub use document::{Document, Error, MAX_DEPTH, Problem};
pub use merge::Merged;
pub use splice::Splice;
pub use string::quote;
pub use value::Json;

/// An array of values that are JSON already.
pub fn array<S: std::borrow::Borrow<str>>(values: &[S]) -> String {
    format!("[{}]", values.join(","))
}
