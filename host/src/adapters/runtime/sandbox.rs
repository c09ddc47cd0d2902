//! What one instance may do: no files, sockets or environment, and capped memory, time and output.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use wasmtime::component::ResourceTable;
use wasmtime::{PoolConcurrencyLimitError, ResourceLimiter, Store, Trap, UpdateDeadline};
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::Runtime;
use super::fault::{FaultKind, quote};
use crate::adapters::Settings;

/// CPython's function table, the largest known, has under 10,000.
pub const MAX_TABLE_ELEMENTS: usize = 50_000;
pub const MAX_TABLES: usize = 8;
/// Streams, timers and the like, which the host allocates on a guest's behalf.
const MAX_HANDLES: usize = 1024;
const MAX_RANDOM_BYTES: u64 = 64 << 10;
/// How much of the end of a guest's log is quoted when it traps.
const LAST_WORDS_BYTES: usize = 1500;
/// The limits on memory, time and output are for an input of this size, and grow with a larger one.
const USUAL_INPUT_BYTES: usize = 32 << 20;

pub struct Sandbox {
    wasi: WasiCtx,
    handles: ResourceTable,
    log: MemoryOutputPipe,
    memory_mb: u16,
    pub memory_bytes: usize,
    /// How many times its limits this instance has.
    pub scale: u16,
}

impl Sandbox {
    pub fn store(runtime: &Runtime) -> Store<Self> {
        let settings = &runtime.settings;
        let log = MemoryOutputPipe::new(log_bytes(settings));
        let wasi = WasiCtx::builder()
            .stdout(log.clone())
            .stderr(log.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES)
            .build();
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let memory_mb = settings.memory_mb.get();
        let sandbox = Self {
            wasi,
            handles,
            log,
            memory_mb,
            memory_bytes: 0,
            scale: 1,
        };
        let mut store = Store::new(&runtime.engine, sandbox);
        store.limiter(|sandbox| sandbox);
        store.set_hostcall_fuel(settings.output_bytes());
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(tokio::task::yield_now()),
            ))
        });
        store
    }

    pub fn make_room(store: &mut Store<Self>, settings: &Settings, input_bytes: usize) {
        let scale = u16::try_from(input_bytes.div_ceil(USUAL_INPUT_BYTES)).unwrap_or(u16::MAX);
        if scale > store.data().scale {
            store.data_mut().scale = scale;
            store.set_hostcall_fuel(settings.output_bytes().saturating_mul(scale.into()));
        }
    }

    /// What the guest has written to its standard output and error.
    pub fn log(&self) -> bytes::Bytes {
        self.log.contents()
    }

    /// Names the limit behind a failed call.
    pub fn diagnose(&self, error: &wasmtime::Error, settings: &Settings) -> FaultKind {
        let log = self.log();
        let cause = error.root_cause().to_string();
        if let Some(kind) = error.downcast_ref::<FaultKind>() {
            kind.clone()
        } else if error.is::<PoolConcurrencyLimitError>() {
            FaultKind::Busy(settings.max_instances.get())
        } else if error.downcast_ref() == Some(&Trap::StackOverflow) {
            FaultKind::Stack(settings.stack_kb.get())
        // wasmtime has no public type for these two.
        } else if log.len() >= log_bytes(settings) || cause.contains("MemoryOutputPipe") {
            FaultKind::Log(settings.log_kb.get())
        } else if cause.contains("fuel allocated for hostcalls") {
            FaultKind::Output(settings.output_mb.get().saturating_mul(self.scale))
        } else if log.is_empty() {
            FaultKind::Trap(quote(&cause))
        } else {
            let last_words =
                String::from_utf8_lossy(&log[log.len().saturating_sub(LAST_WORDS_BYTES)..]);
            FaultKind::Trap(format!("{} ({})", quote(&last_words), quote(&cause)))
        }
    }
}

fn log_bytes(settings: &Settings) -> usize {
    usize::from(settings.log_kb.get()) << 10
}

/// Runs a call into a guest under the time limit. Almost every call ends within its first poll, and
/// needs no timer; one that computes for long or sleeps returns to the executor, and gets one.
pub async fn timed<T>(
    runtime: &Runtime,
    scale: u16,
    call: impl Future<Output = wasmtime::Result<T>>,
) -> wasmtime::Result<T> {
    let mut call = pin!(call);
    let mut ticking = poll_fn(|context| runtime.ticker.during(|| call.as_mut().poll(context)));
    if let Poll::Ready(result) =
        poll_fn(|context| Poll::Ready(pin!(&mut ticking).poll(context))).await
    {
        return result;
    }
    let limit_ms = (runtime.settings.call_timeout_ms.get()).saturating_mul(scale.into());
    let finished = tokio::time::timeout(Duration::from_millis(limit_ms.into()), ticking).await;
    finished.unwrap_or_else(|_| Err(FaultKind::Time(limit_ms).into()))
}

impl WasiView for Sandbox {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.handles,
        }
    }
}

impl ResourceLimiter for Sandbox {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let total = self
            .memory_bytes
            .saturating_add(desired.saturating_sub(current));
        let most_mb = self.memory_mb.saturating_mul(self.scale);
        if total > usize::from(most_mb) << 20 {
            return Err(FaultKind::Memory(most_mb).into());
        }
        self.memory_bytes = total;
        Ok(true)
    }

    fn table_growing(
        &mut self,
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }
}
