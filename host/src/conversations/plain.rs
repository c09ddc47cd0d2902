//! Text and figures for terminals and files.

use std::fmt::Write as _;

use jiff::Timestamp;
use pleat_engine::tokens::rounded_sum;

use super::entry::{BlockFacts, Piece, PieceKind, StepEntry};
use crate::store::Totals;

/// `text` with each character that steers a terminal or reorders a line written as `\u001b`. That
/// is JSON's notation, so JSON keeps its meaning.
pub fn inert(text: &str) -> String {
    let may_begin_one = |byte| matches!(byte, 0..=8 | 0x0b..=0x1f | 0x7f | 0xc2 | 0xe2);
    let (mut inert, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.bytes().position(may_begin_one) {
        inert += &rest[..at];
        let mut characters = rest[at..].chars();
        let character = characters.next().expect("one begins here");
        rest = characters.as_str();
        let is_bidi = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if !is_bidi && !character.is_control() {
            inert.push(character);
        } else if !(character == '\r' && rest.starts_with('\n')) {
            let _ = write!(inert, "\\u{:04x}", u32::from(character));
        }
    }
    inert + rest
}

pub fn one_line(text: &str) -> String {
    inert(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

pub fn utc(unix_ms: u64) -> String {
    let time = Timestamp::from_millisecond(unix_ms as i64).unwrap_or(Timestamp::MAX);
    time.strftime("%F %R").to_string()
}

pub fn cache_hits(totals: &Totals) -> String {
    format!(
        "{}%",
        100 * totals.cache_read_tokens / totals.sent_tokens.max(1)
    )
}

impl Totals {
    pub fn sentence(&self) -> String {
        format!(
            "Requests: {}. Folds: {}. Tokens sent: {}, against {} without pleat. Cache hits: {}. Estimate: {}.",
            self.requests,
            self.folds,
            rounded_sum(self.sent_tokens),
            rounded_sum(self.baseline_tokens),
            cache_hits(self),
            self.saving,
        )
    }
}

// These three hold only pleat's own words, so they need no escaping.

impl StepEntry {
    pub fn heading(&self) -> String {
        let role = format!("{:?}", self.role).to_lowercase();
        let mut heading = format!("{} {role}, {} UTC", self.name, utc(self.time));
        if let Some(block) = &self.block {
            let _ = write!(heading, ", folded in {block}");
        }
        if self.pinned {
            heading += ", pinned";
        }
        if self.cleared {
            heading += ", dropped by the client";
        }
        heading
    }
}

impl BlockFacts {
    pub fn heading(&self) -> String {
        match (&self.first, &self.last) {
            (Some(first), Some(last)) => format!(
                "{} summary of {first}..{last}, {} tokens folded to {}",
                self.id,
                rounded_sum(self.original_tokens.into()),
                rounded_sum(self.summary_tokens.into())
            ),
            _ => format!("{} summary, no longer in use", self.id),
        }
    }
}

impl Piece {
    /// Empty for ordinary text.
    pub fn caption(&self) -> &'static str {
        match (self.kind, self.hidden, self.is_error == Some(true)) {
            (PieceKind::Text, ..) => "",
            (PieceKind::Reminder, ..) => "Reminder from the client",
            (PieceKind::Reasoning, ..) => "Reasoning",
            (PieceKind::Call, false, _) => "Call",
            (PieceKind::Call, true, _) => "Hidden call",
            (PieceKind::Result, false, false) => "Result",
            (PieceKind::Result, false, true) => "Failed result",
            (PieceKind::Result, true, false) => "Hidden result",
            (PieceKind::Result, true, true) => "Hidden failed result",
            (PieceKind::Image, ..) => "Image",
            (PieceKind::Other, ..) => "Other content",
            (PieceKind::Note, ..) => "Note from pleat",
        }
    }
}
