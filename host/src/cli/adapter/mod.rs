//! `pleat adapter`: write, check and install adapters.

mod build;
mod list;
mod scaffold;
mod test;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use clap::Subcommand;

use crate::adapters::{self, Adapter, Runtime, SHADOW_SUFFIX, Wasm, built_in, folder};
use crate::config::Config;
use crate::whole_file::{Readers, write_whole};

#[derive(Subcommand)]
pub enum Command {
    /// Write a Rust project for a new adapter, which builds and passes the kit as it is
    New {
        /// The adapter's name, and the folder to create
        name: String,
    },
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
    /// Check an adapter and put it in the adapter folder, where a running proxy picks it up
    Install {
        #[arg(default_value = ".", help = COMPONENT_HELP)]
        component: PathBuf,
        /// Install under this name instead of the adapter's own
        #[arg(long)]
        name: Option<String>,
        /// Do not serve: only compare with the adapter of that name on its traffic
        #[arg(long)]
        shadow: bool,
    },
    /// Take an adapter out of the adapter folder. A built-in of that name serves again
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
        Command::New { name } => scaffold::create(&name),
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
            println!("built {adapter}: {}", path.display());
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
            list::one(&adapter, &wasm, json)
        }
        Command::Install {
            component,
            name,
            shadow,
        } => shelf()?.install(&component, name, shadow).await,
        Command::Remove { name } => remove(&config.adapter_dir, &name),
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
                "{} is not a .wasm file, an adapter's name or a folder with a Cargo.toml",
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

    async fn install(
        &self,
        component: &Path,
        name: Option<String>,
        shadow: bool,
    ) -> anyhow::Result<()> {
        let (adapter, wasm) = self.load(component).await?;
        let name = name.unwrap_or_else(|| adapter.name().to_owned())
            + if shadow { SHADOW_SUFFIX } else { "" };
        adapters::check_name(&name)?;
        let pinned = self.runtime.settings.check_pin(&name, adapter.digest());
        pinned.with_context(|| format!("cannot install {adapter}"))?;
        let path = folder::path_of(self.folder, &name);
        write_whole(&path, wasm.bytes(), Readers::Anyone)?;
        println!("installed {adapter}: {}", path.display());
        Ok(())
    }
}

fn is_project(path: &Path) -> bool {
    path.join("Cargo.toml").is_file()
}

fn remove(adapter_dir: &Path, name: &str) -> anyhow::Result<()> {
    adapters::check_name(name)?;
    let path = folder::path_of(adapter_dir, name);
    let is_built_in = built_in::named(name).is_some();
    ensure!(
        !is_built_in || path.symlink_metadata().is_ok(),
        "{name} is built in, and no file overrides it"
    );
    fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    println!(
        "removed {}{}",
        path.display(),
        if is_built_in {
            "; the built-in serves again"
        } else {
            ""
        }
    );
    Ok(())
}
