//! Development tasks: `cargo xtask components` and `cargo xtask release`.

mod components;
mod release;
mod sources;

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, bail, ensure};

const USAGE: &str = "usage:
  cargo xtask components         rebuilds the adapter components in adapters/built
  cargo xtask release [TARGET]   builds the release files in target/dist-files";

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["components"] => components::rebuild(repository()),
        ["release"] => release::build(repository(), &rustc(&["--print", "host-tuple"])?),
        ["release", target] => release::build(repository(), target),
        _ => bail!(USAGE),
    }
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("xtask lives in tests/xtask")
}

/// Returns what it printed, without the last line's end. Its errors and progress go to the terminal.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed");
    Ok(String::from_utf8(output.stdout)?.trim_end().to_owned())
}

fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(folder);
    cargo
}

fn rustc(arguments: &[&str]) -> Result<String> {
    run(Command::new("rustc").args(arguments))
}

fn require_target(target: &str) -> Result<()> {
    ensure!(
        Path::new(&rustc(&["--print", "target-libdir", "--target", target])?).is_dir(),
        "the {target} target is not installed; add it with `rustup target add {target}`"
    );
    Ok(())
}
