//! The types of `wit/adapter.wit`.

use wasmtime::component::{ComponentType, Lift, Lower};

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "pleat-adapter",
        exports: { default: async },
        additional_derives: [Clone, PartialEq, serde::Serialize, serde::Deserialize],
    });
}

pub use bindings::pleat::adapter::types::*;
pub(super) use bindings::{PleatAdapter, PleatAdapterIndices, PleatAdapterPre};

/// The interface that a component must export.
pub(super) const INTERFACE: &str = "pleat:adapter/adapter@0.1.0";

/// Those that it may export as well.
pub(super) const MODEL_TRAITS: &str = "pleat:adapter/model-traits@0.1.0";
pub(super) const INABILITIES: &str = "pleat:adapter/inabilities@0.1.0";

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub(super) struct Adaptation {
    pub dialect: String,
    #[component(name = "inserted-calls")]
    pub inserted_calls: InsertedCalls,
    #[component(name = "takes-system-entries")]
    pub takes_system_entries: bool,
}

impl Span {
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Event {
    pub fn is_ending(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Error(_))
    }

    /// Empty for an event that the client does not get.
    pub fn frame(&self) -> &[u8] {
        match self {
            Self::Text(delta) | Self::Reasoning(delta) => &delta.frame,
            Self::ToolCall(delta) => &delta.frame,
            Self::Opaque(frame) => frame,
            Self::Keepalive | Self::Usage(_) | Self::Done(_) | Self::Error(_) => &[],
        }
    }
}

/// The bytes that checked `pieces` make of `source`.
pub fn splice(pieces: &[Piece], source: &[u8]) -> Vec<u8> {
    let slices = pieces.iter().map(|piece| match piece {
        Piece::Copy(span) => &source[span.range()],
        Piece::Literal(bytes) => bytes,
    });
    slices.collect::<Vec<_>>().concat()
}
