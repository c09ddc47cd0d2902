//! Black-box tests: the real binary and the real components, between a strict client and a strict
//! provider simulator.

mod conversations_api;
mod harness;
#[cfg(unix)]
mod launcher;
mod settings;
mod tool_loop;
