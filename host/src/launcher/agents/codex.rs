//! Codex takes its base URL from the chosen provider, and that of the built-in provider depends on
//! the login. A project's own settings cannot name a provider, so they are not read.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use toml::{Table, Value};

use super::{TrialPlan, read_settings};
use crate::config::{Compaction, parse_toml};
use crate::launcher::route::{Environment, Route, Site};

const API_UPSTREAM: &str = "https://api.openai.com/v1";
const CHATGPT_UPSTREAM: &str = "https://chatgpt.com/backend-api/codex";
/// What `codex login status` says of a key, in newer and older versions.
const KEY_LOGINS: [&str; 2] = ["API key configured", "Logged in using an API key"];
const LOGIN_WAIT: Duration = Duration::from_secs(20);

/// Layers of settings, weakest first.
struct Layers(Vec<Table>);

impl Layers {
    fn get(&self, path: &[&str]) -> Option<&Value> {
        self.0.iter().rev().find_map(|layer| {
            let mut keys = path.iter();
            let first = layer.get(*keys.next()?)?;
            keys.try_fold(first, |value, key| value.get(key))
        })
    }

    fn text(&self, path: &[&str]) -> Option<&str> {
        let text = self.get(path)?.as_str().map(str::trim);
        text.filter(|text| !text.is_empty())
    }
}

pub const TRIAL: TrialPlan = TrialPlan {
    arguments: &[
        "exec",
        "--skip-git-repo-check",
        "--ephemeral",
        "--sandbox=read-only",
    ],
    has_tools: true,
    cost_tokens: 35_000,
};

pub async fn route(site: &Site<'_>) -> anyhow::Result<Route> {
    for flag in ["--oss", "--remote", "--cloud"] {
        ensure!(!site.has_word(flag), "{flag} chooses its own server");
    }
    let overrides = site.options(&["-c", "--config"]);
    let mut settings = read_files(site)?;
    let assignments = overrides.iter().map(|option| option.value.as_str());
    settings.0.extend(assignments.filter_map(parse_override));

    let (key, base_url) = base_url(site, &settings).await?;
    let mut route = Route::new(site, &site.environment);
    // Next to the user's last override: a subcommand's overrides replace those before it.
    let index = overrides.last().map_or(0, |option| option.span.end);
    route.insert_option(index, "-c", format!("{key}={}", Value::from(base_url)));
    let tokens = |key| u32::try_from(settings.get(&[key])?.as_integer()?).ok();
    route.compaction = Compaction {
        window: tokens("model_context_window"),
        most: tokens("model_auto_compact_token_limit"),
        ..Compaction::default()
    };
    Ok(route)
}

pub fn user_file(environment: &Environment) -> PathBuf {
    environment.home("CODEX_HOME", ".codex").join("config.toml")
}

/// For `pleat setup`: the key to set in the user's file.
pub async fn lasting_route(site: &Site<'_>) -> anyhow::Result<Vec<(String, String)>> {
    // Its settings cannot set its own variables, and the key must not go to the outbound proxy.
    let exempt = Route::new(site, &site.environment).variables;
    let listed = (site.environment.get("NO_PROXY")).or(site.environment.get("no_proxy"));
    ensure!(
        (exempt.get("NO_PROXY")).is_none_or(|list| list.to_str() == listed),
        "an outbound proxy is set; first add {} to NO_PROXY in your shell's profile",
        site.entrance.address.ip()
    );
    Ok(vec![base_url(site, &read_files(site)?).await?])
}

/// The key that holds the chosen provider's base URL, and the value that leads through the proxy.
async fn base_url(site: &Site<'_>, settings: &Layers) -> anyhow::Result<(String, String)> {
    let provider = settings.text(&["model_provider"]).unwrap_or("openai");
    let (key, configured) = if provider == "openai" {
        (
            "openai_base_url".into(),
            settings.text(&["openai_base_url"]),
        )
    } else {
        let field = |name| settings.get(&["model_providers", provider, name]);
        ensure!(
            field("name").or(field("base_url")).is_some()
                && field("aws").is_none()
                && !provider.contains(['.', '=']),
            "its provider {provider:?} has no base URL that can be replaced"
        );
        let configured = settings.text(&["model_providers", provider, "base_url"]);
        (format!("model_providers.{provider}.base_url"), configured)
    };
    let upstream = match configured {
        Some(upstream) => upstream,
        None => upstream_of_login(site, settings).await?,
    };
    let base_url = site.entrance.to(upstream).with_context(|| key.clone())?;
    Ok((key, base_url))
}

pub fn is_headless(site: &Site) -> bool {
    site.words()
        .any(|word| matches!(word, "exec" | "e" | "review"))
}

fn read_files(site: &Site) -> anyhow::Result<Layers> {
    let read = |path: &Path| read_settings(path, parse_toml);
    let managed = Path::new("/etc/codex/managed_config.toml");
    let fixed = read(managed)?;
    for key in ["model_provider", "model_providers", "openai_base_url"] {
        ensure!(
            !fixed.contains_key(key),
            "{} fixes {key}",
            managed.display()
        );
    }
    let user_file = user_file(&site.environment);
    let mut settings = Layers(vec![read(Path::new("/etc/codex/config.toml"))?]);
    if !site.has_word("--ignore-user-config") {
        settings.0.push(read(&user_file)?);
    }
    let chosen = site.options(&["-p", "--profile"]).pop();
    let profile = chosen.map(|option| option.value);
    if let Some(profile) = profile.or(settings.text(&["profile"]).map(Into::into)) {
        // Older versions keep a profile in a table, newer ones in a file.
        let table = settings
            .get(&["profiles", &profile])
            .and_then(Value::as_table);
        settings.0.extend(table.cloned());
        settings.0.push(read(
            &user_file.with_file_name(format!("{profile}.config.toml")),
        )?);
    }
    Ok(settings)
}

/// `a.b=VALUE`, where the value is TOML or else plain text.
fn parse_override(assignment: &str) -> Option<Table> {
    let (path, text) = assignment.split_once('=')?;
    let text = text.trim();
    let value = text
        .parse()
        .unwrap_or_else(|_| Value::from(text.trim_matches(['"', '\''])));
    let nest = |inner, key: &str| Value::Table(Table::from_iter([(key.to_owned(), inner)]));
    path.trim().rsplit('.').fold(value, nest).try_into().ok()
}

/// The login may be in the system's keyring, so Codex itself is asked about it.
async fn upstream_of_login(site: &Site<'_>, settings: &Layers) -> anyhow::Result<&'static str> {
    if is_headless(site) && site.environment.get("CODEX_API_KEY").is_some() {
        return Ok(API_UPSTREAM);
    }
    let mut command = tokio::process::Command::new(site.program);
    command
        .args(["login", "status"])
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = tokio::time::timeout(LOGIN_WAIT, command.output()).await;
    let output = output.context("`codex login status` did not answer")??;
    let status = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if KEY_LOGINS.iter().any(|words| status.contains(words)) {
        Ok(API_UPSTREAM)
    } else if status.contains("Logged in using ChatGPT") {
        ensure!(
            settings.text(&["chatgpt_base_url"]).is_none(),
            "chatgpt_base_url is set; set openai_base_url too, to say where the model is"
        );
        Ok(CHATGPT_UPSTREAM)
    } else {
        bail!(
            "it has no API key or ChatGPT login yet, so its upstream is unknown; log in and start again"
        )
    }
}
