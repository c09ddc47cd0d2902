//! What a turn asks of its driver, and what the driver tells it.

use std::time::Duration;

use super::{Batch, Plan};
use crate::tokens::Usage;
use crate::tools::{ToolJob, ToolsRan};
use crate::{Lesson, Part};

/// The driver carries each out before it polls again.
pub enum Action {
    /// Ask the upstream. Answer with [`Input::Accepted`] or [`Input::Failed`].
    Send(Plan),
    /// Read more of the response. With `may_pass`, plain pieces may go straight to the client.
    Read {
        may_pass: bool,
    },
    /// Send this to the client.
    Emit(Piece),
    /// Have the adapter read this text, and answer with [`Input::Commands`].
    ReadCommands(String),
    /// Run the job where the archive can be read, and answer with [`Input::ToolsRan`].
    RunTools(Box<ToolJob>),
    /// Store this before the client is sent anything more.
    Store(Batch),
    Wait(Duration),
    /// Remember this lesson for the upstream and the model. `Refused` is the request that began it.
    Learn(Lesson, Refused),
    End(End),
}

/// A request that the upstream refused. `shape` holds none of its text, but `setback` may quote some.
#[derive(Clone, Debug, Default)]
pub struct Refused {
    pub shape: String,
    pub setback: Setback,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    /// End the client's response, and call [`super::Turn::finish`].
    Complete { earlier_output_tokens: u32 },
    /// Give the client the accepted response as it comes.
    Relay,
    /// Give the client the last failure.
    Fail,
}

pub enum Input {
    Accepted,
    /// Pieces that went straight to the client.
    Passed {
        text: String,
        has_content: bool,
    },
    Piece(Piece),
    Usage(Usage),
    RoundEnded(RoundOutput),
    /// The name and the arguments of each.
    Commands(Vec<(String, String)>),
    ToolsRan(ToolsRan),
    /// The request was refused, or its response broke off.
    Failed(Setback),
}

/// A piece of a reply. A `frame` is the adapter's own, and is only handed back.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text {
        text: String,
        frame: Vec<u8>,
    },
    Reasoning {
        text: String,
        frame: Vec<u8>,
    },
    Call {
        name: String,
        frame: Vec<u8>,
    },
    Opaque(Vec<u8>),
    Keepalive,
    /// A line that tells the user what pleat did.
    Marker(String),
}

/// A round that ended cleanly.
#[derive(Debug, Default)]
pub struct RoundOutput {
    pub id: String,
    /// The round in the adapter's form.
    pub message: String,
    pub parts: Vec<Part>,
    /// The model ran out of output, so its calls may be incomplete.
    pub is_cut_short: bool,
    /// When it ended, in milliseconds since 1970.
    pub time: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setback {
    pub status: u16,
    pub cause: Cause,
    /// The beginning of what the upstream said.
    pub words: String,
    pub retry_after: Option<Duration>,
}

/// What the adapter makes of a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cause {
    /// Too many tokens, for a window of this size if the upstream named one.
    Overflow(Option<u32>),
    StaleReasoning,
    /// Waiting may help.
    Transient,
    #[default]
    Other,
}
