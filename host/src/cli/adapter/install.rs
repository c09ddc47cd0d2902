//! Installs, rolls back and removes adapters, and says what that does.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::{COMPONENT_HELP, Shelf, download, list, say};
use crate::adapters::changes::{Editor, Made, Oversight, Proposal, Role};
use crate::adapters::{Adapter, SHADOW_SUFFIX, short};
use crate::config::Config;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(default_value = ".", help = format!("{COMPONENT_HELP}; or a URL, with --sha256"))]
    component: PathBuf,
    /// Install under this name. Beside the adapter's own, it serves only the requests that name it
    #[arg(long)]
    name: Option<String>,
    /// Take the name and the routes even if they are in use
    #[arg(long)]
    replace: bool,
    /// Install only a file with this SHA-256, and let no other serve under its name
    #[arg(long, value_name = "HEX", value_parser = sha256)]
    sha256: Option<String>,
    /// Do not serve: only compare with the adapter of that name on its traffic
    #[arg(long)]
    shadow: bool,
    /// Save the exchanges in which the shadow differs in this folder, as fixtures
    #[arg(long, value_name = "DIR", requires = "shadow")]
    record: Option<PathBuf>,
}

fn sha256(text: &str) -> Result<String, &'static str> {
    let is_valid = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_valid.then(|| text.to_ascii_lowercase())).ok_or("a SHA-256 is 64 hexadecimal digits")
}

impl Shelf<'_> {
    fn editor(&self) -> Editor {
        Editor::new(self.runtime.clone(), self.folder)
    }

    pub async fn install(&self, arguments: Arguments, config: &Config) -> anyhow::Result<()> {
        let Arguments {
            component, sha256, ..
        } = &arguments;
        let wasm = match component.to_str().filter(|it| download::is_url(it)) {
            Some(_) if sha256.is_none() => {
                bail!("a URL needs --sha256 HEX, the digest that the adapter's author gives")
            }
            Some(url) => download::fetch(url, config).await?,
            None => self.read(component).await?,
        };
        if let Some(wanted) = sha256 {
            ensure!(
                *wanted == wasm.digest,
                "its SHA-256 is {}, not {wanted}; nothing was installed",
                wasm.digest
            );
        }
        let adapter = Adapter::load(&self.runtime, None, &wasm).await;
        let adapter = adapter.context("cannot install it")?;
        let name = arguments.name.as_deref().unwrap_or(adapter.name());
        let name = name.to_owned() + if arguments.shadow { SHADOW_SUFFIX } else { "" };

        let (editor, bytes) = (self.editor(), wasm.bytes().len());
        let proposal = editor.propose(&name, wasm).await;
        let mut proposal = proposal.with_context(|| format!("cannot install {adapter}"))?;
        list::one(&proposal.adapter, bytes, false);
        explain(&proposal);
        let name_in_use = (proposal.replaces.iter()).map(|it| format!("the name {name} is {it}"));
        let in_use: Vec<_> = name_in_use.chain(routes_in_use(&proposal)).collect();
        ensure!(
            arguments.replace || in_use.is_empty(),
            "nothing was installed, since {}. Add --replace to take that over, or --name OTHER to try \
             it beside what serves now",
            in_use.join(", and ")
        );
        proposal.is_pinned = sha256.is_some();
        proposal.fixtures = arguments.record.map(std::path::absolute).transpose()?;
        carry_out(&editor, proposal).await
    }

    /// Installs an author's own build over the one before it.
    pub async fn install_build(&self, project: &Path) -> anyhow::Result<()> {
        let ((adapter, wasm), editor) = (self.load(project).await?, self.editor());
        let proposal = editor.propose(adapter.name(), wasm).await?;
        let in_use: Vec<_> = routes_in_use(&proposal).collect();
        ensure!(
            in_use.is_empty(),
            "{}; run `pleat adapter install --replace` once to take that over",
            in_use.join(", and ")
        );
        carry_out(&editor, proposal).await
    }

    pub async fn roll_back(&self, name: &str) -> anyhow::Result<()> {
        let made = self.editor().roll_back(name).await?;
        say(format_args!("rolled {name} back; {}", outcome(name, &made)));
        Ok(())
    }

    pub async fn remove(&self, name: &str) -> anyhow::Result<()> {
        let editor = self.editor();
        let rest = match editor.remove(name).await?.digest {
            Some(_) => "; the built-in serves again",
            None => "",
        };
        say(format_args!(
            "removed {}{rest}",
            editor.path_of(name).display()
        ));
        Ok(())
    }
}

fn routes_in_use(proposal: &Proposal) -> impl Iterator<Item = String> {
    (proposal.takes.iter()).map(|it| format!("{} belongs to {}", it.route, it.owner))
}

async fn carry_out(editor: &Editor, proposal: Proposal) -> anyhow::Result<()> {
    let adapter = proposal.adapter.clone();
    let made = editor.install(proposal).await;
    let made = made.with_context(|| format!("cannot install {adapter}"))?;
    let path = editor.path_of(adapter.name());
    say(format_args!("installed {adapter}: {}", path.display()));
    say(outcome(adapter.name(), &made));
    Ok(())
}

fn outcome(name: &str, Made { digest, proxies }: &Made) -> String {
    let Some(digest) = digest else {
        return "its routes are with their earlier owners again".to_owned();
    };
    let version = format!("{name}@{}", short(digest));
    match proxies {
        0 => format!("no running proxy follows this folder; the next to start loads {version}"),
        1 => format!("the running proxy has {version}"),
        _ => format!("all {proxies} running proxies have {version}"),
    }
}

/// Says what the adapter will serve, and who checks it there.
fn explain(proposal: &Proposal) {
    const UNCHECKED: &str = "pleat cannot check what it sends the upstream or the agent. It could add \
        or change tool calls, so install it only if you would run its author's code";
    let name = proposal.adapter.name();
    say("");
    match proposal.role {
        Role::Shadow => return say("It serves no request, and sees a copy of each."),
        Role::Candidate => say(format_args!(
            "It owns no route, and serves the requests with the header `x-pleat-adapter: {name}`."
        )),
        Role::Owner => {}
    }
    for alike in proposal.oversight.chunk_by(|one, next| one.1 == next.1) {
        let routes: Vec<_> = alike.iter().map(|(route, _)| route.as_str()).collect();
        let words = match alike[0].1 {
            Oversight::Needless => "it is pleat's own adapter".to_owned(),
            Oversight::Referee(referee) => format!(
                "the built-in {referee} referees it, and a request that {referee} cannot read is not folded"
            ),
            Oversight::RefereeIfAble(referee) => format!(
                "the built-in {referee} referees it, if that can read the service's traffic. If not, \
                 {UNCHECKED}"
            ),
            Oversight::Lifted => format!("adapters.unrefereed names it, so {UNCHECKED}"),
            Oversight::Impossible => format!("no built-in reads its protocol, so {UNCHECKED}"),
        };
        say(format_args!("On {}, {words}.", routes.join(" ")));
    }
}
