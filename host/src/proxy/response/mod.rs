//! From the upstream's responses, one for each round, to the one response that the client gets.

mod bursts;
mod downstream;
pub mod outlet;
mod relay;

pub use bursts::Burst;
pub use downstream::Downstream;
pub use relay::Relay;
