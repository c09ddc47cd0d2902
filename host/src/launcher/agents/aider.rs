//! Python loads the hook into aider, as `sitecustomize`.

use super::{TrialPlan, hook};
use crate::launcher::route::{Route, Site};

const HISTORY_LIMIT: &str = "AIDER_MAX_CHAT_HISTORY_TOKENS";

pub const TRIAL: TrialPlan = TrialPlan {
    arguments: &[
        "--chat-mode=ask",
        "--no-git",
        "--no-pretty",
        "--no-fancy-input",
        "--no-analytics",
        "--no-check-update",
        "--no-show-release-notes",
        "--no-show-model-warnings",
    ],
    has_tools: false,
    cost_tokens: 15_000,
};

pub fn route(site: &Site) -> anyhow::Result<Route> {
    let mut folder = hook::python(site)?;
    folder.pop();
    let others = site.environment.get("PYTHONPATH").into_iter();
    let folders = [folder]
        .into_iter()
        .chain(others.flat_map(std::env::split_paths));
    let mut route = hook::route(site);
    route.set("PYTHONPATH", std::env::join_paths(folders)?);
    // Otherwise aider summarises after a few thousand tokens, by its own count of the whole history.
    // The hook puts that limit back if a request overflows after all, or does not go through pleat.
    route.suggest(&site.environment, HISTORY_LIMIT, "100000000");
    Ok(route)
}

pub fn is_headless(site: &Site) -> bool {
    let variables = ["AIDER_MESSAGE", "AIDER_MESSAGE_FILE"];
    site.has_option(&["-m", "--message", "--msg", "-f", "--message-file"])
        || (variables.iter()).any(|name| site.environment.get(name).is_some())
}
