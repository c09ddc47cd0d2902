//! What an agent's module is given, and what it answers with.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Context as _;

use super::local_url::{LocalUrl, unwrapped};
use crate::config::Compaction;
use crate::http::BaseUrl;

pub const PROXY_VARIABLES: [&str; 6] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
];

/// The agent as the user would have started it, and the proxy that it should use.
pub struct Site<'a> {
    pub program: &'a Path,
    pub arguments: &'a [OsString],
    pub environment: Environment,
    /// Where the agent will work.
    pub project: &'a Path,
    pub entrance: Entrance,
    /// For the files that the agent needs during this run.
    pub folder: &'a Path,
}

/// One use of an option on the agent's command line.
pub struct Occurrence {
    pub value: String,
    pub span: std::ops::Range<usize>,
}

impl Site<'_> {
    /// The arguments before any `--`.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let words = self.arguments.iter().map(|it| it.to_str().unwrap_or(""));
        words.take_while(|word| *word != "--")
    }

    pub fn has_word(&self, wanted: &str) -> bool {
        self.words().any(|word| word == wanted)
    }

    /// Whether any of `names` is given: alone, with a value, or for a short one, before others.
    pub fn has_option(&self, names: &[&str]) -> bool {
        !self.options(names).is_empty() || names.iter().any(|name| self.has_word(name))
    }

    /// Each `--name VALUE`, `--name=VALUE`, `-n VALUE` and `-nVALUE`, in order.
    pub fn options(&self, names: &[&str]) -> Vec<Occurrence> {
        let words: Vec<_> = self.words().collect();
        let at = |index: usize, name: &str| {
            let (value, length) = match words[index].strip_prefix(name)? {
                "" => (*words.get(index + 1)?, 2),
                rest if name.starts_with("--") => (rest.strip_prefix('=')?, 1),
                rest => (rest.strip_prefix('=').unwrap_or(rest), 1),
            };
            Some(Occurrence {
                value: value.into(),
                span: index..index + length,
            })
        };
        (0..words.len())
            .filter_map(|index| names.iter().find_map(|name| at(index, name)))
            .collect()
    }

    pub fn write(&self, name: &str, content: &str) -> anyhow::Result<PathBuf> {
        let path = std::path::absolute(self.folder.join(name))?;
        std::fs::write(&path, content).with_context(|| format!("cannot write {name}"))?;
        Ok(path)
    }
}

#[derive(Clone)]
pub struct Environment(pub BTreeMap<String, String>);

impl Environment {
    pub fn of_process() -> Self {
        let text = |(name, value): (OsString, OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Self(std::env::vars_os().filter_map(text).collect())
    }

    /// Agents treat an empty variable as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        let value = self.0.get(name).map(|value| value.trim());
        value.filter(|value| !value.is_empty())
    }

    /// The folder that `variable` names, or else `name` in the user's home.
    pub fn home(&self, variable: &str, name: &str) -> PathBuf {
        let default = || dirs::home_dir().unwrap_or_default().join(name);
        self.get(variable).map_or_else(default, Into::into)
    }

    pub fn is_on(&self, name: &str) -> bool {
        let value = self.get(name).map(str::to_ascii_lowercase);
        !matches!(value.as_deref(), None | Some("0" | "false" | "no" | "off"))
    }
}

/// Where this run's requests enter the proxy.
#[derive(Clone)]
pub struct Entrance {
    pub address: SocketAddr,
    pub prefix: String,
    /// The address serves all runs, and not this one alone.
    pub is_shared: bool,
    /// The ends of the paths that adapters serve.
    pub routes: Vec<String>,
    /// The proxy is the user's own, and reads the run's folder.
    pub is_own: bool,
}

impl Entrance {
    pub fn url(&self) -> String {
        format!("http://{}{}", self.address, self.prefix)
    }

    /// The base URL that leads through the proxy to `upstream`, which may lead through one already.
    pub fn to(&self, upstream: &str) -> anyhow::Result<String> {
        let upstream = unwrapped(upstream);
        upstream.parse::<BaseUrl>()?;
        Ok(match LocalUrl::parse(upstream) {
            // This very proxy, which has an `--upstream`.
            Some(local) if local.address.port() == self.address.port() => {
                format!("{}{}", self.url(), local.rest().trim_end_matches('/'))
            }
            _ => format!("{}/{upstream}", self.url()),
        })
    }
}

/// The agent's whole command line, the variables to add to its environment, and what the proxy
/// should know of its settings.
pub struct Route {
    pub arguments: Vec<OsString>,
    pub variables: BTreeMap<String, OsString>,
    pub compaction: Compaction,
}

impl Route {
    pub fn unchanged(site: &Site) -> Self {
        Self {
            arguments: site.arguments.to_vec(),
            variables: BTreeMap::new(),
            compaction: Compaction::default(),
        }
    }

    /// The start of every route: an outbound proxy in `environment` must not capture pleat's traffic.
    pub fn new(site: &Site, environment: &Environment) -> Self {
        let mut route = Self::unchanged(site);
        if PROXY_VARIABLES
            .iter()
            .any(|name| environment.get(name).is_some())
        {
            let host = site.entrance.address.ip().to_string();
            for (name, twin) in [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")] {
                let list = match environment.get(name).or(environment.get(twin)) {
                    None => host.clone(),
                    // `*` has its meaning only when it stands alone.
                    Some(list) if list == "*" || list.split(',').any(|it| it == host) => {
                        list.into()
                    }
                    Some(list) => format!("{list},{host}"),
                };
                route.set(name, list);
            }
        }
        route
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    /// Sets a variable unless the user has.
    pub fn suggest(&mut self, environment: &Environment, name: &str, value: &str) {
        if environment.get(name).is_none() {
            self.set(name, value);
        }
    }

    pub fn insert_option(&mut self, index: usize, name: &str, value: impl Into<OsString>) {
        self.arguments
            .splice(index..index, [name.into(), value.into()]);
    }
}
