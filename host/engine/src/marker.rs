//! Markers are the lines that tell the user what pleat did. Each ends in a random stamp, which makes
//! the reply that carries it unlike any other: only a request that holds the stamp gets that
//! reply's hidden rounds and blocks.

use serde::{Deserialize, Serialize};

use crate::Digest;

const OPENING: &str = "[pleat]";
const STAMP_DIGITS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp(u64);

impl Stamp {
    pub(crate) fn new(seed: Digest, serial: u32) -> Self {
        let Digest(bytes) = Digest::of(&[&seed.0, &serial.to_le_bytes()]);
        Self(u128::from_be_bytes(bytes) as u64 >> (64 - 4 * STAMP_DIGITS))
    }

    pub(crate) fn evidence(self) -> Digest {
        Digest::of(&[b"stamp", &self.0.to_le_bytes()])
    }

    pub(crate) fn of_line(line: &str) -> Option<Self> {
        let (_, digits) = line.trim_end().rsplit_once(" #")?;
        u64::from_str_radix(digits, 16)
            .ok()
            .filter(|_| digits.len() == STAMP_DIGITS)
            .map(Self)
    }
}

pub(crate) fn line(deeds: &[String], stamp: Stamp) -> String {
    format!(
        "{OPENING} {} #{:0STAMP_DIGITS$x}",
        deeds.join("; "),
        stamp.0
    )
}

pub(crate) fn is_marker(line: &str) -> bool {
    line.starts_with(OPENING)
}

/// `text` as the model wrote it.
pub(crate) fn strip(text: &str) -> String {
    text.split_inclusive('\n')
        .filter(|line| !is_marker(line))
        .collect()
}

/// The digest of running text. Clients trim, split and join it, so white space does not count.
#[derive(Clone, Default)]
pub(crate) struct Wording(blake3::Hasher);

impl Wording {
    pub fn push(&mut self, text: &str) {
        let mut visible = String::with_capacity(text.len());
        visible.extend(text.split_whitespace());
        self.0.update(visible.as_bytes());
    }

    pub fn digest(&self) -> Digest {
        Digest::from(&self.0)
    }
}
