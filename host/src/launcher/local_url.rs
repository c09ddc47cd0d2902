//! A base URL on this machine, as a pleat at its address would read it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use hyper::http::uri::Authority;

use crate::runs::split_prefix;

pub struct LocalUrl<'a> {
    pub address: SocketAddr,
    /// All that follows the address.
    pub path: &'a str,
}

impl<'a> LocalUrl<'a> {
    pub fn parse(url: &'a str) -> Option<Self> {
        let (_, rest) = url.trim().split_once("://")?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let authority: Authority = authority.parse().ok()?;
        let ip: IpAddr = match authority.host().trim_matches(['[', ']']) {
            "localhost" => Ipv4Addr::LOCALHOST.into(),
            host => host.parse().ok()?,
        };
        let address = (ip, authority.port_u16().unwrap_or(80)).into();
        ip.is_loopback().then_some(Self { address, path })
    }

    /// The path without a run's prefix.
    pub fn rest(&self) -> &'a str {
        split_prefix(self.path).map_or(self.path, |(_, rest)| rest)
    }

    /// The URL that the path names, if it does.
    pub fn upstream(&self) -> Option<&'a str> {
        let rest = self.rest();
        let inner = rest.strip_prefix("/bili").unwrap_or(rest);
        let inner = inner.trim_start_matches('/');
        (inner.starts_with("http://") || inner.starts_with("https://")).then_some(inner)
    }
}

/// `url` without any pleat in front of it.
pub fn unwrapped(url: &str) -> &str {
    let inner = LocalUrl::parse(url).and_then(|local| local.upstream());
    inner.map_or(url, unwrapped)
}
