//! An upstream's error can quote the key that it was sent. Adapters and recordings get it without.
//! A body can hold keys too, which recordings lack.

use bytes::Bytes;
use serde_json::Value;

use super::Forward;
use crate::adapters::{Adapter, holds_credential};

/// Shorter words are placeholders such as `none`, or a scheme such as `Bearer`.
const SHORTEST_IN_HEADER: usize = 8;
/// Shorter parts of a URL or a body are ordinary words, which an error may need.
const SHORTEST_ELSEWHERE: usize = 16;

pub struct Secrets(Vec<String>);

/// Of AWS's signature only the key's id and the signature itself: its list of headers holds words
/// that also stand in each frame of Bedrock's streams.
fn words(value: &str) -> impl Iterator<Item = &str> {
    let is_signature = value.starts_with("AWS4-");
    let words = value.split([' ', ',']);
    let words = words.filter_map(move |word| match is_signature {
        true => (word
            .strip_prefix("Credential=")
            .or(word.strip_prefix("Signature=")))?
        .split('/')
        .next(),
        false => Some(word),
    });
    words.flat_map(|word| word.split([';', '=']))
}

impl Secrets {
    pub(super) fn of(forward: &Forward, adapter: &Adapter) -> Self {
        let uri = &forward.target.uri;
        let shown_path = adapter.shown_path(uri.path());
        let in_headers = (forward.headers.iter())
            .filter(|(name, _)| holds_credential(name.as_str()))
            .filter_map(|(_, value)| value.to_str().ok())
            .flat_map(words)
            .filter(|word| word.len() >= SHORTEST_IN_HEADER);
        let hidden_path = uri.path().strip_suffix(shown_path).unwrap_or(uri.path());
        let in_url = (hidden_path.split('/'))
            .chain(uri.query().unwrap_or_default().split(['&', '=']))
            .filter(|word| word.len() >= SHORTEST_ELSEWHERE);
        Self(in_headers.chain(in_url).map(Into::into).collect())
    }

    /// Those that the upstream is to use with another service, such as an MCP server.
    pub fn in_body(body: &[u8]) -> Self {
        let mut secrets = Self(Vec::new());
        secrets.gather(&serde_json::from_slice(body).unwrap_or_default(), "", false);
        secrets
    }

    fn gather(&mut self, value: &Value, parent: &str, is_secret: bool) {
        match value {
            Value::String(text) if is_secret => {
                let long = words(text).filter(|word| word.len() >= SHORTEST_ELSEWHERE);
                self.0.extend(long.map(Into::into));
            }
            Value::Array(items) => items
                .iter()
                .for_each(|it| self.gather(it, parent, is_secret)),
            Value::Object(members) => {
                for (key, value) in members {
                    let name = key.to_ascii_lowercase();
                    let is_login = name.starts_with("authoriz") || name.starts_with("authentic");
                    let is_header = parent == "headers" && holds_credential(key);
                    // Under `properties` it is a tool's parameter of that name.
                    let is_named = (is_login || is_header) && parent != "properties";
                    self.gather(value, key, is_secret || is_named);
                }
            }
            _ => {}
        }
    }

    pub fn redact(&self, error: Bytes) -> Bytes {
        self.0.iter().fold(error, |error, secret| {
            let (mut redacted, mut copied) = (Vec::new(), 0);
            for at in memchr::memmem::find_iter(&error, secret) {
                redacted.extend([&error[copied..at], b"[redacted]"].concat());
                copied = at + secret.len();
            }
            match copied {
                0 => error,
                _ => [&redacted, &error[copied..]].concat().into(),
            }
        })
    }
}
