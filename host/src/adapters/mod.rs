//! The adapter runtime: loads WebAssembly components, runs them in a sandbox, and swaps them live.
//!
//! The [`Registry`] maps a request's path to an [`Adapter`], which is one version of one component.
//! A request holds that version to its end, and calls it through a [`Guest`], a fresh instance whose
//! every answer is checked. Nothing here knows a provider's bytes.

mod adapter;
pub mod built_in;
mod catalog;
mod checks;
mod difference;
mod exchange;
mod fault;
pub mod folder;
mod guest;
pub mod kit;
mod permissions;
mod play;
mod recorder;
mod registry;
mod reloader;
pub mod report;
mod routes;
mod runtime;
mod sandbox;
mod settings;
mod shadow;
mod ticker;
mod watch;
mod whole_file;
pub mod wit;

pub use adapter::{Adapter, Wasm, short};
pub use exchange::{Exchange, Fixture, UpstreamResponse};
pub use fault::{Fault, FaultKind};
pub use guest::Guest;
pub use permissions::{check_name, holds_credential};
pub use recorder::Recorder;
pub use registry::Registry;
pub use runtime::Runtime;
pub use settings::{SHADOW_SUFFIX, Settings};
pub use watch::Watch;
pub use whole_file::{Readers, write_whole};
