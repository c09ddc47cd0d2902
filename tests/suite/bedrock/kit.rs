//! The conformance kit and recordings, on binary streams.

use std::path::Path;

use pleat_sim::{At, Cloud, Options, Reply};

use super::converse::unable_to;
use super::{forms, name, rig};
use crate::harness::{Launch, Pleat, Rig, eventually, in_repository};

/// Returns the report of a run that passed.
fn kit(launch: &Launch, component: &Path, fixtures: &Path, more: &[&str]) -> String {
    let mut command = launch.command();
    command.args(["adapter", "test"]).arg(component).args(more);
    let output = command.arg("--fixtures").arg(fixtures).output().unwrap();
    let report = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{report}");
    report
}

fn built(cloud: Cloud) -> std::path::PathBuf {
    in_repository(&format!("adapters/built/{}.wasm", name(cloud)))
}

#[test]
fn the_fixtures_pass_the_kit() {
    for cloud in Cloud::BEDROCK {
        let fixtures = in_repository(&format!("adapters/bedrock/fixtures/{}", name(cloud)));
        let report = kit(&Pleat::launch(), &built(cloud), &fixtures, &[]);
        for check in ["reading", "chunk boundaries", "several rounds", "failures"] {
            assert!(report.contains(&format!("ok    {check}")), "{report}");
        }
    }
}

#[test]
fn the_kit_asks_only_for_what_a_protocol_can_do() {
    let launch = Pleat::launch();
    let fixture = in_repository("adapters/bedrock/fixtures/bedrock-converse/streamed.json");
    let file = launch.home().join("unable.wasm");
    unable_to("inject-tools").write(&file);
    assert!(kit(&launch, &file, &fixture, &[]).contains("ok    several rounds"));

    // This one no longer says that it cannot forbid tools.
    unable_to("stream-error").write(&file);
    let mut command = launch.command();
    command.args(["adapter", "test"]).arg(file);
    let report = command.arg("--fixtures").arg(fixture).output().unwrap();
    let report = String::from_utf8(report.stdout).unwrap();
    let failed = Vec::from_iter(report.lines().filter(|line| line.contains("FAIL")));
    assert!(
        matches!(failed[..], [line] if line.contains("`forbid-tools` changed nothing")),
        "{report}"
    );
}

#[tokio::test]
async fn recordings_are_exact_and_pass_the_kit() {
    let launch = Pleat::launch().args(["--record", "recorded"]);
    let pleat = launch.start().await;
    for form in forms() {
        let mut rig = rig(&pleat, form, Options::new());
        rig.client.send().await.unwrap();
        rig.client.results(["error: é is not defined"]);
        rig.play([Rig::next_step()]).await;
        rig.provider.set_model(|_| {
            Reply::say("So far so good, and more.").error_event(At::FirstText, "Too busy.")
        });
        rig.client.send().await.unwrap_err();
    }
    for cloud in Cloud::BEDROCK {
        let folder = pleat.launch.home().join("recorded").join(name(cloud));
        let is_fixture = |file: &std::fs::DirEntry| file.path().extension().is_some();
        let count = || Some(folder.read_dir().ok()?.flatten().filter(is_fixture).count());
        eventually("recordings", async || count().filter(|&it| it == 6)).await;
        kit(&pleat.launch, &built(cloud), &folder, &["--accept"]);
        let files = folder.read_dir().unwrap().flatten();
        let all: String = files
            .map(|it| std::fs::read_to_string(it.path()).unwrap())
            .collect();
        assert_eq!(all.matches(r#""relayed_unchanged": true"#).count(), 5);
        assert!(all.contains("body_base64") && all.contains("x-amzn-errortype"));
    }
}
