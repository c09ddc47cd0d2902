//! Says every few seconds what a long job is doing, since one statement can take minutes.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_secs(2);

/// Speaks until it is dropped. The default is silent.
#[derive(Default)]
pub struct Progress(Option<mpsc::Sender<String>>);

impl Progress {
    pub fn of(job: &'static str) -> Self {
        let (stages, received) = mpsc::channel();
        std::thread::spawn(move || {
            let mut stage = "waiting for other processes".to_owned();
            let (start, mut due) = (Instant::now(), INTERVAL);
            loop {
                match received.recv_timeout(due.saturating_sub(start.elapsed())) {
                    Ok(next) => stage = next,
                    Err(RecvTimeoutError::Timeout) => {
                        tracing::info!("{job}, {} s: {stage}", due.as_secs());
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
}
