//! The AWS keys that pleat holds: those of its environment, of the user's profiles, and of a run. It
//! asks no service and no program for one.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use lru::LruCache;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sync::{lock, off_thread};

/// In a run's folder: JSON values one after another, each a [`Key`] or a reply of STS that holds one.
pub const RUN_KEYS_FILE: &str = "aws-keys.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    #[serde(rename = "AccessKeyId")]
    pub(super) id: String,
    #[serde(rename = "SecretAccessKey")]
    pub(super) secret: String,
}

impl Key {
    pub fn of_environment(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        Some(Self {
            id: variable("AWS_ACCESS_KEY_ID")?,
            secret: variable("AWS_SECRET_ACCESS_KEY")?,
        })
    }
}

/// The settings of each profile in AWS's `config` and `credentials` files.
pub struct Profiles(BTreeMap<String, BTreeMap<String, String>>);

impl Profiles {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let mut profiles = BTreeMap::<_, BTreeMap<_, _>>::new();
        let home = dirs::home_dir().unwrap_or_default();
        for (name, default) in [
            ("AWS_CONFIG_FILE", "~/.aws/config"),
            ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
        ] {
            let path = variable(name).unwrap_or_else(|| default.into());
            let path = (path.strip_prefix("~/")).map_or((&path).into(), |rest| home.join(rest));
            let (text, mut profile) = (std::fs::read_to_string(path).unwrap_or_default(), "");
            for line in text.lines().map(without_comment) {
                if let Some(section) = line.strip_prefix('[') {
                    let section = section.trim_end_matches(']').trim();
                    profile = section.strip_prefix("profile ").unwrap_or(section).trim();
                } else if let Some((key, value)) = line.split_once('=') {
                    let settings = profiles.entry(profile.to_owned()).or_default();
                    settings.insert(key.trim().to_ascii_lowercase(), value.trim().to_owned());
                }
            }
        }
        Self(profiles)
    }

    pub fn setting(&self, profile: &str, key: &str) -> Option<&str> {
        self.0.get(profile)?.get(key).map(String::as_str)
    }

    pub fn key(&self, profile: &str) -> Option<Key> {
        Some(Key {
            id: self.setting(profile, "aws_access_key_id")?.into(),
            secret: self.setting(profile, "aws_secret_access_key")?.into(),
        })
    }
}

fn without_comment(line: &str) -> &str {
    let mut starts = line.match_indices(['#', ';']).map(|(at, _)| at);
    let start = starts.find(|&at| at == 0 || line[..at].ends_with([' ', '\t']));
    line[..start.unwrap_or(line.len())].trim()
}

/// Remembers the keys in use, since a caller keeps its key when the file gets a newer one.
pub struct Keyring(Mutex<LruCache<String, Key>>);

impl Default for Keyring {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(
            const { NonZeroUsize::new(32).unwrap() },
        )))
    }
}

impl Keyring {
    /// The key called `id` that `fits`. `run` is the folder of the request's run.
    pub async fn find(
        &self,
        id: &str,
        run: Option<PathBuf>,
        fits: impl Fn(&Key) -> bool,
    ) -> Option<Key> {
        let known = lock(&self.0).get(id).cloned();
        if let Some(key) = known.filter(&fits) {
            return Some(key);
        }
        let keys = off_thread(move || all_keys(run.as_deref())).await;
        let key = keys.into_iter().find(|key| key.id == id && fits(key))?;
        lock(&self.0).put(id.into(), key.clone());
        Some(key)
    }
}

fn all_keys(run: Option<&Path>) -> Vec<Key> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let profiles = Profiles::read(variable);
    let handed = run.and_then(|folder| std::fs::read(folder.join(RUN_KEYS_FILE)).ok());
    let handed = handed.unwrap_or_default();
    // A command that failed may have left anything between two of them.
    let starts = memchr::memchr_iter(b'{', &handed);
    let values = starts.filter_map(|at| {
        let mut values = serde_json::Deserializer::from_slice(&handed[at..]).into_iter::<Value>();
        values.next()?.ok()
    });
    (values.filter_map(|value| Key::deserialize(value).ok()))
        .chain(Key::of_environment(variable))
        .chain(profiles.0.keys().filter_map(|name| profiles.key(name)))
        .collect()
}
