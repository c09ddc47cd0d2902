//! One version of one adapter: compiled, described, and keeping count of how it fares.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::Context;
use hyper::header::{HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::Runtime;
use super::inabilities::Inabilities;
use super::sandbox::Sandbox;
use super::{Fault, Guest};
use crate::adapters::supervision::{Probation, Supervision, Supervisor};
use crate::adapters::{permissions, route, wit};
use crate::sync::lock;

/// A component's bytes with their SHA-256, in hexadecimal.
pub struct Wasm {
    bytes: bytes::Bytes,
    pub digest: String,
}

impl Wasm {
    pub fn new(bytes: impl Into<bytes::Bytes>) -> Self {
        let bytes = bytes.into();
        Self {
            digest: format!("{:x}", Sha256::digest(&bytes)),
            bytes,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// Enough of a digest for people to tell versions apart.
pub fn short(digest: &str) -> &str {
    digest.get(..12).unwrap_or(digest)
}

/// What a [`Guest`] needs, and has before its adapter is described.
pub struct Code {
    pub runtime: Arc<Runtime>,
    pub(super) linked: wit::PleatAdapterPre<Sandbox>,
    pub(super) exports: wit::PleatAdapterIndices,
    pub label: Arc<str>,
    pub record: TrackRecord,
}

impl Code {
    fn new(
        runtime: &Arc<Runtime>,
        linked: &wit::PleatAdapterPre<Sandbox>,
        label: Arc<str>,
    ) -> Arc<Self> {
        Arc::new(Self {
            runtime: runtime.clone(),
            linked: linked.clone(),
            exports: wit::PleatAdapterIndices::new(linked.instance_pre()).expect("it was linked"),
            label,
            record: TrackRecord::default(),
        })
    }
}

#[derive(Default)]
pub struct TrackRecord {
    pub successes: AtomicU64,
    pub faults: AtomicU64,
    faults_in_a_row: AtomicU32,
    last_fault: Mutex<Option<String>>,
}

impl TrackRecord {
    pub fn note_fault(&self, fault: &Fault) {
        *self.last_fault.lock().unwrap() = Some(fault.to_string());
        self.faults.fetch_add(1, Relaxed);
        self.faults_in_a_row.fetch_add(1, Relaxed);
    }

    pub fn last_fault(&self) -> Option<String> {
        self.last_fault.lock().unwrap().clone()
    }
}

#[derive(Clone)]
pub struct Adapter {
    name: String,
    digest: String,
    /// With the routes that the settings add.
    description: Arc<wit::Description>,
    pub cannot: Inabilities,
    header_value: HeaderValue,
    pub code: Arc<Code>,
    /// An instance that has served no request yet.
    spare: Arc<Mutex<Option<Guest>>>,
    large_reads: Arc<Semaphore>,
    /// Only a copy that was made for one request has this.
    supervision: Option<Arc<Supervision>>,
}

impl Adapter {
    /// Compiles and probes a component, to serve as `name` or else under the name that it gives.
    pub async fn load(
        runtime: &Arc<Runtime>,
        name: Option<&str>,
        wasm: &Wasm,
    ) -> anyhow::Result<Arc<Self>> {
        let (compiler, bytes) = (runtime.clone(), wasm.bytes.clone());
        let linked = tokio::task::spawn_blocking(move || compiler.compile(&bytes)).await??;
        let code = |label: String| {
            Code::new(
                runtime,
                &linked,
                format!("{label} ({})", short(&wasm.digest)).into(),
            )
        };

        let mut probe = Guest::new(code(name.unwrap_or("component").to_owned())).await?;
        let mut description = probe.describe().await?;
        let name = name.unwrap_or(&description.name).to_owned();
        runtime.settings.add_routes(&name, &mut description.routes);
        permissions::check_description(&description)?;
        permissions::check_name(&name)?;
        (description.routes.iter()).try_for_each(|it| route::check(&it.path_suffix))?;
        let cannot = Inabilities::named(&probe.cannot().await?)?;
        let path = description
            .routes
            .first()
            .map_or("/", |route| &route.path_suffix);
        let head = wit::Head {
            path: path.to_owned(),
            headers: Vec::new(),
            query: Vec::new(),
        };
        let _parsed_or_declined = probe
            .parse_request(&head, b"{}")
            .await
            .context("it cannot take an empty request")?;

        Ok(Arc::new(Self {
            header_value: format!("{name}@{}", wasm.digest).try_into()?,
            code: code(format!("{name} {}", description.version)),
            digest: wasm.digest.clone(),
            spare: Arc::default(),
            supervision: None,
            large_reads: Arc::new(Semaphore::new(std::thread::available_parallelism()?.get())),
            description: Arc::new(description),
            cannot,
            name,
        }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn protocol(&self) -> &str {
        &self.description.protocol
    }

    /// The component's SHA-256, in hexadecimal.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn description(&self) -> &wit::Description {
        &self.description
    }

    pub fn routes(&self) -> impl Iterator<Item = &str> {
        (self.description.routes.iter()).map(|route| route.path_suffix.as_str())
    }

    /// This version for one request, with its instances supervised.
    pub(in crate::adapters) fn under(&self, supervision: Supervision) -> Arc<Self> {
        Arc::new(Self {
            supervision: Some(Arc::new(supervision)),
            ..self.clone()
        })
    }

    fn probation(&self) -> Option<&Probation> {
        self.supervision.as_ref()?.probation.as_ref()
    }

    /// The last good version, if this one is on probation and has declined a `body` that it reads.
    pub async fn relief(&self, body: &[u8], reason: &str) -> Option<Arc<Self>> {
        Box::pin(self.probation()?.relieve(self, body, reason)).await
    }

    /// `NAME@DIGEST` of the version that has served the request.
    pub fn header_value(&self) -> HeaderValue {
        let relief = self.probation().and_then(Probation::relieved_by);
        relief.unwrap_or(self).header_value.clone()
    }

    /// The one of this adapter's routes that fits `path` best.
    pub fn route_of(&self, path: &str) -> Option<&str> {
        self.routes()
            .filter(|route| route::matches(route, path))
            .max_by_key(|route| route::weight(route))
    }

    /// The whole segments of `path` that this adapter's route matches. Those before can hold a key.
    pub fn shown_path<'a>(&self, path: &'a str) -> &'a str {
        (self.route_of(path)).map_or("/", |route| route::matched(route, path))
    }

    /// What this adapter's route captures of `path`, as `head.query` holds it.
    pub fn captures(&self, path: &str) -> Vec<(String, String)> {
        (self.route_of(path)).map_or_else(Vec::new, |route| route::captures(route, path))
    }

    /// As much of a request's head as this adapter asked for. Query values are not decoded.
    pub fn head(&self, path: &str, query: Option<&str>, headers: &HeaderMap) -> wit::Head {
        let wit::Description {
            headers: wanted_headers,
            query_keys,
            ..
        } = &*self.description;
        let headers = wanted_headers.iter().flat_map(|name| {
            let values = headers
                .get_all(name)
                .iter()
                .filter_map(|value| value.to_str().ok());
            values.map(|value| (name.clone(), value.to_owned()))
        });
        let query = (query.unwrap_or_default().split('&'))
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
            .filter(|(key, _)| query_keys.iter().any(|wanted| wanted == key))
            .filter(|(key, _)| !route::is_capture(key))
            .map(|(key, value)| (key.to_owned(), value.to_owned()));
        let path = self.shown_path(path);
        wit::Head {
            path: path.to_owned(),
            headers: headers.collect(),
            query: query.chain(self.captures(path)).collect(),
        }
    }

    pub async fn instantiate(self: &Arc<Self>) -> Result<Guest, Fault> {
        let spare = lock(&self.spare).take();
        let mut guest = match spare {
            Some(guest) => guest,
            None => Guest::new(self.code.clone()).await?,
        };
        guest.supervisor = (self.supervision.clone())
            .map(|supervision| Box::new(Supervisor::new(self.code.clone(), supervision)));
        Ok(guest)
    }

    /// Reading a large body takes a processor and a few times its size in memory, so they take
    /// turns. Each adapter has a queue of its own, which a slow one cannot hold up.
    pub async fn wait_to_read_large(&self) -> impl Send + use<> {
        self.large_reads.clone().acquire_owned().await
    }

    /// Makes the next request's instance ahead of time, where there are plenty to go round.
    pub async fn prepare_spare(&self) {
        const PLENTY: u16 = 256;
        let is_wanted =
            self.code.runtime.settings.max_instances.get() >= PLENTY && lock(&self.spare).is_none();
        // An instance's first call grows its memory, which takes as long as reading a turn.
        static USUAL_BODY: LazyLock<String> = LazyLock::new(|| "x".repeat(96 << 10));
        if is_wanted
            && let Ok(mut guest) = Guest::new(self.code.clone()).await
            && guest.extract_text_triggers(&USUAL_BODY).await.is_ok()
        {
            *lock(&self.spare) = Some(guest);
        }
    }

    /// An instance whose faults do not count against this version, since it serves no request.
    pub async fn instantiate_off_record(&self) -> Result<Guest, Fault> {
        let Code {
            runtime,
            linked,
            label,
            ..
        } = &*self.code;
        Guest::new(Code::new(runtime, linked, label.clone())).await
    }

    /// A request has ended well.
    pub fn note_success(&self) {
        if self.probation().is_some_and(Probation::has_declined) {
            return;
        }
        self.code.record.successes.fetch_add(1, Relaxed);
        self.code.record.faults_in_a_row.store(0, Relaxed);
    }

    pub fn successes(&self) -> u64 {
        self.code.record.successes.load(Relaxed)
    }

    pub fn keeps_failing(&self) -> bool {
        let limit = self.code.runtime.settings.rollback_after_faults.get();
        self.code.record.faults_in_a_row.load(Relaxed) >= limit
    }
}

impl std::fmt::Display for Adapter {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.code.label)
    }
}
