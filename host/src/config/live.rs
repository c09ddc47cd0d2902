//! The settings that change while the proxy runs, and following their file. A request takes them as
//! they are when it arrives, and keeps them to its end.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::{Config, Flags, Policies, ProxyFlags};
use crate::access::Access;
use crate::http::tls::Identity;
use crate::http::{BaseUrl, Limits};
use crate::sync::lock;

/// The keys of the file that make up [`Live`]. A change to any other needs a restart.
pub(super) const LIVE_KEYS: [&str; 11] = [
    "upstream",
    "keepalive_ms",
    "markers",
    "retention",
    "access",
    "limits",
    "tls",
    "team",
    "context",
    "upstreams",
    "models",
];
/// Reading the files, unlike watching them, also follows swapped links and network mounts.
const LOOK_EVERY: Duration = Duration::from_millis(400);
/// A file that is being written differs after this long.
const SETTLE: Duration = Duration::from_millis(100);

pub struct Live {
    pub upstream: Option<BaseUrl>,
    pub access: Access,
    pub limits: Limits,
    pub tls: Option<Identity>,
    /// The longest that a stream to the client stays silent.
    pub keepalive: Duration,
    /// How long a conversation is kept after its last turn.
    pub retention: Option<Duration>,
    pub policies: Policies,
}

impl Live {
    /// Checks that a proxy may serve at `address` with these settings, and reads its certificate.
    pub fn prepare(&self, address: SocketAddr) -> anyhow::Result<()> {
        self.access.check_listen(address)?;
        self.tls.iter().try_for_each(Identity::load)
    }
}

/// How a running proxy's settings differ from their file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unapplied {
    /// Why the file was not taken.
    pub refused: Option<String>,
    /// The keys that have changed since the start, and are read only then.
    pub needs_restart: Vec<String>,
}

impl Unapplied {
    pub fn sentence(&self) -> Option<String> {
        match (&self.refused, &self.needs_restart[..]) {
            (Some(why), _) => Some(format!("the last good settings stay in force: {why}")),
            (None, []) => None,
            (None, keys) => Some(format!(
                "a change to `{}` applies only after the proxy restarts",
                keys.join("`, `")
            )),
        }
    }
}

impl Config {
    pub fn live(&self) -> Arc<Live> {
        lock(&self.live).clone()
    }

    pub fn unapplied(&self) -> Unapplied {
        lock(&self.unapplied).clone()
    }

    /// Applies the settings file and the certificate whenever they are saved.
    pub async fn follow(&self, flags: &Flags, proxy: &ProxyFlags) {
        let file = flags.settings_file();
        // A pipe can be read only once.
        if (file.iter()).any(|path| path.metadata().is_ok_and(|it| !it.is_file())) {
            return;
        }
        let mut applied = None;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let seen = self.fingerprint(file.as_deref());
            // What was refused is tried again, since a file that it names may have come.
            if applied == Some(seen) && self.unapplied().refused.is_none() {
                continue;
            }
            tokio::time::sleep(SETTLE).await;
            let fresh = Self::resolve(flags, proxy);
            if self.fingerprint(file.as_deref()) != seen {
                continue;
            }
            let unapplied = fresh.and_then(|fresh| self.take_over(&fresh));
            let unapplied = unapplied.unwrap_or_else(|error| Unapplied {
                refused: Some(format!("{error:#}")),
                ..self.unapplied()
            });
            let earlier = std::mem::replace(&mut *lock(&self.unapplied), unapplied.clone());
            if applied.replace(seen).is_some() && unapplied.refused.is_none() {
                tracing::info!("the settings were reloaded");
            }
            if let Some(sentence) = unapplied.sentence().filter(|_| unapplied != earlier) {
                tracing::warn!("{sentence}");
            }
        }
    }

    fn fingerprint(&self, file: Option<&Path>) -> blake3::Hash {
        let live = self.live();
        let certificate = live.tls.iter().flat_map(Identity::files);
        let mut hasher = blake3::Hasher::new();
        for path in file.into_iter().chain(certificate) {
            hasher.update(&std::fs::read(path).unwrap_or_default());
        }
        hasher.finalize()
    }

    fn take_over(&self, fresh: &Self) -> anyhow::Result<Unapplied> {
        let live = fresh.live();
        // An emptied or deleted file must not open the proxy to everyone.
        ensure!(
            live.access.needs_token() || !self.live().access.needs_token(),
            "the new ones have no access tokens; to serve without any, restart the proxy"
        );
        live.prepare(self.listen)?;
        *lock(&self.live) = live;
        let (old, new) = (&self.read_once, &fresh.read_once);
        let added = new.keys().filter(|key| !old.contains_key(*key));
        let changed = old.keys().filter(|key| old.get(*key) != new.get(*key));
        Ok(Unapplied {
            refused: None,
            needs_restart: changed.chain(added).cloned().collect(),
        })
    }
}
