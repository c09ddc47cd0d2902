//! Holds adapters to their contract: the [`kit`] on fixtures, which the [`Recorder`] makes, and
//! [`Shadows`] on live traffic.

mod fixture;
pub mod kit;
mod play;
mod recorder;
mod shadow;

use crate::adapters::difference;
pub use fixture::Fixture;
pub use recorder::Recorder;
pub use shadow::Shadows;
