//! One upstream, with pleat and nginx in front of it.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use super::peers;
use super::upstream::Upstream;
use crate::process::Server;

pub struct Stage {
    pub upstream: Upstream,
    pub nginx: Server,
    pub pleat: Server,
}

impl Stage {
    /// pleat has its default settings, but a window that the largest history fits in.
    pub async fn new(binary: &Path) -> anyhow::Result<Self> {
        let upstream = Upstream::start()?;
        let url = format!("http://{}", upstream.address);
        let pleat = Server::pleat(
            binary,
            &["--upstream", &url, "--context-window", "1000000000"],
            "",
        )
        .await?;
        Ok(Self {
            nginx: peers::nginx(upstream.address).await?,
            upstream,
            pleat,
        })
    }

    /// The direct path, the one through nginx and the one through pleat.
    pub fn addresses(&self) -> [SocketAddr; 3] {
        [
            self.upstream.address,
            self.nginx.address,
            self.pleat.address,
        ]
    }
}

/// Lets the work that follows one request end before the next is timed, as a model's thinking would.
pub async fn settle(body_bytes: usize) {
    tokio::time::sleep(Duration::from_micros(2000 + body_bytes as u64 / 1000)).await;
}
