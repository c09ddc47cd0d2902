//! Write a pleat adapter: implement [`Adapter`] and name the type in [`export!`]. To build on another
//! adapter, implement [`Service`] and export [`Derived`] of it.
//!
//! | Module | Job |
//! |---|---|
//! | [`json`] | Read JSON in place, and edit it without touching the other bytes |
//! | [`content`] | Edit content that is a string or a list of blocks: tags, notes, clips, markers |
//! | [`request`], [`parts`] | What reading a request has in common between protocols |
//! | [`framing`], [`codec`] | Cut a response into frames of text, or of bytes |
//! | [`sse`], [`usage`] | Read and write server-sent events, count tokens |
//! | [`cannot`] | Say what a protocol lacks |
//! | [`markers`], [`triggers`], [`errors`] | pleat's lines in a reply, the text protocol, providers' errors |
//! | [`testing`] | Drive an adapter natively, the way the host does |

mod adapter;
mod array;
pub mod cannot;
pub mod codec;
pub mod content;
mod derived;
pub mod errors;
mod exchange;
pub mod framing;
#[doc(hidden)]
pub mod glue;
pub mod json;
pub mod markers;
mod original;
pub mod parts;
pub mod request;
pub mod sse;
pub mod testing;
#[cfg(test)]
mod tests;
pub mod triggers;
pub mod usage;

pub use adapter::Adapter;
pub use bindings::pleat::adapter::types;
pub use derived::{Derived, Service};
pub use trait_bindings::exports::pleat::adapter::model_traits::Adaptation;

/// The host logs these errors, so they must not quote a conversation.
pub type Result<T> = std::result::Result<T, String>;

#[doc(hidden)]
#[allow(unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "pleat-adapter",
        pub_export_macro: true,
        export_macro_name: "export_bindings",
        additional_derives: [PartialEq],
    });
}

#[doc(hidden)]
#[allow(unsafe_code)]
pub mod trait_bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "pleat-model-traits",
        pub_export_macro: true,
        export_macro_name: "export_traits",
        with: { "pleat:adapter/types@0.1.0": crate::types },
    });
}

#[doc(hidden)]
#[allow(unsafe_code)]
pub mod inability_bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "pleat-inabilities",
        pub_export_macro: true,
        export_macro_name: "export_inabilities",
    });
}

/// Makes the crate a component that serves the given [`Adapter`]. Native builds export nothing.
#[macro_export]
macro_rules! export {
    ($adapter:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Exported = $crate::glue::Component<$adapter>;
    $crate::bindings::export_bindings!(Exported with_types_in $crate::bindings);
    $crate::trait_bindings::export_traits!(Exported with_types_in $crate::trait_bindings);
    $crate::inability_bindings::export_inabilities!(Exported with_types_in $crate::inability_bindings);
        };
    };
}
