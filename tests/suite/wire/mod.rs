//! What travels between the client, pleat and the upstream, in ordinary cases and odd ones.

mod captures;
mod continuations;
mod dialects;
mod encodings;
mod failures;
mod fidelity;
mod odd_replies;
mod routing;
mod streams;

use pleat_sim::Reply;

fn status() -> Reply {
    Reply::new().call("acp_status", "{}")
}
