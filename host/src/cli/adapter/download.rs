//! Fetches a component the way that the proxy reaches an upstream, with its proxies and certificates.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hyper::header::{HeaderValue, LOCATION, USER_AGENT};
use hyper::{HeaderMap, Method};

use crate::adapters::{Wasm, folder};
use crate::config::Config;
use crate::http::{UpstreamUrl, body};
use crate::upstream::Upstreams;

const MOST_REDIRECTS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(300);

pub fn is_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

/// Errors name only the origin, since the rest of a URL can hold a token.
pub async fn fetch(url: &str, config: &Config) -> anyhow::Result<Wasm> {
    let upstreams = Upstreams::new(&config.outbound, config.listen)?;
    let fetched = tokio::time::timeout(PATIENCE, follow(&upstreams, url.to_owned())).await;
    let fetched = fetched.with_context(|| format!("it took over {} s", PATIENCE.as_secs()));
    fetched.flatten().context("cannot download the adapter")
}

async fn follow(upstreams: &Upstreams, mut url: String) -> anyhow::Result<Wasm> {
    let agent = HeaderValue::from_static(concat!("pleat/", env!("CARGO_PKG_VERSION")));
    for _ in 0..=MOST_REDIRECTS {
        let target = UpstreamUrl::of_request(&format!("/{url}").parse()?, None)?;
        let headers = HeaderMap::from_iter([(USER_AGENT, agent.clone())]);
        let response = (upstreams.send(Method::GET, &target, headers, body::full(""))).await?;
        let (status, origin) = (response.status(), &target.origin);
        if let Some(location) =
            (response.headers().get(LOCATION)).filter(|_| status.is_redirection())
        {
            url = resolve(&target, location.to_str()?);
            continue;
        }
        ensure!(status.is_success(), "{origin} answered {status}");
        let most_bytes = (folder::MAX_FILE_MB << 20) as usize;
        let bytes = body::read(body::incoming(response.into_body()), most_bytes).await?;
        return Ok(Wasm::new(bytes));
    }
    bail!("it was redirected over {MOST_REDIRECTS} times")
}

fn resolve(base: &UpstreamUrl, location: &str) -> String {
    let (origin, path) = (&base.origin, base.uri.path());
    match location.as_bytes() {
        _ if is_url(location) => location.to_owned(),
        [b'/', b'/', ..] => format!("{}:{location}", base.uri.scheme_str().unwrap_or_default()),
        [b'/', ..] => format!("{origin}{location}"),
        _ => format!(
            "{origin}{}/{location}",
            path.rsplit_once('/').unwrap_or_default().0
        ),
    }
}
