//! From the client's body to the upstream's: receive it, parse it, and build each round's from it.

mod batches;
mod build;
mod cache;
mod continuation;
mod envelope;
mod facts;
mod parse;
mod send;
mod splice;

pub use build::Builder;
pub use cache::{Received, RequestCache};
pub use continuation::Continued;
pub use parse::{Parsed, Parser};
pub use send::Sender;
