//! Which upstream a request is for. A URL can hold a credential, so only its origin is ever shown.

use std::fmt;
use std::str::FromStr;

use hyper::Uri;
use serde::Deserialize;

use super::addresses::names_this_machine;
use super::{bedrock, vertex};

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("expected a URL such as https://api.anthropic.com")]
    Malformed,
    #[error("a user name or password in the upstream's URL is not supported; send it in a header")]
    HasUser,
    #[error(
        "no upstream: put its URL after pleat's, as in http://127.0.0.1:8787/https://api.anthropic.com, \
         or start pleat with --upstream URL"
    )]
    Missing,
    #[error(
        "the path names no region, so {} stands for no host",
        vertex::ANY_REGION
    )]
    NoRegion,
}

/// An upstream's origin, and the path that its API is under.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl {
    origin: String,
    path: String,
    query: Option<String>,
}

impl BaseUrl {
    /// `rest` is a path, with any query.
    pub fn join(&self, rest: &str) -> Result<UpstreamUrl, TargetError> {
        let mut url = format!("{self}{rest}");
        if let Some(query) = &self.query {
            url.extend([if rest.contains('?') { "&" } else { "?" }, query]);
        }
        UpstreamUrl::parse(&url)
    }

    pub fn is_on_this_machine(&self) -> bool {
        self.join("").is_ok_and(|url| url.is_on_this_machine())
    }

    pub fn contains(&self, target: &UpstreamUrl) -> bool {
        let rest = target.uri.path().strip_prefix(&self.path);
        self.origin == target.origin
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// As `contains`, and no server could read the rest of the path as a way up and out.
    pub fn confines(&self, target: &UpstreamUrl) -> bool {
        let climbs = || {
            let path = target.uri.path().to_ascii_lowercase();
            path.replace("%2e", ".").contains("..")
        };
        self.contains(target) && (self.path.is_empty() || !climbs())
    }
}

/// With its path, so not for an upstream's URL in a log.
impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin, self.path)
    }
}

impl FromStr for BaseUrl {
    type Err = TargetError;

    fn from_str(url: &str) -> Result<Self, TargetError> {
        let UpstreamUrl { uri, origin } = UpstreamUrl::parse(url.trim())?;
        Ok(Self {
            origin,
            path: uri.path().trim_end_matches('/').into(),
            query: uri.query().map(Into::into),
        })
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = TargetError;

    fn try_from(url: String) -> Result<Self, TargetError> {
        url.parse()
    }
}

#[derive(Clone)]
pub struct UpstreamUrl {
    pub uri: Uri,
    /// `https://host` or `http://host:port`, in lower case and without a default port.
    pub origin: String,
}

impl UpstreamUrl {
    /// Reads the upstream from the path of a request to pleat, or else puts the path under `default`.
    pub fn of_request(request: &Uri, default: Option<&BaseUrl>) -> Result<Self, TargetError> {
        let whole = request.path_and_query().map_or("/", |whole| whole.as_str());
        let rest = whole
            .strip_prefix("/bili/")
            .or_else(|| whole.strip_prefix('/'))
            .unwrap_or(whole);
        // Some clients and proxies collapse the two slashes.
        if let Some((scheme @ ("http" | "https"), rest)) = rest.split_once(":/") {
            let rest = rest.strip_prefix('/').unwrap_or(rest);
            return Self::parse(&match rest.strip_prefix(vertex::ANY_REGION) {
                Some(path) => format!("https://{}{path}", vertex::host_of_path(path)?),
                None => bedrock::at_its_host(&format!("{scheme}://{rest}")).into(),
            });
        }
        default.ok_or(TargetError::Missing)?.join(whole)
    }

    pub fn is_on_this_machine(&self) -> bool {
        self.uri.host().is_some_and(names_this_machine)
    }

    fn parse(url: &str) -> Result<Self, TargetError> {
        let uri: Uri = url.parse().map_err(|_| TargetError::Malformed)?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) =
            (uri.scheme_str(), uri.authority())
        else {
            return Err(TargetError::Malformed);
        };
        if authority.as_str().contains('@') {
            return Err(TargetError::HasUser);
        }
        // `Uri` also takes stray brackets and colons, and then names a host that is only part of it.
        let after_host = &authority.as_str()[authority.host().len()..];
        let is_port = |text| authority.port().is_some_and(|port| port.as_str() == text);
        if authority.host().is_empty()
            || !(after_host.is_empty() || after_host.strip_prefix(':').is_some_and(is_port))
        {
            return Err(TargetError::Malformed);
        }
        let default_port = if scheme == "http" { 80 } else { 443 };
        let port = authority
            .port_u16()
            .filter(|&port| port != default_port)
            .map(|port| format!(":{port}"));
        let origin = format!(
            "{scheme}://{}{}",
            authority.host().to_ascii_lowercase(),
            port.unwrap_or_default()
        );
        Ok(Self { uri, origin })
    }
}
