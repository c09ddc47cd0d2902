//! Says where a settings file is wrong, and what was probably meant. No value is ever quoted, since any
//! of them can be a secret.

use serde::de::{self, DeserializeOwned, Visitor};

/// A table's header, empty for the top of the file, and its keys.
pub type TableKeys = (&'static str, &'static [&'static str]);

/// Longer names are not typing mistakes, and may be a pasted secret.
const LONGEST_KEY: usize = 30;
const LEAST_LIKENESS: f64 = 0.8;
/// What web pages and word processors put in.
const PASTED_CHARACTERS: [char; 5] = ['\u{a0}', '“', '”', '‘', '’'];

/// Any TOML file, with an error that is safe to show.
pub fn parse_toml(text: &str) -> anyhow::Result<toml::Table> {
    (text.parse()).map_err(|error| anyhow::anyhow!("line {}", explain(text, &error, &[])))
}

/// `LINE:COLUMN: what is wrong`
pub fn explain(text: &str, error: &toml::de::Error, sections: &[TableKeys]) -> String {
    let span = error.span().unwrap_or_default();
    let before = text.get(..span.start).unwrap_or("");
    let line = before.matches('\n').count() + 1;
    let lead = before.rsplit('\n').next().unwrap_or("");
    let column = lead.chars().count() + 1;
    let message = error.message().trim();
    let code = text[before.len() - lead.len()..].split(['\n', '#']).next();
    let code = code.unwrap_or("").trim_end();
    let advice = match message.strip_prefix("unknown field `") {
        _ if lacks_quotes_in_name(code, lead) => {
            "put the name in quotes, as in [models.\"gpt-5.4\"] or [upstreams.\"https://a.example\"]".into()
        }
        Some(rest) => unknown_key(rest, sections),
        None if code.contains(PASTED_CHARACTERS) => {
            "this line has a no-break space or a curly quote; type it again with plain ones".into()
        }
        None => {
            let key = lead.split_once('=').map(|(key, _)| key.trim());
            let key = key
                .filter(|key| is_key(key))
                .map(|key| format!("`{key}`: "));
            let value = text.get(span).unwrap_or("");
            let advice = match lacks_quotes_around_unit(code) {
                true => "a number with a unit needs quotes, as in \"200k\" or \"30d\"".into(),
                false => bad_value(message, value),
            };
            key.unwrap_or_default() + &advice
        }
    };
    format!("{line}:{column}: {advice}")
}

/// `rest` is serde's ``NAME`, expected one of `a`, `b` ``.
fn unknown_key(rest: &str, sections: &[TableKeys]) -> String {
    let (key, expected) = rest.rsplit_once("`, expected ").unwrap_or_default();
    let allowed = quoted_names(expected);
    let all = || format!("the keys here are {}", allowed.join(", "));
    if !is_key(key) {
        return format!("unknown key; {}", all());
    }
    let elsewhere = |is_meant: &dyn Fn(&str) -> bool| {
        sections.iter().find_map(|(header, keys)| {
            let meant = keys
                .iter()
                .find(|other| is_meant(other) && !allowed.contains(other))?;
            let place = match *header {
                "" => "at the top, before any [table]".into(),
                _ => format!("under [{header}]"),
            };
            Some(match *meant == key {
                true => format!("it belongs {place}"),
                false => format!("did you mean `{meant}` {place}?"),
            })
        })
    };
    let plain = key.to_ascii_lowercase().replace('-', "_");
    let renamed = match plain.as_str() {
        "context_window" => "window",
        "port" | "host" | "address" => "listen",
        "base_url" | "url" => "upstream",
        other => other,
    };
    let exact = allowed.iter().find(|name| **name == renamed).copied();
    let here = |meant| format!("did you mean `{meant}`?");
    let advice = (exact.map(here))
        .or_else(|| elsewhere(&|other| other == renamed))
        .or_else(|| closest(&plain, &allowed).map(here))
        .or_else(|| elsewhere(&|other| closest(&plain, &[other]).is_some()));
    format!("unknown key `{key}`; {}", advice.unwrap_or_else(all))
}

fn bad_value(message: &str, value: &str) -> String {
    let quotes_value = ["invalid type", "invalid value", "unknown variant"];
    if !quotes_value.iter().any(|start| message.starts_with(start)) {
        return if message.contains("escape") || message.contains("unicode") {
            "a backslash starts an escape; write a Windows path in single quotes".into()
        } else if message.contains("invalid float") || message.contains("invalid integer") {
            "expected a plain number such as 200000, or text in quotes".into()
        } else {
            message.replace('\n', "; ")
        };
    }
    let expected = message
        .rsplit_once(", expected ")
        .map_or("another value", |(_, it)| it);
    let expected = match expected {
        "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more, within range",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list in square brackets",
        "path string" | "a string" => "text in quotes",
        _ if expected.starts_with("a nonzero") => "a whole number above 0, within range",
        _ if expected.starts_with("struct ") || expected == "a map" => "a [table]",
        other => other,
    };
    let bare = value.trim_matches(['"', '\'']);
    let is_quoted_literal =
        bare != value && (bare.parse::<f64>().is_ok() || bare.parse::<bool>().is_ok());
    match closest(&bare.to_ascii_lowercase(), &quoted_names(expected)) {
        Some(meant) => format!("expected {expected}; did you mean \"{meant}\"?"),
        None if is_quoted_literal => format!("expected {expected}, without quotes"),
        None => format!("expected {expected}"),
    }
}

/// Whether the line's key has a model's name or a URL in it that TOML does not take bare. `lead` is the
/// line up to the mistake.
fn lacks_quotes_in_name(code: &str, lead: &str) -> bool {
    let key = code.split(['=', ']']).next().unwrap_or("");
    let name = match key.trim_matches(['[', ' ', '\t']).split_once('.') {
        Some(("models" | "upstreams", name)) => name,
        _ => "",
    };
    let is_bare = |letter: char| letter.is_ascii_alphanumeric() || "_-. ".contains(letter);
    let is_in_version = lead.ends_with('.')
        && (key.get(lead.len()..)).is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
    is_in_version || !(name.starts_with(['"', '\'']) || name.chars().all(is_bare))
}

fn lacks_quotes_around_unit(code: &str) -> bool {
    let value = code.split_once('=').map_or("", |(_, value)| value.trim());
    let number = value.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    number != value && number.trim().replace('_', "").parse::<f64>().is_ok()
}

fn is_key(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphabetic() || b"_-.".contains(&byte);
    (1..=LONGEST_KEY).contains(&text.len()) && text.bytes().all(is_plain)
}

fn quoted_names(text: &str) -> Vec<&str> {
    text.split('`').skip(1).step_by(2).collect()
}

fn closest<'a>(word: &str, names: &[&'a str]) -> Option<&'a str> {
    let scored = names.iter().map(|name| (strsim::jaro(word, name), *name));
    let (likeness, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness >= LEAST_LIKENESS).then_some(name)
}

/// The keys of the struct `T`, as serde knows them.
pub fn keys_of<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut keys: &[&str] = &[];
    let _ = T::deserialize(KeyReader(&mut keys));
    keys
}

struct KeyReader<'a>(&'a mut &'static [&'static str]);

impl<'de> de::Deserializer<'de> for KeyReader<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("only keys are read"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = keys;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
