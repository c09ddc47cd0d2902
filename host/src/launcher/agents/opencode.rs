//! OpenCode loads the hook as a plugin. Its lists of plugins add up across settings.

use anyhow::{Context as _, ensure};
use serde_json::{Map, Value, json};

use super::{TrialPlan, hook};
use crate::launcher::route::{Route, Site};

const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";

pub const TRIAL: TrialPlan = TrialPlan {
    arguments: &["run", "--title=pleat-check"],
    has_tools: true,
    cost_tokens: 30_000,
};

pub fn route(site: &Site) -> anyhow::Result<Route> {
    let is_pure = matches!(site.environment.get("OPENCODE_PURE"), Some("1" | "true"));
    ensure!(
        !is_pure && !site.has_word("--pure"),
        "pure mode loads no plugins, and pleat needs one"
    );
    let content = site.environment.get(CONTENT).unwrap_or("{}");
    let mut settings: Map<String, Value> =
        serde_json::from_str(content).with_context(|| format!("{CONTENT} is not plain JSON"))?;
    let plugins = settings.entry("plugin").or_insert(json!([])).as_array_mut();
    let plugins = plugins.with_context(|| format!("`plugin` in {CONTENT} is not a list"))?;
    plugins.push(hook::file_url(&hook::javascript(site)?).into());

    #[cfg(unix)]
    super::opencode_locks::clear_abandoned(site);
    let mut route = hook::route(site);
    route.set(CONTENT, Value::from(settings).to_string());
    // With any plugin it first waits for an install from npm, whose retries take over a minute where
    // no registry is in reach. The hook takes these out again.
    let hurry = [
        ("npm_config_fetch_retries", "0"),
        ("npm_config_fetch_timeout", "10000"),
    ];
    let hurry = Vec::from_iter(
        hurry
            .iter()
            .filter(|(name, _)| site.environment.get(name).is_none()),
    );
    hurry
        .iter()
        .for_each(|(name, value)| route.set(name, value));
    route.set(
        "PLEAT_RUN_UNSET",
        Vec::from_iter(hurry.iter().map(|it| it.0)).join(" "),
    );
    Ok(route)
}

pub fn is_headless(site: &Site) -> bool {
    site.has_word("run") && !site.has_option(&["-i", "--interactive"])
}
