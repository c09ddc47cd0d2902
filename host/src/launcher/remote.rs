//! A running proxy as its client sees it: the team's, or the one on this machine.

use std::fmt;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::{HeaderMap, Method, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::daemon::ANY_PORT;
use super::lease::reachable;
use crate::access::TOKEN_HEADER;
use crate::config::{Config, TOKEN_VARIABLE};
use crate::http::{BaseUrl, Body, body};
use crate::upstream::Upstreams;

const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PAGE_BYTES: usize = 4 << 20;

pub struct Remote {
    pub(super) url: BaseUrl,
    token: Option<HeaderValue>,
    pub(super) network: Upstreams,
}

impl Remote {
    /// The team's proxy if the settings name one, or else whatever is at the listen address.
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let is_guarded = config.team.url.is_some() || config.live().access.needs_token();
        Ok(Self {
            url: match &config.team.url {
                Some(url) => url.clone(),
                None => format!("http://{}", reachable(config.listen)).parse()?,
            },
            token: config.team.token()?.filter(|_| is_guarded),
            network: Upstreams::new(&config.outbound, ANY_PORT)?,
        })
    }

    pub fn dashboard(&self) -> String {
        format!("{}/_pleat/", self.url)
    }

    /// The proxy's version. Call it first: it shows that a pleat is there, and sends no token.
    pub async fn greet(&self) -> anyhow::Result<String> {
        let (_, page) = self.get("health", HeaderMap::new()).await?;
        let version = page["version"].as_str().filter(|_| page["status"] == "ok");
        let version = version.with_context(|| format!("what answers at {self} is not pleat"))?;
        Ok(version.into())
    }

    /// Reads `/_pleat/PAGE`.
    pub async fn ask<T: DeserializeOwned>(&self, page: &str) -> anyhow::Result<T> {
        let (status, answer) = self.get(page, self.with_token(HeaderMap::new())).await?;
        match (status, &self.token) {
            (StatusCode::UNAUTHORIZED, Some(_)) => bail!("{self} does not know your token"),
            (StatusCode::UNAUTHORIZED, None) => {
                bail!("{self} needs a token; put yours in {TOKEN_VARIABLE}, or in team.token")
            }
            (StatusCode::NOT_FOUND, _) => bail!("{self} runs an older pleat, and needs an upgrade"),
            _ => {}
        }
        let why = answer["error"]["message"].as_str().unwrap_or_default();
        ensure!(status.is_success(), "{self} answered {status}. {why}");
        serde_json::from_value(answer).with_context(|| format!("cannot read the answer of {self}"))
    }

    /// `path` begins with a slash.
    pub(super) async fn send(
        &self,
        method: Method,
        path: &str,
        headers: HeaderMap,
        body: Body,
    ) -> anyhow::Result<Response<Incoming>> {
        let target = self.url.join(path)?;
        Ok(self.network.send(method, &target, headers, body).await?)
    }

    pub(super) fn with_token(&self, mut headers: HeaderMap) -> HeaderMap {
        headers.extend(self.token.clone().map(|token| (TOKEN_HEADER, token)));
        headers
    }

    async fn get(&self, page: &str, headers: HeaderMap) -> anyhow::Result<(StatusCode, Value)> {
        let get = async {
            let path = format!("/_pleat/{page}");
            let response = self.send(Method::GET, &path, headers, body::full(""));
            let (head, page) = response.await?.into_parts();
            let page = body::read(body::incoming(page), LONGEST_PAGE_BYTES).await?;
            Ok((
                head.status,
                serde_json::from_slice(&page).unwrap_or_default(),
            ))
        };
        let answered = tokio::time::timeout(PATIENCE, get).await;
        answered.with_context(|| format!("{self} does not answer"))?
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}
