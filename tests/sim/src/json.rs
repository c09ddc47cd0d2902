//! JSON helpers: terse field access, a parser that refuses duplicate keys, and a canonical hash.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};

/// Field access in which a missing or mistyped field reads as empty.
pub(crate) trait Fields {
    fn text(&self, key: &str) -> &str;
    fn list(&self, key: &str) -> &[Value];
    fn count(&self, key: &str) -> u64;
    fn has(&self, key: &str) -> bool;
    fn remove(&mut self, key: &str);
    /// Appends to a string field, which need not exist yet.
    fn append(&mut self, key: &str, more: &str);
    /// Appends to an array field, which need not exist yet.
    fn push(&mut self, key: &str, value: Value);
    fn kind(&self) -> &str {
        self.text("type")
    }
    fn role(&self) -> &str {
        self.text("role")
    }
}

impl Fields for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }
    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }
    fn count(&self, key: &str) -> u64 {
        self[key].as_u64().unwrap_or_default()
    }
    fn has(&self, key: &str) -> bool {
        !self[key].is_null()
    }
    fn remove(&mut self, key: &str) {
        if let Some(object) = self.as_object_mut() {
            object.shift_remove(key);
        }
    }
    fn append(&mut self, key: &str, more: &str) {
        match &mut self[key] {
            Value::String(text) => text.push_str(more),
            other => *other = more.into(),
        }
    }
    fn push(&mut self, key: &str, value: Value) {
        match &mut self[key] {
            Value::Array(list) => list.push(value),
            other => *other = Value::Array(vec![value]),
        }
    }
}

/// Content as a list of blocks: a string is one text block.
pub(crate) fn blocks(content: &Value) -> std::borrow::Cow<'_, [Value]> {
    match content {
        Value::String(text) => vec![json!({"type": "text", "text": text})].into(),
        Value::Array(list) => list.as_slice().into(),
        _ => Vec::new().into(),
    }
}

/// Every scalar under `value`, as text.
pub(crate) fn leaves(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Array(list) => list.iter().flat_map(leaves).collect(),
        Value::Object(object) => object.values().flat_map(leaves).collect(),
        other => vec![other.to_string()],
    }
}

/// Bytes of keys and strings, without syntax or cache markers.
pub(crate) fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(list) => list.iter().map(weight).sum(),
        Value::Object(object) => object
            .iter()
            .filter(|(key, _)| *key != "cache_control")
            .map(|(key, value)| key.len() + weight(value))
            .sum(),
        _ => 1,
    }
}

/// Hashes `value` without regard to key order, cache markers, or whether content is a string or one text block.
pub(crate) fn hash_canonical(value: &Value, hasher: &mut blake3::Hasher) {
    match value {
        Value::String(text) => hash_text(text, hasher),
        Value::Array(list) => {
            hasher.update(b"[");
            list.iter().for_each(|item| hash_canonical(item, hasher));
            hasher.update(b"]");
        }
        Value::Object(object) => {
            let mut entries: Vec<_> = object
                .iter()
                .filter(|(key, _)| *key != "cache_control")
                .collect();
            entries.sort_by_key(|(key, _)| *key);
            hasher.update(b"{");
            for (key, value) in entries {
                hash_text(key, hasher);
                match value {
                    Value::String(_) if key == "content" => {
                        hash_canonical(&blocks(value).into_owned().into(), hasher)
                    }
                    _ => hash_canonical(value, hasher),
                }
            }
            hasher.update(b"}");
        }
        scalar => {
            hasher.update(format!("{scalar},").as_bytes());
        }
    }
}

fn hash_text(text: &str, hasher: &mut blake3::Hasher) {
    hasher
        .update(b"\"")
        .update(&text.len().to_le_bytes())
        .update(text.as_bytes());
}

/// Parses JSON, refusing an object that has a key twice.
pub(crate) fn parse_strict(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice::<UniqueKeys>(bytes)?;
    serde_json::from_slice(bytes)
}

struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($type:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $type)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((key, Self)) = entries.next_entry::<String, Self>()? {
            if let Some(key) = seen.replace(key) {
                return Err(A::Error::custom(format!("duplicate key `{key}`")));
            }
        }
        Ok(self)
    }
}
