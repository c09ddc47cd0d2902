//! The services on which Claude Code can run, and where each would send its requests.

use anyhow::{Context as _, bail, ensure};

use super::claude_aws;
use crate::http::addresses::is_plain_label;
use crate::http::vertex;
use crate::launcher::route::Environment;

pub const ANTHROPIC_API: &str = "https://api.anthropic.com";
const VERTEX_REGION: &str = "CLOUD_ML_REGION";
/// Each variable that starts so gives one model a region of its own.
const VERTEX_MODEL_REGION: &str = "VERTEX_REGION_CLAUDE_";
const FOUNDRY_RESOURCE: &str = "ANTHROPIC_FOUNDRY_RESOURCE";

/// A service, by the variables that set it up.
pub struct Provider {
    /// Chooses this one. Empty for the default.
    switch: &'static str,
    pub base_url: &'static str,
    /// The agent refuses these together with a base URL.
    pub replaced: &'static [&'static str],
    /// The upstream when no base URL is set.
    usual_upstream: fn(&Environment) -> anyhow::Result<String>,
}

const ANTHROPIC: Provider = Provider {
    switch: "",
    base_url: "ANTHROPIC_BASE_URL",
    replaced: &[],
    usual_upstream: |_| Ok(ANTHROPIC_API.into()),
};

const BEDROCK: Provider = Provider {
    switch: "CLAUDE_CODE_USE_BEDROCK",
    base_url: "ANTHROPIC_BEDROCK_BASE_URL",
    replaced: &[],
    usual_upstream: claude_aws::upstream,
};

const CLOUDS: &[Provider] = &[
    BEDROCK,
    Provider {
        switch: "CLAUDE_CODE_USE_VERTEX",
        base_url: "ANTHROPIC_VERTEX_BASE_URL",
        replaced: &[],
        usual_upstream: vertex,
    },
    Provider {
        switch: "CLAUDE_CODE_USE_FOUNDRY",
        base_url: "ANTHROPIC_FOUNDRY_BASE_URL",
        replaced: &[FOUNDRY_RESOURCE],
        usual_upstream: foundry,
    },
];

impl Provider {
    pub fn of(environment: &Environment) -> anyhow::Result<&'static Self> {
        let mut chosen = CLOUDS.iter().filter(|it| environment.is_on(it.switch));
        let provider = chosen.next().unwrap_or(&ANTHROPIC);
        if let Some(other) = chosen.next() {
            bail!("both {} and {} are set", provider.switch, other.switch);
        }
        Ok(provider)
    }

    pub fn is_bedrock(&self) -> bool {
        self.switch == BEDROCK.switch
    }

    pub fn upstream(&self, environment: &Environment) -> anyhow::Result<String> {
        match environment.get(self.base_url) {
            Some(url) => Ok(url.into()),
            None => (self.usual_upstream)(environment),
        }
    }
}

/// Whether the variable has a say in which host gets the user's key. AWS's can also name a program to run.
pub fn chooses_upstream(name: &str) -> bool {
    let mut providers = CLOUDS.iter().chain([&ANTHROPIC]);
    [VERTEX_REGION, FOUNDRY_RESOURCE].contains(&name)
        || name.starts_with("AWS_")
        || providers.any(|it| it.switch == name || it.base_url == name)
}

fn vertex(environment: &Environment) -> anyhow::Result<String> {
    let region = environment.get(VERTEX_REGION).unwrap_or("us-east5");
    let names = environment.0.keys();
    let mut others = names
        .filter(|name| name.starts_with(VERTEX_MODEL_REGION))
        .filter_map(|name| environment.get(name));
    let host = match others.any(|other| other != region) {
        true => vertex::ANY_REGION.into(),
        false => vertex::host(region).with_context(|| format!("{VERTEX_REGION} is no region"))?,
    };
    Ok(format!("https://{host}/v1"))
}

fn foundry(environment: &Environment) -> anyhow::Result<String> {
    let resource = environment.get(FOUNDRY_RESOURCE);
    let resource = resource.with_context(|| format!("{FOUNDRY_RESOURCE} is not set"))?;
    ensure!(
        is_plain_label(resource),
        "{FOUNDRY_RESOURCE} holds more than letters, digits and hyphens"
    );
    Ok(format!(
        "https://{resource}.services.ai.azure.com/anthropic"
    ))
}
