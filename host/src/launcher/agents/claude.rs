//! Claude Code reads its base URL from a variable, but the `env` of its settings files overrides the
//! environment, and only `--settings` overrides those.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use serde_json::{Map, Value};

use super::claude_aws::{self, EXPORT};
use super::claude_providers::{ANTHROPIC_API, Provider, chooses_upstream};
use super::{TrialPlan, read_json, read_loosely};
use crate::config::Compaction;
use crate::launcher::route::{Entrance, Environment, PROXY_VARIABLES, Route, Site};
use crate::runs::PREFIX;
use crate::runs::claude::{RUN_HEADER, SHARED_ID};

const HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";
/// Each of these takes the agent to a host, or a kind of connection, that pleat does not serve.
const OTHER_WAYS: &[&str] = &[
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_GATEWAY",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_CLIENT_CERT",
    "ANTHROPIC_UNIX_SOCKET",
];
const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode"
} else {
    "/etc/claude-code"
};

type SettingsFile = Map<String, Value>;

pub const TRIAL: TrialPlan = TrialPlan {
    arguments: &[
        "--print",
        "--tools=Read",
        "--strict-mcp-config",
        "--no-session-persistence",
    ],
    has_tools: true,
    cost_tokens: 20_000,
};

pub fn route(site: &Site) -> anyhow::Result<Route> {
    let given = site.options(&["--settings"]).pop();
    let mut own = match given.as_ref().map(|option| option.value.trim()) {
        None => SettingsFile::new(),
        Some(json) if json.starts_with('{') => {
            serde_json::from_str(json).context("cannot parse --settings")?
        }
        Some(path) => {
            ensure!(Path::new(path).is_file(), "--settings names no file");
            read(Path::new(path))?
        }
    };
    let (managed_paths, managed): (Vec<_>, Vec<_>) = managed_layers()?.into_iter().unzip();
    let layers = [user_layers(site)?, vec![own.clone()], managed.clone()].concat();
    let overrides: Vec<_> = layers.iter().flat_map(variables).collect();
    let mut environment = site.environment.clone();
    environment.0.extend(overrides.iter().cloned());

    for name in OTHER_WAYS {
        ensure!(!environment.is_on(name), "{name} is set");
    }
    for name in PROXY_VARIABLES.into_iter().chain(["NODE_EXTRA_CA_CERTS"]) {
        ensure!(
            environment.get(name) == site.environment.get(name),
            "its settings set {name}; export it too, so that pleat can use it"
        );
    }

    let provider = Provider::of(&environment)?;
    for (path, settings) in managed_paths.iter().zip(&managed) {
        check_allows_a_base_url(provider, path, settings)?;
    }
    let upstream = provider.upstream(&environment)?;
    let (entrance, run) = shared_entrance(site, provider);
    let base_url = entrance.to(&upstream).context(provider.base_url)?;
    let mut route = Route::new(site, &environment);
    // Tool search is on by default for Anthropic's host, and goes off behind any other base URL.
    if base_url.trim_end_matches('/').ends_with(ANTHROPIC_API) {
        route.suggest(&environment, "ENABLE_TOOL_SEARCH", "true");
    }
    route.set(provider.base_url, base_url);
    for name in provider.replaced {
        route.set(name, "");
    }
    if let Some(run) = run {
        let own = format!("{RUN_HEADER}: {run}");
        let others = environment.get(HEADERS).unwrap_or_default().lines();
        let others = others.filter(|line| !line.starts_with(RUN_HEADER.as_str()));
        route.set(HEADERS, Vec::from_iter(others.chain([&*own])).join("\n"));
    }
    route.compaction = compaction(site, &environment, &layers);

    let mut export = None;
    if provider.is_bedrock() {
        let own = layers.iter().rev().find_map(|it| it.get(EXPORT)?.as_str());
        export = claude_aws::share_key(site, &environment, own)?;
        ensure!(
            export.is_none() || !managed.iter().any(|it| it.contains_key(EXPORT)),
            "managed settings fix {EXPORT}, so pleat cannot read its AWS key"
        );
    }

    let is_overridden = |(name, value): (&String, &OsString)| {
        let last = overrides.iter().rfind(|(other, _)| other == name);
        last.is_some_and(|(_, other)| **other != **value)
    };
    if route.variables.iter().any(is_overridden) || export.is_some() {
        own.extend(export.map(|command| (EXPORT.into(), command.into())));
        let mut env = own
            .get("env")
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default();
        for (name, value) in &route.variables {
            env.insert(name.clone(), value.to_string_lossy().into());
        }
        own.insert("env".into(), env.into());
        // In a file, since the user's own settings may hold a key.
        let file = site.write("settings.json", &Value::from(own).to_string())?;
        let span = given.map_or(0..0, |option| option.span);
        route.arguments.drain(span.clone());
        route.insert_option(span.start, "--settings", file);
    }
    Ok(route)
}

/// The entrance that is the same for every run, and the id of the run to name in a header.
fn shared_entrance<'a>(site: &'a Site, provider: &Provider) -> (Entrance, Option<&'a str>) {
    let mut entrance = site.entrance.clone();
    // A cloud's signature is checked with the key in the folder of the run that the path names.
    if !entrance.is_shared || provider.is_bedrock() {
        return (entrance, None);
    }
    entrance.prefix = format!("{PREFIX}{SHARED_ID}");
    (entrance, site.entrance.prefix.strip_prefix(PREFIX))
}

pub fn user_file(environment: &Environment) -> PathBuf {
    own_folder(environment).join("settings.json")
}

fn own_folder(environment: &Environment) -> PathBuf {
    environment.home("CLAUDE_CONFIG_DIR", ".claude")
}

/// For `pleat setup`: the keys to set in the user's file.
pub fn lasting_route(site: &Site) -> anyhow::Result<Vec<(String, String)>> {
    let variables = route(site)?.variables;
    ensure!(
        !variables.keys().any(|name| name.contains("BEDROCK")),
        "a service has no AWS key to sign with; on Bedrock use `pleat run`"
    );
    let variables = variables.into_iter();
    let keys =
        variables.map(|(name, value)| (format!("env.{name}"), value.to_string_lossy().into()));
    Ok(keys.collect())
}

/// Its background service lists them in a file.
pub fn has_background_tasks() -> bool {
    let folder = own_folder(&Environment::of_process());
    let roster = read_loosely(&folder.join("daemon/roster.json"));
    (roster["workers"].as_object()).is_some_and(|workers| !workers.is_empty())
}

pub fn is_headless(site: &Site) -> bool {
    site.has_option(&["-p", "-cp", "--print"])
}

fn compaction(site: &Site, environment: &Environment, layers: &[SettingsFile]) -> Compaction {
    const LEAST_WINDOW: u32 = 100_000;
    const NARROW_WINDOW: u32 = 200_000;
    let setting = |key| layers.iter().rev().find_map(|layer| layer.get(key));
    let is_off = environment.is_on("DISABLE_AUTO_COMPACT")
        || environment.is_on("DISABLE_COMPACT")
        || setting("autoCompactEnabled") == Some(&Value::Bool(false));
    let flag = site.options(&["--autocompact"]).pop().map(|it| it.value);
    let chosen = (environment
        .get("CLAUDE_CODE_AUTO_COMPACT_WINDOW")
        .map(Into::into))
    .or(flag)
    .or(setting("autoCompactWindow").map(text))
    .and_then(|size| tokens(&size))
    .filter(|_| !is_off);
    let percent = (environment.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"))
        .and_then(|percent| percent.parse().ok())
        .filter(|percent| !is_off && (1.0..=100.0).contains(percent));
    // With a percentage it goes by the model's whole window. With compaction off it stops near that.
    let whole = (is_off || percent.is_some()).then_some(u32::MAX);
    let window = chosen.map(|window| window.max(LEAST_WINDOW)).or(whole);
    let narrow = (environment.is_on("CLAUDE_CODE_DISABLE_1M_CONTEXT")).then_some(NARROW_WINDOW);
    Compaction {
        window: window.into_iter().chain(narrow).min(),
        unknown_window: (environment.get("CLAUDE_CODE_MAX_CONTEXT_TOKENS")).and_then(tokens),
        percent,
        most: None,
    }
}

/// `200000`, `200k` or `1m`
fn tokens(size: &str) -> Option<u32> {
    let size = size
        .to_ascii_lowercase()
        .replace('k', "e3")
        .replace('m', "e6");
    let tokens = size.parse::<f64>().ok()?;
    (tokens >= 1.0).then_some(tokens as u32)
}

/// The user's and the project's settings, weakest first.
fn user_layers(site: &Site) -> anyhow::Result<Vec<SettingsFile>> {
    let sources = site.options(&["--setting-sources"]).pop();
    let is_loaded = |source: &str| {
        let listed = |list: &str| list.split(',').any(|name| name.trim() == source);
        sources.as_ref().is_none_or(|option| listed(&option.value))
    };
    let state = read(
        &site
            .environment
            .home("CLAUDE_CONFIG_DIR", "")
            .join(".claude.json"),
    )?;
    let user_file = user_file(&site.environment);
    let here = site.project;
    let root = here.ancestors().find(|folder| folder.join(".git").exists());
    // Without a terminal to ask on, the agent takes the folder as trusted.
    let is_trusted = is_headless(site)
        || here.ancestors().any(|folder| {
            let project = state
                .get("projects")
                .and_then(|all| all.get(folder.to_str()?));
            project.is_some_and(|project| project["hasTrustDialogAccepted"] == true)
        });

    let mut layers = vec![state];
    if is_loaded("user") {
        layers.push(read(&user_file)?);
    }
    for (source, path) in [
        ("project", here.join(".claude/settings.json")),
        ("local", here.join(".claude/settings.local.json")),
        (
            "local",
            root.unwrap_or(here).join(".claude/settings.local.json"),
        ),
    ] {
        if is_loaded(source) && path != user_file {
            let settings = read(&path)?;
            // Otherwise a cloned repository could choose where the user's key goes, unasked.
            let names = variables(&settings).map(|(name, _)| name);
            let export = settings.contains_key(EXPORT).then(|| EXPORT.into());
            for name in names.filter(|name| chooses_upstream(name)).chain(export) {
                ensure!(
                    is_trusted,
                    "{} sets {name}, and this folder is not trusted yet; trust it and start again",
                    path.display()
                );
            }
            layers.push(settings);
        }
    }
    Ok(layers)
}

fn managed_layers() -> anyhow::Result<Vec<(PathBuf, SettingsFile)>> {
    let folder = Path::new(MANAGED_FOLDER);
    let entries = folder.join("managed-settings.d").read_dir();
    let mut paths: Vec<PathBuf> = (entries.into_iter().flatten().flatten())
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|it| it == "json"))
        .collect();
    paths.sort();
    paths.insert(0, folder.join("managed-settings.json"));
    let layer = |path: PathBuf| read(&path).map(|settings| (path, settings));
    paths.into_iter().map(layer).collect()
}

/// Nothing overrides managed settings.
fn check_allows_a_base_url(
    provider: &Provider,
    path: &Path,
    managed: &SettingsFile,
) -> anyhow::Result<()> {
    let path = path.display();
    ensure!(
        !managed.contains_key("allowedProviders"),
        "{path} limits where its requests may go"
    );
    for (name, _) in variables(managed) {
        ensure!(
            name != provider.base_url && !provider.replaced.contains(&&*name),
            "{path} fixes {name}"
        );
    }
    Ok(())
}

fn read(path: &Path) -> anyhow::Result<SettingsFile> {
    read_json(path)
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn variables(settings: &SettingsFile) -> impl Iterator<Item = (String, String)> {
    let env = settings.get("env").and_then(Value::as_object);
    (env.into_iter().flatten()).map(|(name, value)| (name.clone(), text(value)))
}
