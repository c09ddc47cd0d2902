//! How things are named: content by digest, steps by ref, blocks by number.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The first 128 bits of a BLAKE3 hash.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "const_hex::serde::no_prefix")] pub [u8; 16]);

impl Digest {
    /// Hashes `fields` so that no other list of fields gives the same digest.
    pub fn of(fields: &[&[u8]]) -> Self {
        let mut hasher = blake3::Hasher::new();
        for field in fields {
            hasher.update(&(field.len() as u64).to_le_bytes());
            hasher.update(field);
        }
        Self::from(&hasher)
    }

    /// Hashes `digests` without regard to their order.
    pub(crate) fn of_set(mut digests: Vec<Digest>) -> Self {
        digests.sort_unstable();
        let bytes: Vec<u8> = digests.iter().flat_map(|digest| digest.0).collect();
        Self::of(&[&bytes])
    }
}

/// Half of a digest spreads as well as all of it, and a search hashes one for each part.
impl Hash for Digest {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(&self.0[..8]);
    }
}

impl From<&blake3::Hasher> for Digest {
    fn from(hasher: &blake3::Hasher) -> Self {
        let mut bytes = [0; 16];
        bytes.copy_from_slice(&hasher.finalize().as_bytes()[..16]);
        Self(bytes)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(const_hex::Buffer::<16>::new().format(&self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = const_hex::FromHexError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        const_hex::decode_to_array(hex).map(Self)
    }
}

/// A step's name, `m00012`. No two steps on one path ever share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ref(pub u32);

impl Ref {
    pub(crate) const TAG_OPENING: &str = "<acp m";

    /// How the ref is written on a user message or a tool result.
    pub fn tag(self) -> String {
        format!("<acp {self}>\n")
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "m{:05}", self.0)
    }
}

/// A block's name, `b3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BlockId(pub u32);

impl fmt::Display for BlockId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "b{}", self.0)
    }
}

/// What a model can point at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Step(Ref),
    Block(BlockId),
}

impl Target {
    /// Reads a name as models write it: `m5`, `M00005`, `5`, `b3`, or a whole tag.
    pub fn parse(text: &str) -> Option<Self> {
        let lower = text.to_ascii_lowercase();
        let name = lower.trim_matches(|c: char| !c.is_ascii_alphanumeric());
        let name = name.strip_prefix("acp ").unwrap_or(name);
        match name.strip_prefix('b') {
            Some(number) => number.parse().ok().map(BlockId).map(Self::Block),
            None => name
                .strip_prefix('m')
                .unwrap_or(name)
                .parse()
                .ok()
                .map(Ref)
                .map(Self::Step),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Step(name) => name.fmt(f),
            Self::Block(id) => id.fmt(f),
        }
    }
}
