//! Whether an adapter's part of a request says the same as the built-in's.
//!
//! Spacing, escapes and the order of keys never matter. Where the host has asked for text to be added,
//! there is more than one honest layout: a string or a list of blocks, the same block or a new one.
//! So there the words are compared, and the caller has the built-in read both.

use std::collections::{BTreeSet, HashMap};

use pleat_engine::tools::whole_characters;
use serde_json::Value;

use super::{Objection, Ruling, breach};
use crate::adapters::difference;
use crate::adapters::wit::{self, Part, Role};

/// These say what kind of thing their object is, so they come and go with the layout.
const LABELS: [&str; 2] = ["type", "role"];

pub fn changed<T>(place: &str) -> Ruling<T> {
    breach(format!(
        "it changed the request in a way that pleat did not ask for: {place}"
    ))
}

/// Compares lists of history entries without their brackets. Returns where only their layout differs.
pub fn of_entries(expected: &[u8], actual: &[u8]) -> Ruling<Option<String>> {
    if expected == actual {
        return Ok(None);
    }
    let [expected, actual] = [expected, actual].map(|entries| [b"[", entries, b"]"].concat());
    let (expected, actual) = parse_both(&expected, &actual)?;
    let Some(place) = first_difference(&expected, &actual) else {
        return Ok(None);
    };
    let place = format!("in the history, entry{place}");
    match have_same_words(&leaves(&expected, ""), &leaves(&actual, "")) {
        true => Ok(Some(place)),
        false => changed(&place),
    }
}

/// Compares whole bodies. Returns where only their layout differs, which it may only around the prompt.
pub fn of_envelopes(
    original: &[u8],
    expected: &[u8],
    actual: &[u8],
    prompt: Option<&str>,
) -> Ruling<Option<String>> {
    if expected == actual {
        return Ok(None);
    }
    let (mut expected, mut actual) = parse_both(expected, actual)?;
    let Some(place) = first_difference(&expected, &actual) else {
        return Ok(None);
    };
    let mut original = parse(original).unwrap_or_default();
    let Some(prompt) = prompt else {
        return changed(&place);
    };
    let seat = seat_of(prompt, &original, &expected);
    let is_elsewhere = take_from_other_seat(prompt, &seat, &original, &mut actual);
    let seats = [&mut original, &mut expected, &mut actual]
        .map(|body| body.pointer_mut(&seat).map(Value::take).unwrap_or_default());
    if let Some(elsewhere) = first_difference(&expected, &actual) {
        return changed(&elsewhere);
    }
    let [original, expected, actual] = seats.each_ref().map(|seat| leaves(seat, prompt));
    // The built-in does not read system text, so it would not notice some being hidden under a new key.
    let known: BTreeSet<_> = original.iter().chain(&expected).map(Leaf::kind).collect();
    match actual.iter().all(|leaf| known.contains(&leaf.kind()))
        && count(prompt, &seats[1]) == count(prompt, &seats[2]) + usize::from(is_elsewhere)
        && have_same_words(&expected, &actual)
    {
        true => Ok(Some(place)),
        false => changed(&place),
    }
}

/// Whether two requests hold the same messages, however their text is cut into entries and blocks.
pub fn of_readings(expected: &wit::Request, actual: &wit::Request) -> bool {
    said(expected) == said(actual)
}

pub fn is_same_json(left: &str, right: &str) -> bool {
    left == right || settled(left) == settled(right)
}

/// JSON text written one way only, or other text as it is.
pub fn settled(text: &str) -> String {
    serde_json::from_str(text).map_or_else(
        |_| text.to_owned(),
        |mut value: Value| {
            value.sort_all_objects();
            value.to_string()
        },
    )
}

fn parse_both(expected: &[u8], actual: &[u8]) -> Ruling<(Value, Value)> {
    let parse = |json| {
        let mut value = parse(json)?;
        value.sort_all_objects();
        Some(value)
    };
    let not_json = || Objection::Breach("what it built is not JSON that pleat can compare".into());
    let (own, parsed) = parse(expected).zip(parse(actual)).ok_or_else(not_json)?;
    // Readers disagree on which of two such members counts.
    let repeated = |json, value| members_written(json) - members_read(value);
    if repeated(actual, &parsed) > repeated(expected, &own) {
        return changed("a key stands twice in one object");
    }
    Ok((own, parsed))
}

/// A client that cuts a tool's output in the middle of an emoji sends half a character.
fn parse(json: &[u8]) -> Option<Value> {
    serde_json::from_str(&whole_characters(str::from_utf8(json).ok()?)).ok()
}

fn members_written(json: &[u8]) -> usize {
    let (mut members, mut in_string, mut is_escaped) = (0, false, false);
    for &byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b':' if !in_string => members += 1,
            _ => {}
        }
    }
    members
}

fn members_read(value: &Value) -> usize {
    match value {
        Value::Object(members) => members.len() + members.values().map(members_read).sum::<usize>(),
        Value::Array(items) => items.iter().map(members_read).sum(),
        _ => 0,
    }
}

fn first_difference(expected: &Value, actual: &Value) -> Option<String> {
    let found = difference::between(expected, actual);
    found.first().map(|difference| difference.in_outline())
}

/// The JSON pointer to the member in which the built-in has put `prompt`.
fn seat_of(prompt: &str, original: &Value, built: &Value) -> String {
    let mut members = built.as_object().into_iter().flatten();
    let seat = members.find(|(key, value)| count(prompt, value) > count(prompt, &original[key]));
    seat.map_or_else(String::new, |(key, value)| {
        let escaped = key.replace('~', "~0").replace('/', "~1");
        format!("/{escaped}{}", seat_of(prompt, &original[key], value))
    })
}

/// Some protocols have a second place for system text. Takes `prompt` out of a string of the client's
/// that is not in `seat`, if that is all that was added to it, and returns whether it did.
fn take_from_other_seat(prompt: &str, seat: &str, original: &Value, built: &mut Value) -> bool {
    let other = seat_of(prompt, original, built);
    match (original.pointer(&other), built.pointer_mut(&other)) {
        (Some(Value::String(own)), Some(Value::String(joined)))
            if other != seat && joined.replacen(prompt, "", 1).trim() == own.trim() =>
        {
            joined.clone_from(own);
            true
        }
        _ => false,
    }
}

fn count(text: &str, value: &Value) -> usize {
    match value {
        Value::String(string) => string.matches(text).count(),
        Value::Array(items) => items.iter().map(|item| count(text, item)).sum(),
        Value::Object(members) => members.values().map(|value| count(text, value)).sum(),
        _ => 0,
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Leaf {
    /// The keys on the way to it.
    path: String,
    text: String,
    is_label: bool,
}

impl Leaf {
    fn kind(&self) -> (&str, &str) {
        (&self.path, if self.is_label { &self.text } else { "" })
    }
}

/// The values in `value` that say something, with `left_out` taken out of each string.
fn leaves(value: &Value, left_out: &str) -> Vec<Leaf> {
    fn gather(path: &str, value: &Value, left_out: &str, found: &mut Vec<Leaf>) {
        let text = match value {
            Value::Null | Value::Bool(false) => return,
            Value::Array(items) => {
                return (items.iter()).for_each(|item| gather(path, item, left_out, found));
            }
            Value::Object(members) => {
                for (key, value) in members {
                    gather(&format!("{path}.{key}"), value, left_out, found);
                }
                return;
            }
            Value::String(text) => text.replace(left_out, ""),
            other => format!("{path}={other}"),
        };
        let key = path.rsplit('.').next().unwrap_or_default();
        found.push(Leaf {
            is_label: value.is_string() && LABELS.contains(&key),
            path: path.to_owned(),
            text,
        });
    }
    let mut found = Vec::new();
    gather("", value, left_out, &mut found);
    found
}

/// Whether what is only in `left` has the same words, in the same order, as what is only in `right`.
fn have_same_words(left: &[Leaf], right: &[Leaf]) -> bool {
    fn words<'a>(own: &'a [Leaf], other: &[Leaf]) -> Vec<&'a str> {
        let mut unmatched = HashMap::<_, isize>::new();
        for leaf in other {
            *unmatched.entry(leaf).or_default() += 1;
        }
        let mut words = Vec::new();
        for leaf in own.iter().filter(|leaf| !leaf.is_label) {
            match unmatched.get_mut(leaf) {
                Some(count @ 1..) => *count -= 1,
                _ => words.extend(leaf.text.split_whitespace()),
            }
        }
        words
    }
    words(left, right) == words(right, left)
}

/// Each word and each other part of a request's messages, with who said it.
fn said(request: &wit::Request) -> Vec<(Role, Part)> {
    let mut said = Vec::new();
    for message in &request.messages {
        let role = match message.role {
            Role::Tool => Role::User,
            role => role,
        };
        for part in &message.parts {
            let mut part = part.clone();
            let text = match &mut part {
                Part::Text(text) | Part::Reminder(text) => std::mem::take(text),
                Part::Result(result) => std::mem::take(&mut result.text),
                Part::Call(wit::ToolCall {
                    arguments: json, ..
                })
                | Part::Other(json) => {
                    *json = settled(json);
                    String::new()
                }
                Part::Reasoning(_) | Part::Image(_) => String::new(),
            };
            // Words in a result are a tool's, and must not pass for the user's.
            let speaker = if matches!(part, Part::Result(_)) {
                Role::Tool
            } else {
                role
            };
            if !matches!(part, Part::Text(_) | Part::Reminder(_)) {
                said.push((role, part));
            }
            said.extend((text.split_whitespace()).map(|word| (speaker, Part::Text(word.into()))));
        }
    }
    said
}
