//! A caller's signature, and whether a key made it.

use std::time::SystemTime;

use aws_sigv4::sign::v4::{calculate_signature, generate_signing_key};
use hyper::header::{AUTHORIZATION, HOST};
use hyper::{HeaderMap, Method, Request, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use sha2::{Digest as _, Sha256};

use super::Key;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const SERVICES: [&str; 2] = ["bedrock", "bedrock-mantle"];
pub(super) const DATE: &str = "x-amz-date";
pub(super) const PAYLOAD_HASH: &str = "x-amz-content-sha256";
/// Over HTTP/2, AWS's JavaScript SDK signs the second.
pub(super) const HOST_NAMES: [&str; 2] = ["host", ":authority"];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// A signed request's head, as it came.
pub struct Claim {
    method: Method,
    pub uri: Uri,
    headers: HeaderMap,
    /// `DATE/REGION/SERVICE/aws4_request`
    scope: String,
    signature: String,
    pub key_id: String,
    pub(super) region: String,
    pub(super) service: String,
    pub(super) signed_headers: Vec<String>,
    pub(super) time: SystemTime,
}

impl Claim {
    /// None if the request has no signature of AWS's. The error says why pleat will not sign in its place.
    pub fn of<B>(request: &Request<B>) -> Option<Result<Box<Self>, &'static str>> {
        let authorization = request.headers().get(AUTHORIZATION)?.as_bytes();
        authorization.starts_with(b"AWS4-").then(|| {
            let claim = Self::read(request).ok_or("its AWS signature cannot be checked")?;
            match SERVICES.contains(&&*claim.service) {
                true => Ok(Box::new(claim)),
                false => Err("it is signed for another service than Bedrock"),
            }
        })
    }

    fn read<B>(request: &Request<B>) -> Option<Self> {
        let header = |name| request.headers().get(name)?.to_str().ok();
        let fields = header(AUTHORIZATION.as_str())?.strip_prefix(ALGORITHM)?;
        let field = |name| {
            fields
                .split(',')
                .find_map(|it| it.trim().strip_prefix(name))
        };
        let (key_id, scope) = field("Credential=")?.split_once('/')?;
        let [_, region, service, "aws4_request"] = Vec::from_iter(scope.split('/'))[..] else {
            return None;
        };
        let signed_headers = Vec::from_iter(field("SignedHeaders=")?.split(';').map(String::from));
        let time = jiff::civil::DateTime::strptime("%Y%m%dT%H%M%SZ", header(DATE)?).ok()?;
        // Otherwise the signature would hold for another upstream, or for any body.
        let pins_request = signed_headers.iter().any(|it| HOST_NAMES.contains(&&**it))
            && !(request.uri().path().split('/')).any(|it| it == "." || it == "..")
            && header(PAYLOAD_HASH).is_none_or(|it| it.bytes().all(|it| it.is_ascii_hexdigit()));
        pins_request.then_some(Self {
            method: request.method().clone(),
            uri: request.uri().clone(),
            headers: request.headers().clone(),
            scope: scope.into(),
            signature: field("Signature=")?.into(),
            key_id: key_id.into(),
            region: region.into(),
            service: service.into(),
            signed_headers,
            time: jiff::tz::Offset::UTC
                .to_timestamp(time)
                .ok()?
                .try_into()
                .ok()?,
        })
    }

    /// Whether `key` made the signature: for pleat's own address, or for `upstream` before a hook
    /// sent the request here.
    pub fn is_by(&self, key: &Key, upstream: &Uri, payload_hash: &str) -> bool {
        let host = self.headers.get(HOST).and_then(|it| it.to_str().ok());
        let host = host.or(self.uri.authority().map(|it| it.as_str()));
        let places = [
            (host, &self.uri),
            // Anthropic's SDK signs the host without its port.
            (host.and_then(|it| Some(it.rsplit_once(':')?.0)), &self.uri),
            (upstream.authority().map(|it| it.as_str()), upstream),
        ];
        let signing_key = generate_signing_key(&key.secret, self.time, &self.region, &self.service);
        let (date, scope) = (self.value(DATE), &self.scope);
        let fits = |host, uri, keeps_slashes| {
            let request = Sha256::digest(self.canonical(host, uri, keeps_slashes, payload_hash));
            let text = format!("{ALGORITHM}\n{date}\n{scope}\n{request:x}");
            let expected = calculate_signature(&signing_key, text.as_bytes());
            // These compare in constant time.
            blake3::hash(expected.as_bytes()) == blake3::hash(self.signature.as_bytes())
        };
        // pleat's URLs hold `//`, which most SDKs sign as one slash.
        places.into_iter().any(|(host, uri)| {
            host.is_some_and(|host| fits(host, uri, false) || fits(host, uri, true))
        })
    }

    /// AWS's crate can make this only for the names that a `HeaderMap` takes.
    fn canonical(&self, host: &str, uri: &Uri, keeps_slashes: bool, payload_hash: &str) -> String {
        let encode = |bytes: &[u8]| percent_encode(bytes, ESCAPED).to_string();
        let segments = uri.path().split('/').map(|it| encode(it.as_bytes()));
        let mut path = Vec::from_iter(segments).join("/").into_bytes();
        path.dedup_by(|one, other| !keeps_slashes && (*one, *other) == (b'/', b'/'));
        let path = String::from_utf8_lossy(&path);
        let pairs = uri.query().unwrap_or_default().split('&');
        let mut pairs: Vec<_> = (pairs.filter(|pair| !pair.is_empty()))
            .map(|pair| <[&str; 2]>::from(pair.split_once('=').unwrap_or((pair, ""))))
            .map(|pair| pair.map(|text| encode(&Vec::from_iter(percent_decode_str(text)))))
            .collect();
        pairs.sort();
        let query = Vec::from_iter(pairs.iter().map(|pair| pair.join("="))).join("&");
        let line = |name: &String| match HOST_NAMES.contains(&&**name) {
            true => format!("{name}:{host}\n"),
            false => format!("{name}:{}\n", self.value(name)),
        };
        let headers: String = self.signed_headers.iter().map(line).collect();
        let (method, names) = (&self.method, self.signed_headers.join(";"));
        format!("{method}\n{path}\n{query}\n{headers}\n{names}\n{payload_hash}")
    }

    fn value(&self, name: &str) -> String {
        let values = self.headers.get_all(name).iter().map(|value| {
            let value = String::from_utf8_lossy(value.as_bytes());
            Vec::from_iter(value.split_ascii_whitespace()).join(" ")
        });
        Vec::from_iter(values).join(",")
    }
}
