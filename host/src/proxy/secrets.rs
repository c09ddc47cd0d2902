//! An upstream's error can quote the key that it was sent. Adapters and recordings get it without.

use bytes::Bytes;

use super::Forward;
use crate::adapters::{Adapter, holds_credential};

/// Shorter words are placeholders such as `none`, or a scheme such as `Bearer`.
const SHORTEST_IN_HEADER: usize = 8;
/// Shorter parts of a URL are ordinary words, which an error may need.
const SHORTEST_IN_URL: usize = 16;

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
    pub fn of(forward: &Forward, adapter: &Adapter) -> Self {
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
            .filter(|word| word.len() >= SHORTEST_IN_URL);
        Self(in_headers.chain(in_url).map(Into::into).collect())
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
