//! Adapters: loads WebAssembly components, runs them in a sandbox, and swaps them live.
//!
//! The [`Registry`] maps a request's path to an [`Adapter`], which is one version of one component.
//! A request holds that version to its end, and calls it through a [`Guest`], a fresh instance whose
//! every answer is checked. One that is not pleat's own is under [`supervision`] as well. Nothing here
//! knows a provider's bytes.

pub mod difference;
mod permissions;
mod registry;
pub mod route;
mod runtime;
mod settings;
mod supervision;
pub mod wit;

pub use permissions::{check_name, holds_credential};
pub use registry::{Ask, Registry, RouteError, Watch, built_in, changes, folder, report};
pub use runtime::{Adapter, Fault, FaultKind, Guest, Runtime, Wasm, short};
pub use settings::{SHADOW_SUFFIX, Settings};
