//! Settings by model name: the bundled table, and how its patterns and the user's match.

use std::collections::BTreeMap;

use super::ContextSettings;

pub fn bundled() -> BTreeMap<String, ContextSettings> {
    toml::from_str(include_str!("models.toml")).expect("the bundled table is valid")
}

/// The tables whose pattern matches `model`, the most particular last. A pattern is a name, or its
/// beginning and `*`; it may leave out a gateway's prefix, as in `anthropic/claude-…`.
pub fn matching<'a>(
    tables: &'a BTreeMap<String, ContextSettings>,
    model: &str,
) -> impl Iterator<Item = &'a ContextSettings> + use<'a> {
    let names = [model, model.rsplit('/').next().unwrap_or(model)];
    let matches = |pattern: &str| {
        names.iter().any(|name| match pattern.strip_suffix('*') {
            Some(start) => name
                .get(..start.len())
                .is_some_and(|name| name.eq_ignore_ascii_case(start)),
            None => name.eq_ignore_ascii_case(pattern),
        })
    };
    let mut found: Vec<_> = tables
        .iter()
        .filter(|(pattern, _)| matches(pattern))
        .collect();
    found.sort_by_key(|(pattern, _)| (!pattern.ends_with('*'), pattern.len()));
    found.into_iter().map(|(_, settings)| settings)
}
