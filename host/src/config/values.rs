//! Addresses, sizes, paths and choices, as people write them.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use pleat_engine::ShowMarkers;
use serde::{Deserialize as _, Deserializer, de::Error as _};

const ADDRESS_FORMS: &str =
    "expected a port such as 8787, or an address such as \"127.0.0.1:8787\"";

/// A port alone, or `localhost`, means IPv4's loopback.
pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text
        .trim()
        .trim_start_matches("http://")
        .trim_end_matches('/');
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':'));
    match port.unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| ADDRESS_FORMS),
    }
}

pub fn deserialize_address<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<SocketAddr>, D::Error> {
    number_or_text(deserializer, parse_address)
}

const TOKEN_FORMS: &str = "expected a whole number of tokens, such as 200000 or \"200k\"";

/// `200000`, `200k` or `1.5m`
fn parse_tokens(text: &str) -> Result<u32, &'static str> {
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    let tokens = match (text.strip_suffix('k'), text.strip_suffix('m')) {
        (Some(number), _) => format!("{}e3", number.trim()).parse(),
        (_, Some(number)) => format!("{}e6", number.trim()).parse(),
        // Not as a fraction: to some, 200.000 is two hundred thousand.
        _ => return text.parse().map_err(|_| TOKEN_FORMS),
    };
    let is_whole = |tokens: &f64| f64::from(*tokens as u32) == *tokens;
    Ok(tokens.ok().filter(is_whole).ok_or(TOKEN_FORMS)? as u32)
}

/// A model's window, or a client's limit.
pub fn parse_window(text: &str) -> Result<NonZeroU32, &'static str> {
    let window = NonZeroU32::new(parse_tokens(text)?).filter(|tokens| tokens.get() >= 1000);
    window.ok_or("this size is counted in tokens, and is at least 1000; for 200,000 write \"200k\"")
}

pub fn deserialize_tokens<'de, D: Deserializer<'de>, T: TryFrom<u32>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let parse = |text: &str| T::try_from(parse_tokens(text)?).map_err(|_| "expected more than 0");
    number_or_text(deserializer, parse)
}

pub fn deserialize_window<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<NonZeroU32>, D::Error> {
    number_or_text(deserializer, parse_window)
}

pub fn deserialize_percent<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u32>, D::Error> {
    number_or_text(deserializer, |text| {
        let percent = text.parse().ok().filter(|it| (10..=100).contains(it));
        percent.ok_or("expected a percentage from 10 to 100, as a whole number such as 75")
    })
}

fn number_or_text<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: impl Fn(&str) -> Result<T, &'static str>,
) -> Result<Option<T>, D::Error> {
    let parsed = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => parse(&text),
        toml::Value::Integer(number) => parse(&number.to_string()),
        _ => parse(""),
    };
    parsed.map(Some).map_err(D::Error::custom)
}

pub fn markers() -> impl TypedValueParser<Value = ShowMarkers> {
    PossibleValuesParser::new(["auto", "always", "never"])
        .try_map(|name| ShowMarkers::deserialize(toml::Value::String(name)))
}

/// Expands a leading `~`, which no shell does in a file or in `--flag=~/x`.
pub fn expand_home(path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    }
}

/// A path in the settings file `file` starts from that file's folder.
pub fn beside(file: Option<&Path>, path: PathBuf) -> PathBuf {
    let folder = file.and_then(Path::parent).unwrap_or(Path::new(""));
    folder.join(expand_home(path))
}
