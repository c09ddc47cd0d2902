//! [`Pleat`] is a running proxy in a scratch home. [`Rig`] puts it between a provider and a client.

// Each test module uses its own part of this.
#![allow(dead_code)]

pub mod bills;
pub mod commands;
mod components;
pub mod database;
pub mod live_check;
mod process;
pub mod raw;
mod rig;

pub use components::{Component, greeter, in_repository};
pub use process::{Launch, Pleat, program};
pub use rig::{Rig, obedient};

use std::time::Duration;

/// Polls until `probe` gives a value. The bound only turns a hang into a message.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..12_000 {
        if let Some(value) = probe().await {
            return value;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("gave up waiting for {what}");
}
