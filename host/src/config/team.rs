//! The `[team]` table: a proxy elsewhere that `pleat run` uses in place of its own.

use anyhow::{Context as _, ensure};
use hyper::header::HeaderValue;
use serde::Deserialize;

use crate::http::BaseUrl;

pub const TOKEN_VARIABLE: &str = "PLEAT_TOKEN";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Team {
    pub url: Option<BaseUrl>,
    token: Option<String>,
}

impl Team {
    /// There is no flag for the token, since a command line is public.
    pub(super) fn overridden(self, url: Option<&str>) -> anyhow::Result<Self> {
        let token = std::env::var(TOKEN_VARIABLE).ok();
        Ok(Self {
            url: match url {
                None => self.url,
                Some("") => None,
                Some(url) => Some(url.parse().context("--team")?),
            },
            token: token.filter(|token| !token.is_empty()).or(self.token),
        })
    }

    pub fn token(&self) -> anyhow::Result<Option<HeaderValue>> {
        let Some(token) = self.token.as_deref().map(str::trim) else {
            return Ok(None);
        };
        ensure!(
            token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token in {TOKEN_VARIABLE} or team.token has a space or a character that is not ASCII"
        );
        let mut token = HeaderValue::from_str(token)?;
        token.set_sensitive(true);
        Ok(Some(token))
    }
}
