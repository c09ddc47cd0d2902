//! Settings for outbound connections: the `[outbound]` table, and the proxy variables.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use serde::Deserialize;

use crate::http::addresses::names_this_machine;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Outbound {
    /// PEM files of root certificates, trusted besides the system's.
    pub extra_root_certificates: Vec<PathBuf>,
    /// Upstreams on this machine go through the outbound proxy too.
    proxy_loopback: bool,
}

impl Outbound {
    /// `locate` resolves a path in the settings file. Node's variable is read too, since pleat now
    /// makes the connections that the agent would.
    pub fn with_environment(mut self, locate: impl Fn(PathBuf) -> PathBuf) -> Self {
        let files = &mut self.extra_root_certificates;
        for path in files.iter_mut() {
            *path = locate(std::mem::take(path));
        }
        let variable = |name| std::env::var_os(name).map(PathBuf::from);
        files.extend(variable("PLEAT_EXTRA_CA_CERTS").filter(|path| path != Path::new("")));
        files.extend(variable("NODE_EXTRA_CA_CERTS").filter(|path| path.is_file()));
        self
    }
}

pub struct Proxies {
    matcher: Matcher,
    takes_loopback: bool,
}

impl Proxies {
    pub fn from_environment(outbound: &Outbound) -> anyhow::Result<Self> {
        let matcher = Matcher::builder()
            .all(proxy_variable("ALL_PROXY")?)
            .http(proxy_variable("HTTP_PROXY")?)
            .https(proxy_variable("HTTPS_PROXY")?)
            .no(variable("NO_PROXY"));
        Ok(Self {
            matcher: matcher.build_lossy(),
            takes_loopback: outbound.proxy_loopback,
        })
    }

    pub fn for_upstream(&self, upstream: &Uri) -> Option<Intercept> {
        let proxy = self.matcher.intercept(upstream)?;
        let is_local = upstream.host().is_some_and(names_this_machine);
        (self.takes_loopback || !is_local).then_some(proxy)
    }
}

pub fn is_socks(proxy: &Intercept) -> bool {
    matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h"))
}

fn variable(name: &str) -> String {
    let values = [name, &name.to_ascii_lowercase()].map(|name| std::env::var(name).ok());
    let mut values = values.into_iter().flatten();
    values.find(|value| !value.is_empty()).unwrap_or_default()
}

/// Going direct when a proxy was asked for could be unsafe. The value can hold a password.
fn proxy_variable(name: &str) -> anyhow::Result<String> {
    let value = variable(name);
    let scheme = value.split_once("://").map_or("http", |(scheme, _)| scheme);
    ensure!(
        matches!(scheme, "http" | "https" | "socks5" | "socks5h")
            && value.matches('@').count() <= 1
            && Matcher::builder().all(&value).build_strict().is_ok(),
        "{name} must be an http://, https://, socks5:// or socks5h:// URL, with any special \
         characters of its password percent-encoded"
    );
    Ok(value)
}
