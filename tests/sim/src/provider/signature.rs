//! Signatures that carry their own proof, so that any provider of the same account can check them.

use super::options::Options;

/// Hex digits in a seal. Hex whose length is a multiple of four is also base64, which SDKs insist on.
const SEAL: usize = 16;

pub(crate) fn random_hex() -> String {
    format!("{:024x}", fastrand::u128(..) >> 32)
}

/// Signs `content` together with `claims`, hex digits that [`verify`] gives back.
pub(crate) fn sign(options: &Options, claims: &str, content: &str) -> String {
    format!("{claims}{}", seal(options, claims, content))
}

pub(crate) fn verify<'a>(options: &Options, signature: &'a str, content: &str) -> Option<&'a str> {
    let (claims, given) = signature.split_at_checked(signature.len().checked_sub(SEAL)?)?;
    (given == seal(options, claims, content)).then_some(claims)
}

fn seal(options: &Options, claims: &str, content: &str) -> String {
    blake3::hash(format!("{}\0{claims}\0{content}", options.account).as_bytes()).to_hex()[..SEAL]
        .into()
}
