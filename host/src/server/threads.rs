//! The threads that serve connections. Each has an event loop of its own, and a connection stays on
//! one with its upstream requests: a shared scheduler would wake a second thread for every token.

use std::io;

use tokio::net::TcpStream;
use tokio::runtime::{Builder, Handle};

const MOST_THREADS: usize = 16;

pub struct Threads {
    loops: Vec<Handle>,
    next: usize,
}

impl Threads {
    /// They run until the process ends.
    pub fn start() -> io::Result<Self> {
        let start = |_| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let handle = runtime.handle().clone();
            let thread = std::thread::Builder::new().name("serve".into());
            thread.spawn(move || runtime.block_on(std::future::pending::<()>()))?;
            Ok(handle)
        };
        let count = std::thread::available_parallelism()?
            .get()
            .min(MOST_THREADS);
        Ok(Self {
            loops: (0..count).map(start).collect::<io::Result<_>>()?,
            next: 0,
        })
    }

    /// Moves `stream` to the next thread, and runs `serve` there.
    pub fn hand_over<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        stream: TcpStream,
        serve: impl FnOnce(TcpStream) -> F,
    ) -> io::Result<()> {
        self.next = (self.next + 1) % self.loops.len();
        let _on_its_loop = self.loops[self.next].enter();
        tokio::spawn(serve(TcpStream::from_std(stream.into_std()?)?));
        Ok(())
    }
}
