//! The WebAssembly engine that all adapters share, and the compiling of components for it.

mod adapter;
mod checks;
mod fault;
mod guest;
mod inabilities;
mod misfit;
mod sandbox;
mod ticker;

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use tokio::sync::Notify;
use wasmtime::component::Linker;
use wasmtime::{Cache, CacheConfig, Config, Enabled, Engine, PoolingAllocationConfig};

pub(super) use adapter::Code;
pub use adapter::{Adapter, Wasm, short};
pub(super) use fault::quote;
pub use fault::{Fault, FaultKind};
pub use guest::Guest;

use super::{Settings, wit};
use sandbox::{MAX_TABLE_ELEMENTS, MAX_TABLES, Sandbox};
use ticker::Ticker;

/// Room on a guest's stack for the host functions that it calls.
const HOST_STACK_BYTES: usize = 512 << 10;

pub struct Runtime {
    pub settings: Settings,
    /// Rung at each fault that counts against an adapter.
    pub(super) faulted: Notify,
    engine: Engine,
    ticker: Ticker,
    linker: Linker<Sandbox>,
}

impl Runtime {
    pub fn new(settings: Settings, cache_dir: &Path) -> anyhow::Result<Arc<Self>> {
        settings.validate()?;
        let stack_bytes = usize::from(settings.stack_kb.get()) << 10;
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .max_wasm_stack(stack_bytes)
            .async_stack_size(stack_bytes + HOST_STACK_BYTES)
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false);
        match open_cache(cache_dir) {
            Ok(cache) => _ = config.cache(Some(cache)),
            Err(error) => tracing::warn!("compiled adapters will not be cached: {error:#}"),
        }
        let engine =
            Engine::new(config.clone().allocation_strategy(pool(&settings))).or_else(|error| {
                tracing::info!("no instance pool, so each instance is mapped on demand: {error:#}");
                // Address space is short, so reserve little of it and check bounds in code.
                config
                    .memory_reservation(0)
                    .memory_reservation_for_growth(4 << 20);
                Engine::new(config.memory_guard_size(64 << 10))
            })?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        let ticker = Ticker::start(engine.clone())?;
        Ok(Arc::new(Self {
            settings,
            faulted: Notify::new(),
            engine,
            ticker,
            linker,
        }))
    }

    /// Blocks for as long as compiling takes.
    fn compile(&self, wasm: &[u8]) -> anyhow::Result<wit::PleatAdapterPre<Sandbox>> {
        let component = misfit::compile(&self.engine, wasm)?;
        let linked = self
            .linker
            .instantiate_pre(&component)
            .and_then(wit::PleatAdapterPre::new);
        linked.map_err(anyhow::Error::from).with_context(|| {
            format!(
                "it does not fit {} and WASI 0.2; {}",
                wit::INTERFACE,
                misfit::REBUILD
            )
        })
    }
}

fn open_cache(cache_dir: &Path) -> anyhow::Result<Cache> {
    const COMPRESSION_LEVEL: i32 = 3;
    let mut config = CacheConfig::new();
    config
        .with_directory(std::path::absolute(cache_dir.join("compiled"))?)
        .with_baseline_compression_level(COMPRESSION_LEVEL)
        // Recompressing a much-used entry harder would take more memory than the whole proxy.
        .with_optimized_compression_level(COMPRESSION_LEVEL);
    Ok(Cache::new(config)?)
}

fn pool(settings: &Settings) -> PoolingAllocationConfig {
    let instances = u32::from(settings.max_instances.get());
    // A slot is reset by rewriting this much of it, which spares the next instance its page faults.
    // Where the kernel cannot name the dirty pages, clean ones are rewritten too, so keep less.
    let knows_dirty_pages = PoolingAllocationConfig::is_pagemap_scan_available();
    let resident_bytes = if knows_dirty_pages {
        256 << 10
    } else {
        64 << 10
    };
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances)
        .total_memories(instances)
        .total_stacks(instances)
        // A component is several core instances and tables: a few from Rust, dozens from Python.
        .total_tables(instances * 4)
        .total_core_instances(instances * 64)
        .max_core_instances_per_component(128)
        .max_tables_per_component(MAX_TABLES as u32)
        .max_memories_per_component(4)
        .table_elements(MAX_TABLE_ELEMENTS)
        .pagemap_scan(Enabled::Auto)
        .linear_memory_keep_resident(resident_bytes)
        .table_keep_resident(16 << 10)
        .max_unused_warm_slots(16);
    pool
}
