//! The services on which Claude Code can run, and where each would send its requests.

use anyhow::ensure;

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

const CLOUDS: &[Provider] = &[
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
            anyhow::bail!("both {} and {} are set", provider.switch, other.switch);
        }
        Ok(provider)
    }

    pub fn upstream(&self, environment: &Environment) -> anyhow::Result<String> {
        match environment.get(self.base_url) {
            Some(url) => Ok(url.into()),
            None => (self.usual_upstream)(environment),
        }
    }
}

/// Whether the variable has a say in which host gets the user's key.
pub fn chooses_upstream(name: &str) -> bool {
    let mut providers = CLOUDS.iter().chain([&ANTHROPIC]);
    [VERTEX_REGION, FOUNDRY_RESOURCE].contains(&name)
        || providers.any(|it| it.switch == name || it.base_url == name)
}

fn vertex(environment: &Environment) -> anyhow::Result<String> {
    let region = host_label(environment, VERTEX_REGION)?.unwrap_or("us-east5");
    // Each region has a host of its own, and a base URL names only one.
    for name in environment.0.keys() {
        ensure!(
            !name.starts_with(VERTEX_MODEL_REGION)
                || environment.get(name).is_none_or(|own| own == region),
            "{name} differs from {VERTEX_REGION}, and pleat can follow only one region"
        );
    }
    Ok(match region {
        "global" => "https://aiplatform.googleapis.com/v1".into(),
        "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com/v1"),
        _ => format!("https://{region}-aiplatform.googleapis.com/v1"),
    })
}

fn foundry(environment: &Environment) -> anyhow::Result<String> {
    match host_label(environment, FOUNDRY_RESOURCE)? {
        Some(resource) => Ok(format!(
            "https://{resource}.services.ai.azure.com/anthropic"
        )),
        None => anyhow::bail!("{FOUNDRY_RESOURCE} is not set"),
    }
}

/// A variable that becomes part of a host's name, and so must not be able to end it.
fn host_label<'a>(environment: &'a Environment, name: &str) -> anyhow::Result<Option<&'a str>> {
    let value = environment.get(name);
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    ensure!(
        value.is_none_or(|value| value.bytes().all(is_plain)),
        "{name} holds more than letters, digits and hyphens"
    );
    Ok(value)
}
