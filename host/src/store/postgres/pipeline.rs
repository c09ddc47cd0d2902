//! Waiting for the server, from any thread.

use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::maybe_done;
use tokio::runtime::Runtime;

use crate::store::{Result, StoreError};

/// Connections live on a thread of their own: any thread may wait for one or drop it, and an idle one
/// notices when the server hangs up.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime
        .worker_threads(1)
        .thread_name("postgres")
        .enable_all()
        .build()
});

/// Sends all `requests` in order, before any answer has come. Gives up at the first error, or once the
/// server has been silent for `patience`.
pub fn wait_for_all<T, F>(requests: Vec<F>, patience: Duration) -> Result<Vec<T>>
where
    T: Send + 'static,
    F: Future<Output = std::result::Result<T, tokio_postgres::Error>> + Send + 'static,
{
    let runtime = RUNTIME.as_ref();
    let runtime = runtime.map_err(|error| StoreError::Unavailable(error.to_string()))?;
    let (count, (answered, answers)) = (requests.len(), mpsc::channel());
    let task = runtime.spawn(async move {
        let mut requests = Vec::from_iter(requests.into_iter().map(|it| Box::pin(maybe_done(it))));
        // A request is sent when it is first polled.
        for (number, request) in (1..).zip(&mut requests) {
            request.as_mut().now_or_never();
            // All connections share this thread.
            if number % 64 == 0 {
                tokio::task::yield_now().await;
            }
        }
        for mut request in requests {
            request.as_mut().await;
            let _ = answered.send(request.as_mut().take_output().expect("it is done"));
        }
    });
    let silence = |_| StoreError::Unavailable("the database does not answer".into());
    let next = |_| Ok(answers.recv_timeout(patience).map_err(silence)??);
    let answers = (0..count).map(next).collect();
    task.abort();
    answers
}
