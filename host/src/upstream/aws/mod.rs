//! AWS's Signature Version 4. It covers a request's host and body, and pleat changes both, so pleat
//! signs again. It does so only for Bedrock, and only with the very key that made the caller's signature.

mod claim;
mod keys;
mod signer;

pub use claim::Claim;
pub use keys::{Key, Keyring, Profiles, RUN_KEYS_FILE};
pub use signer::Signer;

use bytes::Bytes;
use sha2::{Digest as _, Sha256};

use crate::sync::off_thread;

/// A body's SHA-256, in hexadecimal.
pub async fn payload_hash(body: &Bytes) -> String {
    const MOST_BYTES_IN_PLACE: usize = 256 << 10;
    let (len, body) = (body.len(), body.clone());
    let hash = move || format!("{:x}", Sha256::digest(body));
    match len > MOST_BYTES_IN_PLACE {
        true => off_thread(hash).await,
        false => hash(),
    }
}
