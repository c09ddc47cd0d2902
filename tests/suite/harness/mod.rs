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

use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// For a server that a test starts later. The port lies below those that the system hands out, so no
/// other test gets it meanwhile.
pub fn unused_address() -> SocketAddr {
    static GIVEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let number = std::process::id() % 100 * 100 + GIVEN.fetch_add(1, Relaxed);
        let address = SocketAddr::from(([127, 0, 0, 1], 10_000 + (number % 10_000) as u16));
        // Binding to find out would let a child that is being started keep the port for a moment.
        if TcpStream::connect(address).is_err() {
            return address;
        }
    }
}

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
