//! pi loads the hook as an extension.

use super::hook;
use crate::launcher::route::{Route, Site};

/// These count only as the first argument, and ask no model.
const COMMANDS: [&str; 6] = ["config", "install", "list", "remove", "uninstall", "update"];

pub fn route(site: &Site) -> anyhow::Result<Route> {
    if site
        .words()
        .next()
        .is_some_and(|word| COMMANDS.contains(&word))
    {
        return Ok(Route::unchanged(site));
    }
    let mut route = hook::route(site);
    route.insert_option(0, "--extension", hook::javascript(site)?);
    Ok(route)
}
