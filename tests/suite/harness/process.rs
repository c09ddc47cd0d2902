//! The binary, run as a user would run it.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use http_body_util::{BodyExt as _, Full};
use hyper::{Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::Value;
use tempfile::TempDir;

use super::eventually;

/// The binary under test: the one that `PLEAT` names, or else this build's.
pub fn program() -> &'static str {
    static NAMED: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("PLEAT").ok());
    NAMED.as_deref().unwrap_or(env!("CARGO_BIN_EXE_pleat"))
}

/// How to start a proxy. Proxies started from clones of one share a home, and so a journal.
#[derive(Clone)]
pub struct Launch {
    home: Arc<TempDir>,
    wrapper: Vec<&'static str>,
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
}

impl Launch {
    pub fn args<S: Into<OsString>>(mut self, arguments: impl IntoIterator<Item = S>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Runs the binary through a command that ends by becoming it.
    pub fn under(mut self, wrapper: impl IntoIterator<Item = &'static str>) -> Self {
        self.wrapper.extend(wrapper);
        self
    }

    /// Writes the settings file.
    pub fn config(self, toml: &str) -> Self {
        let path = self.home().join("config.toml");
        std::fs::write(&path, toml).unwrap();
        self.env("PLEAT_CONFIG", path)
    }

    /// Also a reply that ends the turn shows what pleat did.
    pub fn with_all_markers(self) -> Self {
        self.env("PLEAT_MARKERS", "always")
    }

    /// Keeps the journal in SQLite even when the suite runs on PostgreSQL, for tests of its files.
    pub fn on_sqlite(self) -> Self {
        self.env("PLEAT_STORE", "")
    }

    /// The URL of the journal's database, unless it is in SQLite.
    pub fn database(&self) -> Option<&str> {
        let (_, url) = self
            .environment
            .iter()
            .rfind(|(name, _)| name == "PLEAT_STORE")?;
        url.to_str().filter(|url| !url.is_empty())
    }

    /// Writes a file in the home, with the folders on the way to it.
    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.home().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.home().join("data")
    }

    pub fn adapter_dir(&self) -> PathBuf {
        self.data_dir().join("adapters")
    }

    /// The binary in this home, with no arguments and nothing of the real environment.
    pub fn command(&self) -> Command {
        let words = [&self.wrapper[..], &[program()]].concat();
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .env_clear()
            .env("HOME", self.home())
            .env("PLEAT_DATA_DIR", self.data_dir())
            // Shared by all tests, so that each adapter is compiled once.
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            .envs(self.environment.iter().cloned())
            .current_dir(self.home())
            .stdin(Stdio::null());
        command
    }

    /// What `pleat serve` says as it refuses to start.
    pub async fn refusal(self) -> String {
        let mut command = tokio::process::Command::from(self.command());
        command
            .env("PLEAT_LISTEN", "127.0.0.1:0")
            .arg("serve")
            .args(&self.arguments);
        let ended = command.kill_on_drop(true).output();
        let ended = tokio::time::timeout(std::time::Duration::from_secs(120), ended).await;
        let output = ended.expect("pleat started").unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    }

    pub async fn start(self) -> Pleat {
        let log = tempfile::NamedTempFile::new_in(self.home())
            .unwrap()
            .into_temp_path()
            .keep()
            .unwrap();
        let mut command = self.command();
        command
            .args(["serve", "--listen", "127.0.0.1:0"])
            .args(&self.arguments);
        let child = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut pleat = Pleat {
            launch: self,
            child,
            log,
            url: String::new(),
        };
        pleat.url = eventually("pleat to listen", async || {
            assert!(
                pleat.child.try_wait().unwrap().is_none(),
                "pleat did not start:\n{}",
                pleat.log()
            );
            Some(
                pleat
                    .log()
                    .split_once("listening on ")?
                    .1
                    .split_once('\n')?
                    .0
                    .to_owned(),
            )
        })
        .await;
        pleat
    }
}

/// Killed when dropped. If the test is failing, its log is printed.
pub struct Pleat {
    pub launch: Launch,
    pub child: Child,
    pub url: String,
    log: PathBuf,
}

impl Pleat {
    pub fn launch() -> Launch {
        Launch {
            home: Arc::new(tempfile::tempdir().unwrap()),
            wrapper: Vec::new(),
            arguments: Vec::new(),
            environment: Vec::from_iter(
                super::database::fresh().map(|url| ("PLEAT_STORE".into(), url.into())),
            ),
        }
    }

    pub async fn start() -> Self {
        Self::launch().start().await
    }

    /// The base URL that leads through this proxy to `upstream`.
    pub fn to(&self, upstream: &str) -> String {
        format!("{}/{upstream}", self.url)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// With the line of each request that has been answered: a new request waits for those.
    pub async fn settled_log(&self) -> String {
        self.get("/_pleat/health").await;
        self.log()
    }

    pub async fn wait_for_log(&self, needle: &str) {
        eventually(needle, async || self.log().contains(needle).then_some(())).await;
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.child.wait().unwrap();
    }

    /// Kills the process and starts another in the same home, on a new port.
    pub async fn restart(&mut self) {
        self.kill();
        *self = self.launch.clone().start().await;
    }

    /// Sends a request whose URI is a path of this proxy.
    pub async fn send(&self, request: Request<impl Into<Bytes>>) -> Response<Bytes> {
        let mut request = request.map(|body| Full::new(body.into()));
        *request.uri_mut() = format!("{}{}", self.url, request.uri()).parse().unwrap();
        let client = Client::builder(TokioExecutor::new()).build_http();
        let (head, body) = client.request(request).await.unwrap().into_parts();
        Response::from_parts(head, body.collect().await.unwrap().to_bytes())
    }

    pub async fn get(&self, path: &str) -> Response<Bytes> {
        self.send(Request::get(path).body("").unwrap()).await
    }

    pub async fn json(&self, path: &str) -> Value {
        let response = self.get(path).await;
        assert!(response.status().is_success(), "{path}: {response:?}");
        serde_json::from_slice(response.body()).unwrap()
    }
}

impl Drop for Pleat {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!(
                "the end of pleat's log:\n{}",
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}
