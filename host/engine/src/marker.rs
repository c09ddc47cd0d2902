//! Markers are the lines that tell the user what pleat did. No fold depends on one: a client may drop
//! it, and a model may quote it. Each ends in a random stamp, which tells it from other text, and tells
//! replies apart that are otherwise the same.

use crate::Digest;

const OPENING: &str = "[pleat] ";
const STAMP_DIGITS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub fn new(seed: Digest, serial: u32) -> Self {
        let Digest(bytes) = Digest::of(&[&seed.0, &serial.to_le_bytes()]);
        Self(u128::from_be_bytes(bytes) as u64 >> (64 - 4 * STAMP_DIGITS))
    }

    /// None if the line is no marker, and no quotation of one.
    pub fn of_line(line: &str) -> Option<Self> {
        let (_, digits) = line.strip_prefix(OPENING)?.trim_end().rsplit_once(" #")?;
        let stamp = u64::from_str_radix(digits, 16).ok()?;
        (digits.len() == STAMP_DIGITS).then_some(Self(stamp))
    }

    pub fn digest(self) -> Digest {
        Digest::of(&[b"stamp", &self.0.to_le_bytes()])
    }
}

pub(crate) fn line(deeds: &[String], stamp: Stamp) -> String {
    format!("{OPENING}{} #{:0STAMP_DIGITS$x}", deeds.join("; "), stamp.0)
}

pub(crate) fn strip(text: &str) -> String {
    text.split_inclusive('\n')
        .filter(|line| Stamp::of_line(line).is_none())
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
