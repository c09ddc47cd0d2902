//! Black-box tests: the real binary and the real components, between a strict client and a strict
//! provider simulator.

mod authoring;
mod conversations_api;
mod harness;
mod journal;
#[cfg(unix)]
mod launcher;
mod reload;
mod sandbox;
mod settings;
mod swap;
mod tool_loop;
mod wire;
