//! Anthropic Messages.

pub mod request;
pub mod response;
pub mod rules;
mod system;
pub mod thinking;
mod tools;
