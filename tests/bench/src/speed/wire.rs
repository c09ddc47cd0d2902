//! One kept-alive connection, and the timing of requests on it.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::ensure;
use bytes::Bytes;
use http_body_util::{BodyExt as _, Full};
use hyper::Request;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;

/// A request that is ready to go, so that making it is not timed.
#[derive(Clone)]
pub struct Post {
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
}

pub struct Answer {
    /// Each chunk, and when it came.
    pub chunks: Vec<(Bytes, Instant)>,
    /// From the first byte sent to the last received.
    pub time: Duration,
    /// To the first of the response's body.
    pub first_byte: Duration,
}

impl Answer {
    pub fn body(&self) -> Vec<u8> {
        self.chunks
            .iter()
            .flat_map(|(chunk, _)| chunk.iter().copied())
            .collect()
    }
}

pub struct Wire {
    address: SocketAddr,
    sender: SendRequest<Full<Bytes>>,
}

impl Wire {
    pub async fn to(address: SocketAddr) -> anyhow::Result<Self> {
        let stream = tokio::net::TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self { address, sender })
    }

    pub async fn post(&mut self, post: &Post) -> anyhow::Result<Answer> {
        let request = Request::post(&post.path);
        self.send(request, &post.headers, post.body.clone()).await
    }

    pub async fn get(&mut self, path: &str) -> anyhow::Result<Answer> {
        self.get_with(path, &[]).await
    }

    pub async fn get_with(
        &mut self,
        path: &str,
        headers: &[(String, String)],
    ) -> anyhow::Result<Answer> {
        self.send(Request::get(path), headers, Bytes::new()).await
    }

    async fn send(
        &mut self,
        request: hyper::http::request::Builder,
        headers: &[(String, String)],
        body: Bytes,
    ) -> anyhow::Result<Answer> {
        if self.sender.ready().await.is_err() {
            *self = Self::to(self.address).await?;
        }
        let request = (headers.iter())
            .fold(request, |request, (name, value)| {
                request.header(name, value)
            })
            .header("host", self.address.to_string())
            .body(Full::new(body))?;
        let started = Instant::now();
        let (head, mut body) = self.sender.send_request(request).await?.into_parts();
        let mut chunks = Vec::new();
        while let Some(frame) = body.frame().await {
            chunks.extend(frame?.into_data().map(|data| (data, Instant::now())));
        }
        let time = started.elapsed();
        let answer = Answer {
            first_byte: chunks.first().map_or(time, |(_, at)| *at - started),
            chunks,
            time,
        };
        ensure!(
            head.status.is_success(),
            "{}: {}",
            head.status,
            String::from_utf8_lossy(&answer.body())
        );
        Ok(answer)
    }
}
