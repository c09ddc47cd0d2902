//! What a protocol may be unable to do, for [`Adapter::CANNOT`](crate::Adapter::CANNOT).

/// No tool can be added to a request. The model folds by writing commands in its text.
pub const INJECT_TOOLS: &str = "inject-tools";

/// A request cannot declare tools and forbid their use. The last round asks in words alone.
pub const FORBID_TOOLS: &str = "forbid-tools";

/// A stream has no event for an error. The client's connection is broken instead.
pub const STREAM_ERROR: &str = "stream-error";
