//! What must hold of each parser for any input. Each function is a fuzz target, and the tests run
//! each on seeded mutations of the files in `seeds/`.

mod adapters;
#[allow(dead_code)]
#[path = "../../../host/src/http/addresses.rs"]
mod addresses;
#[allow(dead_code)]
#[path = "../../../host/src/http/bedrock.rs"]
mod bedrock;
#[path = "../../../host/engine/tests/engine/driver/mod.rs"]
mod driver;
mod host;
mod sdk;
#[allow(dead_code)]
#[path = "../../../host/src/http/target.rs"]
mod target;
#[cfg(test)]
mod tests;
#[allow(dead_code)]
#[path = "../../../host/src/http/vertex.rs"]
mod vertex;

// The tests of the host's modules know it by this name.
#[cfg(test)]
use target as http;

pub use adapters::{request, stream};
pub use host::{search_terms, target_url, text_filter, tool_arguments};
pub use sdk::{framing, json};

/// The input picks how it is cut, so that a failure repeats.
fn piece_size(input: &[u8]) -> usize {
    1 + input.iter().map(|&byte| usize::from(byte)).sum::<usize>() % 23
}
