//! Components to put in a proxy's adapter folder, made from the committed ones with no compiler.

use std::path::{Path, PathBuf};

use pleat_sim::{Client, Protocol, Provider, Reply};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::{Pleat, eventually};

#[derive(Clone)]
pub struct Component(pub Vec<u8>);

impl Component {
    pub fn built(name: &str) -> Self {
        Self(std::fs::read(in_repository(&format!("adapters/built/{name}.wasm"))).unwrap())
    }

    /// The guest that misbehaves on order, describing itself as `disguise` says: `route=/x;version=2`.
    pub fn hostile(disguise: &str) -> Self {
        let filled = format!("DISGUISE;{disguise};");
        Self::built("hostile").patched(&format!("{:1$}", "DISGUISE;", filled.len()), &filled)
    }

    /// Overwrites each `old` in the component's bytes.
    pub fn patched(mut self, old: &str, new: &str) -> Self {
        assert_eq!(old.len(), new.len());
        let places: Vec<_> = memchr::memmem::find_iter(&self.0, old).collect();
        assert!(!places.is_empty(), "the component holds no {old:?}");
        for at in places {
            self.0[at..at + new.len()].copy_from_slice(new.as_bytes());
        }
        self
    }

    /// The same code under another digest: adds a custom section whose name is one letter.
    pub fn edition(mut self, letter: char) -> Self {
        self.0.extend([0, 2, 1, letter as u8]);
        self
    }

    pub fn digest(&self) -> String {
        format!("{:x}", Sha256::digest(&self.0))
    }

    pub fn write(&self, path: impl AsRef<Path>) {
        std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
        std::fs::write(path, &self.0).unwrap();
    }
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A provider whose model always says the same.
pub fn greeter() -> Provider {
    Provider::start(|_| Reply::say("Hello there."))
}

impl Pleat {
    pub fn adapter_file(&self, name: &str) -> PathBuf {
        self.launch.adapter_dir().join(format!("{name}.wasm"))
    }

    /// What the proxy reports about an adapter, or null.
    pub async fn adapter(&self, name: &str) -> Value {
        let report = self.json("/_pleat/api/adapters").await;
        let adapters = report["adapters"].as_array().unwrap();
        adapters
            .iter()
            .find(|adapter| adapter["name"] == name)
            .cloned()
            .unwrap_or_default()
    }

    pub async fn adapter_when(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("adapter {name} to change"), async || {
            Some(self.adapter(name).await).filter(&holds)
        })
        .await
    }

    pub async fn serving(&self, name: &str, component: &Component) -> Value {
        let digest = component.digest();
        self.adapter_when(name, |adapter| {
            adapter["digest"] == digest && adapter["health"] == "ok"
        })
        .await
    }

    pub async fn install(&self, name: &str, component: &Component) -> Value {
        component.write(self.adapter_file(name));
        self.serving(name, component).await
    }

    /// Writes a file that must be rejected with an error that says `needle`.
    pub async fn rejects(&self, name: &str, component: &Component, needle: &str) -> Value {
        component.write(self.adapter_file(name));
        let digest = component.digest();
        let is_judged = |adapter: &Value| {
            let latest = adapter["history"]
                .as_array()
                .and_then(|history| history.last());
            latest.is_some_and(|change| change["digest"] == digest)
        };
        let report = self.adapter_when(name, is_judged).await;
        let error = report["last_error"].as_str().unwrap_or_default();
        assert!(error.contains(needle), "expected {needle:?} in {report:#}");
        report
    }

    /// An Anthropic client with a first message ready to send.
    pub fn caller(&self, provider: &Provider) -> Client {
        let mut client = Client::new(Protocol::Anthropic, self.to(&provider.url()));
        client.user("Hello.");
        client
    }

    /// The `NAME@DIGEST` that answers an Anthropic request.
    pub async fn answerer(&self, provider: &Provider) -> String {
        self.caller(provider)
            .send()
            .await
            .unwrap()
            .header("x-pleat-adapter")
            .unwrap()
            .to_owned()
    }
}
