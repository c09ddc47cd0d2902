//! A request as a chain of hashes, one for each prefix. The cache and `extends` compare these.

use serde_json::Value;

use crate::json::{Fields, hash_canonical};

pub(crate) type Digest = [u8; 32];

/// Where a unit stands: its section, and its index there.
pub(crate) type Place = (&'static str, usize);

/// One tool, system text, block or item, with everything before it.
#[derive(Clone, Debug)]
pub(crate) struct Unit {
    pub place: Place,
    pub digest: Digest,
    pub tokens: u64,
    /// The same for all units in a run of Anthropic calls, or of results.
    pub position: usize,
    pub breakpoint: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Prefix {
    pub units: Vec<Unit>,
    last_kind: String,
    rate: TokenRate,
}

/// The provider's tokens for each of [`crate::tokens`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct TokenRate(pub f64);

impl Default for TokenRate {
    fn default() -> Self {
        Self(1.0)
    }
}

impl TokenRate {
    pub fn count(self, tokens: u64) -> u64 {
        (tokens as f64 * self.0).round() as u64
    }
}

pub(crate) fn chain(before: &Digest, role: &str, value: &Value) -> Digest {
    let mut hasher = blake3::Hasher::new();
    hasher.update(before).update(role.as_bytes());
    hash_canonical(value, &mut hasher);
    hasher.finalize().into()
}

impl Prefix {
    pub fn new(rate: TokenRate) -> Self {
        Self {
            rate,
            ..Self::default()
        }
    }

    pub fn push(&mut self, place: Place, role: &str, value: &Value, tokens: u64) {
        let last = self.units.last();
        let in_run =
            value.kind() == self.last_kind && matches!(value.kind(), "tool_use" | "tool_result");
        let marked = |block: &Value| block.has("cache_control");
        self.units.push(Unit {
            place,
            digest: chain(
                &last.map(|unit| unit.digest).unwrap_or_default(),
                role,
                value,
            ),
            tokens: self.tokens() + self.rate.count(tokens),
            position: last.map_or(0, |unit| unit.position + usize::from(!in_run)),
            breakpoint: marked(value) || value.list("content").iter().any(marked),
        });
        value.kind().clone_into(&mut self.last_kind);
    }

    pub fn tokens(&self) -> u64 {
        self.units.last().map_or(0, |unit| unit.tokens)
    }

    pub fn divergence(&self, earlier: &Self) -> Option<String> {
        let kept = |(index, unit): &(usize, &Unit)| {
            self.units
                .get(*index)
                .is_some_and(|own| own.digest == unit.digest)
        };
        let (_, unit) = earlier
            .units
            .iter()
            .enumerate()
            .find(|entry| !kept(entry))?;
        Some(format!("{}.{}", unit.place.0, unit.place.1))
    }
}
