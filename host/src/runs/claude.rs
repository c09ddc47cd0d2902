//! Claude Code's background service refuses a base URL that differs from the one that it began with.
//! So all of its runs, and `pleat setup`, share the prefix `/run-claude`, and a header names the run.

use hyper::HeaderMap;
use hyper::header::{HeaderName, USER_AGENT};

/// Stands in the place of a run's id.
pub const SHARED_ID: &str = "claude";
pub const RUN_HEADER: HeaderName = HeaderName::from_static("x-pleat-run");

/// The programs that it starts inherit its base URL, and must be left alone.
pub fn is_the_sender(headers: &HeaderMap) -> bool {
    let name = headers.get(USER_AGENT);
    headers.contains_key("x-app")
        || name.is_some_and(|it| it.as_bytes().starts_with(b"claude-cli/"))
}
