//! Settings: flags over the environment over the file over the defaults. [`Live`] holds those that
//! follow the file while the proxy runs.

mod clients;
mod context;
mod live;
mod mistake;
mod models;
mod team;
mod terms;
mod traits;
mod values;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context as _;
use pleat_engine::ShowMarkers;
use serde::Deserialize;

pub use clients::Compaction;
pub use context::Policies;
pub use live::{Live, Unapplied};
pub use mistake::parse_toml;
pub use team::{TOKEN_VARIABLE, Team};
pub use terms::Terms;
pub use values::{expand_home, parse_window};

use crate::access::Access;
use crate::adapters;
use crate::http::tls::Identity;
use crate::http::{BaseUrl, Limits};
use crate::store::{Age, Location};
use crate::upstream::Outbound;
use context::ContextSettings;
use mistake::keys_of;
use values::beside;

const DEFAULT_LISTEN: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 8787);

pub const LISTEN_VARIABLE: &str = "PLEAT_LISTEN";

const DEFAULT_KEEPALIVE_MS: u32 = 10_000;

/// The flags that every command takes.
#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Flags {
    /// The settings file [default: pleat/config.toml in the user's configuration folder]
    #[arg(long, global = true, env = "PLEAT_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The proxy's address, or a port on loopback [default: 127.0.0.1:8787]
    #[arg(long, global = true, env = LISTEN_VARIABLE, value_name = "ADDRESS", value_parser = values::parse_address)]
    pub listen: Option<SocketAddr>,
    /// Where the journal is kept [default: pleat in the user's data folder]
    #[arg(long, global = true, env = "PLEAT_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Where NAME.wasm adds or replaces an adapter [default: adapters in the data folder]
    #[arg(long, global = true, env = "PLEAT_ADAPTER_DIR", value_name = "DIR")]
    pub adapter_dir: Option<PathBuf>,
    /// Keep the journal in PostgreSQL: postgres://USER:PASSWORD@HOST/DATABASE
    #[arg(
        long,
        global = true,
        env = "PLEAT_STORE",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub store: Option<String>,
    /// Your team's proxy, for `run`, `status` and `dashboard`; the token goes in PLEAT_TOKEN
    #[arg(
        long,
        global = true,
        env = "PLEAT_TEAM",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub team: Option<String>,
    /// Where the service of `pleat setup` listens, which takes the default's place.
    #[arg(skip)]
    pub service_address: Option<SocketAddr>,
}

impl Flags {
    /// The file that is named, or else the usual one, which need not exist.
    fn settings_file(&self) -> Option<PathBuf> {
        let usual = || Some(dirs::config_dir()?.join("pleat/config.toml"));
        self.config.clone().map(expand_home).or_else(usual)
    }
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
    #[arg(long, env = "PLEAT_CONTEXT_WINDOW", value_name = "TOKENS", value_parser = parse_window)]
    pub context_window: Option<NonZeroU32>,
    #[command(flatten)]
    pub markers: MarkersFlag,
    /// Relay every request untouched, as a baseline to compare with
    #[arg(long)]
    pub passthrough: bool,
    /// Serve HTTPS with the certificate chain in this PEM file
    #[arg(long, env = "PLEAT_TLS_CERTIFICATE", value_name = "FILE")]
    pub tls_certificate: Option<PathBuf>,
    /// The certificate's private key, in a PEM file
    #[arg(long, env = "PLEAT_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
}

pub const MARKERS_VARIABLE: &str = "PLEAT_MARKERS";

#[derive(Debug, Default, clap::Args)]
pub struct MarkersFlag {
    /// Which replies get `[pleat]` lines; auto leaves them out of answers and headless runs
    #[arg(long, env = MARKERS_VARIABLE, value_name = "WHEN", value_parser = values::markers())]
    markers: Option<ShowMarkers>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    #[serde(deserialize_with = "values::deserialize_address")]
    listen: Option<SocketAddr>,
    upstream: Option<BaseUrl>,
    data_dir: Option<PathBuf>,
    adapter_dir: Option<PathBuf>,
    keepalive_ms: Option<NonZeroU32>,
    store: Option<String>,
    retention: Option<Age>,
    markers: Option<ShowMarkers>,
    access: Access,
    limits: Limits,
    tls: TlsFiles,
    team: Team,
    outbound: Outbound,
    context: ContextSettings,
    upstreams: BTreeMap<BaseUrl, ContextSettings>,
    models: BTreeMap<String, ContextSettings>,
    adapters: adapters::Settings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TlsFiles {
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

pub struct Config {
    /// The settings file, if there is one.
    pub file: Option<PathBuf>,
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    pub store: Location,
    pub team: Team,
    pub outbound: Outbound,
    pub adapter_dir: PathBuf,
    /// On Windows this is the data folder too, so only folders inside it may ever be emptied.
    pub cache_dir: PathBuf,
    pub passthrough: bool,
    pub adapters: adapters::Settings,
    live: Mutex<Arc<Live>>,
    /// What the file says besides the live settings.
    read_once: toml::Table,
    unapplied: Mutex<Unapplied>,
}

impl Config {
    pub fn resolve(flags: &Flags, proxy: &ProxyFlags) -> anyhow::Result<Self> {
        let path = (flags.settings_file()).filter(|path| flags.config.is_some() || path.exists());
        let (file, mut read_once) = path
            .as_deref()
            .map(read_file)
            .transpose()?
            .unwrap_or_default();
        read_once.retain(|key, _| !live::LIVE_KEYS.contains(&key));
        let beside_file = |folder| beside(path.as_deref(), folder);

        let located = |flag: &Option<PathBuf>, key: Option<PathBuf>| {
            (flag.clone().map(expand_home)).or_else(|| key.map(beside_file))
        };
        let data_dir = located(&flags.data_dir, file.data_dir);
        let data_dir = data_dir.or_else(|| Some(dirs::data_local_dir()?.join("pleat")));
        let data_dir =
            data_dir.context("this user has no data folder; name one with --data-dir")?;
        let adapter_dir = located(&flags.adapter_dir, file.adapter_dir);
        let upstream = proxy
            .upstream
            .as_deref()
            .map(str::parse)
            .transpose()
            .context("--upstream")?;
        let outbound = file.outbound.with_environment(beside_file);
        let store = flags.store.as_deref().or(file.store.as_deref());
        let certificate = located(&proxy.tls_certificate, file.tls.certificate);
        let keepalive_ms = (file.keepalive_ms).map_or(DEFAULT_KEEPALIVE_MS, NonZeroU32::get);
        let live = Live {
            upstream: upstream.or(file.upstream),
            access: file.access.with_environment()?,
            limits: file.limits,
            tls: Identity::new(certificate, located(&proxy.tls_key, file.tls.key))?,
            keepalive: Duration::from_millis(keepalive_ms.into()),
            retention: file.retention.map(|age| age.0),
            policies: Policies::new(
                file.context,
                file.upstreams,
                file.models,
                proxy.context_window,
                proxy.markers.markers.or(file.markers),
            ),
        };
        Ok(Self {
            store: Location::new(store, &data_dir, &outbound.extra_root_certificates)?,
            team: file.team.overridden(flags.team.as_deref())?,
            outbound,
            listen: (flags.listen.or(file.listen).or(flags.service_address))
                .unwrap_or(DEFAULT_LISTEN),
            adapter_dir: adapter_dir.unwrap_or_else(|| data_dir.join("adapters")),
            cache_dir: dirs::cache_dir()
                .map_or_else(|| data_dir.join("cache"), |cache| cache.join("pleat")),
            data_dir,
            passthrough: proxy.passthrough,
            adapters: file.adapters,
            file: path,
            live: Mutex::new(live.into()),
            read_once,
            unapplied: Mutex::default(),
        })
    }
}

fn read_file(path: &Path) -> anyhow::Result<(File, toml::Table)> {
    let text = std::fs::read_to_string(path);
    let text = text.with_context(|| format!("cannot read the settings in {}", path.display()))?;
    let read = || Ok((toml::from_str(&text)?, toml::from_str(&text)?));
    read().map_err(|error| {
        let sections = [
            ("", keys_of::<File>()),
            ("context", keys_of::<ContextSettings>()),
            ("access", keys_of::<Access>()),
            ("limits", keys_of::<Limits>()),
            ("tls", keys_of::<TlsFiles>()),
            ("team", keys_of::<Team>()),
            ("outbound", keys_of::<Outbound>()),
            ("adapters", keys_of::<adapters::Settings>()),
        ];
        let mistake = mistake::explain(&text, &error, &sections);
        anyhow::anyhow!("{}:{mistake}", path.display())
    })
}
