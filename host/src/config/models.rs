//! Settings by model name: the bundled table, and how its patterns and the user's match.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::ContextSettings;
use super::traits::TraitRule;

#[derive(Deserialize)]
pub struct Bundled {
    pub trait_rules: Vec<TraitRule>,
    #[serde(flatten)]
    pub models: BTreeMap<String, ContextSettings>,
}

pub fn bundled() -> Bundled {
    toml::from_str(include_str!("models.toml")).expect("the bundled table is valid")
}

/// As [`matching`], but a model that is not listed by name has the facts of the latest version of its
/// family that is, and is no newer than itself.
pub fn facts<'a>(
    bundled: &'a BTreeMap<String, ContextSettings>,
    model: &str,
) -> impl Iterator<Item = &'a ContextSettings> + use<'a> {
    let found = matches(bundled, model);
    let is_listed = found.iter().any(|(pattern, _)| !pattern.ends_with('*'));
    let inherited = if is_listed {
        None
    } else {
        forerunner(bundled, model)
    };
    (found.into_iter().map(|(_, settings)| settings)).chain(inherited)
}

fn forerunner<'a, T>(tables: &'a BTreeMap<String, T>, model: &str) -> Option<&'a T> {
    let name = own_name(model).to_ascii_lowercase();
    let (family, version) = lineage(&name)?;
    let earlier = |(name, table): (&'a String, &'a T)| {
        let (its_family, its_version) =
            lineage(name.starts_with(family.first()?).then_some(name)?)?;
        (its_family == family && its_version <= version).then_some((its_version, table))
    };
    let latest = tables
        .iter()
        .filter_map(earlier)
        .max_by(|a, b| a.0.cmp(&b.0));
    latest.map(|(_, table)| table)
}

/// The words of a name and its numbers: `gpt`, `astra` and 6, 3 for `gpt-6.3-astra`. None for a
/// pattern, and where a number is too large for a version, such as the date in `gpt-4-0613`.
fn lineage(name: &str) -> Option<(Vec<&str>, Vec<u8>)> {
    /// These mark a release of a model, not another model.
    const STAGES: [&str; 4] = ["preview", "exp", "latest", "customtools"];
    let pieces = |is_part: fn(&char) -> bool| {
        let pieces = name.split(move |letter| !is_part(&letter));
        pieces.filter(|piece| !piece.is_empty())
    };
    let words = pieces(char::is_ascii_alphabetic).filter(|word| !STAGES.contains(word));
    let numbers = pieces(char::is_ascii_digit)
        .map(|digits| digits.parse().ok().filter(|_| digits.len() <= 2));
    let version = numbers.collect::<Option<_>>()?;
    (!name.ends_with('*')).then(|| (words.collect(), version))
}

/// The tables whose pattern matches `model`, the most particular last. A pattern is a name, in which
/// `*` stands for any text. It may leave out what a gateway or a cloud puts around the model's
/// [own name](own_name); case does not matter, and `.` is the same as `-`.
pub fn matching<'a, T>(
    tables: &'a BTreeMap<String, T>,
    model: &str,
) -> impl Iterator<Item = &'a T> + use<'a, T> {
    matches(tables, model).into_iter().map(|(_, table)| table)
}

fn matches<'a, T>(tables: &'a BTreeMap<String, T>, model: &str) -> Vec<(&'a String, &'a T)> {
    let names = [
        model,
        bare(model),
        without_vendor(bare(model)),
        own_name(model),
    ];
    let matches = |pattern: &str| names.iter().any(|name| fits(pattern, name));
    let mut found: Vec<_> = tables
        .iter()
        .filter(|(pattern, _)| matches(pattern))
        .collect();
    found.sort_by_key(|(pattern, _)| (!pattern.contains('*'), pattern.len()));
    found
}

fn fits(pattern: &str, name: &str) -> bool {
    let plain = |&byte: &u8| match byte {
        b'.' => b'-',
        _ => byte.to_ascii_lowercase(),
    };
    let is_same = |a: &[u8], b: &[u8]| a.iter().map(plain).eq(b.iter().map(plain));
    let mut pieces = pattern.split('*').map(str::as_bytes);
    let first = pieces.next().unwrap_or_default();
    let split = name.as_bytes().split_at_checked(first.len());
    let Some((_, rest)) = split.filter(|(start, _)| is_same(start, first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else {
        return rest.is_empty();
    };
    let rest = (pieces.filter(|piece| !piece.is_empty())).try_fold(rest, |rest, piece| {
        let at = rest
            .windows(piece.len())
            .position(|it| is_same(it, piece))?;
        Some(&rest[at + piece.len()..])
    });
    rest.is_some_and(|rest| is_same(&rest[rest.len().saturating_sub(last.len())..], last))
}

fn bare(model: &str) -> &str {
    model.rsplit('/').next().unwrap_or(model)
}

/// The name that the model's maker gave it, from its id on a gateway or a cloud.
fn own_name(model: &str) -> &str {
    let id = bare(model);
    let mut name = without_vendor(id);
    if name != id {
        // Bedrock's revisions: `-v1`, `-v1:0`, `-v2:0:200k`.
        name = name.split(':').next().unwrap_or(name);
        name = (["-v1", "-v2"].iter().find_map(|it| name.strip_suffix(it))).unwrap_or(name);
    }
    // Vertex's: `@20251001`, `@default`.
    name = name.split('@').next().unwrap_or(name);
    deployed_claude(name).unwrap_or(undated(name))
}

/// Without Bedrock's region and vendor, as in `us.anthropic.claude-…`.
fn without_vendor(mut name: &str) -> &str {
    while let Some((word, rest)) = name.split_once('.')
        && word
            .bytes()
            .all(|it| it.is_ascii_alphabetic() || it == b'-')
        && rest.starts_with(|it: char| it.is_ascii_alphabetic())
    {
        name = rest;
    }
    name
}

/// `claude-FAMILY-VERSION` inside a longer name. On Foundry the model is a deployment, which its
/// owner names: `prod-claude-opus-4-6-eastus`.
fn deployed_claude(name: &str) -> Option<&str> {
    let name = &name[name.find("claude-")?..];
    let mut words = name.split(['-', '.', '_']);
    let is_version = |word: &&str| word.len() <= 2 && word.parse::<u8>().is_ok();
    let family = words.nth(1).filter(|word| !is_version(word))?;
    let numbers = words.take(2).take_while(is_version);
    let version: usize = numbers.map(|number| number.len() + 1).sum();
    (version > 0).then(|| &name[.."claude-".len() + family.len() + version])
}

/// `name` without an ending such as `-20251001` or `-2025-08-07`.
fn undated(name: &str) -> &str {
    let is_date = |ending: &str| {
        let digits = ending.bytes().filter(u8::is_ascii_digit).count();
        ending.starts_with("20") && digits == 8 && ending.len() <= 10
    };
    let mut endings = name.match_indices('-').map(|(at, _)| at);
    endings
        .find(|at| is_date(&name[at + 1..]))
        .map_or(name, |at| &name[..at])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_clouds_id_leads_to_the_models_own_name() {
        let arn = "arn:aws:bedrock:us-east-1:123456789012";
        for (id, name) in [
            ("claude-haiku-4-5@20251001", "claude-haiku-4-5"),
            ("claude-opus-4-6@default", "claude-opus-4-6"),
            ("publishers/google/models/gemini-2.5-pro", "gemini-2.5-pro"),
            (
                "us.anthropic.claude-haiku-4-5-20251001-v1:0",
                "claude-haiku-4-5",
            ),
            ("us-gov.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
            (
                "anthropic.claude-3-5-sonnet-20241022-v2:0:200k",
                "claude-3-5-sonnet",
            ),
            (
                &format!("{arn}:inference-profile/global.anthropic.claude-opus-5"),
                "claude-opus-5",
            ),
            (
                &format!("{arn}:application-inference-profile/a1b2c3"),
                "a1b2c3",
            ),
            ("zai.glm-4.7", "glm-4.7"),
            ("prod-claude-sonnet-4-6-eastus", "claude-sonnet-4-6"),
            ("claude-sonnet-5-20260601", "claude-sonnet-5"),
            ("anthropic/claude-sonnet-5.5", "claude-sonnet-5.5"),
            ("gpt-5.4-mini", "gpt-5.4-mini"),
            ("deepseek-v2", "deepseek-v2"),
            ("qwen3:8b", "qwen3:8b"),
        ] {
            assert_eq!(super::own_name(id), name, "{id}");
        }
    }
}
