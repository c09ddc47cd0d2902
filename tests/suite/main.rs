//! Black-box tests: the real binary and the real components, between a strict client and a strict
//! provider simulator.

mod access;
mod adapter_interface;
mod authoring;
mod bedrock;
mod context;
mod controls;
mod conversations_api;
mod conversations_cli;
mod conversations_lookup;
mod credentials;
mod demo;
mod floors;
mod harness;
mod journal;
#[cfg(unix)]
mod launcher;
mod limits;
mod metrics;
mod outbound;
#[cfg(target_os = "linux")]
mod real_agents;
mod reload;
mod replicas;
mod sandbox;
mod settings;
mod swap;
mod tool_loop;
mod trust;
mod way_down;
mod wire;
