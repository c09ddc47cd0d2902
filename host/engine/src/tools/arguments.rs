//! Tool arguments as models really write them.

use serde_json::{Map, Value};

use crate::Target;

/// Parses JSON, and mends the slips that have only one reading.
pub(super) fn parse(text: &str) -> Result<Value, serde_json::Error> {
    serde_json::from_str(text).or_else(|error| serde_json::from_str(&mend(text)).map_err(|_| error))
}

/// Escapes raw control characters in strings, replaces half characters, drops trailing commas, and
/// closes forgotten brackets.
/// An unclosed string stays an error: its text may have been cut.
fn mend(text: &str) -> String {
    let (mut mended, mut closers) = (String::new(), Vec::new());
    let (mut in_string, mut is_escaped) = (false, false);
    for c in whole_characters(text).chars() {
        if in_string {
            in_string = c != '"' || is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            if c < ' ' {
                mended += &format!("\\u{:04x}", u32::from(c));
                continue;
            }
        } else if c == '"' {
            in_string = true;
        } else if c == '{' || c == '[' {
            closers.push(if c == '{' { '}' } else { ']' });
        } else if c == '}' || c == ']' {
            mended.truncate(mended.trim_end().trim_end_matches(',').len());
            mended.extend(std::iter::from_fn(|| closers.pop()).take_while(|&closer| closer != c));
        }
        mended.push(c);
    }
    mended.extend(closers.iter().rev());
    mended
}

/// `text` with U+FFFD for each escaped surrogate that lacks its other half.
pub fn whole_characters(mut text: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut whole = String::new();
    while let Some(at) = text.find('\\') {
        let escapes = text.get(at..).into_iter().chain(text.get(at + 6..));
        let (len, is_whole) = match char::decode_utf16(escapes.map_while(unit)).next() {
            Some(Ok(character)) => (6 * character.len_utf16(), true),
            Some(Err(_)) => (6, false),
            None => (text.ceil_char_boundary(at + 2) - at, true),
        };
        whole.extend([
            &text[..at],
            if is_whole {
                &text[at..at + len]
            } else {
                "\u{fffd}"
            },
        ]);
        text = &text[at + len..];
    }
    whole + text
}

/// The arguments as an object. Anything else, such as the text protocol's bare words, is `main`.
pub(super) fn read(text: &str, main: &str) -> Map<String, Value> {
    match parse(text) {
        Ok(Value::Object(members)) => members,
        Ok(Value::String(text)) => Map::from_iter([(main.into(), text.into())]),
        _ => Map::from_iter([(main.into(), text.trim().into())]),
    }
}

/// The first of `names` that is there, whatever its case and underscores.
pub(super) fn field<'a>(members: &'a Map<String, Value>, names: &[&str]) -> Option<&'a Value> {
    let find = |name: &&str| {
        members.iter().find(|(key, value)| {
            !value.is_null() && key.replace('_', "").eq_ignore_ascii_case(name)
        })
    };
    names.iter().find_map(find).map(|(_, value)| value)
}

pub(super) fn text(members: &Map<String, Value>, names: &[&str]) -> Option<String> {
    field(members, names).map(|value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    })
}

pub(super) fn number(members: &Map<String, Value>, name: &str) -> Option<u32> {
    text(members, &[name])?
        .trim()
        .parse::<f64>()
        .ok()
        .map(|number| number as u32)
}

pub(super) fn target(members: &Map<String, Value>) -> Option<Target> {
    Target::parse(&text(members, &["blockId", "block", "ref", "id"])?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::parse;

    #[test]
    fn slips_with_one_reading_are_mended() {
        let meant = json!({"content": [{"summary": "a\n\"]"}]});
        for text in [
            r#"{"content":[{"summary":"a\n\"]"]}"#,
            "{\"content\":[{\"summary\":\"a\n\\\"]\"},]}",
            r#"{"content":[{"summary":"a\n\"]""#,
        ] {
            assert_eq!(parse(text).unwrap(), meant, "{text}");
        }
        assert!(parse(r#"{"content":[{"summary":"cut of"#).is_err());
        let halves = parse(r#""\ud99c \\ud99c \ud83d\ude00 \ude00\u0041""#).unwrap();
        assert_eq!(halves, "\u{fffd} \\ud99c 😀 \u{fffd}A");
    }
}
