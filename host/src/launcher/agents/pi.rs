//! pi loads the hook as an extension.

use std::path::Path;

use serde_json::Value;

use super::{TrialPlan, hook, read_loosely};
use crate::config::expand_home;
use crate::launcher::route::{Route, Site};

/// These count only as the first argument besides `--agent-dir`, and ask no model.
const COMMANDS: [&str; 8] = [
    "auth",
    "config",
    "install",
    "list",
    "mcp",
    "remove",
    "uninstall",
    "update",
];
const USUAL_RESERVE: u64 = 16_384;

pub const TRIAL: TrialPlan = TrialPlan {
    arguments: &["--print", "--no-session", "--tools", "read"],
    has_tools: true,
    cost_tokens: 15_000,
};

pub fn route(site: &Site) -> anyhow::Result<Route> {
    let folders = site.options(&["--agent-dir"]);
    let is_other = |at: &usize| !folders.iter().any(|option| option.span.contains(at));
    let first = site.words().enumerate().find(|(at, _)| is_other(at));
    if first.is_some_and(|(_, word)| COMMANDS.contains(&word)) {
        return Ok(Route::unchanged(site));
    }
    let mut route = hook::route(site);
    route.insert_option(0, "--extension", hook::javascript(site)?);
    // Otherwise AWS's SDK speaks HTTP/2, which the hook does not see.
    route.set("AWS_BEDROCK_FORCE_HTTP1", "1");
    let usual = || site.environment.home("PI_CODING_AGENT_DIR", ".pi/agent");
    let folder = (folders.last()).map_or_else(usual, |option| (&option.value).into());
    if let Some(tokens) = reserve(site, &expand_home(folder)) {
        route.set("PLEAT_RUN_RESERVE", tokens.to_string());
    }
    Ok(route)
}

pub fn is_headless(site: &Site) -> bool {
    let mode = site.options(&["--mode"]).pop();
    site.has_option(&["-p", "--print"]) || mode.is_some_and(|mode| mode.value != "text")
}

/// How many tokens below the model's window pi compacts. None if it does not compact.
fn reserve(site: &Site, own_folder: &Path) -> Option<u64> {
    let folders = [site.project.join(".pi"), site.project.join(own_folder)];
    let layers = folders.map(|folder| read_loosely(&folder.join("settings.json")));
    let setting = |key| layers.iter().find_map(|layer| layer["compaction"].get(key));
    let tokens = setting("reserveTokens").and_then(Value::as_u64);
    (setting("enabled") != Some(&Value::Bool(false))).then(|| tokens.unwrap_or(USUAL_RESERVE))
}
