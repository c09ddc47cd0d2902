//! Reads the texts in an agent's settings, and changes one while every other byte stays as it is. No
//! error quotes the file, which may hold a secret.

use std::collections::BTreeMap;

use anyhow::{Context as _, ensure};
use jsonc_parser::cst::{CstObject, CstObjectProp, CstRootNode};
use toml::de::DeTable;

use crate::config::parse_toml;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The names of the tables on the way to a value, and then its own.
pub type Key = Vec<String>;
pub type Texts = BTreeMap<Key, String>;

pub fn key(dotted: &str) -> Key {
    dotted.split('.').map(Into::into).collect()
}

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Toml,
}

impl Format {
    /// Every value that is text, outside lists.
    pub fn texts(self, file: &str) -> anyhow::Result<Texts> {
        let text = file.trim_start_matches(BYTE_ORDER_MARK);
        Ok(match self {
            Self::Json => {
                let root = CstRootNode::parse(text, &Default::default())?;
                (root.object_value()).map_or_else(Texts::new, |object| json_texts(&object, &[]))
            }
            Self::Toml => toml_texts(&parse_toml(text)?, &[]),
        })
    }

    /// Sets the text at `key`, or with `None` removes it. `file` must have passed [`Self::texts`].
    pub fn replace(
        self,
        file: &str,
        key: &[String],
        value: Option<&str>,
    ) -> anyhow::Result<String> {
        let text = file.trim_start_matches(BYTE_ORDER_MARK);
        let (name, tables) = key.split_last().expect("a key has a name");
        let edited = match self {
            Self::Json => in_json(text, tables, name, value),
            Self::Toml => in_toml(text, tables, name, value),
        };
        Ok(format!("{}{}", &file[..file.len() - text.len()], edited?))
    }
}

fn json_texts(object: &CstObject, outer: &[String]) -> Texts {
    let mut texts = Texts::new();
    for name in object.properties().iter().filter_map(name_of) {
        let Some(property) = named(object, &name).pop() else {
            continue;
        };
        let key = [outer, &[name]].concat();
        match property.object_value() {
            Some(inner) => texts.extend(json_texts(&inner, &key)),
            None => texts.extend(text_of(&property).map(|text| (key, text))),
        }
    }
    texts
}

fn toml_texts(table: &toml::Table, outer: &[String]) -> Texts {
    let mut texts = Texts::new();
    for (name, value) in table {
        let key = [outer, std::slice::from_ref(name)].concat();
        match value.as_table() {
            Some(inner) => texts.extend(toml_texts(inner, &key)),
            None => texts.extend(value.as_str().map(|text| (key, text.into()))),
        }
    }
    texts
}

/// JSON allows a name twice, and agents go by the last.
fn named(object: &CstObject, name: &str) -> Vec<CstObjectProp> {
    let mut properties = object.properties();
    properties.retain(|property| name_of(property).is_some_and(|it| it == name));
    properties
}

fn name_of(property: &CstObjectProp) -> Option<String> {
    property.name()?.decoded_value().ok()
}

fn text_of(property: &CstObjectProp) -> Option<String> {
    property.value()?.as_string_lit()?.decoded_value().ok()
}

fn in_json(
    text: &str,
    tables: &[String],
    name: &str,
    value: Option<&str>,
) -> anyhow::Result<String> {
    let root = CstRootNode::parse(text, &Default::default())?;
    let mut object = (root.object_value_or_create()).context("it holds no JSON object")?;
    let mut holders = Vec::new();
    for table in tables {
        holders = named(&object, table);
        let inner = match holders.last() {
            Some(holder) => holder.object_value(),
            None => object.object_value_or_create(table),
        };
        object = inner.with_context(|| format!("`{table}` is not an object"))?;
    }
    let property = named(&object, name).pop();
    ensure!(
        property.as_ref().is_none_or(|it| text_of(it).is_some()),
        "its value is not text"
    );
    match (property, value) {
        (Some(property), Some(value)) => property.set_value(value.into()),
        (None, Some(value)) => drop(object.append(name, value.into())),
        (Some(property), None) => property.remove(),
        (None, None) => {}
    }
    // An emptied object stays if it hides another of its name.
    if object.properties().is_empty() && holders.len() == 1 {
        holders.remove(0).remove();
    }
    Ok(root.to_string())
}

fn in_toml(
    text: &str,
    tables: &[String],
    name: &str,
    value: Option<&str>,
) -> anyhow::Result<String> {
    let document = DeTable::parse(text).ok().context("the file is not TOML")?;
    let mut table = document.get_ref();
    for inner in tables {
        let found = table
            .get(inner.as_str())
            .and_then(|it| it.get_ref().as_table());
        table = found.context("its table is not in this file")?;
    }
    let literal = value.map(|value| toml::Value::from(value).to_string());
    let Some(present) = table.get(name) else {
        let Some(literal) = literal else {
            return Ok(text.into());
        };
        ensure!(
            tables.is_empty(),
            "[{}] has no `{name}`; first add a line `{name} = \"URL\"` to it, with the provider's URL",
            tables.join(".")
        );
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        return Ok(format!("{name} = {literal}{line_end}{text}"));
    };
    ensure!(present.get_ref().is_str(), "its value is not text");
    let (before, after) = (&text[..present.span().start], &text[present.span().end..]);
    // The quotes stay of their kind, so that undoing gives the same bytes.
    let is_single = text[present.span()].starts_with('\'');
    let single =
        value.filter(|it| is_single && !it.contains(|c: char| c == '\'' || c.is_control()));
    Ok(match single.map(|value| format!("'{value}'")).or(literal) {
        Some(literal) => format!("{before}{literal}{after}"),
        // Only a key at the top is ever added, and so removed. It has a line of its own.
        None => {
            let before = &before[..before.rfind('\n').map_or(0, |at| at + 1)];
            format!("{before}{}", after.split_once('\n').unwrap_or_default().1)
        }
    })
}
