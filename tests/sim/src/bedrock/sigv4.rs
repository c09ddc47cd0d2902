//! Signature Version 4, written from AWS's description of it.

use std::time::{Duration, SystemTime};

use hyper::{HeaderMap, Method, Uri};
use sha2::{Digest as _, Sha256};

use crate::provider::rejection::{Verdict, require};

const REGION: &str = "us-east-1";
const MOST_SKEW_SECONDS: u64 = 300;

/// Made-up credentials.
#[derive(Clone, Debug)]
pub struct AwsKey {
    pub id: String,
    pub secret: String,
    pub session_token: Option<String>,
    /// The one that a client signs for.
    pub service: String,
    /// How far a client's clock is behind.
    pub lag: Duration,
}

impl AwsKey {
    pub fn new(id: &str, secret: &str) -> Self {
        Self {
            id: id.into(),
            secret: secret.into(),
            session_token: None,
            service: "bedrock".into(),
            lag: Duration::ZERO,
        }
    }

    /// Adds the headers that sign a POST of `body` to `uri`.
    pub fn sign(&self, uri: &Uri, headers: &mut HeaderMap, body: &[u8]) {
        let stamp = stamp(SystemTime::now() - self.lag);
        let mut add = |name, value: &str| headers.insert(name, value.parse().unwrap());
        add("x-amz-date", &stamp);
        add("x-amz-content-sha256", &hex(&Sha256::digest(body)));
        if let Some(token) = &self.session_token {
            add("x-amz-security-token", token);
        }
        let mut names = Vec::from_iter(headers.keys().map(|name| name.as_str()).chain(["host"]));
        names.sort_unstable();
        let scope = format!("{}/{REGION}/{}/aws4_request", &stamp[..8], self.service);
        let request = Signed {
            method: &Method::POST,
            host: uri.authority().unwrap().as_str(),
            uri,
            headers,
            body,
        };
        let (id, names) = (&self.id, names.join(";"));
        let signature = request.signature(&self.secret, &scope, &names);
        let value = format!(
            "AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"
        );
        headers.insert("authorization", value.parse().unwrap());
    }
}

pub struct Signed<'a> {
    pub method: &'a Method,
    pub host: &'a str,
    pub uri: &'a Uri,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

impl Signed<'_> {
    fn header(&self, name: &str) -> String {
        if name == "host" || name == ":authority" {
            return self.host.into();
        }
        let values = self.headers.get_all(name).iter();
        let words = values.map(|value| value.to_str().unwrap_or("").split_whitespace());
        Vec::from_iter(words.map(|words| Vec::from_iter(words).join(" "))).join(",")
    }

    pub fn signature(&self, secret: &str, scope: &str, names: &str) -> String {
        let segments = self.uri.path().split('/').filter(|it| !it.is_empty());
        let path = Vec::from_iter(segments.map(|it| escape(it.as_bytes()))).join("/");
        let mut query = Vec::new();
        for pair in self.uri.query().into_iter().flat_map(|it| it.split('&')) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            query.push([key, value].map(|it| escape(&unescape(it))));
        }
        query.sort();
        let mut lines = vec![self.method.to_string(), format!("/{path}")];
        lines.push(Vec::from_iter(query.iter().map(|pair| pair.join("="))).join("&"));
        lines.extend((names.split(';')).map(|name| format!("{name}:{}", self.header(name))));
        lines.extend([String::new(), names.into(), hex(&Sha256::digest(self.body))]);
        let request = hex(&Sha256::digest(lines.join("\n")));
        let text = [
            "AWS4-HMAC-SHA256",
            &self.header("x-amz-date"),
            scope,
            &request,
        ]
        .join("\n");
        let first = format!("AWS4{secret}").into_bytes();
        hex(&scope.split('/').chain([&*text]).fold(first, hmac))
    }

    /// Passes for a signature by `key`, or for its secret as a bearer key.
    pub(crate) fn check(&self, key: &AwsKey) -> Verdict {
        let authorization = self.header("authorization");
        if authorization == format!("Bearer {}", key.secret) {
            return Ok(());
        }
        let field = |name| {
            let (_, rest) = authorization.split_once(name).unwrap_or_default();
            rest.split(',').next().unwrap_or_default()
        };
        let (id, scope) = field("Credential=").split_once('/').unwrap_or_default();
        let (names, time) = (field("SignedHeaders="), self.header("x-amz-date"));
        require!(
            id == key.id
                && self.header("x-amz-security-token")
                    == key.session_token.clone().unwrap_or_default(),
            Access,
            "The security token included in the request is invalid."
        );
        let skew = Duration::from_secs(MOST_SKEW_SECONDS);
        require!(
            (stamp(SystemTime::now() - skew)..=stamp(SystemTime::now() + skew)).contains(&time),
            Access,
            "Signature expired: {time}"
        );
        require!(
            scope == format!("{}/{REGION}/bedrock/aws4_request", &time[..8]),
            Access,
            "Credential should be scoped to correct service and region."
        );
        let stated = self.header("x-amz-content-sha256");
        require!(
            names
                .split(';')
                .any(|it| it == "host" || it == ":authority")
                && (stated.is_empty() || stated == hex(&Sha256::digest(self.body)))
                && field("Signature=") == self.signature(&key.secret, scope, names),
            Access,
            "The request signature we calculated does not match the signature you provided."
        );
        Ok(())
    }
}

fn hmac(mut key: Vec<u8>, text: &str) -> Vec<u8> {
    if key.len() > 64 {
        key = Sha256::digest(key).to_vec();
    }
    key.resize(64, 0);
    let round = |mask: u8, text: &[u8]| {
        let pad = Vec::from_iter(key.iter().map(|byte| byte ^ mask));
        Sha256::digest([&pad, text].concat())
    };
    round(0x5c, &round(0x36, text.as_bytes())).to_vec()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn escape(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    bytes.iter().map(escape).collect()
}

pub fn unescape(text: &str) -> Vec<u8> {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for (code, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(code, 16).into_iter().chain(rest.bytes()));
    }
    bytes
}

/// `20270104T160000Z`
fn stamp(time: SystemTime) -> String {
    let time = jiff::Timestamp::try_from(time).expect("the clock is sane");
    time.strftime("%Y%m%dT%H%M%SZ").to_string()
}
