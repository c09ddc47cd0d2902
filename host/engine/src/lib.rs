//! pleat's context engine: from a client's history and its journal to what the model sees.
//!
//! Nothing here does I/O or reads a clock. For each client request the host groups the adapter's
//! messages into a [`History`], looks up its [`anchor`] keys in the journal, and drives a [`Turn`]:
//! the turn plans each round, runs the context tools, and hands back the [`journal::Event`]s to
//! store. All state is [`journal::Reducer`] over those events.

mod align;
pub mod anchor;
pub mod bill;
mod control;
mod folding;
mod history;
mod in_hand;
mod index;
pub mod journal;
mod lesson;
mod load;
mod marker;
mod moves;
mod names;
mod nudge;
mod part;
mod policy;
mod prompt;
mod purpose;
mod request;
mod safety_net;
pub mod search;
mod set_aside;
mod standing;
mod survey;
mod text_filter;
pub mod tokens;
pub mod tools;
mod turn;
pub mod view;
mod working_set;

pub use control::{Control, ThisBlock, ThisStep};
pub use history::{HeldStep, History, Message, Parts, Role};
pub use lesson::{Form, Lesson, Limit};
pub use names::{BlockId, Digest, Ref, Target};
pub use part::{Image, Part, ToolCall, ToolResult, opening_of};
pub use policy::{Folding, Policy, Prices, ShowMarkers};
pub use request::{Class, InsertedCalls, Request};
pub use text_filter::TextFilter;
pub use turn::{
    Action, Anchor, Batch, Cause, End, Finished, Input, PartsNeeded, Piece, Plan, Refused,
    RoundOutput, Setback, Turn,
};
