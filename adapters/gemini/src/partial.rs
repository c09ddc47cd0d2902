//! Puts together a call whose arguments Vertex streams in pieces, each a value at a JSON path.

use pleat_adapter_sdk::json::{Json, Merged, array, quote};

/// Bounds the recursion over a value.
const MOST_STEPS: usize = 64;

pub struct PartialCall {
    pub fields: Merged,
    arguments: Value,
}

enum Value {
    Text(String),
    Json(String),
    /// Members by their keys, or elements by their indexes.
    Nested {
        is_array: bool,
        children: Vec<(String, Value)>,
    },
}

impl PartialCall {
    /// None for a call that is whole.
    pub fn begun_by(call: Json) -> Option<Self> {
        if !call.get("willContinue").is_true() && !call.get("partialArgs").is_set() {
            return None;
        }
        let mut fields = Merged::of(call);
        fields.remove("willContinue");
        fields.remove("partialArgs");
        let arguments = Value::Json("{}".to_owned());
        let mut partial = Self { fields, arguments };
        partial.add(call);
        Some(partial)
    }

    pub fn add(&mut self, call: Json) {
        for piece in call.get("partialArgs").items() {
            let path = piece.get("jsonPath").str();
            let steps = path.split(['.', '[']).skip(1).take(MOST_STEPS);
            let value = steps.fold(&mut self.arguments, Value::child);
            let (text, scalar) = (
                piece.get("stringValue"),
                piece.get("numberValue").or(piece.get("boolValue")),
            );
            match value {
                Value::Text(so_far) if text.is_string() => so_far.push_str(&text.str()),
                _ if text.is_string() => *value = Value::Text(text.string()),
                _ if scalar.is_set() => *value = Value::Json(scalar.raw().to_owned()),
                _ => {}
            }
        }
    }

    pub fn json(&self) -> String {
        let mut fields = self.fields.clone();
        fields.set_json("args", self.arguments.json());
        fields.json()
    }
}

impl Value {
    /// The child at `key`, `0]` or `'key']`, which is made if it is not there.
    fn child(&mut self, step: &str) -> &mut Self {
        if !matches!(self, Self::Nested { .. }) {
            let is_array = step.ends_with(']') && step.starts_with(|c: char| c.is_ascii_digit());
            *self = Self::Nested {
                is_array,
                children: Vec::new(),
            };
        }
        let Self::Nested { children, .. } = self else {
            unreachable!("it has just been made so")
        };
        let key = step.trim_end_matches(']').trim_matches(['\'', '"']);
        let known = children.iter().rposition(|(name, _)| name == key);
        let position = known.unwrap_or_else(|| {
            children.push((key.to_owned(), Self::Json("null".to_owned())));
            children.len() - 1
        });
        &mut children[position].1
    }

    fn json(&self) -> String {
        match self {
            Self::Text(text) => quote(text),
            Self::Json(json) => json.clone(),
            Self::Nested {
                is_array: true,
                children,
            } => array(
                &children
                    .iter()
                    .map(|(_, child)| child.json())
                    .collect::<Vec<_>>(),
            ),
            Self::Nested { children, .. } => {
                let mut object = Merged::default();
                children
                    .iter()
                    .for_each(|(key, child)| object.set_json(key, child.json()));
                object.json()
            }
        }
    }
}
