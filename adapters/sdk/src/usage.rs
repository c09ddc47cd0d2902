//! Token counts, for protocols whose input total includes what was cached.

use crate::json::{Json, Splice};
use crate::types::Usage;

impl Usage {
    pub fn from_total(
        input_total: u32,
        cache_read_tokens: u32,
        cache_write_tokens: u32,
        output_tokens: u32,
    ) -> Self {
        let input_tokens = input_total
            .saturating_sub(cache_read_tokens)
            .saturating_sub(cache_write_tokens);
        Self {
            input_tokens,
            cache_read_tokens,
            cache_write_tokens,
            output_tokens,
        }
    }
}

/// Adds `tokens` to each of the counts that is there.
pub fn raise<'a>(splice: &mut Splice<'a>, counts: [Json<'a>; 2], tokens: u32) {
    for count in counts.into_iter().filter(|_| tokens > 0) {
        splice.replace(count, count.count().saturating_add(tokens).to_string());
    }
}
