//! Addresses, paths and choices, as people write them.

use std::net::{Ipv4Addr, SocketAddr};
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
    let address = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => parse_address(&text),
        toml::Value::Integer(port) => parse_address(&port.to_string()),
        _ => Err(ADDRESS_FORMS),
    };
    address.map(Some).map_err(D::Error::custom)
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
