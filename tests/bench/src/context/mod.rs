//! What can be found again after folding, and how well tokens are counted, through the binary and the simulator. The model is scripted.

mod endless;
mod estimate;
mod model;
mod recall;
mod script;

use std::path::{Path, PathBuf};

use pleat_sim::{Client, Generator, Options, Protocol, Provider, Reply};

use crate::process::Server;
use script::Script;

const WINDOW: u64 = 200_000;
const SYSTEM_TOKENS: usize = 15_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A session file of the pi coding agent, to replay
    #[arg(long, value_name = "FILE")]
    recording: Option<PathBuf>,
    /// What to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Measure>,
    /// The length of the endless conversation
    #[arg(long, default_value_t = 10_000)]
    steps: usize,
    /// How many steps the endless conversation grows by from one request to the next
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    stride: u16,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Measure {
    Estimate,
    Search,
    Endless,
}

pub async fn run(binary: &Path, arguments: Arguments) -> anyhow::Result<()> {
    let wants = |measure| arguments.only.is_empty() || arguments.only.contains(&measure);
    let recording = arguments
        .recording
        .as_deref()
        .map(Script::read)
        .transpose()?;
    if let Some(recording) = recording.as_ref().filter(|_| wants(Measure::Estimate)) {
        estimate::run(binary, recording).await?;
    }
    if wants(Measure::Search) {
        recall::run(binary, recording.as_ref()).await?;
    }
    if wants(Measure::Endless) {
        endless::run(binary, arguments.steps, arguments.stride.into()).await?;
    }
    Ok(())
}

async fn start_pleat(binary: &Path) -> anyhow::Result<Server> {
    // Nothing here is timed, so a busy machine must not fail the run.
    let patient = "[adapters]\ncall_timeout_ms = 120000";
    Server::pleat(binary, &["--context-window", &WINDOW.to_string()], patient).await
}

/// An Anthropic client and its provider, with or without pleat between them.
struct Line {
    provider: Provider,
    client: Client,
    tokenizer: Tokenizer,
}

impl Line {
    fn new(pleat: Option<&Server>, options: Options, tokenizer: Tokenizer) -> Self {
        const TOOL_TOKENS: usize = 64;
        let provider = Provider::with(options.unrecorded().token_rate(tokenizer.rate), |_| {
            Reply::error(500)
        });
        let base = pleat.map_or(provider.url(), |pleat| {
            format!("{}/{}", pleat.url(), provider.url())
        });
        let system = tokenizer.filler(SYSTEM_TOKENS - TOOL_TOKENS);
        let client = Client::new(Protocol::Anthropic, base)
            .streaming(false)
            .system(system);
        Self {
            provider,
            client,
            tokenizer,
        }
    }

    /// With the window enforced and the prompt cache in use.
    fn cached(pleat: Option<&Server>, tokenizer: Tokenizer) -> Self {
        let line = Self::new(pleat, Options::new().window(WINDOW), tokenizer);
        Self {
            client: line.client.cache_markers(),
            ..line
        }
    }
}

/// How the provider counts: `rate` tokens for every four bytes.
#[derive(Clone, Copy)]
struct Tokenizer {
    rate: f64,
}

impl Tokenizer {
    const PLAIN: Self = Self { rate: 1.0 };

    /// Prose of this many tokens.
    fn filler(self, tokens: usize) -> String {
        Generator::new(tokens as u64).prose((4.0 * tokens as f64 / self.rate) as usize)
    }
}

fn percent(part: usize, whole: usize) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole as f64)
}
