//! Several replicas on one PostgreSQL database. `.ci/postgres` provides it, and runs these.

mod moving;
mod waiting;

use std::net::SocketAddr;
use std::process::Stdio;

use futures_util::future::join_all;
use pleat_sim::{At, Failure, Gate, Protocol, Reply};
use serde_json::json;
use tokio::sync::watch;

use crate::harness::{Launch, Pleat, Rig, database, eventually, obedient, raw};

fn launch() -> (Launch, String) {
    let launch = Pleat::launch().args(["--context-window", "30000"]);
    let url = launch
        .database()
        .expect("PLEAT_TEST_POSTGRES names a server")
        .to_owned();
    (launch, url)
}

/// nginx, round-robin over `replicas` with the settings of docs/deployment.md. Killed when dropped.
async fn balance(replicas: &[Pleat]) -> (tokio::process::Child, String) {
    let home = replicas[0].launch.home();
    let address = crate::harness::unused_address();
    let servers: String = replicas
        .iter()
        .map(|pleat| format!("server {};", pleat.socket_address()))
        .collect();
    let settings = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{
             access_log off;
             upstream pleat {{ {servers} keepalive 32; keepalive_timeout 60s; }}
             server {{
                 listen {address};
                 client_max_body_size 0;
                 location / {{
                     proxy_pass http://pleat;
                     proxy_http_version 1.1;
                     proxy_set_header Host $http_host;
                     proxy_set_header Connection '';
                     proxy_buffering off;
                     proxy_read_timeout 1h;
                 }}
             }}
         }}"
    );
    std::fs::write(home.join("nginx.conf"), settings).unwrap();
    let mut nginx = tokio::process::Command::new("nginx");
    nginx
        .arg("-p")
        .arg(home)
        .args(["-c", "nginx.conf", "-e", "nginx.log"]);
    let nginx = nginx
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    eventually("nginx", async || {
        tokio::net::TcpStream::connect(address).await.ok()
    })
    .await;
    (nginx, format!("http://{address}"))
}

/// What `pleat` would send upstream for the client's next request. A rate limit stops it, and is not retried.
async fn next_request(rig: &Rig, pleat: &Pleat) -> bytes::Bytes {
    let mut client = rig.client.clone();
    client.base_url = pleat.to(&rig.provider.url());
    rig.provider.play([Reply::error(429)]);
    assert_eq!(client.send().await.unwrap_err().status(), Some(429));
    rig.provider.last_prompt().body.clone()
}

#[tokio::test]
#[ignore = "needs PostgreSQL and nginx"]
async fn conversations_go_on_byte_for_byte_when_a_replica_is_killed() {
    let (launch, url) = launch();
    // All start at once, on a database that has no schema yet.
    let mut replicas = join_all([(); 3].map(|()| launch.clone().start())).await;
    let witness = replicas.pop().unwrap();
    let (_nginx, front) = balance(&replicas).await;
    let mut rigs = Protocol::ALL.map(|protocol| Rig::new(&witness, (protocol, true)));
    for rig in &mut rigs {
        rig.client.base_url = format!("{front}/{}", rig.provider.url());
    }
    // The witness has served none of the turns, so it knows only what the database holds.
    let work = async |rig: &mut Rig| {
        let mut folds = 0;
        for _ in 0..45 {
            let expected = next_request(rig, &witness).await;
            let first = rig.provider.requests();
            rig.provider.set_model(obedient);
            folds += rig.step().await.markers().len();
            assert!(
                rig.provider.prompts()[first].body == expected,
                "request {first}"
            );
        }
        assert!(folds > 0);
        folds
    };
    let before = join_all(rigs.iter_mut().map(work)).await;
    assert!(
        replicas
            .iter()
            .all(|pleat| pleat.log().matches(" 200 ").count() > 45)
    );

    let gate = Gate::new();
    let mut streams = Vec::new();
    for rig in &mut rigs {
        rig.provider
            .play([Rig::next_step().hold(At::Ending, &gate)]);
        streams.push(rig.client.start().await.unwrap());
    }
    replicas[0].kill();
    gate.release();
    let ends = join_all(streams.into_iter().map(pleat_sim::Incoming::finish)).await;
    assert_eq!(
        ends.iter()
            .filter(|end| matches!(end, Err(Failure::Cut { .. })))
            .count(),
        2
    );
    for (rig, _) in rigs.iter_mut().zip(&ends).filter(|(_, end)| end.is_ok()) {
        rig.client.results(["Done."]);
    }

    let after = join_all(rigs.iter_mut().map(work)).await;
    for (index, rig) in rigs.iter().enumerate() {
        rig.provider.assert_no_rejections();
        assert_eq!(rig.provider.breaks().len(), before[index] + after[index]);
    }
    assert_eq!(
        database::sql(&url, "SELECT count(*) FROM conversations"),
        "4\n"
    );
}

/// The database's address, as it stands in `url` and as it is.
fn server_of(url: &str) -> (&str, SocketAddr) {
    let host = url.rsplit('@').next().unwrap().split('/').next().unwrap();
    (host, host.parse().unwrap())
}

/// A way to the database that the test can cut. Returns the URL that leads through it.
async fn switched(url: &str, is_up: watch::Receiver<bool>) -> String {
    let (host, server) = server_of(url);
    let switch = raw::serve(move |stream| {
        let mut is_up = is_up.clone();
        stream.set_nodelay(true).unwrap();
        async move {
            tokio::select! {
                biased;
                () = async { drop(is_up.wait_for(|is_up| !is_up).await) } => {}
                () = raw::pipe(stream, server, b"") => {}
            }
        }
    });
    url.replace(host, &switch.await.to_string())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn while_the_database_is_away_requests_fail_and_nothing_is_lost() {
    let (launch, url) = launch();
    let (switch, is_up) = watch::channel(true);
    let pleat = launch
        .env("PLEAT_STORE", switched(&url, is_up).await)
        .start()
        .await;
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true));
    rig.work(20).await;
    rig.fold("m00002", "m00008", "The first checks passed.")
        .await;
    let expected = next_request(&rig, &pleat).await;

    let until_health_is = async |status: u16| {
        let is_so = async || pleat.get("/_pleat/health/store").await.status() == status;
        eventually("the store's health", async || is_so().await.then_some(())).await;
        assert_eq!(pleat.get("/_pleat/health").await.status(), 200);
    };
    until_health_is(200).await;
    let gate = Gate::new();
    rig.provider
        .play([Rig::next_step().hold(At::Ending, &gate)]);
    let stream = rig.client.start().await.unwrap();
    switch.send(false).unwrap();
    gate.release();
    assert!(matches!(
        stream.finish().await,
        Err(Failure::ErrorEvent { .. })
    ));
    let requests = rig.provider.requests();
    let mut new = Rig::new(&pleat, (Protocol::Chat, false));
    for client in [&mut rig.client, &mut new.client] {
        assert_eq!(client.send().await.unwrap_err().status(), Some(503));
    }
    assert_eq!(
        (rig.provider.requests(), new.provider.requests()),
        (requests, 0)
    );

    until_health_is(503).await;
    switch.send(true).unwrap();
    until_health_is(200).await;
    assert!(next_request(&rig, &pleat).await == expected);
    rig.work(1).await;
    new.work(1).await;

    // As a restart does, this ends the pooled connections while they are idle.
    let others =
        "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pleat'";
    let ended = database::sql(
        &url,
        &format!("SELECT bool_and(pg_terminate_backend(pid, 60000)) {others}"),
    );
    assert_eq!(ended, "t\n");
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    rig.work(1).await;
    assert!(rig.provider.last_prompt().recaps()[0].contains("The first checks passed."));
    rig.provider.assert_no_rejections();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_replica_follows_what_another_has_replaced() {
    let (launch, _) = launch();
    let (one, other) = tokio::join!(launch.clone().start(), launch.start());
    let mut rig = Rig::new(&one, (Protocol::Chat, true));
    rig.client.model = "odd\0name".into();
    rig.work(3).await;
    // Two replies that the client cannot tell apart, with different hidden rounds. The newest wins.
    let asked = rig.client.history.clone();
    for (pleat, query) in [(&one, "older"), (&other, "newer")] {
        rig.reconnect(pleat);
        rig.client.history = asked.clone();
        rig.play([
            Reply::new().call("search_context", json!({"query": query})),
            Reply::say("Done."),
        ])
        .await;
    }
    rig.client.user("Go on.");
    let request = next_request(&rig, &one).await;
    assert!(request == next_request(&rig, &other).await);
    assert!(
        rig.provider.last_prompt().calls_named("search_context")[0]
            .arguments
            .contains("newer")
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL with TLS"]
async fn sslmode_asks_for_a_verified_connection() {
    let (launch, url) = launch();
    let root = std::env::var("PLEAT_TEST_POSTGRES_ROOT").expect("the server's root certificate");
    let with = |options: &str| {
        launch
            .clone()
            .env("PLEAT_STORE", format!("{url}?{options}"))
    };
    assert!(
        with("sslmode=require")
            .refusal()
            .await
            .contains("certificate")
    );

    let pleat = with(&format!("sslmode=verify-full&sslrootcert={root}"))
        .start()
        .await;
    Rig::new(&pleat, (Protocol::Chat, true)).work(1).await;
    let sql = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
               WHERE datname = current_database() AND application_name = 'pleat'";
    assert_eq!(database::sql(&url, sql), "t\n");

    database::sql(&url, "UPDATE journal_format SET version = 99");
    assert!(launch.refusal().await.contains("format version 99"));
}
