//! Writes a new adapter's project. pleat's libraries are on no registry, so copies go with it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::project::Language;
use super::say;
use crate::adapters::{built_in, check_name, route};
use crate::whole_file::{Readers, write_whole};

const LIBRARY_FOLDER: &str = "vendor/pleat";

/// Stands for the adapter's name in the templates.
const PLACEHOLDER: &str = "my-adapter";
/// The built-in whose protocol the templates in other languages speak.
const EXAMPLE: &str = "ollama";

#[derive(clap::Args)]
pub struct Arguments {
    /// The adapter's name, and the folder to create
    name: String,
    /// Build on this built-in adapter, and write only what differs
    #[arg(long, value_name = "BUILT-IN")]
    from: Option<String>,
    /// The language to write it in
    #[arg(long, value_enum, default_value_t = Language::Rust)]
    language: Language,
}

/// Texts by their paths.
type Files = BTreeMap<String, String>;

/// Files of a template. A name ends in `.in` where the real one would mean something to a tool.
macro_rules! template {
    ($folder:literal: $($path:literal),*) => {
        Files::from([$((
            $path.trim_end_matches(".in").to_owned(),
            include_str!(concat!("../../../templates/", $folder, "/", $path)).to_owned(),
        )),*])
    };
}

pub fn create(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments {
        name,
        from,
        language,
    } = arguments;
    check_name(&name)?;
    ensure!(
        language != Language::Rust || !name.contains('.'),
        "{name:?} cannot name a Rust package, since it has a '.'"
    );
    ensure!(
        language == Language::Rust || from.is_none(),
        "--from needs --language rust, since the built-in adapters are Rust libraries"
    );
    let library = Library(serde_json::from_str(pleat_built_ins::SOURCES)?);
    let (mut files, preparation) = match (language, from) {
        (Language::Rust, None) => (rust(&library), ""),
        (Language::Rust, Some(base)) => (derived(&library, &base)?, ""),
        (Language::Python, _) => (
            python(&library)?,
            "    python3 -m venv .venv && . .venv/bin/activate\n    pip install -r requirements.txt\n",
        ),
        (Language::Javascript, _) => (javascript(&library)?, "    npm install\n"),
    };
    files.extend(library.vendored("wit/"));

    let project = Path::new(&name);
    fs::create_dir(project).with_context(|| format!("cannot create the folder {name}"))?;
    for (path, text) in files {
        let text = text.replace(PLACEHOLDER, &name);
        write_whole(&project.join(path), text.as_bytes(), Readers::Anyone)?;
    }
    say(format_args!(
        "created {name}. Next:\n\n    cd {name}\n{preparation}    pleat adapter test\n    pleat adapter build --watch"
    ));
    Ok(())
}

fn cargo_project(library: &Library) -> Files {
    let mut files = template!("rust": ".cargo/config.toml.in", ".gitignore.in", "Cargo.toml.in");
    files.extend(library.package("sdk"));
    files
}

fn rust(library: &Library) -> Files {
    let mut files = cargo_project(library);
    files.extend(template!("rust":
        "README.md", "fixtures/streamed.json", "fixtures/whole.json",
        "src/lib.rs", "src/request.rs", "src/response.rs"
    ));
    files
}

fn python(library: &Library) -> anyhow::Result<Files> {
    let mut files = template!("python":
        ".gitignore.in", "README.md", "pyproject.toml", "requirements.txt",
        "src/adapter.py", "src/app.py", "src/history.py", "src/spans.py"
    );
    files.extend(library.example_fixtures()?);
    Ok(files)
}

fn javascript(library: &Library) -> anyhow::Result<Files> {
    let mut files = template!("javascript":
        ".gitignore.in", "README.md", "package.json", "tsconfig.json",
        "src/app.js", "src/history.js", "src/reply.js", "src/spans.js"
    );
    files.extend(library.example_fixtures()?);
    Ok(files)
}

/// It has the base's routes below a segment of its own, since a base may read more than the body.
fn derived(library: &Library, base: &str) -> anyhow::Result<Files> {
    let base = library.base(base)?;
    let own_route = |route: &&str| match route.starts_with('/') {
        true => format!("\"/{PLACEHOLDER}{route}\""),
        false => format!("\"/{PLACEHOLDER}/{{model}}{route}\""),
    };
    let routes = Vec::from_iter(base.routes.iter().map(own_route));
    let mut files = cargo_project(library);
    files.extend(template!("derived": "README.md", "src/lib.rs"));
    let dependency = format!(
        "[dependencies]\npleat-adapter-{0} = {{ path = \"{LIBRARY_FOLDER}/adapters/{0}\" }}",
        base.package
    );
    for (path, blank, filling) in [
        ("Cargo.toml", "[dependencies]", &*dependency),
        ("README.md", "the-base", base.name),
        ("src/lib.rs", "the_base::TheBase", base.rust_type),
        ("src/lib.rs", "\"the routes\"", &routes.join(",\n        ")),
    ] {
        (files.entry(path.into())).and_modify(|text| *text = text.replace(blank, filling));
    }
    // The libraries take their common settings from this workspace.
    files.extend(library.vendored("adapters/Cargo.toml"));
    files.extend(library.package(&base.package));
    files.extend(library.fixtures(&base, |matched| format!("/{PLACEHOLDER}{matched}"))?);
    Ok(files)
}

/// By their paths in this repository, which they rely on.
struct Library(Files);

/// A built-in adapter, as a library.
struct Base<'a> {
    name: &'a str,
    routes: &'static [&'static str],
    /// Its folder in `adapters/`.
    package: String,
    rust_type: &'a str,
}

impl Library {
    fn below(&self, start: &str) -> impl Iterator<Item = (&String, &String)> {
        (self.0.iter()).filter(move |(path, _)| path.starts_with(start))
    }

    /// The files whose paths start so, as they stand in a project.
    fn vendored(&self, start: &str) -> Files {
        let sources = (self.below(start)).filter(|(path, _)| !path.contains("/fixtures/"));
        let placed = sources.map(|(path, text)| (format!("{LIBRARY_FOLDER}/{path}"), text.clone()));
        placed.collect()
    }

    /// A library, and those beside it that it needs.
    fn package(&self, package: &str) -> Files {
        let mut files = self.vendored(&format!("adapters/{package}/"));
        let manifest = &self.0[&format!("adapters/{package}/Cargo.toml")];
        for after in manifest.split("path = \"../").skip(1) {
            files.extend(self.package(after.split('"').next().unwrap_or(after)));
        }
        files
    }

    fn base<'a>(&'a self, name: &'a str) -> anyhow::Result<Base<'a>> {
        let routes = built_in::routes().find(|(own, _)| *own == name);
        let (_, routes) = routes.with_context(|| {
            let names = Vec::from_iter(built_in::routes().map(|(name, _)| name));
            format!("{name} is not built in; these are: {}", names.join(", "))
        })?;
        // The component is one line: `export!(pleat_adapter_PACKAGE::Type);`
        let component = &self.0[&format!("adapters/components/{name}.rs")];
        let rust_type = component.split(['(', ')']).nth(1).unwrap_or_default();
        let package = rust_type.split("::").next().unwrap_or_default();
        Ok(Base {
            name,
            routes,
            package: package.replace("pleat_adapter_", "").replace('_', "-"),
            rust_type,
        })
    }

    /// The base's fixtures. `moved` makes a new path of what its route matched in the old.
    fn fixtures(&self, base: &Base, moved: impl Fn(&str) -> String) -> anyhow::Result<Files> {
        let mut files = Files::new();
        for (path, text) in self.below(&format!("adapters/{}/fixtures/", base.package)) {
            let mut fixture: Value = serde_json::from_str(text)?;
            let old = fixture["path"].as_str().unwrap_or_default();
            // One library may hold several adapters.
            if let Some(own) = base.routes.iter().find(|own| route::matches(own, old)) {
                fixture["path"] = moved(route::matched(own, old)).into();
                let name = path.rsplit('/').next().unwrap_or(path);
                files.insert(format!("fixtures/{name}"), format!("{fixture:#}\n"));
            }
        }
        Ok(files)
    }

    fn example_fixtures(&self) -> anyhow::Result<Files> {
        self.fixtures(&self.base(EXAMPLE)?, |_| format!("/{PLACEHOLDER}/chat"))
    }
}
