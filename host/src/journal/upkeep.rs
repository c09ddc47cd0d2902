//! What the journal does by itself, off every turn's path: indexing, expiring and forgetting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pleat_engine::Digest;
use tokio::sync::Semaphore;

use super::Journal;
use super::writer::in_background;

const TICK: Duration = Duration::from_secs(2);
const LONGEST_EXPIRY_PERIOD: Duration = Duration::from_secs(600);

impl Journal {
    /// A search indexes what is missing, so a failure here costs only time.
    pub(super) fn index_later(&self, parts: Vec<Digest>) {
        /// Two, so that one huge part does not hold up all others.
        static INDEXERS: Semaphore = Semaphore::const_new(2);
        if parts.is_empty() {
            return;
        }
        let store = self.store.clone();
        tokio::spawn(async move {
            let _permit = INDEXERS.acquire().await;
            if let Ok(Err(error)) = in_background(move || store.index(&parts)).await {
                tracing::warn!("{error}");
            }
        });
    }

    /// Never returns. `retention` gives the setting as it is at that moment.
    pub async fn keep_up(self: Arc<Self>, retention: impl Fn() -> Option<Duration>) {
        tokio::join!(self.forget_deleted(), self.expire(retention));
    }

    /// An idle proxy gets no request at which it would notice a deletion.
    async fn forget_deleted(&self) {
        loop {
            let count = if self.store.is_shared() {
                let store = self.store.clone();
                let count = in_background(move || store.shared_deletions()).await;
                count.ok().and_then(Result::ok)
            } else {
                self.store.deletions()
            };
            if let Some(count) = count {
                self.note_deletions(count);
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn expire(&self, retention: impl Fn() -> Option<Duration>) {
        let mut last: Option<(Instant, Option<Duration>)> = None;
        loop {
            tokio::time::sleep(TICK).await;
            let retention = retention();
            let period = (retention.unwrap_or(Duration::MAX) / 10).min(LONGEST_EXPIRY_PERIOD);
            if last.is_some_and(|(time, then)| then == retention && time.elapsed() < period) {
                continue;
            }
            let store = self.store.clone();
            match in_background(move || store.expire(retention)).await {
                Ok(Ok(0)) | Err(_) => {}
                Ok(Ok(count)) => tracing::info!("conversations deleted by `retention`: {count}"),
                Ok(Err(error)) => tracing::warn!("old conversations are not deleted yet: {error}"),
            }
            last = Some((Instant::now(), retention));
        }
    }
}
