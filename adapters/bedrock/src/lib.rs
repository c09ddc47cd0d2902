//! Amazon Bedrock. [`Invoke`] is Anthropic's Messages behind InvokeModel, and [`Converse`] is Bedrock's own
//! protocol for all of its models. Both stream in AWS's binary frames.

mod converse;
mod error;
mod event_stream;
mod invoke;
#[cfg(test)]
mod tests;

pub use converse::Converse;
pub use invoke::Invoke;
