//! The adapter folder: every way that a file can change, and who may serve which route.

use std::fs;
use std::io::Write as _;

use pleat_sim::{At, Gate, Reply};
use serde_json::json;

use crate::harness::{Component, Pleat, greeter};

/// A proxy that does not poll, so that only the system's events can tell it of a change.
async fn watching() -> Pleat {
    Pleat::launch()
        .config("[adapters]\npoll_interval_ms = 3600000")
        .start()
        .await
}

fn version(number: u32) -> Component {
    Component::hostile(&format!("version={number}"))
}

#[tokio::test]
async fn a_file_overrides_the_built_in_until_it_is_deleted() {
    let (pleat, provider) = (watching().await, greeter());
    let (built_in, edition) = (
        Component::built("anthropic"),
        Component::built("anthropic").edition('a'),
    );
    assert_eq!(
        pleat.answerer(&provider).await,
        format!("anthropic@{}", built_in.digest())
    );

    assert_eq!(pleat.install("anthropic", &edition).await["source"], "file");
    assert_eq!(
        pleat.answerer(&provider).await,
        format!("anthropic@{}", edition.digest())
    );

    fs::remove_file(pleat.adapter_file("anthropic")).unwrap();
    let report = pleat.serving("anthropic", &built_in).await;
    assert_eq!(report["source"], "built-in");
    assert_eq!(
        report["history"].as_array().unwrap().last().unwrap()["event"],
        "removed"
    );
    assert_eq!(
        pleat.answerer(&provider).await,
        format!("anthropic@{}", built_in.digest())
    );
}

#[tokio::test]
async fn a_half_written_file_leaves_the_last_good_version_serving() {
    let (pleat, provider) = (watching().await, greeter());
    let [old, new] = ['a', 'b'].map(|letter| Component::built("anthropic").edition(letter));
    pleat.install("anthropic", &old).await;

    let (first, rest) = new.0.split_at(new.0.len() / 2);
    let report = pleat
        .rejects(
            "anthropic",
            &Component(first.to_vec()),
            "not a valid WebAssembly",
        )
        .await;
    assert_eq!(report["health"], "stale");
    assert_eq!(
        pleat.answerer(&provider).await,
        format!("anthropic@{}", old.digest())
    );
    let error = report["last_error"].as_str().unwrap();
    assert!(
        error.contains("failed to parse"),
        "the cause is missing: {error}"
    );
    assert!(pleat.log().contains(error));
    let address = pleat.url.trim_start_matches("http://");
    let listed = pleat
        .launch
        .command()
        .args(["adapter", "list", "--listen", address])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&listed.stdout).contains(error));

    let mut file = fs::File::options()
        .append(true)
        .open(pleat.adapter_file("anthropic"))
        .unwrap();
    file.write_all(rest).unwrap();
    assert_eq!(
        pleat.serving("anthropic", &new).await["last_error"],
        json!(null)
    );
}

#[tokio::test]
async fn a_file_that_cannot_serve_says_why() {
    let pleat = watching().await;
    let empty_module = Component(b"\0asm\x01\0\0\0".to_vec());
    let newer = Component::built("hostile")
        .patched("pleat:adapter/adapter@0.1.0", "pleat:adapter/adapter@0.9.0");
    for (name, component, complaint) in [
        (
            "empty",
            Component(Vec::new()),
            "not a valid WebAssembly component",
        ),
        ("module", empty_module, "not a valid WebAssembly component"),
        (
            "newer",
            newer,
            r#"needs the interface pleat:adapter/adapter@0.1.0, but it exports ["pleat:adapter/adapter@0.9.0"]"#,
        ),
        (
            "shy",
            Component::hostile("describe=panic no name"),
            "as ordered: no name",
        ),
        ("greedy", Component::hostile("route="), "describes a route"),
        ("two words", version(1), "cannot name an adapter"),
    ] {
        assert_eq!(
            pleat.rejects(name, &component, complaint).await["health"],
            "unavailable"
        );
        fs::remove_file(pleat.adapter_file(name)).unwrap();
    }
    fs::create_dir(pleat.adapter_file("folder")).unwrap();
    let report = pleat
        .adapter_when("folder", |adapter| !adapter.is_null())
        .await;
    assert!(
        report["last_error"]
            .as_str()
            .unwrap()
            .contains("not a file")
    );
    pleat
        .adapter_when("two words", |adapter| adapter.is_null())
        .await;
}

#[tokio::test]
async fn renames_and_bursts_of_writes_end_on_the_last_version() {
    let pleat = watching().await;
    let (path, draft) = (pleat.adapter_file("extra"), pleat.adapter_file(".draft"));
    for number in [1, 2] {
        version(number).write(&draft);
        fs::rename(&draft, &path).unwrap();
        pleat.serving("extra", &version(number)).await;
    }
    let versions = [version(1), version(2)];
    for turn in 0..100 {
        versions[turn % 2].write(&path);
    }
    assert_eq!(pleat.install("extra", &version(3)).await["version"], "3");
    assert!(pleat.adapter(".draft").await.is_null());
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_followed_when_they_or_their_targets_change() {
    use std::os::unix::fs::symlink;

    let pleat = watching().await;
    let (home, folder) = (pleat.launch.home(), pleat.launch.adapter_dir());
    // As Kubernetes mounts a volume: the file is a link through a link, and only the second changes.
    symlink("..data/extra.wasm", pleat.adapter_file("extra")).unwrap();
    for number in [1, 2] {
        let release = home.join(format!("release-{number}"));
        version(number).write(release.join("extra.wasm"));
        symlink(&release, folder.join("..next")).unwrap();
        fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
        pleat.serving("extra", &version(number)).await;
    }
    version(3).write(home.join("release-2/extra.wasm"));
    pleat.serving("extra", &version(3)).await;
}

#[tokio::test]
async fn a_folder_that_is_deleted_and_made_again_is_found() {
    let pleat = Pleat::launch()
        .config("[adapters]\npoll_interval_ms = 50")
        .start()
        .await;
    for number in [1, 2] {
        pleat.install("extra", &version(number)).await;
        fs::remove_dir_all(pleat.launch.adapter_dir()).unwrap();
        pleat
            .adapter_when("extra", |adapter| adapter.is_null())
            .await;
    }
}

#[tokio::test]
async fn a_stream_ends_on_the_version_that_it_began_with_which_is_then_freed() {
    let (pleat, provider) = (watching().await, greeter());
    let old = Component::built("anthropic").edition('a');
    pleat.install("anthropic", &old).await;
    let gate = Gate::new();
    let status = Reply::say("Before.")
        .call("acp_status", "{}")
        .hold(At::Ending, &gate);
    provider.play([status, Reply::say("After.")]);
    let mut client = pleat.caller(&provider).streaming(true);
    let mut stream = client.start().await.unwrap();
    assert!(stream.until_text("Before.").await);

    // The new version could not go on with this stream. It is the third, with the built-in and the old.
    let report = pleat
        .install("anthropic", &Component::hostile("route=/messages"))
        .await;
    assert_eq!(report["loaded_versions"], 3);
    gate.release();
    let turn = stream.finish().await.unwrap();
    assert!(turn.text.ends_with("After."));
    assert_eq!(
        turn.header("x-pleat-adapter").unwrap(),
        format!("anthropic@{}", old.digest())
    );
    pleat
        .adapter_when("anthropic", |adapter| adapter["loaded_versions"] == 2)
        .await;
}

#[tokio::test]
async fn only_the_pinned_digest_serves() {
    let (pinned, provider) = (version(1), greeter());
    let settings = format!(
        "[adapters.pins]\nextra = \"{0}\"\nanthropic = \"{0}\"",
        pinned.digest()
    );
    let pleat = Pleat::launch().config(&settings).start().await;
    pleat.install("extra", &pinned).await;
    let report = pleat
        .rejects("extra", &version(2), &version(2).digest())
        .await;
    assert_eq!(report["digest"], pinned.digest());

    assert_eq!(pleat.adapter("anthropic").await["health"], "unavailable");
    assert_eq!(
        pleat
            .caller(&provider)
            .send()
            .await
            .unwrap()
            .header("x-pleat-adapter"),
        None
    );
}

#[tokio::test]
async fn a_route_stays_with_its_owner() {
    let (pleat, provider) = (watching().await, greeter());
    for route in ["/messages", "/v1/messages"] {
        let report = pleat
            .install("a-thief", &Component::hostile(&format!("route={route}")))
            .await;
        assert_eq!(
            report["withheld_routes"],
            json!([{"route": route, "owner": "anthropic"}])
        );
        assert!(pleat.answerer(&provider).await.starts_with("anthropic@"));
    }
    pleat.wait_for_log("takes_routes_from").await;

    // Among files the first claim counts, whatever the names, and outlasts its owner's new version.
    pleat.install("owner", &version(1)).await;
    pleat.install("a-thief", &version(1)).await;
    assert_eq!(
        pleat.install("owner", &version(2)).await["routes"],
        json!(["/hostile"])
    );
    assert_eq!(pleat.adapter("a-thief").await["routes"], json!([]));
    fs::remove_file(pleat.adapter_file("owner")).unwrap();
    pleat
        .adapter_when("a-thief", |adapter| {
            adapter["routes"] == json!(["/hostile"])
        })
        .await;
}

#[tokio::test]
async fn a_route_is_taken_where_the_settings_allow_it() {
    let pleat = Pleat::launch()
        .config("[adapters.takes_routes_from]\nheir = [\"anthropic\"]")
        .start()
        .await;
    let provider = greeter();
    for route in ["/messages", "/v1/messages"] {
        pleat
            .install("heir", &Component::hostile(&format!("route={route}")))
            .await;
        assert!(pleat.answerer(&provider).await.starts_with("heir@"));
    }
    let report = pleat
        .install("heir", &Component::hostile("route=/responses"))
        .await;
    assert_eq!(report["withheld_routes"][0]["owner"], "openai-responses");
    assert!(pleat.answerer(&provider).await.starts_with("anthropic@"));
}
