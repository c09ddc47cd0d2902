//! The provider's record of what it was sent and what it answered.

use std::sync::Arc;

use bytes::Bytes;
use hyper::HeaderMap;
use tokio::sync::watch;

use crate::{Prompt, Rejection, Usage};

/// One request on a known path.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub prompt: Arc<Prompt>,
    pub status: u16,
    pub usage: Usage,
    pub rejection: Option<Rejection>,
    /// The peer went away before the response was over.
    pub hung_up: bool,
}

/// One request on any other path.
#[derive(Clone, Debug)]
pub struct Echo {
    pub method: String,
    /// Path and query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Default)]
pub(crate) struct Log {
    pub exchanges: Vec<Exchange>,
    pub echoes: Vec<Echo>,
    pub rejections: Vec<Rejection>,
    pub requests: usize,
    pub hang_ups: usize,
    pub usage: Usage,
}

/// Records a hang-up if it is dropped before [`Watch::finish`].
pub(crate) struct Watch {
    log: Option<watch::Sender<Log>>,
    index: Option<usize>,
}

impl Watch {
    pub fn record(log: &watch::Sender<Log>, exchange: Exchange, keep: bool) -> Self {
        let mut index = None;
        log.send_modify(|log| {
            log.requests += 1;
            log.rejections.extend(exchange.rejection.clone());
            log.usage = log.usage + exchange.usage;
            if keep {
                index = Some(log.exchanges.len());
                log.exchanges.push(exchange);
            }
        });
        Self {
            log: Some(log.clone()),
            index,
        }
    }

    pub fn finish(mut self) {
        self.log = None;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let Some(log) = &self.log else { return };
        log.send_modify(|log| {
            log.hang_ups += 1;
            if let Some(index) = self.index {
                log.exchanges[index].hung_up = true;
            }
        });
    }
}
