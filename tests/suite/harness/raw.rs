//! Plain sockets, for what an HTTP library would not send and for servers that only pass bytes on.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::{TcpListener, TcpStream};

use super::Pleat;

/// Only turns a hang into a message.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Runs `handle` for each connection to a new port on loopback, until the test ends.
pub async fn serve<F: Future<Output: Send> + Send + 'static>(
    handle: impl Fn(TcpStream) -> F + Send + 'static,
) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            tokio::spawn(handle(stream));
        }
    });
    address
}

/// Joins `stream` to a new connection to `address`, which gets `first` before all else.
pub async fn pipe(
    mut stream: impl AsyncRead + tokio::io::AsyncWrite + Unpin,
    address: SocketAddr,
    first: &[u8],
) {
    assert!(address.ip().is_loopback());
    let mut other = TcpStream::connect(address).await.unwrap();
    other.set_nodelay(true).unwrap();
    other.write_all(first).await.unwrap();
    let _ = tokio::io::copy_bidirectional(&mut stream, &mut other).await;
}

/// The first line and the headers of a request or a response, and not a byte more.
pub async fn head(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let byte = tokio::time::timeout(PATIENCE, stream.read_u8()).await;
        head.push(byte.expect("no headers came").unwrap());
    }
    String::from_utf8(head).unwrap()
}

/// All that comes until the peer closes the connection.
pub async fn rest(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let closed = tokio::time::timeout(PATIENCE, stream.read_to_end(&mut bytes)).await;
    closed.expect("the connection stayed open").unwrap();
    String::from_utf8_lossy(&bytes).into()
}

impl Pleat {
    pub fn socket_address(&self) -> SocketAddr {
        self.url.split_once("://").unwrap().1.parse().unwrap()
    }

    /// A new connection on which `bytes` have been sent.
    pub async fn write(&self, bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.socket_address()).await.unwrap();
        stream.write_all(bytes.as_bytes()).await.unwrap();
        stream
    }
}
