//! Anthropic Messages.

pub mod request;
pub mod response;
pub mod rules;
pub mod thinking;
mod tools;
