//! An upstream that costs next to nothing: it discards each body and sends a prepared response.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{StreamExt as _, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt as _, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::sync::{oneshot, watch};

#[derive(Clone, Default)]
pub struct Prepared {
    pub content_type: String,
    /// A stream's events, or the one whole body.
    pub events: Arc<[Bytes]>,
    pub pause: Option<Duration>,
    /// The last event waits until this is true.
    pub gate: Option<watch::Receiver<bool>>,
}

#[derive(Default)]
pub struct Script {
    /// The last one is sent again and again.
    pub responses: VecDeque<Prepared>,
    pub requests: usize,
    /// Set it to have the next body kept.
    pub body: Option<Vec<u8>>,
    /// Set it to have the time of each paused event noted.
    pub sent_at: Option<Vec<Instant>>,
}

pub struct Upstream {
    pub address: SocketAddr,
    script: Arc<Mutex<Script>>,
    _stop: oneshot::Sender<()>,
}

impl Upstream {
    /// Serves on a thread of its own until it is dropped.
    pub fn start() -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let socket = tokio::net::TcpSocket::new_v4()?;
        socket.bind("127.0.0.1:0".parse()?)?;
        let address = socket.local_addr()?;
        let listener = {
            let _context = runtime.enter();
            socket.listen(4096)?
        };
        let (stop, stopped) = oneshot::channel();
        let script = Arc::<Mutex<Script>>::default();
        let shared = script.clone();
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let _ = stream.set_nodelay(true);
                let script = shared.clone();
                let service =
                    hyper::service::service_fn(move |request| answer(script.clone(), request));
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(stream), service),
                );
            }
        });
        std::thread::spawn(move || runtime.block_on(stopped));
        Ok(Self {
            address,
            script,
            _stop: stop,
        })
    }

    pub fn script(&self) -> std::sync::MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    pub fn play(&self, responses: impl IntoIterator<Item = Prepared>) {
        self.script().responses = responses.into_iter().collect();
    }
}

async fn answer(
    script: Arc<Mutex<Script>>,
    request: Request<Incoming>,
) -> hyper::Result<Response<UnsyncBoxBody<Bytes, Infallible>>> {
    let mut body = request.into_body();
    while let Some(frame) = body.frame().await {
        if let (Some(data), Some(kept)) = (frame?.data_ref(), &mut script.lock().unwrap().body) {
            kept.extend_from_slice(data);
        }
    }
    let prepared = {
        let mut script = script.lock().unwrap();
        script.requests += 1;
        if script.responses.len() > 1 {
            script.responses.pop_front()
        } else {
            script.responses.front().cloned()
        }
        .unwrap_or_default()
    };
    let response = Response::builder().header("content-type", &prepared.content_type);
    if let [whole] = &*prepared.events {
        return Ok(response
            .body(Full::new(whole.clone()).boxed_unsync())
            .unwrap());
    }
    let began = tokio::time::Instant::now();
    let events = stream::iter(0..prepared.events.len()).then(move |index| {
        let (prepared, script) = (prepared.clone(), script.clone());
        async move {
            if let Some(pause) = prepared.pause {
                tokio::time::sleep_until(began + pause * index as u32).await;
                script
                    .lock()
                    .unwrap()
                    .sent_at
                    .iter_mut()
                    .for_each(|times| times.push(Instant::now()));
            }
            if let Some(mut gate) = prepared.gate.filter(|_| index + 1 == prepared.events.len()) {
                let _ = gate.wait_for(|&is_open| is_open).await;
            }
            Ok(Frame::data(prepared.events[index].clone()))
        }
    });
    Ok(response
        .body(StreamBody::new(events).boxed_unsync())
        .unwrap())
}
