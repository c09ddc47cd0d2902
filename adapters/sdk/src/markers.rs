//! pleat's lines in assistant text. What [`set_apart`] adds, [`strip`] takes away again.

use std::borrow::Cow;

use crate::types::Markers;

const START: &str = "[pleat] ";
/// A blank line, so that Markdown shows the marker as a paragraph.
const GAP: &str = "\n\n";

/// The text that shows `line` on a line of its own, even if joined to the texts around it.
pub fn set_apart(line: &str, follows_text: bool) -> String {
    [if follows_text { GAP } else { "" }, line, GAP].concat()
}

fn positions(text: &str) -> impl Iterator<Item = usize> {
    memchr::memmem::find_iter(text.as_bytes(), START)
        .filter(|&at| at == 0 || text.as_bytes()[at - 1] == b'\n')
}

pub fn contains(text: &str) -> bool {
    positions(text).next().is_some()
}

/// The text less its marker lines.
pub fn strip(text: &str) -> Cow<'_, str> {
    let mut kept = String::new();
    let mut copied = 0;
    for start in positions(text) {
        let before = &text[copied..start];
        let end = text[start..]
            .find('\n')
            .map_or(text.len(), |length| start + length);
        let after = &text[end..];
        // Clients trim the ends of a text, so a gap may be missing there.
        let padded = (before.is_empty() || before.ends_with(GAP))
            && (after.is_empty() || after.starts_with(GAP));
        kept.push_str(if padded {
            before.strip_suffix(GAP).unwrap_or(before)
        } else {
            before
        });
        copied = text.len().min(end + if padded { GAP.len() } else { 1 });
    }
    if copied == 0 {
        text.into()
    } else {
        (kept + &text[copied..]).into()
    }
}

/// What `mode` leaves of a text.
pub fn apply(mode: Markers, text: &str) -> Cow<'_, str> {
    match mode {
        Markers::Keep => text.into(),
        Markers::Strip => strip(text),
        Markers::SkipPastLast => strip(&text[positions(text).last().unwrap_or(0)..]),
    }
}
