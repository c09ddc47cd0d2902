//! OpenAI Chat Completions.

pub mod request;
pub mod response;
