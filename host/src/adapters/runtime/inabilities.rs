//! What an adapter says that its protocol cannot do.

use anyhow::ensure;

use super::fault::quote;

const KNOWN: [&str; 3] = ["inject-tools", "forbid-tools", "stream-error"];

#[derive(Clone, Copy, Default)]
pub struct Inabilities {
    pub inject_tools: bool,
    pub forbid_tools: bool,
    pub stream_error: bool,
}

impl Inabilities {
    /// One that this version does not know could not be respected.
    pub(super) fn named(names: &[String]) -> anyhow::Result<Self> {
        for name in names {
            ensure!(
                KNOWN.contains(&name.as_str()),
                "it says that it cannot `{}`, but this pleat knows only {}",
                quote(name),
                KNOWN.join(", ")
            );
        }
        let [inject_tools, forbid_tools, stream_error] =
            KNOWN.map(|known| names.iter().any(|name| name == known));
        Ok(Self {
            inject_tools,
            forbid_tools,
            stream_error,
        })
    }
}
