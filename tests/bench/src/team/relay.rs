//! A way to the database that makes it seem far away, and counts round trips.

use std::io::{self, Read as _, Write as _};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// It has threads, since the timers of an event loop would round the delay up by half.
pub struct Relay {
    pub address: SocketAddr,
    round_trips: Arc<AtomicU64>,
}

impl Relay {
    /// Each answer of `server` arrives `delay` late.
    pub fn start(server: SocketAddr, delay: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let (address, round_trips) = (listener.local_addr()?, Arc::<AtomicU64>::default());
        let counter = round_trips.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let counter = counter.clone();
                thread::spawn(move || join(&client, &TcpStream::connect(server)?, delay, &counter));
            }
        });
        Ok(Self {
            address,
            round_trips,
        })
    }

    /// How often a client has sent something after it had an answer.
    pub fn round_trips(&self) -> u64 {
        self.round_trips.load(SeqCst)
    }
}

fn join(
    mut client: &TcpStream,
    mut server: &TcpStream,
    delay: Duration,
    round_trips: &AtomicU64,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let is_answered = &AtomicBool::new(true);
    let (hold, held) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::scope(|threads| {
        threads.spawn(move || {
            each_chunk(server, |chunk| {
                let answer = (Instant::now() + delay, chunk.into());
                hold.send(answer).map_err(io::Error::other)
            })
        });
        threads.spawn(move || {
            for (due, chunk) in held {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                is_answered.store(true, SeqCst);
                client.write_all(&chunk)?;
            }
            client.shutdown(Shutdown::Both)
        });
        let _ = each_chunk(client, |chunk| {
            round_trips.fetch_add(is_answered.swap(false, SeqCst).into(), SeqCst);
            server.write_all(chunk)
        });
        server.shutdown(Shutdown::Both)
    })
}

fn each_chunk(
    mut stream: &TcpStream,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; 256 << 10];
    loop {
        match stream.read(&mut buffer)? {
            0 => return Ok(()),
            length => take(&buffer[..length])?,
        }
    }
}
