//! Changes one value in an agent's settings, and leaves every other byte as it is.

use anyhow::{Context as _, anyhow, ensure};
use jsonc_parser::cst::CstRootNode;
use serde::{Deserialize, Serialize};
use toml::de::DeTable;

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Toml,
}

impl Format {
    /// Sets the text at the dotted `key`, or with `None` removes it. Returns the new file and what
    /// was there before. No error quotes the file, which may hold a secret.
    pub fn replace(
        self,
        file: &str,
        key: &str,
        value: Option<&str>,
    ) -> anyhow::Result<(String, Option<String>)> {
        let text = file.trim_start_matches(BYTE_ORDER_MARK);
        let mut tables: Vec<_> = key.split('.').collect();
        let name = tables.pop().expect("a split gives a piece");
        let replaced = match self {
            Self::Json => in_json(text, &tables, name, value),
            Self::Toml => in_toml(text, &tables, name, value),
        };
        let (edited, earlier) = replaced.with_context(|| format!("cannot set {key}"))?;
        Ok((
            format!("{}{edited}", &file[..file.len() - text.len()]),
            earlier,
        ))
    }
}

fn in_json(
    text: &str,
    tables: &[&str],
    name: &str,
    value: Option<&str>,
) -> anyhow::Result<(String, Option<String>)> {
    let root = CstRootNode::parse(text, &Default::default());
    let root = root.map_err(|_| anyhow!("the file is not JSON"))?;
    let mut object = root.object_value_or_create();
    for table in tables {
        object = object.and_then(|outer| outer.object_value_or_create(table));
    }
    let object = object.context("an object was expected on the way to it")?;
    let property = object.get(name);
    let earlier = property.as_ref().map(|property| {
        let string = property.value().and_then(|value| value.as_string_lit());
        (string.and_then(|it| it.decoded_value().ok())).context("its value is not text")
    });
    let earlier = earlier.transpose()?;
    match (property, value) {
        (Some(property), Some(value)) => property.set_value(value.into()),
        (None, Some(value)) => drop(object.append(name, value.into())),
        (Some(property), None) => property.remove(),
        (None, None) => {}
    }
    let holder = object.parent().and_then(|parent| parent.as_object_prop());
    if let Some(holder) = holder.filter(|_| object.properties().is_empty()) {
        holder.remove();
    }
    Ok((root.to_string(), earlier))
}

fn in_toml(
    text: &str,
    tables: &[&str],
    name: &str,
    value: Option<&str>,
) -> anyhow::Result<(String, Option<String>)> {
    let document = DeTable::parse(text).map_err(|_| anyhow!("the file is not TOML"))?;
    let mut table = document.get_ref();
    for inner in tables {
        let found = table.get(*inner).and_then(|it| it.get_ref().as_table());
        table = found.context("its table is not in this file")?;
    }
    let literal = value.map(|value| toml::Value::from(value).to_string());
    let Some(present) = table.get(name) else {
        let Some(literal) = literal else {
            return Ok((text.into(), None));
        };
        ensure!(tables.is_empty(), "its table lacks that key; add it first");
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        return Ok((format!("{name} = {literal}{line_end}{text}"), None));
    };
    let earlier = (present.get_ref().as_str()).context("its value is not text")?;
    let (before, after) = (&text[..present.span().start], &text[present.span().end..]);
    // The quotes stay of their kind, so that undoing gives the same bytes.
    let is_single = text[present.span()].starts_with('\'');
    let single =
        value.filter(|it| is_single && !it.contains(|c: char| c == '\'' || c.is_control()));
    let edited = match single.map(|value| format!("'{value}'")).or(literal) {
        Some(literal) => format!("{before}{literal}{after}"),
        // Only a key at the top is ever added, and so removed. It has a line of its own.
        None => {
            let before = &before[..before.rfind('\n').map_or(0, |at| at + 1)];
            format!("{before}{}", after.split_once('\n').unwrap_or_default().1)
        }
    };
    Ok((edited, Some(earlier.into())))
}
