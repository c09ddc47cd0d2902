//! `pleat conversations move`: from SQLite to PostgreSQL.

use pleat_sim::{Generator, Options, Size};

use super::*;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_journal_moves_whole_or_not_at_all() {
    let on_server = Pleat::launch().config("[context]\nwindow = 5000000\nrecent_tokens = 1");
    let url = on_server.database().unwrap();
    let in_file = on_server.clone().on_sqlite();
    let run = |launch: &Launch, arguments: &[&str]| {
        let output = launch
            .command()
            .arg("conversations")
            .args(arguments)
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if output.status.success() {
            Ok(said)
        } else {
            Err(said)
        }
    };
    let mut pleat = in_file.clone().start().await;
    let mut rigs =
        Protocol::ALL.map(|it| Rig::with(&pleat, (it, true), Options::new().window(5_000_000)));
    rigs[0].client.user(&Generator::new(1).source(600_000));
    rigs[1].client.model = "odd\0name\u{1}".into();
    let mut expected = Vec::new();
    for (number, rig) in rigs.iter_mut().enumerate() {
        rig.work(8).await;
        rig.fold("m00003", "m00006", "The first checks passed.")
            .await;
        let fork = rig.client.clone();
        rig.work(1).await;
        rig.client = fork;
        Generator::new(2).grow(&mut rig.client, Size::Steps([20, 1200][number / 3]));
        rig.work(1).await;
        expected.push(next_request(rig, &pleat).await);
    }
    pleat.json("/_pleat/api/conversations").await;
    pleat.kill();

    let listed = run(&in_file, &["list", "--json"]).unwrap();
    let moved = run(&in_file, &["move", "--to", url]).unwrap();
    assert!(
        moved.contains("Moved 8 conversations") && !moved.contains('@'),
        "{moved}"
    );
    let rows = |listing: &str| {
        serde_json::from_str::<serde_json::Value>(listing).unwrap()["conversations"].take()
    };
    for launch in [&on_server, &in_file] {
        assert_eq!(
            rows(&run(launch, &["list", "--json"]).unwrap()),
            rows(&listed)
        );
    }
    for conversation in rows(&listed).as_array().unwrap() {
        let export = ["export", conversation["id"].as_str().unwrap(), "--full"];
        assert!(run(&on_server, &export).unwrap() == run(&in_file, &export).unwrap());
    }
    let replica = on_server.clone().start().await;
    for (rig, expected) in rigs.iter_mut().zip(expected) {
        assert!(next_request(rig, &replica).await == expected);
        rig.reconnect(&replica);
        let search = Reply::new().call("search_context", json!({"query": "output-2-begins"}));
        rig.play([search, Rig::next_step()]).await;
        let prompt = rig.provider.last_prompt();
        assert!(
            prompt
                .last_result("search_context")
                .unwrap()
                .text
                .contains("(in b1)")
        );
    }

    pleat.restart().await;
    Rig::new(&pleat, (Protocol::Chat, true)).work(1).await;
    pleat.json("/_pleat/api/conversations").await;
    let again = run(&in_file, &["move", "--to", url]).unwrap_err();
    assert!(
        again.contains("nothing was moved") && again.contains("already holds"),
        "{again}"
    );
    assert_eq!(
        database::sql(url, "SELECT count(*) FROM conversations"),
        "8\n"
    );
    run(&on_server, &["delete", "--all"]).unwrap();
    assert_eq!(database::sql(url, "SELECT count(*) FROM parts"), "0\n");
}
