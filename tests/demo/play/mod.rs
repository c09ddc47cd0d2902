//! Runs the proxy, and plays the story through it.

mod agent;
mod story;

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, bail};
use bytes::Bytes;
use http_body_util::{BodyExt as _, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use pleat_sim::Protocol;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt as _, BufReader};
use tokio::process::{Child, Command};

use agent::Agent;
use story::{CHAPTERS, MERGED};

const SETTINGS: &str = "[context]\nwindow = 200000\ndollars_per_million_input = 3.0\n";
const ADAPTER: &[u8] = include_bytes!("../../../adapters/built/anthropic.wasm");
/// An empty custom section named `demo`: it makes the same code a new component.
const NEW_SECTION: &[u8] = b"\x00\x05\x04demo";

pub struct Stage {
    _proxy: Child,
    folder: TempDir,
    url: String,
}

impl Stage {
    pub async fn start(binary: &Path) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let settings = folder.path().join("config.toml");
        std::fs::write(&settings, SETTINGS)?;
        let mut command = Command::new(binary);
        // The user's own settings, journal and outbound proxy stay out of it.
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.starts_with("PLEAT_") || upper.ends_with("_PROXY") {
                command.env_remove(name);
            }
        }
        let mut proxy = command
            .args(["serve", "--listen", "127.0.0.1:0"])
            .env("PLEAT_CONFIG", settings)
            .env("PLEAT_DATA_DIR", folder.path())
            .env("XDG_CACHE_HOME", folder.path())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {}", binary.display()))?;
        let mut log = BufReader::new(proxy.stderr.take().context("no log")?).lines();
        let url = loop {
            let line = log.next_line().await?.context("pleat did not start")?;
            match line.split_once("listening on ") {
                Some((_, url)) => break url.to_owned(),
                None => eprintln!("{line}"),
            }
        };
        tokio::spawn(async move { tokio::io::copy(log.get_mut(), &mut tokio::io::sink()).await });
        Ok(Self {
            _proxy: proxy,
            folder,
            url,
        })
    }

    pub fn dashboard(&self) -> String {
        format!("{}/_pleat/", self.url)
    }

    pub async fn api(&self, page: &str) -> anyhow::Result<Value> {
        let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
        let response = client
            .get(format!("{}api/{page}", self.dashboard()).parse()?)
            .await?;
        Ok(serde_json::from_slice(
            &response.into_body().collect().await?.to_bytes(),
        )?)
    }

    pub async fn play(&self, pause: Duration) -> anyhow::Result<()> {
        println!("pleat is running. Watch at {}", self.dashboard());
        println!(
            "The agent and the model are scripted, and the price is made up: $3 a million input tokens."
        );
        for (protocol, chapters) in [
            (Protocol::Gemini, &CHAPTERS[6..]),
            (Protocol::Responses, &CHAPTERS[2..6]),
        ] {
            let mut other = Agent::new(protocol, &self.url, Duration::ZERO);
            for chapter in chapters {
                other.work(chapter).await?;
            }
        }
        println!("Two short conversations are there already. Here comes a long one.\n");

        let mut agent = Agent::new(Protocol::Anthropic, &self.url, pause).narrated();
        for (index, chapter) in CHAPTERS.iter().enumerate() {
            agent.work(chapter).await?;
            match index {
                2 => self.swap_adapter().await?,
                4 => agent.merge_next("b1", "b3", MERGED),
                _ => {}
            }
        }
        agent.recall().await?;

        let listing = self.api("conversations").await?;
        let total = |name: &str| {
            listing["conversations"][0]["totals"][name]
                .as_f64()
                .context("a total is missing")
        };
        let saving = |name: &str| {
            listing["conversations"][0]["totals"]["saving"][name]
                .as_str()
                .context("the saving is missing")
        };
        println!(
            "\n{} requests sent {:.1}M tokens instead of {:.1}M. Estimate: {} ({}).",
            total("requests")?,
            total("sent_tokens")? / 1e6,
            total("baseline_tokens")? / 1e6,
            saving("share")?,
            saving("money")?,
        );
        Ok(())
    }

    async fn swap_adapter(&self) -> anyhow::Result<()> {
        let (draft, folder) = (
            self.folder.path().join("draft"),
            self.folder.path().join("adapters"),
        );
        std::fs::write(&draft, [ADAPTER, NEW_SECTION].concat())?;
        std::fs::create_dir_all(&folder)?;
        std::fs::rename(draft, folder.join("anthropic.wasm"))?;
        for _ in 0..2400 {
            let report = self.api("adapters").await?;
            let mut adapters = report["adapters"].as_array().into_iter().flatten();
            if let Some(new) = adapters.find(|adapter| adapter["source"] == "file") {
                let digest = new["digest"].as_str().unwrap_or_default();
                println!(
                    "\nA new anthropic.wasm ({digest:.12}) lands in the adapter folder. pleat swaps it in, and the conversation goes on.\n"
                );
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        bail!("pleat did not load the new adapter")
    }
}
