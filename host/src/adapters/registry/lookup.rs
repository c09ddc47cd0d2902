//! From a request to the adapter that serves it, under the supervision that it needs.

use std::sync::Arc;

use hyper::{HeaderMap, Uri};

use super::built_in::BuiltIn;
use super::slot::Version;
use super::{Registry, Shared};
use crate::adapters::supervision::{Case, Probation, Supervision};
use crate::adapters::{Adapter, permissions, short, wit};

/// As many digits as pleat prints.
const SHORTEST_DIGEST: usize = 12;

#[derive(Debug, thiserror::Error)]
pub enum RouteError {
    #[error("no adapter is named {wanted:?}; there are: {}", known.join(", "))]
    Name { wanted: String, known: Vec<String> },
    #[error("adapter {name} has no version {wanted:?}; it has: {}", known.join(", "))]
    Digest {
        name: String,
        wanted: String,
        known: Vec<String>,
    },
    #[error("{0:#}")]
    Unloadable(#[from] anyhow::Error),
}

/// What routing looks at.
#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub uri: &'a Uri,
    pub headers: &'a HeaderMap,
    /// `NAME` or `NAME@DIGEST`.
    pub wanted: Option<&'a str>,
}

impl Registry {
    /// The adapter that the request names, or else the one that serves its path.
    pub async fn route(&self, ask: Ask<'_>) -> Result<Option<Arc<Adapter>>, RouteError> {
        let chosen = match ask.wanted.map(|wanted| wanted.split_once('@')) {
            Some(Some((name, digest))) => {
                Some((Box::pin(self.shared.recall(name, digest)).await?, None))
            }
            _ => self.shared.choose(ask)?,
        };
        match chosen {
            None => Ok(None),
            Some((Version::BuiltIn(ref built_in), _))
                if ask.wanted.is_none()
                    && let Some(adapter) = built_in.loaded() =>
            {
                self.shared.note_use(built_in);
                Ok(Some(adapter.clone()))
            }
            Some((version, last_good)) => {
                Ok(Box::pin(self.shared.prepare(version, last_good, ask)).await?)
            }
        }
    }
}

impl Shared {
    /// The version that serves, and the last good one while it is on probation.
    fn choose(&self, ask: Ask) -> Result<Option<(Version, Option<Version>)>, RouteError> {
        let catalog = self.catalog();
        let name = ask.wanted.or_else(|| catalog.routes.find(ask.uri.path()));
        let slot = name.and_then(|name| catalog.slots.get(name));
        let chosen = slot.and_then(|slot| Some((slot.serving()?, slot.fallback())));
        let Some(wanted) = ask.wanted.filter(|_| chosen.is_none()) else {
            return Ok(chosen);
        };
        let serving = (catalog.slots.iter()).filter(|(_, slot)| slot.serving().is_some());
        Err(RouteError::Name {
            wanted: wanted.to_owned(),
            known: serving.map(|(name, _)| name.clone()).collect(),
        })
    }

    /// The version of `name` whose digest begins with `wanted`.
    async fn recall(&self, name: &str, wanted: &str) -> Result<Version, RouteError> {
        let start = wanted.to_ascii_lowercase();
        let fits = |digest: &str| start.len() >= SHORTEST_DIGEST && digest.starts_with(&start);
        let digest = {
            let catalog = self.catalog();
            let slot = catalog.slots.get(name).ok_or_else(|| RouteError::Name {
                wanted: name.to_owned(),
                known: catalog.slots.keys().cloned().collect(),
            })?;
            let files = [&slot.choice.serving, &slot.choice.fallback, &slot.recalled];
            let files = files.into_iter().flatten().cloned().map(Version::File);
            let mut at_hand = files.chain(slot.built_in.clone().map(Version::BuiltIn));
            if let Some(version) = at_hand.find(|version| fits(version.digest())) {
                return Ok(version);
            }
            let kept = catalog.kept(name).find(|digest| fits(digest));
            kept.map(str::to_owned).ok_or_else(|| {
                let built_in = slot.built_in.as_ref().map(|it| it.digest());
                let known = catalog.kept(name).chain(built_in);
                RouteError::Digest {
                    name: name.to_owned(),
                    wanted: wanted.to_owned(),
                    known: known.map(|digest| short(digest).to_owned()).collect(),
                }
            })?
        };
        let adapter = self.load_kept(name, &digest).await?;
        if let Some(slot) = self.catalog().slots.get_mut(name) {
            slot.recall(adapter.clone());
        }
        Ok(Version::File(adapter))
    }

    async fn prepare(
        &self,
        version: Version,
        last_good: Option<Version>,
        ask: Ask<'_>,
    ) -> anyhow::Result<Option<Arc<Adapter>>> {
        // A short route, or a header, could otherwise reach what no route may name.
        let path = ask.uri.path();
        if self.built_ins.for_path(path).is_none() && permissions::is_for_login(path) {
            return Ok(None);
        }
        let probation = match last_good {
            Some(last_good) => {
                let last_good = self.supervised(last_good, None, ask).await?;
                Some(Probation::new(ask.head_for(&last_good), last_good))
            }
            None => None,
        };
        self.supervised(version, probation, ask).await.map(Some)
    }

    async fn supervised(
        &self,
        version: Version,
        probation: Option<Probation>,
        ask: Ask<'_>,
    ) -> anyhow::Result<Arc<Adapter>> {
        let adapter = match version {
            Version::BuiltIn(built_in) => return self.load(&built_in).await,
            Version::File(adapter) => adapter,
        };
        let by_route = self.built_ins.for_path(ask.uri.path());
        let referee = (by_route.or_else(|| self.built_ins.for_protocol(adapter.protocol())))
            .filter(|referee| self.referees(referee, adapter.name(), adapter.digest()));
        let case = match referee {
            Some(referee) => {
                let referee = self.load(referee).await?;
                let mut head = ask.head_for(&referee);
                if by_route.is_none() {
                    head.path = adapter.shown_path(ask.uri.path()).to_owned();
                }
                Some(Case::new(referee, head, by_route.is_some()))
            }
            None => None,
        };
        Ok(match (&case, &probation) {
            (None, None) => adapter,
            _ => adapter.under(Supervision { case, probation }),
        })
    }

    pub(super) fn referees(&self, built_in: &BuiltIn, name: &str, digest: &str) -> bool {
        !self.runtime.settings.is_unrefereed(name) && built_in.digest() != digest
    }

    async fn load(&self, built_in: &BuiltIn) -> anyhow::Result<Arc<Adapter>> {
        let adapter = built_in.load().await?;
        self.note_use(built_in);
        Ok(adapter.clone())
    }

    /// The next start loads it ahead of its first request.
    fn note_use(&self, built_in: &BuiltIn) {
        if built_in.note_use() {
            let (records, name) = (self.records.clone(), built_in.name);
            tokio::task::spawn_blocking(move || {
                if let Err(error) = records.note_in_use(name) {
                    tracing::debug!("{error:#}");
                }
            });
        }
    }
}

impl Ask<'_> {
    fn head_for(self, adapter: &Adapter) -> wit::Head {
        adapter.head(self.uri.path(), self.uri.query(), self.headers)
    }
}
