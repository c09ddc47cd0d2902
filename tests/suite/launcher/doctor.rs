//! `pleat doctor`

use pleat_sim::{Provider, Reply};
use serde_json::Value;

use super::Machine;

/// The exit code, and each check that is not ok.
async fn diagnose(machine: &Machine) -> (i32, Vec<String>) {
    let output = machine
        .command(&["doctor", "--json"])
        .output()
        .await
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["ok"], output.status.success());
    let checks = report["checks"].as_array().unwrap().iter();
    let remarks = checks.filter(|check| check["status"] != "ok").map(|check| {
        let [name, status] = ["check", "status"].map(|key| check[key].as_str().unwrap());
        format!("{name} {status}")
    });
    (output.status.code().unwrap(), remarks.collect())
}

#[tokio::test]
async fn doctor_names_each_problem() {
    let machine = Machine::new();
    let pleat = machine.0.clone().start().await;
    std::fs::remove_file(machine.0.home().join("bin/pi")).unwrap();
    assert_eq!(
        diagnose(&machine.env("PLEAT_LISTEN", &pleat.url)).await,
        (0, vec!["pi absent".into()])
    );

    let (machine, stranger) = (
        Machine(Machine::new().0.on_sqlite()),
        Provider::start(|_| Reply::error(500)),
    );
    machine.write("data/journal.sqlite", &"not a database ".repeat(100));
    machine.write("data/adapters/mine.wasm", "not a component");
    machine.write("bin/codex", "#!/bin/sh\nexit 1");
    let (code, remarks) = diagnose(&machine.env("PLEAT_LISTEN", &stranger.url())).await;
    assert_eq!(
        remarks,
        [
            "port problem",
            "store problem",
            "adapters problem",
            "codex problem"
        ]
    );
    assert_eq!(code, 1);
}
