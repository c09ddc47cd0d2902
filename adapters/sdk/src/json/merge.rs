//! Puts an object together from the deltas of a stream, keeping members that nobody knows.

use super::string::quote;
use super::{Json, array};

/// Members stay in the order of their first appearance.
#[derive(Default, Clone)]
pub struct Merged(Vec<(String, Value)>);

#[derive(Clone)]
enum Value {
    Json(String),
    /// Still escaped, so a surrogate pair may span two deltas.
    Text(String),
    List(Vec<String>),
}

impl Merged {
    pub fn of(object: Json) -> Self {
        let mut merged = Self::default();
        merged.update(object);
        merged
    }

    fn slot(&mut self, key: &str) -> &mut Value {
        let position = self
            .0
            .iter()
            .position(|(name, _)| name == key)
            .unwrap_or_else(|| {
                self.0
                    .push((key.to_owned(), Value::Json("null".to_owned())));
                self.0.len() - 1
            });
        &mut self.0[position].1
    }

    /// Sets each member of `object`.
    pub fn update(&mut self, object: Json) {
        object
            .members()
            .for_each(|(key, value)| self.set(&key.str(), value));
    }

    /// Replaces the member, except that null never replaces a value.
    pub fn set(&mut self, key: &str, value: Json) {
        if !value.exists() {
            return;
        }
        let slot = self.slot(key);
        if value.is_string() {
            *slot = Value::Text(value.escaped().to_owned());
        } else if value.is_array() {
            *slot = Value::List(value.items().map(|item| item.raw().to_owned()).collect());
        } else if value.is_set() {
            *slot = Value::Json(value.raw().to_owned());
        }
    }

    pub fn set_json(&mut self, key: &str, json: impl Into<String>) {
        *self.slot(key) = Value::Json(json.into());
    }

    pub fn set_text(&mut self, key: &str, text: &str) {
        let mut escaped = String::new();
        super::string::escape(text, &mut escaped);
        *self.slot(key) = Value::Text(escaped);
    }

    /// Lengthens a string by a string and an array by an array. Otherwise sets the member.
    pub fn append(&mut self, key: &str, value: Json) {
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some((_, Value::Text(text))) if value.is_string() => text.push_str(value.escaped()),
            Some((_, Value::List(list))) if value.is_array() => {
                list.extend(value.items().map(|item| item.raw().to_owned()))
            }
            _ => self.set(key, value),
        }
    }

    /// Adds one element to the array called `key`.
    pub fn push(&mut self, key: &str, json: &str) {
        match self.slot(key) {
            Value::List(list) => list.push(json.to_owned()),
            other => *other = Value::List(vec![json.to_owned()]),
        }
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| name != key);
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(name, _)| name == key)
    }

    /// Whether the member is a string that is not empty.
    pub fn has_text(&self, key: &str) -> bool {
        self.0.iter().any(|(name, value)| {
            name == key && matches!(value, Value::Text(text) if !text.is_empty())
        })
    }

    /// The text of a string member. Empty for anything else.
    pub fn text(&self, key: &str) -> String {
        match self.0.iter().find(|(name, _)| name == key) {
            Some((_, Value::Text(text))) => super::string::unescape(text),
            _ => String::new(),
        }
    }

    pub fn json(&self) -> String {
        let member = |(key, value): &(String, Value)| match value {
            Value::Json(json) => format!("{}:{json}", quote(key)),
            Value::Text(text) => format!("{}:\"{text}\"", quote(key)),
            Value::List(list) => format!("{}:{}", quote(key), array(list)),
        };
        format!(
            "{{{}}}",
            self.0.iter().map(member).collect::<Vec<_>>().join(",")
        )
    }
}
