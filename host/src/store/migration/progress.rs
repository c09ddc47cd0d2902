//! Says every few seconds what an upgrade is doing, since one statement can take minutes.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::FORMAT_VERSION;

const INTERVAL: Duration = Duration::from_secs(2);

/// None for a new journal, which is made in silence.
pub struct Progress(Option<mpsc::Sender<String>>);

impl Progress {
    pub fn start(format: i64) -> Self {
        if format == 0 {
            return Self(None);
        }
        tracing::info!("upgrading the journal from format {format} to {FORMAT_VERSION}");
        let (stages, received) = mpsc::channel();
        std::thread::spawn(move || {
            let mut stage = "waiting for other processes".to_owned();
            let (start, mut due) = (Instant::now(), INTERVAL);
            loop {
                match received.recv_timeout(due.saturating_sub(start.elapsed())) {
                    Ok(next) => stage = next,
                    Err(RecvTimeoutError::Timeout) => {
                        tracing::info!("upgrading the journal, {} s: {stage}", due.as_secs());
                        due += INTERVAL;
                    }
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        });
        Self(Some(stages))
    }

    pub fn set(&self, stage: String) {
        if let Some(stages) = &self.0 {
            let _ = stages.send(stage);
        }
    }

    pub fn finish(self) {
        if self.0.is_some() {
            tracing::info!("the journal is upgraded");
        }
    }
}
