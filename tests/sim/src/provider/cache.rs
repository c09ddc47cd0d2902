//! The prompt cache, which splits a request's tokens into read, written and uncached.

use std::collections::HashSet;

use crate::prefix::{Digest, Unit};
use crate::{Prompt, Protocol, Usage};

/// How many positions an Anthropic breakpoint checks, its own included.
const LOOK_BACK: usize = 20;

/// Entries never expire.
#[derive(Default)]
pub(crate) struct Cache(HashSet<Digest>);

impl Cache {
    pub fn charge(&mut self, prompt: &Prompt) -> Usage {
        let (cache_read, cache_write) = match prompt.protocol {
            Protocol::Anthropic => self.at_breakpoints(prompt),
            _ => (self.longest_prefix(prompt), 0),
        };
        Usage {
            uncached: prompt.tokens() - cache_read - cache_write,
            cache_read,
            cache_write,
            output: 0,
        }
    }

    fn longest_prefix(&mut self, prompt: &Prompt) -> u64 {
        // Stores the new prefixes on the way back to the longest one that is known.
        let known = prompt
            .prefix
            .units
            .iter()
            .rev()
            .find(|unit| !self.0.insert(key(prompt, unit)));
        known.map_or(0, |unit| unit.tokens)
    }

    fn at_breakpoints(&mut self, prompt: &Prompt) -> (u64, u64) {
        let units = &prompt.prefix.units;
        let breakpoints: Vec<_> = (0..units.len())
            .filter(|index| units[*index].breakpoint)
            .collect();
        let hit = |&index: &usize| {
            let mut near = units[..=index]
                .iter()
                .rev()
                .take_while(|unit| units[index].position - unit.position < LOOK_BACK);
            near.find(|unit| self.0.contains(&key(prompt, unit)))
                .map(|unit| unit.tokens)
        };
        let read = breakpoints.iter().filter_map(hit).max().unwrap_or(0);
        self.0
            .extend(breakpoints.iter().map(|index| key(prompt, &units[*index])));
        (
            read,
            breakpoints
                .last()
                .map_or(0, |index| units[*index].tokens - read),
        )
    }
}

fn key(prompt: &Prompt, unit: &Unit) -> Digest {
    let choice = (prompt.protocol == Protocol::Anthropic && unit.place.0 == "messages")
        .then_some(&prompt.tool_choice);
    let scope = format!("{:?} {} {choice:?}", prompt.protocol, prompt.model);
    blake3::Hasher::new()
        .update(&unit.digest)
        .update(scope.as_bytes())
        .finalize()
        .into()
}
