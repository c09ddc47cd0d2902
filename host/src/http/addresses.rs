//! The addresses that pleat never sends a request to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// Cloud metadata services that are not on a link-local address.
const METADATA: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
];

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Forbidden {
    #[error("it leads back to this proxy; the upstream must be the model's API")]
    Itself,
    #[error("link-local and cloud metadata addresses are refused")]
    LinkLocal,
}

/// Of the addresses that a name resolves to, those that a proxy listening on `own` may connect to.
pub fn permitted(
    mut found: Vec<SocketAddr>,
    own: SocketAddr,
) -> Result<Vec<SocketAddr>, Forbidden> {
    if found.iter().any(|&address| is_own(address, own)) {
        return Err(Forbidden::Itself);
    }
    // A machine on the local network often has a link-local address beside its ordinary one.
    found.retain(|address| !is_link_local(address.ip()));
    if found.is_empty() {
        return Err(Forbidden::LinkLocal);
    }
    Ok(found)
}

/// `host` is as in a URL.
pub fn names_this_machine(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_this_machine)
}

/// Anything else, put into a host's name, could end it and so lead elsewhere.
pub fn is_plain_label(label: &str) -> bool {
    (label.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Connecting to the unspecified address reaches loopback.
fn is_this_machine(address: IpAddr) -> bool {
    let address = address.to_canonical();
    address.is_loopback() || address.is_unspecified()
}

fn is_own(address: SocketAddr, own: SocketAddr) -> bool {
    let (ip, own_ip) = (address.ip().to_canonical(), own.ip().to_canonical());
    let is_wildcard = ip.is_unspecified() || own_ip.is_unspecified();
    address.port() == own.port()
        && (ip == own_ip || (is_wildcard && is_this_machine(ip) && is_this_machine(own_ip)))
}

fn is_link_local(address: IpAddr) -> bool {
    METADATA.contains(&address)
        || match address {
            IpAddr::V4(address) => address.is_link_local(),
            IpAddr::V6(address) => {
                address.is_unicast_link_local()
                    || embedded(address).is_some_and(|inner| is_link_local(inner.into()))
            }
        }
}

/// The IPv4 address in a mapped, compatible or NAT64 one.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => Some(Ipv4Addr::from_bits(address.to_bits() as u32)),
        _ => address.to_ipv4(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(found: &[&str], own: &str) -> Result<usize, Forbidden> {
        let found = found.iter().map(|address| address.parse().unwrap());
        permitted(found.collect(), own.parse().unwrap()).map(|addresses| addresses.len())
    }

    #[test]
    fn link_local_addresses_are_refused_in_every_form() {
        for address in [
            "169.254.169.254:80",
            "169.254.0.1:443",
            "[fe80::1]:80",
            "[febf::1%2]:80",
            "[::ffff:169.254.169.254]:80",
            "[::169.254.169.254]:80",
            "[64:ff9b::a9fe:a9fe]:80",
            "[fd00:ec2::254]:80",
            "[::ffff:100.100.100.200]:80",
        ] {
            assert_eq!(
                judge(&[address], "127.0.0.1:8787"),
                Err(Forbidden::LinkLocal),
                "{address}"
            );
            assert_eq!(
                judge(&[address, "192.168.1.2:80"], "127.0.0.1:8787"),
                Ok(1),
                "{address}"
            );
        }
    }

    #[test]
    fn the_proxy_itself_is_refused_and_its_neighbours_are_not() {
        for (own, address) in [
            ("127.0.0.1:8787", "127.0.0.1:8787"),
            ("127.0.0.1:8787", "[::ffff:127.0.0.1]:8787"),
            ("127.0.0.1:8787", "0.0.0.0:8787"),
            ("0.0.0.0:8787", "127.0.0.2:8787"),
            ("[::]:8787", "[::1]:8787"),
            ("10.0.0.1:8787", "10.0.0.1:8787"),
        ] {
            assert_eq!(
                judge(&["192.0.2.1:8787", address], own),
                Err(Forbidden::Itself),
                "{address}"
            );
        }
        for (own, address) in [
            ("127.0.0.1:8787", "127.0.0.1:11434"),
            ("127.0.0.1:8787", "127.0.0.2:8787"),
            ("127.0.0.1:8787", "[::1]:8000"),
            ("0.0.0.0:8787", "10.0.0.2:8787"),
            ("127.0.0.1:8787", "169.255.0.1:80"),
            ("127.0.0.1:8787", "[64:ff9b::c000:201]:443"),
        ] {
            assert_eq!(judge(&[address], own), Ok(1), "{address}");
        }
    }
}
