//! Signs the upstream requests that one caller's request causes.

use std::time::{Instant, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use hyper::header::{AUTHORIZATION, HeaderName};
use hyper::{HeaderMap, Method, Uri};

use super::claim::{DATE, HOST_NAMES, PAYLOAD_HASH};
use super::{Claim, Key};

pub struct Signer {
    credentials: Credentials,
    region: String,
    service: String,
    /// Those that the caller signed. Its session token is among them, so pleat needs none.
    headers: Vec<String>,
    /// Time runs on from the caller's. So an old signature yields no fresh one, and a caller that
    /// corrects a wrong clock still does.
    clock: (SystemTime, Instant),
}

impl Signer {
    /// `key` has made the signature of `claim`.
    pub fn new(claim: Claim, key: Key) -> Self {
        let mut headers = claim.signed_headers;
        headers.retain(|name| name != DATE && !HOST_NAMES.contains(&&**name));
        Self {
            credentials: Credentials::new(key.id, key.secret, None, None, "pleat"),
            region: claim.region,
            service: claim.service,
            headers,
            clock: (claim.time, Instant::now()),
        }
    }

    pub fn sign(
        &self,
        method: &Method,
        uri: &Uri,
        headers: &mut HeaderMap,
        payload_hash: String,
    ) -> anyhow::Result<()> {
        headers.remove(AUTHORIZATION);
        headers.remove(DATE);
        if let Some(stated) = headers.get_mut(PAYLOAD_HASH) {
            *stated = payload_hash.parse()?;
        }
        let identity = self.credentials.clone().into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(&self.service)
            .time(self.clock.0 + self.clock.1.elapsed())
            .settings(SigningSettings::default())
            .build()?;
        let signed = (headers.iter())
            .filter(|(name, _)| self.headers.iter().any(|it| it == name.as_str()))
            .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Precomputed(payload_hash);
        let request = SignableRequest::new(method.as_str(), uri.to_string(), signed, body)?;
        let (instructions, _) = sign(request, &parameters.into())?.into_parts();
        for (name, value) in instructions.headers() {
            headers.insert(name.parse::<HeaderName>()?, value.parse()?);
        }
        Ok(())
    }
}
