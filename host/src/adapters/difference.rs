//! Where two JSON values differ, in words.

use serde_json::Value;

/// Characters shown on each side of the place where two texts part.
const CONTEXT_CHARS: usize = 60;

pub struct Difference<'a> {
    path: String,
    expected: Option<&'a Value>,
    actual: Option<&'a Value>,
}

pub fn between<'a>(expected: &'a Value, actual: &'a Value) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    walk(String::new(), Some(expected), Some(actual), &mut found);
    found
}

fn walk<'a>(
    path: String,
    expected: Option<&'a Value>,
    actual: Option<&'a Value>,
    found: &mut Vec<Difference<'a>>,
) {
    match (expected, actual) {
        _ if expected == actual => {}
        (Some(Value::Object(left)), Some(Value::Object(right))) => {
            for key in left
                .keys()
                .chain(right.keys().filter(|key| !left.contains_key(*key)))
            {
                walk(
                    format!("{path}.{}", key.escape_debug()),
                    left.get(key),
                    right.get(key),
                    found,
                );
            }
        }
        (Some(Value::Array(left)), Some(Value::Array(right))) => {
            for index in 0..left.len().max(right.len()) {
                walk(
                    format!("{path}[{index}]"),
                    left.get(index),
                    right.get(index),
                    found,
                );
            }
        }
        _ => found.push(Difference {
            path,
            expected,
            actual,
        }),
    }
}

impl Difference<'_> {
    /// Quotes both sides.
    pub fn in_full(&self) -> String {
        let [expected, actual] = [self.expected, self.actual]
            .map(|side| side.map_or("nothing".to_owned(), Value::to_string));
        let skipped = common_chars(&expected, &actual).saturating_sub(CONTEXT_CHARS);
        let excerpt = |text: &str| {
            let mut rest = text.chars().skip(skipped);
            let shown: String = rest.by_ref().take(2 * CONTEXT_CHARS).collect();
            let ellipsis = |cut| if cut { "…" } else { "" };
            format!(
                "{}{shown}{}",
                ellipsis(skipped > 0),
                ellipsis(rest.next().is_some())
            )
        };
        let place = if self.path.is_empty() {
            String::new()
        } else {
            format!("at {}\n", self.path)
        };
        format!(
            "{place}  expected: {}\n  actual:   {}",
            excerpt(&expected),
            excerpt(&actual)
        )
    }

    /// Quotes no text, so that it can be shown to people who may not read the conversation.
    pub fn in_outline(&self) -> String {
        if let (Some(Value::String(expected)), Some(Value::String(actual))) =
            (self.expected, self.actual)
        {
            return format!(
                "{} differs from character {}",
                self.path,
                common_chars(expected, actual)
            );
        }
        let [expected, actual] = [self.expected, self.actual].map(|side| match side {
            None => "nothing".to_owned(),
            Some(Value::String(_)) => "text".to_owned(),
            Some(Value::Array(_)) => "a list".to_owned(),
            Some(Value::Object(_)) => "a record".to_owned(),
            Some(plain) => plain.to_string(),
        });
        format!("{} is {actual} instead of {expected}", self.path)
    }
}

fn common_chars(left: &str, right: &str) -> usize {
    left.chars()
        .zip(right.chars())
        .take_while(|(left, right)| left == right)
        .count()
}
