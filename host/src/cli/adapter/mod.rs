//! `pleat adapter`: write, check and install adapters.

mod build;
mod download;
mod install;
mod list;
mod project;
mod scaffold;
mod test;

use std::fmt::Display;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use clap::Subcommand;

use crate::adapters::{self, Adapter, Runtime, Wasm, built_in, folder};
use crate::config::Config;

#[derive(Subcommand)]
pub enum Command {
    /// Write a project for a new adapter, which builds and passes the kit as it is
    New(scaffold::Arguments),
    /// Build an adapter's project
    Build {
        #[arg(default_value = ".")]
        project: PathBuf,
        /// Build again on each change, and install each build that succeeds
        #[arg(long)]
        watch: bool,
    },
    /// Run the conformance kit on an adapter
    Test {
        #[arg(default_value = ".", help = COMPONENT_HELP)]
        component: PathBuf,
        /// A fixture or a folder of them [default: the project's `fixtures`]
        #[arg(long, value_name = "PATH")]
        fixtures: Vec<PathBuf>,
        /// First write what the adapter reads into each fixture, as what is expected
        #[arg(long)]
        accept: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show the running proxy's adapters, or else those that it would start with
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show an adapter's digest, routes and the headers that it reads
    Inspect {
        #[arg(default_value = ".", help = COMPONENT_HELP)]
        component: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Check an adapter, put it in the adapter folder, and wait until the running proxy serves it
    Install(install::Arguments),
    /// Go back to the version of an adapter that was installed before, or to the built-in
    Rollback { name: String },
    /// Take an adapter and its earlier versions out of the adapter folder. A built-in of that name serves again
    Remove { name: String },
}

const COMPONENT_HELP: &str =
    "A .wasm file, the name of an installed or built-in adapter, or a project to build";

pub async fn run(command: Command, config: &Config) -> anyhow::Result<()> {
    let shelf = || {
        anyhow::Ok(Shelf {
            folder: &config.adapter_dir,
            runtime: Runtime::new(config.adapters.clone(), &config.cache_dir)?,
        })
    };
    match command {
        Command::New(arguments) => scaffold::create(arguments),
        Command::Build {
            project,
            watch: true,
        } => build::watch(&project, &shelf()?).await,
        Command::Build {
            project,
            watch: false,
        } => {
            let path = build::build(&project).await?;
            let (adapter, _) = shelf()?.load(&path).await?;
            say(format_args!("built {adapter}: {}", path.display()));
            Ok(())
        }
        Command::Test {
            component,
            mut fixtures,
            accept,
            json,
        } => {
            if fixtures.is_empty() {
                let project = if is_project(&component) {
                    &component
                } else {
                    Path::new(".")
                };
                fixtures.push(project.join("fixtures"));
            }
            let fixtures = test::find_fixtures(&fixtures)?;
            let (adapter, _) = shelf()?.load(&component).await?;
            test::run(&adapter, &fixtures, accept, json).await
        }
        Command::List { json } => list::all(&shelf()?, config.listen, json).await,
        Command::Inspect { component, json } => {
            let (adapter, wasm) = shelf()?.load(&component).await?;
            list::one(&adapter, wasm.bytes().len(), json);
            Ok(())
        }
        Command::Install(arguments) => shelf()?.install(arguments, config).await,
        Command::Rollback { name } => shelf()?.roll_back(&name).await,
        Command::Remove { name } => shelf()?.remove(&name).await,
    }
}

/// The adapter folder, and the means to check what goes in it.
struct Shelf<'a> {
    folder: &'a Path,
    runtime: Arc<Runtime>,
}

impl Shelf<'_> {
    async fn read(&self, component: &Path) -> anyhow::Result<Wasm> {
        let name = component
            .to_str()
            .filter(|name| !name.ends_with(".wasm") && adapters::check_name(name).is_ok());
        let installed = name
            .map(|name| folder::path_of(self.folder, name))
            .filter(|path| path.exists());
        if is_project(component) {
            folder::read(&build::build(component).await?)
        } else if let Some(path) = installed {
            folder::read(&path)
        } else if let Some(bytes) = name.and_then(built_in::named) {
            Ok(Wasm::new(bytes))
        } else if component.is_dir() || (name.is_some() && !component.exists()) {
            bail!(
                "{} is not a .wasm file, an adapter's name or a project's folder",
                component.display()
            )
        } else {
            folder::read(component)
        }
    }

    async fn load(&self, component: &Path) -> anyhow::Result<(Arc<Adapter>, Wasm)> {
        let wasm = self.read(component).await?;
        let adapter = Adapter::load(&self.runtime, None, &wasm).await;
        Ok((
            adapter.with_context(|| format!("cannot load {}", component.display()))?,
            wasm,
        ))
    }
}

fn is_project(path: &Path) -> bool {
    project::Language::of(path).is_some()
}

/// Prints a line. If the reader has gone, as `head` does, the command still runs to its end.
fn say(line: impl Display) {
    if let Err(error) = writeln!(io::stdout(), "{line}")
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        eprintln!("pleat: cannot write the output: {error}");
        std::process::exit(1);
    }
}
