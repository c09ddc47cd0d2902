//! Python loads the hook into aider, as `sitecustomize`.

use super::hook;
use crate::launcher::route::{Route, Site};

const HISTORY_LIMIT: &str = "AIDER_MAX_CHAT_HISTORY_TOKENS";

pub fn route(site: &Site) -> anyhow::Result<Route> {
    let mut folder = hook::python(site)?;
    folder.pop();
    let others = site.environment.get("PYTHONPATH").into_iter();
    let folders = [folder]
        .into_iter()
        .chain(others.flat_map(std::env::split_paths));
    let mut route = hook::route(site);
    route.set("PYTHONPATH", std::env::join_paths(folders)?);
    // Otherwise aider summarises its history after a few thousand tokens.
    route.suggest(&site.environment, HISTORY_LIMIT, "100000000");
    Ok(route)
}
