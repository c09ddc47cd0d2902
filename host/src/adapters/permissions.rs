//! What an adapter may be called, and what it may ask for in `describe`.

use anyhow::ensure;
use percent_encoding::percent_decode_str;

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
/// A path with one of these words in it is part of a login.
const LOGIN_WORDS: [&str; 14] = [
    "authenticate",
    "authorize",
    "deviceauth",
    "login",
    "logon",
    "oauth",
    "oauth2",
    "oidc",
    "openid",
    "saml",
    "saml2",
    "signin",
    "sso",
    "sts",
];
/// So is one that ends in one of these. Earlier in a path they can be a gateway's prefix.
const LOGIN_ENDINGS: [&str; 16] = [
    "accesstoken",
    "apikey",
    "apikeys",
    "auth",
    "credential",
    "credentials",
    "introspect",
    "key",
    "keys",
    "password",
    "refresh",
    "revoke",
    "secret",
    "secrets",
    "token",
    "tokens",
];
/// Beside one of these, tokens are a model's.
const COUNTING_WORDS: [&str; 5] = ["compute", "count", "counter", "estimate", "input"];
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
        check_route(&route.path_suffix)?;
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

pub fn check_route(route: &str) -> anyhow::Result<()> {
    ensure!(
        !is_for_login(route),
        "the route `{route}` is a login or token endpoint, whose bodies hold credentials"
    );
    Ok(())
}

/// Whether the requests to a path, or their responses, are likely to hold a credential in the body.
pub fn is_for_login(path: &str) -> bool {
    let path = percent_decode_str(path.trim_end_matches('/')).decode_utf8_lossy();
    let ending = words(path.rsplit(['/', ':']).next().unwrap_or_default());
    let has = |words: &[String], wanted: &[&str]| words.iter().any(|it| wanted.contains(&&**it));
    let all = words(&path);
    let pairs: Vec<_> = all.windows(2).map(|pair| pair.concat()).collect();
    has(&all, &LOGIN_WORDS)
        || has(&pairs, &LOGIN_WORDS)
        || (has(&ending, &LOGIN_ENDINGS) && !has(&ending, &COUNTING_WORDS))
}

/// In lower case, from `snake_case`, `camelCase` and the like.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(text.len());
    for (before, letter) in " ".chars().chain(text.chars()).zip(text.chars()) {
        if before.is_ascii_lowercase() && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
    }
    let words = spaced.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.filter(|it| !it.is_empty()).map(Into::into).collect()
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
