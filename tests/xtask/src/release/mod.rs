//! The release files for one system. maturin builds the binary and its wheel, and the archive and the
//! npm package carry that same binary.

mod notices;

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::{cargo, require_target, run};

/// On PyPI and npm, `pleat` is somebody else's package, which an upgrade by name would fetch.
const PACKAGE: &str = "pleat-proxy";
const NOTICES: &str = "THIRD-PARTY-LICENSES.txt";
const TEXTS: [&str; 4] = ["README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT"];

/// Rust's target, and npm's words for its system and processor.
const TARGETS: [(&str, &str, &str); 5] = [
    ("x86_64-unknown-linux-gnu", "linux", "x64"),
    ("aarch64-unknown-linux-gnu", "linux", "arm64"),
    ("x86_64-apple-darwin", "darwin", "x64"),
    ("aarch64-apple-darwin", "darwin", "arm64"),
    ("x86_64-pc-windows-gnu", "win32", "x64"),
];

struct Release<'a> {
    repository: &'a Path,
    target: &'a str,
    os: &'a str,
    cpu: &'a str,
    /// pleat's entry in `cargo metadata`.
    package: &'a Value,
    /// `pleat-VERSION-TARGET`
    name: &'a str,
    target_dir: &'a Path,
    /// Where the files that are packed are gathered.
    stage: &'a Path,
    out: &'a Path,
}

pub fn build(repository: &Path, target: &str) -> Result<()> {
    let known = TARGETS.into_iter().find(|known| known.0 == target);
    let (_, os, cpu) = known.with_context(|| {
        let names = TARGETS.map(|known| known.0).join(", ");
        format!("there are no release files for {target}; the targets are {names}")
    })?;
    require_target(target)?;
    let metadata = run(cargo(repository).args(["metadata", "--locked", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().context("no packages")?;
    let package = packages.iter().find(|it| it["name"] == "pleat");
    let target_dir = metadata["target_directory"].as_str();
    let target_dir = Path::new(target_dir.context("no target folder")?);
    let name = format!("pleat-{}-{target}", env!("CARGO_PKG_VERSION"));
    let release = Release {
        repository,
        target,
        os,
        cpu,
        package: package.context("pleat is not in the workspace")?,
        name: &name,
        target_dir,
        stage: &emptied(target_dir.join("dist-stage").join(&name))?,
        out: &emptied(target_dir.join("dist-files").join(target))?,
    };
    for text in TEXTS {
        fs::copy(repository.join(text), release.stage.join(text))?;
    }
    let notices = notices::gather(repository, target, packages)?;
    fs::write(release.stage.join(NOTICES), notices)?;

    release.binary_and_wheel()?;
    release.archive()?;
    release.npm_package()?;
    release.checksums()
}

impl Release<'_> {
    fn program(&self) -> &'static str {
        match self.os {
            "win32" => "pleat.exe",
            _ => "pleat",
        }
    }

    fn binary_and_wheel(&self) -> Result<()> {
        let tools = self.target_dir.join("release-tools");
        run(Command::new("python3").args(["-m", "venv"]).arg(&tools))?;
        let tools = tools.join("bin");
        run(Command::new(tools.join("pip"))
            .args(["install", "--quiet", "--disable-pip-version-check", "-r"])
            .arg(self.repository.join("tests/xtask/release-tools.txt")))?;

        // JSON's strings and lists are also TOML's.
        let project = format!(
            "[project]\nname = {}\ndynamic = ['version', 'description', 'license']\n\
             readme = 'README.md'\nlicense-files = ['LICENSE-*', '{NOTICES}']\n\
             [tool.maturin]\nbindings = 'bin'\nmanifest-path = {}\n\
             [build-system]\nrequires = ['maturin>=1,<2']\nbuild-backend = 'maturin'\n",
            json!(PACKAGE),
            self.package["manifest_path"],
        );
        let project_file = self.stage.join("pyproject.toml");
        fs::write(&project_file, project)?;
        let others = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([tools.clone()].into_iter().chain(env::split_paths(&others)))?;
        run(Command::new(tools.join("maturin"))
            .args([
                "build",
                "--locked",
                "--profile=dist",
                "--target",
                self.target,
            ])
            // Zig links against an old glibc, and builds for Windows. A Mac needs Apple's libraries.
            .args((self.os != "darwin").then_some("--zig"))
            .arg("--out")
            .arg(self.out)
            .env("PATH", path)
            .current_dir(self.stage))?;
        fs::remove_file(project_file)?;

        let built = self.target_dir.join(self.target).join("dist");
        let binary = built.join(self.program());
        fs::copy(&binary, self.stage.join(self.program()))?;
        let alone = self.program().replace("pleat", self.name);
        fs::copy(&binary, self.out.join(alone))?;
        Ok(())
    }

    fn archive(&self) -> Result<()> {
        let archive = self.out.join(format!("{}.tar.gz", self.name));
        run(Command::new("tar")
            .arg("-czf")
            .arg(archive)
            .arg(self.name)
            .current_dir(self.stage.join("..")))?;
        Ok(())
    }

    /// The command is the binary itself: no script runs at install, and no Node.js stands between the
    /// terminal and the agent.
    fn npm_package(&self) -> Result<()> {
        let mut manifest = json!({
            "name": format!("{PACKAGE}-{}-{}", self.os, self.cpu),
            "bin": {"pleat": self.program()},
            "os": [self.os],
            "cpu": [self.cpu],
        });
        for key in ["version", "description", "license"] {
            manifest[key] = self.package[key].clone();
        }
        if self.os == "linux" {
            manifest["libc"] = json!(["glibc"]);
        }
        fs::write(self.stage.join("package.json"), format!("{manifest:#}\n"))?;
        run(Command::new("npm")
            .args(["pack", "--loglevel=error", "--pack-destination"])
            .arg(self.out)
            .current_dir(self.stage))?;
        Ok(())
    }

    /// As `sha256sum --check` reads them.
    fn checksums(&self) -> Result<()> {
        let mut lines = Vec::new();
        for file in fs::read_dir(self.out)? {
            let file = file?;
            let digest = Sha256::digest(fs::read(file.path())?);
            lines.push(format!("{digest:x}  {}\n", file.file_name().display()));
            println!("{}", file.path().display());
        }
        let path = self.out.join(format!("{}.sha256", self.name));
        println!("{}", path.display());
        Ok(fs::write(path, lines.concat())?)
    }
}

fn emptied(folder: PathBuf) -> Result<PathBuf> {
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    Ok(folder)
}
