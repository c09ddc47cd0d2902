//! Settings, resolved once: flags over the environment over the file over the defaults.

mod context;
mod models;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use serde::Deserialize;

pub use context::Policies;

use crate::adapters;
use crate::server::BaseUrl;
use context::ContextSettings;

const DEFAULT_LISTEN: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 8787);

/// The flags that every command takes.
#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Flags {
    /// The settings file [default: pleat/config.toml in the user's configuration folder]
    #[arg(long, global = true, env = "PLEAT_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The proxy's address [default: 127.0.0.1:8787]
    #[arg(long, global = true, env = "PLEAT_LISTEN", value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,
    /// Where the journal is kept [default: pleat in the user's data folder]
    #[arg(long, global = true, env = "PLEAT_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Where NAME.wasm adds or replaces an adapter [default: adapters in the data folder]
    #[arg(long, global = true, env = "PLEAT_ADAPTER_DIR", value_name = "DIR")]
    pub adapter_dir: Option<PathBuf>,
}

/// The flags of a command that runs the proxy.
#[derive(Debug, Default, clap::Args)]
pub struct ProxyFlags {
    /// Where requests go whose path does not begin with an upstream's URL
    #[arg(
        long,
        env = "PLEAT_UPSTREAM",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub upstream: Option<String>,
    /// The model's context window, for every model
    #[arg(long, env = "PLEAT_CONTEXT_WINDOW", value_name = "TOKENS")]
    pub context_window: Option<NonZeroU32>,
    /// Relay every request untouched, as a baseline to compare with
    #[arg(long)]
    pub passthrough: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    listen: Option<SocketAddr>,
    upstream: Option<BaseUrl>,
    data_dir: Option<PathBuf>,
    adapter_dir: Option<PathBuf>,
    context: ContextSettings,
    upstreams: BTreeMap<BaseUrl, ContextSettings>,
    models: BTreeMap<String, ContextSettings>,
    adapters: adapters::Settings,
}

pub struct Config {
    pub listen: SocketAddr,
    pub upstream: Option<BaseUrl>,
    pub data_dir: PathBuf,
    pub adapter_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub passthrough: bool,
    pub policies: Policies,
    pub adapters: adapters::Settings,
}

impl Config {
    pub fn resolve(flags: &Flags, proxy: &ProxyFlags) -> anyhow::Result<Self> {
        let default_file =
            || Some(dirs::config_dir()?.join("pleat/config.toml")).filter(|path| path.exists());
        let path = flags.config.clone().or_else(default_file);
        let file = path
            .as_deref()
            .map(read_file)
            .transpose()?
            .unwrap_or_default();
        let beside_file = |folder: PathBuf| {
            path.as_deref()
                .and_then(Path::parent)
                .map(|parent| parent.join(folder))
        };

        let data_dir = flags
            .data_dir
            .clone()
            .or_else(|| file.data_dir.and_then(beside_file));
        let data_dir = data_dir.or_else(|| Some(dirs::data_local_dir()?.join("pleat")));
        let data_dir =
            data_dir.context("this user has no data folder; name one with --data-dir")?;
        let adapter_dir = flags
            .adapter_dir
            .clone()
            .or_else(|| file.adapter_dir.and_then(beside_file));
        let upstream = proxy
            .upstream
            .as_deref()
            .map(str::parse)
            .transpose()
            .context("--upstream")?;
        Ok(Self {
            listen: flags.listen.or(file.listen).unwrap_or(DEFAULT_LISTEN),
            upstream: upstream.or(file.upstream),
            adapter_dir: adapter_dir.unwrap_or_else(|| data_dir.join("adapters")),
            cache_dir: dirs::cache_dir()
                .map_or_else(|| data_dir.join("cache"), |cache| cache.join("pleat")),
            data_dir,
            passthrough: proxy.passthrough,
            policies: Policies::new(
                file.context,
                file.upstreams,
                file.models,
                proxy.context_window,
            ),
            adapters: file.adapters,
        })
    }
}

fn read_file(path: &Path) -> anyhow::Result<File> {
    let read = || anyhow::Ok(toml::from_str(&std::fs::read_to_string(path)?)?);
    read().with_context(|| format!("cannot use the settings in {}", path.display()))
}
