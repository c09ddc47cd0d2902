//! Node loads the hook into Gemini CLI. `GOOGLE_GEMINI_BASE_URL` would not do: setting it changes how
//! the agent logs in, and hides the value in the user's `.env` files.

use super::{TrialPlan, hook, read_loosely};
use crate::launcher::route::{Route, Site};

pub const TRIAL: TrialPlan = TrialPlan {
    arguments: &["--skip-trust", "--approval-mode=default"],
    has_tools: true,
    cost_tokens: 30_000,
};

pub fn route(site: &Site) -> anyhow::Result<Route> {
    let folders = [
        site.project.into(),
        site.environment.home("GEMINI_CLI_HOME", ""),
    ];
    let layers = folders.map(|folder| read_loosely(&folder.join(".gemini/settings.json")));
    let setting = |path| layers.iter().find_map(|layer| layer.pointer(path));
    let url = hook::file_url(&hook::javascript(site)?);
    let options = site.environment.get("NODE_OPTIONS").unwrap_or("");
    let mut route = hook::route(site);
    route.set(
        "NODE_OPTIONS",
        format!("{options} --import={url}").trim_start(),
    );
    let share = setting("/model/compressionThreshold").and_then(|share| share.as_f64());
    route.compaction.percent = share.map(|share| share * 100.0);
    Ok(route)
}

pub fn is_headless(site: &Site) -> bool {
    site.has_option(&["-p", "--prompt"])
}
