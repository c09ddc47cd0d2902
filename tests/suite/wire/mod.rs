//! What travels between the client, pleat and the upstream, in ordinary cases and odd ones.

mod captures;
mod cases;
mod clouds;
mod content;
mod continuations;
mod dialects;
mod encodings;
mod exchanges;
mod failures;
mod fidelity;
mod folds_anywhere;
mod insertions;
mod odd_replies;
mod recoveries;
mod routing;
mod side_requests;
mod streams;

use pleat_sim::Reply;
use serde_json::Value;

fn status() -> Reply {
    Reply::new().call("acp_status", "{}")
}

/// A stream of events that are named after their `type`.
fn events(events: &[Value]) -> String {
    let frame = |event: &Value| {
        format!(
            "event: {}\ndata: {event}\n\n",
            event["type"].as_str().unwrap()
        )
    };
    events.iter().map(frame).collect()
}
