//! Node loads the hook into Gemini CLI. `GOOGLE_GEMINI_BASE_URL` would not do: setting it changes how
//! the agent logs in, and hides the value in the user's `.env` files.

use anyhow::ensure;

use super::hook;
use crate::launcher::route::{Route, Site};

/// The logins that use the Code Assist API, as the settings name them.
const GOOGLE_LOGINS: [&str; 2] = ["\"oauth-personal\"", "\"compute-default-credentials\""];

pub fn route(site: &Site) -> anyhow::Result<Route> {
    let path = site
        .home("GEMINI_CLI_HOME", "")
        .join(".gemini/settings.json");
    // The file may hold comments. A wrong guess here costs only this message.
    let settings = std::fs::read_to_string(path).unwrap_or_default();
    let mut lines = settings
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    ensure!(
        !lines.any(|line| GOOGLE_LOGINS.iter().any(|login| line.contains(login))),
        "a Google login uses the Code Assist API, which pleat does not read; an API key works"
    );
    let url = hook::file_url(&hook::javascript(site)?);
    let options = site.environment.get("NODE_OPTIONS").unwrap_or("");
    let mut route = hook::route(site);
    route.set(
        "NODE_OPTIONS",
        format!("{options} --import={url}").trim_start(),
    );
    Ok(route)
}
