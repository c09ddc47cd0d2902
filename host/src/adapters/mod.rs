//! The adapter runtime: loads WebAssembly components, runs them in a sandbox, and swaps them live.
//!
//! The [`Registry`] maps a request's path to an [`Adapter`], which is one version of one component.
//! A request holds that version to its end, and calls it through a [`Guest`], a fresh instance whose
//! every answer is checked. Nothing here knows a provider's bytes.

mod adapter;
mod built_in;
mod catalog;
mod checks;
mod fault;
mod folder;
mod guest;
mod permissions;
mod registry;
mod reloader;
mod report;
mod routes;
mod runtime;
mod sandbox;
mod settings;
mod ticker;
pub mod wit;

pub use adapter::Adapter;
pub use fault::{Fault, FaultKind};
pub use guest::Guest;
pub use registry::{Registry, RouteError};
pub use settings::Settings;
