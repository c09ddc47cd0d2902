//! Settings by model name: the bundled table, and how its patterns and the user's match.

use std::collections::BTreeMap;

use super::ContextSettings;

pub fn bundled() -> BTreeMap<String, ContextSettings> {
    toml::from_str(include_str!("models.toml")).expect("the bundled table is valid")
}

/// The tables whose pattern matches `model`, the most particular last. A pattern is a name, or its
/// beginning and `*`. It may leave out a gateway's prefix, as in `anthropic/claude-…`, and a date at
/// the end; case does not matter, and `.` is the same as `-`.
pub fn matching<'a>(
    tables: &'a BTreeMap<String, ContextSettings>,
    model: &str,
) -> impl Iterator<Item = &'a ContextSettings> + use<'a> {
    let bare = model.rsplit('/').next().unwrap_or(model);
    let names = [model, bare, undated(bare)];
    let plain = |byte: u8| {
        if byte == b'.' {
            b'-'
        } else {
            byte.to_ascii_lowercase()
        }
    };
    let matches = |pattern: &str| {
        let start = pattern.strip_suffix('*');
        let wanted = start.unwrap_or(pattern);
        names.iter().any(|name| {
            let length = start.map_or(name.len(), str::len);
            name.bytes()
                .take(length)
                .map(plain)
                .eq(wanted.bytes().map(plain))
        })
    };
    let mut found: Vec<_> = tables
        .iter()
        .filter(|(pattern, _)| matches(pattern))
        .collect();
    found.sort_by_key(|(pattern, _)| (!pattern.ends_with('*'), pattern.len()));
    found.into_iter().map(|(_, settings)| settings)
}

/// `name` without an ending such as `-20251001`, `@20251001` or `-2025-08-07`.
fn undated(name: &str) -> &str {
    let is_date = |ending: &str| {
        let digits = ending.bytes().filter(u8::is_ascii_digit).count();
        ending.starts_with("20") && digits == 8 && ending.len() <= 10
    };
    let mut endings = name.match_indices(['-', '@']).map(|(at, _)| at);
    endings
        .find(|at| is_date(&name[at + 1..]))
        .map_or(name, |at| &name[..at])
}
