//! How a call into an adapter can fail.

use std::sync::Arc;

use super::misfit::REBUILD;

#[derive(Clone, Debug, thiserror::Error)]
#[error("adapter {adapter} failed in {call}: {kind}")]
pub struct Fault {
    /// The adapter's name, version and short digest.
    pub adapter: Arc<str>,
    /// The function's name in the WIT.
    pub call: &'static str,
    pub kind: FaultKind,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum FaultKind {
    #[error("it ran past the time limit (adapters.call_timeout_ms = {0})")]
    Time(u32),
    #[error("it grew past the memory limit (adapters.memory_mb = {0})")]
    Memory(u16),
    #[error("it recursed past the stack limit (adapters.stack_kb = {0})")]
    Stack(u16),
    #[error("it returned more than the output limit (adapters.output_mb = {0})")]
    Output(u16),
    #[error("it wrote more than the log limit (adapters.log_kb = {0})")]
    Log(u16),
    /// With the last words that the guest wrote, which after a panic are its message.
    #[error("it trapped: {0}")]
    Trap(String),
    #[error("it returned {0}")]
    Invalid(String),
    /// The adapter returned an error of its own from a function that builds.
    #[error("{0}")]
    Refused(String),
    /// The adapter could not read the upstream's response.
    #[error("{0}")]
    Unreadable(String),
    #[error(
        "{what} (says its referee, the built-in {referee}; adapters.unrefereed lifts that for an \
         adapter that you trust)"
    )]
    Breach { referee: String, what: String },
    /// A new version cannot do what the last good one can.
    #[error("{0}")]
    Regression(String),
    #[error("its functions are not those of this pleat's interface ({0}); {REBUILD}")]
    Misfit(String),
    #[error("all instances are in use (adapters.max_instances = {0})")]
    Busy(u16),
    /// The host called an instance that had failed, or one with no open reply.
    #[error("the instance was not ready for this call")]
    NotReady,
}

impl FaultKind {
    /// Whether this says something about the adapter, rather than the load, upstream or host.
    pub(super) fn blames_adapter(&self) -> bool {
        !matches!(self, Self::Unreadable(_) | Self::Busy(_) | Self::NotReady)
    }
}

/// A guest's words, made fit for one line of a log or a terminal.
pub fn quote(text: &str) -> String {
    const MAX_CHARS: usize = 2000;
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    text.trim().chars().take(MAX_CHARS).map(printable).collect()
}
