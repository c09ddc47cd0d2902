//! Who may use pleat, and for which upstreams: the `[access]` table of the settings file.

use std::collections::{BTreeMap, HashSet};
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HeaderName};
use serde::Deserialize;

use crate::http::{BaseUrl, UpstreamUrl};

pub const TOKEN_HEADER: HeaderName = HeaderName::from_static("x-pleat-token");
/// The one user of a proxy that has no tokens.
pub const LOCAL_TENANT: &str = "local";
const SHORTEST_TOKEN: usize = 16;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    tokens: Tokens,
    /// They see the figures of all tenants, and no conversation.
    operators: Tokens,
    /// Empty allows all.
    upstreams: Vec<BaseUrl>,
    /// Names besides loopback's by which a proxy without tokens may be reached.
    pub hosts: Vec<String>,
    /// Web origins whose requests are let in.
    pub origins: Vec<String>,
}

/// Whose token a request has.
pub enum Caller {
    Tenant(Arc<str>),
    Operator,
}

/// Each holder and the hash of its token. Hashes compare in constant time.
#[derive(Default, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Tokens(Vec<(Arc<str>, blake3::Hash)>);

impl Access {
    /// A variable takes the place of the file's list.
    pub fn with_environment(mut self) -> anyhow::Result<Self> {
        let list = |name| std::env::var(name).ok().filter(|list| !list.is_empty());
        if let Some(tokens) = list("PLEAT_TOKENS") {
            self.tokens = Tokens::parse(&tokens).context("PLEAT_TOKENS")?;
        }
        if let Some(tokens) = list("PLEAT_OPERATOR_TOKENS") {
            self.operators = Tokens::parse(&tokens).context("PLEAT_OPERATOR_TOKENS")?;
        }
        if let Some(urls) = list("PLEAT_ALLOWED_UPSTREAMS") {
            let urls: Result<_, _> = urls.split(',').map(str::parse).collect();
            self.upstreams = urls.context("PLEAT_ALLOWED_UPSTREAMS")?;
        }
        ensure!(
            self.operators.0.is_empty() || self.needs_token(),
            "there are operators' tokens but no tenants' (access.tokens or PLEAT_TOKENS), so anyone \
             could read every conversation"
        );
        ensure!(
            (self.operators.0.iter()).all(|(_, hash)| self.tokens.holder(hash).is_none()),
            "a token is both an operator's and a tenant's"
        );
        Ok(self)
    }

    pub fn check_listen(&self, address: SocketAddr) -> anyhow::Result<()> {
        let is_guarded = self.needs_token() && !self.upstreams.is_empty();
        ensure!(
            address.ip().to_canonical().is_loopback() || is_guarded,
            "other machines can reach {address}, so pleat needs both access tokens (access.tokens or \
             PLEAT_TOKENS) and a list of upstreams (access.upstreams or PLEAT_ALLOWED_UPSTREAMS)"
        );
        Ok(())
    }

    pub fn needs_token(&self) -> bool {
        !self.tokens.0.is_empty()
    }

    pub fn has_several_tenants(&self) -> bool {
        self.tokens.0.len() > 1
    }

    pub fn allows(&self, target: &UpstreamUrl) -> bool {
        self.upstreams.is_empty() || self.upstreams.iter().any(|base| base.confines(target))
    }

    pub fn caller(&self, headers: &HeaderMap) -> Option<Caller> {
        if !self.needs_token() {
            return Some(Caller::Tenant(LOCAL_TENANT.into()));
        }
        self.holder(headers.get(TOKEN_HEADER)?.as_bytes())
    }

    /// A browser cannot add a header, but it can ask for a password; the user name is ignored.
    /// Monitoring tools send a bearer token.
    pub fn caller_by_authorization(&self, headers: &HeaderMap) -> Option<Caller> {
        let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        match scheme.to_ascii_lowercase().as_str() {
            "bearer" => self.holder(value.as_bytes()),
            "basic" => {
                let pair = BASE64_STANDARD.decode(value).ok()?;
                self.holder(&pair[memchr::memchr(b':', &pair)? + 1..])
            }
            _ => None,
        }
    }

    fn holder(&self, token: &[u8]) -> Option<Caller> {
        let hash = blake3::hash(token);
        let operator = self.operators.holder(&hash).map(|_| Caller::Operator);
        self.tokens.holder(&hash).map(Caller::Tenant).or(operator)
    }
}

// No error here quotes its input, since a token may stand where a name was expected.
impl Tokens {
    fn new<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> anyhow::Result<Self> {
        let (mut tokens, mut seen) = (Vec::new(), HashSet::new());
        for (tenant, token) in pairs {
            ensure!(!tenant.is_empty(), "a tenant's name is empty");
            ensure!(
                token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic()),
                "a token must be at least {SHORTEST_TOKEN} visible ASCII characters; make one with `openssl rand -hex 24`"
            );
            ensure!(seen.insert(token), "a token is listed twice");
            tokens.push((tenant.into(), blake3::hash(token.as_bytes())));
        }
        Ok(Self(tokens))
    }

    fn parse(list: &str) -> anyhow::Result<Self> {
        let pairs = list.split(',').map(|pair| pair.trim().split_once('='));
        let pairs: Option<Vec<_>> = pairs.collect();
        Self::new(pairs.context("expected TENANT=TOKEN pairs with commas between them")?)
    }

    fn holder(&self, hash: &blake3::Hash) -> Option<Arc<str>> {
        let (tenant, _) = self.0.iter().find(|(_, known)| known == hash)?;
        Some(tenant.clone())
    }
}

impl TryFrom<toml::Value> for Tokens {
    type Error = anyhow::Error;

    fn try_from(table: toml::Value) -> anyhow::Result<Self> {
        let pairs: Option<BTreeMap<String, String>> = table.try_into().ok();
        let pairs = pairs.context("expected a table of TENANT = \"TOKEN\"")?;
        Self::new(pairs.iter().map(|(name, token)| (&**name, &**token)))
    }
}

#[cfg(test)]
mod tests {
    use super::Access;

    #[test]
    fn only_loopback_is_served_without_both_tokens_and_upstreams() {
        let tokens = "tokens.ada = '0123456789abcdef'\n";
        let upstreams = "upstreams = ['https://api.example']\n";
        let starts = |settings: &str, address: &str| {
            let access: Access = toml::from_str(settings).unwrap();
            access.check_listen(address.parse().unwrap()).is_ok()
        };
        for address in ["127.0.0.1:1", "127.0.0.2:1", "[::1]:1"] {
            assert!(starts("", address), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(starts(&[tokens, upstreams].concat(), address));
            assert!(
                ["", tokens, upstreams]
                    .iter()
                    .all(|half| !starts(half, address))
            );
        }
    }
}
