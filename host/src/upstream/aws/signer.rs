//! Signs the upstream requests that one caller's request causes.

use std::time::Instant;

use hyper::header::AUTHORIZATION;
use hyper::{HeaderMap, Method, Uri};

use super::claim::{ALGORITHM, DATE, HOST_NAMES, PAYLOAD_HASH};
use super::{Claim, Key};

pub struct Signer {
    claim: Claim,
    key: Key,
    /// Time runs on from the caller's. So an old signature yields no fresh one, and a caller that
    /// corrects a wrong clock still does.
    since: Instant,
}

impl Signer {
    /// `key` has made the signature of `claim`.
    pub fn new(claim: Claim, key: Key) -> Self {
        let since = Instant::now();
        Self { claim, key, since }
    }

    /// Signs the headers that the caller signed. Its session token is among them, so pleat needs none.
    pub fn sign(
        &self,
        method: &Method,
        uri: &Uri,
        headers: &mut HeaderMap,
        payload_hash: String,
    ) -> anyhow::Result<()> {
        let mut claim = self.claim.clone();
        claim.time += self.since.elapsed();
        let stamp = jiff::Timestamp::try_from(claim.time)?.strftime("%Y%m%dT%H%M%SZ");
        let stamp = stamp.to_string();
        headers.insert(DATE, stamp.parse()?);
        if let Some(stated) = headers.get_mut(PAYLOAD_HASH) {
            *stated = payload_hash.parse()?;
        }
        let names = &mut claim.signed_headers;
        names.retain(|name| !HOST_NAMES.contains(&&**name) && headers.contains_key(name));
        names.push(HOST_NAMES[0].into());
        names.sort();
        claim.scope = [&stamp[..8], &claim.region, &claim.service, "aws4_request"].join("/");
        (claim.method, claim.headers) = (method.clone(), headers.clone());
        let host = uri.authority().map_or("", |it| it.as_str());
        let default_port = if uri.scheme_str() == Some("https") {
            ":443"
        } else {
            ":80"
        };
        let host = host.strip_suffix(default_port).unwrap_or(host);
        let signature = claim.signature_by(&self.key, host, uri, false, &payload_hash);
        let (id, scope, names) = (&self.key.id, claim.scope, claim.signed_headers.join(";"));
        let value = format!(
            "{ALGORITHM} Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"
        );
        headers.insert(AUTHORIZATION, value.parse()?);
        Ok(())
    }
}
