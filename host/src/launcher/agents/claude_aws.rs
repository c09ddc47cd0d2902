//! Claude Code on Bedrock signs its requests for pleat's address, where AWS would refuse them. So it is
//! routed only if the proxy will hold the same key, and can sign again.

use std::process::{Command, Stdio};

use anyhow::{Context as _, bail, ensure};

use crate::http::bedrock;
use crate::launcher::route::{Environment, Site};
use crate::upstream::aws::{Key, Profiles, RUN_KEYS_FILE};

/// The setting that names a command which prints the key.
pub const EXPORT: &str = "awsCredentialExport";
const PROFILE: &str = "AWS_PROFILE";
const CLI_ARGUMENTS: [&str; 3] = ["configure", "export-credentials", "--format=process"];

fn profiles(environment: &Environment) -> (Profiles, &str) {
    let profiles = Profiles::read(|name| environment.get(name).map(Into::into));
    (profiles, environment.get(PROFILE).unwrap_or("default"))
}

pub fn upstream(environment: &Environment) -> anyhow::Result<String> {
    let (profiles, profile) = profiles(environment);
    let region = (environment.get("AWS_REGION"))
        .or(environment.get("AWS_DEFAULT_REGION"))
        .or(profiles.setting(profile, "region"))
        .unwrap_or("us-east-1");
    let endpoints = [
        "AWS_ENDPOINT_URL",
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        "AWS_USE_FIPS_ENDPOINT",
    ];
    let settings = ["endpoint_url", "services", "use_fips_endpoint"];
    let own = (endpoints.into_iter().find(|name| environment.is_on(name)))
        .or_else(|| (settings.into_iter()).find(|key| profiles.setting(profile, key).is_some()));
    if let Some(name) = own {
        bail!("{name} is set; name Bedrock's URL in ANTHROPIC_BEDROCK_BASE_URL");
    }
    const SMALL_MODEL_REGION: &str = "ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION";
    ensure!(
        (environment.get(SMALL_MODEL_REGION)).is_none_or(|other| other == region),
        "{SMALL_MODEL_REGION} differs from the AWS region, and pleat can follow only one"
    );
    bedrock::url(region).context("the AWS region holds more than letters, digits and hyphens")
}

/// Lets the proxy read the key that the agent will sign with. `export` is the agent's own [`EXPORT`].
/// Returns the command that must take its place, if one must.
pub fn share_key(
    site: &Site,
    environment: &Environment,
    export: Option<&str>,
) -> anyhow::Result<Option<String>> {
    if environment.get("AWS_BEARER_TOKEN_BEDROCK").is_some()
        || environment.is_on("CLAUDE_CODE_SKIP_BEDROCK_AUTH")
    {
        return Ok(None);
    }
    ensure!(
        site.entrance.is_own,
        "only your own proxy, under `pleat run`, can sign with your AWS key; use a Bedrock API key"
    );
    if let Some(key) = lasting_key(environment).filter(|_| export.is_none()) {
        site.write(RUN_KEYS_FILE, &serde_json::to_string(&key)?)?;
        return Ok(None);
    }
    // Each request for temporary credentials yields others, so the proxy must overhear the agent's.
    ensure!(
        cfg!(unix),
        "its AWS credentials are temporary; export them as variables"
    );
    let command = export.map_or_else(|| cli_command(environment), |own| Ok(own.into()))?;
    let file = site.write(RUN_KEYS_FILE, "")?;
    let file = file
        .to_str()
        .context("the data folder's name is not text")?;
    let file = file.replace('\'', r"'\''");
    Ok(Some(format!("(\n{command}\n) | tee -a '{file}'")))
}

/// The key that AWS's SDK would take straight from the environment or a profile.
fn lasting_key(environment: &Environment) -> Option<Key> {
    let (profiles, profile) = profiles(environment);
    let exported = Key::of_environment(|name| environment.get(name).map(Into::into));
    let stored =
        (profiles.key(profile)).filter(|_| profiles.setting(profile, "role_arn").is_none());
    (exported.filter(|_| environment.get(PROFILE).is_none())).or(stored)
}

/// AWS's own tool knows single sign-on, roles and instances. It is tried once, since a failure
/// later would leave the agent with no key at all.
fn cli_command(environment: &Environment) -> anyhow::Result<String> {
    let profile = environment.get(PROFILE);
    let variables = environment.0.iter();
    let status = Command::new("aws")
        .args(CLI_ARGUMENTS)
        .args(profile.map(|name| format!("--profile={name}")))
        .envs(variables.filter(|(name, _)| name.starts_with("AWS_")))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    let command = format!("aws {}", CLI_ARGUMENTS.join(" "));
    ensure!(
        status.is_ok_and(|status| status.success()),
        "pleat needs its AWS key, and `{command}` failed; install version 2 of the AWS CLI, and log in"
    );
    Ok(command + profile.map_or("", |_| r#" --profile="$AWS_PROFILE""#))
}
