//! Runs the conformance kit on fixture files, and prints what it finds.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Serialize;

use super::say;
use crate::adapters::Adapter;
use crate::conformance::Fixture;
use crate::conformance::kit::{self, CheckResult};

#[derive(Serialize)]
struct FixtureReport {
    /// None for the checks that need no fixture.
    fixture: Option<PathBuf>,
    outcomes: Vec<CheckResult>,
}

pub fn find_fixtures(places: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    const HINT: &str = "`pleat serve --record DIR` saves some, and --fixtures says where they are";
    let mut found = Vec::new();
    for place in places {
        if place.is_file() {
            found.push(place.clone());
            continue;
        }
        let no_fixtures = || format!("there are no fixtures in {}; {HINT}", place.display());
        let entries = fs::read_dir(place).with_context(no_fixtures)?;
        let mut paths = entries
            .map(|entry| Ok(entry?.path()))
            .collect::<anyhow::Result<Vec<_>>>()?;
        paths.retain(|path| {
            path.extension()
                .is_some_and(|extension| extension == "json")
        });
        ensure!(!paths.is_empty(), no_fixtures());
        paths.sort();
        found.extend(paths);
    }
    Ok(found)
}

pub async fn run(
    adapter: &Adapter,
    paths: &[PathBuf],
    accept: bool,
    json: bool,
) -> anyhow::Result<()> {
    let mut runs = vec![FixtureReport {
        fixture: None,
        outcomes: kit::check_alone(adapter).await,
    }];
    for path in paths {
        let mut fixture = Fixture::read(path)?;
        if accept {
            let failed = || format!("cannot accept {}", path.display());
            fixture.expect = Some(kit::reading(adapter, &fixture).await.with_context(failed)?);
            fs::write(path, fixture.to_json()?).with_context(failed)?;
        } else if fixture.expect.is_none() {
            eprintln!(
                "{} expects nothing yet; --accept writes what the adapter reads into it",
                path.display()
            );
        }
        runs.push(FixtureReport {
            fixture: Some(path.clone()),
            outcomes: kit::check(adapter, &fixture).await,
        });
    }

    let outcomes = || runs.iter().flat_map(|run| &run.outcomes);
    let (total, failed) = (
        outcomes().count(),
        outcomes().filter(|it| it.failure.is_some()).count(),
    );
    if json {
        say(serde_json::to_string_pretty(&runs)?);
    } else {
        runs.iter().for_each(print);
        say(format_args!(
            "\n{adapter} passed {} of {total} checks",
            total - failed
        ));
    }
    ensure!(failed == 0, "{failed} of {total} checks failed");
    Ok(())
}

fn print(run: &FixtureReport) {
    say(run
        .fixture
        .as_deref()
        .unwrap_or(Path::new("the component"))
        .display());
    for CheckResult { check, failure } in &run.outcomes {
        match failure {
            None => say(format_args!("  ok    {check}")),
            Some(failure) => say(format_args!(
                "  FAIL  {check}: {}",
                failure.replace('\n', "\n        ")
            )),
        }
    }
}
