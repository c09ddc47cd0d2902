//! Gemini's generateContent.

pub mod request;
pub mod response;
