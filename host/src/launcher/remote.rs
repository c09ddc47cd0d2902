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
use super::lease::{addresses, reachable};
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
    /// The team's proxy if the settings name one, or else the one on this machine, with its version.
    pub async fn find(config: &Config) -> anyhow::Result<(Self, String)> {
        if let Some(url) = &config.team.url {
            return Self::greet(config, url.clone()).await;
        }
        for address in addresses(&config.data_dir, config.listen).into_iter().rev() {
            let url = format!("http://{}", reachable(address)).parse()?;
            if std::net::TcpListener::bind(address).is_err()
                && let Ok(found) = Self::greet(config, url).await
            {
                return Ok(found);
            }
        }
        bail!("no proxy is running at {}", config.listen)
    }

    /// Makes sure that a pleat is there before any token is sent.
    async fn greet(config: &Config, url: BaseUrl) -> anyhow::Result<(Self, String)> {
        let is_guarded = config.team.url.is_some() || config.live().access.needs_token();
        let this = Self {
            url,
            token: config.team.token()?.filter(|_| is_guarded),
            network: Upstreams::new(&config.outbound, ANY_PORT)?,
        };
        let (_, page) = this.get("health", HeaderMap::new()).await?;
        let version = page["version"].as_str().filter(|_| page["status"] == "ok");
        let version = version.with_context(|| format!("what answers at {this} is not pleat"))?;
        Ok((this, version.into()))
    }

    pub fn dashboard(&self) -> String {
        format!("{}/_pleat/", self.url)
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
