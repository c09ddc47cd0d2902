//! The text protocol, for models without tool calling: `<acp_NAME>arguments</acp_NAME>`.

use crate::types::Trigger;

const OPENING: &str = "<acp_";

/// The triggers of a text that holds nothing else but white space. A tag without arguments may
/// close itself.
pub fn extract(text: &str) -> Vec<Trigger> {
    let mut triggers = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let Some((trigger, after)) = first_trigger(rest) else {
            return Vec::new();
        };
        triggers.push(trigger);
        rest = after.trim_start();
    }
    triggers
}

fn first_trigger(text: &str) -> Option<(Trigger, &str)> {
    let text = text.strip_prefix(OPENING)?;
    let length =
        text.find(|character: char| !character.is_ascii_lowercase() && character != '_')?;
    let (name, rest) = text.split_at(length);
    let (arguments, rest) = match rest.trim_start().strip_prefix("/>") {
        Some(rest) => ("", rest),
        None => split_arguments(rest.strip_prefix('>')?, &format!("</acp_{name}>"))?,
    };
    (!name.is_empty()).then(|| {
        (
            Trigger {
                name: name.to_owned(),
                arguments: arguments.trim().to_owned(),
            },
            rest,
        )
    })
}

/// A tag's arguments, and what follows the tag. A summary may quote any tag, so the closing one counts
/// only before another tag or the end, and best outside the strings of JSON. It may be missing after JSON.
fn split_arguments<'t>(inside: &'t str, closing: &str) -> Option<(&'t str, &'t str)> {
    let is_boundary = |rest: &&str| rest.is_empty() || rest.starts_with(OPENING);
    let closed_at = |at: usize| {
        let rest = inside[at..].strip_prefix(closing)?.trim_start();
        is_boundary(&rest).then_some((&inside[..at], rest))
    };
    let unclosed_at = |at: usize| Some(inside.split_at(at)).filter(|(_, rest)| is_boundary(rest));
    let opens_json = inside.trim_start().starts_with(['[', '{']);
    let ends_json = |at: &usize| opens_json && inside[..*at].trim_end().ends_with([']', '}']);
    let closings = || inside.match_indices(closing).map(|(at, _)| at);

    let mut sound_ends = outside_strings(inside).filter(ends_json);
    sound_ends
        .find_map(|at| closed_at(at).or_else(|| unclosed_at(at)))
        // The model has left a quotation mark unescaped, or has written no JSON.
        .or_else(|| closings().filter(ends_json).find_map(closed_at))
        .or_else(|| closings().find_map(closed_at))
        .or_else(|| Some(inside.len()).filter(ends_json).and_then(unclosed_at))
}

/// Where a tag could begin or the text ends, outside any JSON string.
fn outside_strings(text: &str) -> impl Iterator<Item = usize> {
    let (mut in_string, mut is_escaped) = (false, false);
    let bytes = text.bytes().chain([b'<']).enumerate();
    bytes.filter_map(move |(at, byte)| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = in_string && byte == b'\\' && !is_escaped;
        (byte == b'<' && !in_string).then_some(at)
    })
}
