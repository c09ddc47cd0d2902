//! The journal's events, and the one state machine that reduces them.
//!
//! [`Reducer`] assembles rounds from events and passes finished [`Change`]s to a [`Sink`]. There are
//! two: [`Context`] is what the model is shown, and [`Transcript`] is what people read.

mod context;
mod event;
mod reducer;
mod transcript;

pub use context::{Context, Item, LiveBlock, Slot, Spared, Step};
pub use event::{
    Answer, Block, Ending, Event, Kind, Link, Mode, Note, NoteKind, Outline, PINNED, Page, Replay,
    SET_ASIDE_BYTES, Setup,
};
pub use reducer::{Change, Era, Exchange, Reducer, Round, Sink};
pub use transcript::{Line, Transcript, TranscriptStep};
