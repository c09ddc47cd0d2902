//! An agent's settings file: whether it leads through pleat, and what it would be without. Both go by
//! what the file says now. A record only adds what the file cannot tell.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Context as _;

use super::disk;
use super::record::{Change, Record};
use super::text::{Format, Key, Texts, key};
use crate::http::vertex;
use crate::launcher::local_url::{LocalUrl, unwrapped};
use crate::launcher::route::Environment;
use crate::launcher::{Agent, agents};

pub struct AgentFile {
    pub agent: Agent,
    pub path: PathBuf,
    /// The agent would read it if it were started from this shell.
    pub is_current: bool,
    pub(super) format: Format,
    pub(super) record: Option<Record>,
}

/// A file with pleat taken out of it.
pub struct Undone {
    /// None if there would be no file.
    pub(super) text: Option<String>,
    /// The keys that have been changed since the set-up, and stay.
    pub kept: Vec<String>,
    /// The base URLs that have only lost pleat's prefix.
    pub unwrapped: Vec<String>,
}

impl AgentFile {
    /// The current file, and then any others that have been set up. None if pleat does not know the
    /// agent's settings.
    pub fn all(data_dir: &Path, agent: Agent) -> Vec<Self> {
        let environment = Environment::of_process();
        let (path, format) = match agent {
            Agent::Claude => (agents::claude::user_file(&environment), Format::Json),
            Agent::Codex => (agents::codex::user_file(&environment), Format::Toml),
            _ => return Vec::new(),
        };
        let file = |path, is_current, record| Self {
            agent,
            path,
            is_current,
            format,
            record,
        };
        let path = std::path::absolute(&path).unwrap_or(path);
        let mut records = Record::all(data_dir, agent);
        let is_own = |record: &Record| disk::target(&record.file) == disk::target(&path);
        let own = (records.iter().position(is_own)).map(|at| records.remove(at));
        let others = (records.into_iter()).map(|it| file(it.file.clone(), false, Some(it)));
        [file(path, true, own)].into_iter().chain(others).collect()
    }

    pub fn is_recorded(&self) -> bool {
        self.record.is_some()
    }

    /// The address of the pleat that the file leads through.
    pub fn leads_to(&self) -> anyhow::Result<Option<SocketAddr>> {
        let texts = self.texts(disk::read(&self.path)?.as_deref())?;
        let first = self.urls_through_pleat(&texts).next();
        Ok(first.map(|(_, url)| url.address))
    }

    /// Returns None if there was nothing to undo.
    pub fn undo(&self) -> anyhow::Result<Option<Undone>> {
        let now = disk::read(&self.path)?;
        let undone = self.without_pleat(now.as_deref())?;
        let is_changed = undone.text != now;
        if is_changed {
            disk::write(&self.path, undone.text.as_deref())?;
        }
        self.record.iter().try_for_each(Record::remove)?;
        Ok((is_changed || self.is_recorded()).then_some(undone))
    }

    pub(super) fn without_pleat(&self, now: Option<&str>) -> anyhow::Result<Undone> {
        let mut undone = Undone {
            text: now.map(Into::into),
            kept: Vec::new(),
            unwrapped: Vec::new(),
        };
        match &self.record {
            Some(record) if now == Some(&record.after) => undone.text.clone_from(&record.before),
            _ => self.take_back_changes(&mut undone)?,
        }
        for (key, url) in self.texts(undone.text.as_deref())? {
            let upstream = unwrapped(&url);
            if is_base_url(&key) && upstream != url {
                // Only pleat knows that host, and the agent finds the real one by itself.
                let upstream = Some(upstream).filter(|it| !it.contains(vertex::ANY_REGION));
                self.set(&mut undone.text, &key, upstream)?;
                undone.unwrapped.push(key.join("."));
            }
        }
        undone.kept.retain(|key| !undone.unwrapped.contains(key));
        Ok(undone)
    }

    fn take_back_changes(&self, undone: &mut Undone) -> anyhow::Result<()> {
        let texts = self.texts(undone.text.as_deref())?;
        let present = |change: &Change| texts.get(&key(&change.key));
        let (own, changed): (Vec<_>, Vec<_>) = (self.changes().iter())
            .filter(|change| present(change).is_some_and(|it| Some(it) != change.old.as_ref()))
            .partition(|change| present(change).is_some_and(|it| is_own_value(change, it)));
        // A value was emptied because the agent refuses it beside a base URL.
        let keeps_a_url = changed.iter().any(|it| is_base_url(&key(&it.key)));
        for change in own.iter().filter(|it| !(keeps_a_url && it.new.is_empty())) {
            self.set(&mut undone.text, &key(&change.key), change.old.as_deref())?;
        }
        undone.kept.extend(changed.iter().map(|it| it.key.clone()));
        Ok(())
    }

    pub(super) fn changes(&self) -> &[Change] {
        self.record.as_ref().map_or(&[], |record| &record.changes)
    }

    /// Those that pleat has set come first.
    pub(super) fn urls_through_pleat<'a>(
        &self,
        texts: &'a Texts,
    ) -> impl Iterator<Item = (&'a Key, LocalUrl<'a>)> + use<'a> {
        let is_own = |url: &String| self.changes().iter().any(|change| change.new == *url);
        let urls = texts.iter().filter(|(key, _)| is_base_url(key));
        let (own, mut others): (Vec<_>, Vec<_>) = urls.partition(|(_, url)| is_own(url));
        others.retain(|(_, url)| unwrapped(url) != *url);
        let all = own.into_iter().chain(others);
        all.filter_map(|(key, url)| Some((key, LocalUrl::parse(url)?)))
    }

    pub(super) fn texts(&self, text: Option<&str>) -> anyhow::Result<Texts> {
        let texts = self.format.texts(text.unwrap_or_default());
        texts.with_context(|| format!("cannot parse {}", self.path.display()))
    }

    pub(super) fn set(
        &self,
        text: &mut Option<String>,
        key: &[String],
        value: Option<&str>,
    ) -> anyhow::Result<()> {
        let edited = (self.format).replace(text.as_deref().unwrap_or_default(), key, value);
        let failed = || format!("cannot set {} in {}", key.join("."), self.path.display());
        *text = Some(edited.with_context(failed)?);
        Ok(())
    }
}

fn is_base_url(key: &[String]) -> bool {
    (key.last()).is_some_and(|name| name.to_ascii_lowercase().ends_with("base_url"))
}

/// Whether `present` holds nothing of the user's: it is what pleat set, or pleat's address with no
/// upstream after it.
fn is_own_value(change: &Change, present: &str) -> bool {
    let both = LocalUrl::parse(present).zip(LocalUrl::parse(&change.new));
    present == change.new
        || both.is_some_and(|(now, set)| now.address == set.address && now.upstream().is_none())
}
