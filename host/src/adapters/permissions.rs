//! What an adapter may be called, and what it may ask for in `describe`.

use anyhow::ensure;

use super::wit::Description;

/// A header or query key with one of these in its name can hold a credential.
const CREDENTIAL_WORDS: [&str; 13] = [
    "assertion",
    "auth",
    "bearer",
    "cookie",
    "credential",
    "jwt",
    "key",
    "passw",
    "pleat",
    "referer",
    "secret",
    "signature",
    "token",
];
/// So can these whole names. They are too short or too common to look for inside other names.
const CREDENTIAL_NAMES: [&str; 5] = ["code", "pass", "pwd", "sig", "sec-websocket-protocol"];
const MAX_WORD_BYTES: usize = 128;
const MAX_LIST_ITEMS: usize = 64;

/// A name is also a file's stem and part of a header value.
pub fn check_name(name: &str) -> anyhow::Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    ensure!(
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(allowed)
            && name.len() <= 64,
        "{name:?} cannot name an adapter: use up to 64 letters, digits, '-', '_' and '.', \
         and begin with a letter or digit"
    );
    Ok(())
}

pub fn check_description(description: &Description) -> anyhow::Result<()> {
    let Description {
        name,
        version,
        protocol,
        routes,
        headers,
        query_keys,
    } = description;
    check_word("name", name)?;
    check_name(name)?;
    check_word("version", version)?;
    check_word("protocol", protocol)?;
    ensure!(
        routes.len().max(headers.len()).max(query_keys.len()) <= MAX_LIST_ITEMS,
        "it asks for over {MAX_LIST_ITEMS} routes, headers or query keys"
    );
    for route in routes {
        check_word("route", &route.path_suffix)?;
    }
    for (kind, names) in [("header", headers), ("query key", query_keys)] {
        for name in names {
            check_word(kind, name)?;
            ensure!(
                !holds_credential(name),
                "it asks for the {kind} `{name}`, which can hold a credential"
            );
            ensure!(
                !name.contains('%'),
                "it asks for the {kind} `{name}`, which is percent-encoded"
            );
        }
    }
    Ok(())
}

fn check_word(kind: &str, word: &str) -> anyhow::Result<()> {
    ensure!(
        (1..=MAX_WORD_BYTES).contains(&word.len())
            && word.bytes().all(|byte| byte.is_ascii_graphic()),
        "it describes a {kind} that is not 1 to {MAX_WORD_BYTES} visible ASCII characters"
    );
    Ok(())
}

pub fn holds_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    CREDENTIAL_NAMES.contains(&name.as_str())
        || CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
}
