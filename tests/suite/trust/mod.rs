//! Other people's adapters: what installing one grants, how its versions come and go, and its referee.

mod built_ins;
mod install;
mod referee;
mod versions;

use crate::harness::commands::{Ran, adapter};
use crate::harness::{Component, Launch};

/// Runs `pleat adapter install` on a file that holds `component`.
fn install(launch: &Launch, component: &Component, flags: &[&str]) -> Ran {
    component.write(launch.home().join("download.wasm"));
    adapter(launch, &[&["install", "download.wasm"], flags].concat())
}

fn anthropic(edition: char) -> Component {
    Component::built("anthropic").edition(edition)
}

/// As the response header gives it.
fn version(name: &str, component: &Component) -> String {
    format!("{name}@{}", component.digest())
}
