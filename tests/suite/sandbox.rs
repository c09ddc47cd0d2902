//! Each limit of the sandbox from both sides, with a guest that really does what it is told.

use std::io::ErrorKind;
use std::net::TcpListener;

use hyper::Request;
use pleat_sim::{At, Client, Failure, Gate, Provider, Reply};
use serde_json::json;

use crate::harness::{Component, Pleat, greeter};

struct Cage {
    pleat: Pleat,
    provider: Provider,
}

impl Cage {
    async fn new(settings: &str) -> Self {
        // With one worker, a guest that never yielded would stop everything.
        let launch = Pleat::launch()
            .config(&format!(
                "[adapters]\nunrefereed = [\"hostile\"]\n{settings}"
            ))
            .env("TOKIO_WORKER_THREADS", "1");
        Component::built("hostile").write(launch.adapter_dir().join("hostile.wasm"));
        Self {
            pleat: launch.start().await,
            provider: greeter(),
        }
    }

    fn ordering(&self, order: &str) -> Client {
        self.pleat
            .caller(&self.provider)
            .streaming(true)
            .model(order)
            .header("x-pleat-adapter", "hostile")
    }

    async fn allows(&self, order: &str) {
        assert_eq!(
            self.ordering(order).send().await.expect(order).text,
            "Hello there."
        );
    }

    /// The order costs its own request an error that says `needle`, and the next request nothing.
    async fn stops(&self, order: &str, needle: &str) -> String {
        let requests = self.provider.requests();
        let failure = self.ordering(order).send().await.expect_err(order);
        let error = failure.to_string();
        assert_eq!(failure.status(), Some(502), "{order}: {error}");
        assert!(
            error.contains("adapter hostile 1 (") && error.contains(needle),
            "{order}: {error}"
        );
        assert_eq!(
            self.provider.requests(),
            requests,
            "{order} reached the upstream"
        );
        self.allows("parse nothing").await;
        error
    }
}

#[tokio::test]
async fn time_is_limited_whether_it_is_spent_computing_or_asleep() {
    let cage = Cage::new("call_timeout_ms = 1500").await;
    cage.allows("parse loop 20000000").await;
    cage.allows("parse sleep 20").await;
    cage.stops("parse loop", "call_timeout_ms = 1500").await;
    cage.stops("parse sleep 3600000", "call_timeout_ms = 1500")
        .await;
    let stuck = Component::hostile("describe=loop");
    assert_eq!(
        cage.pleat.rejects("stuck", &stuck, "call_timeout_ms").await["health"],
        "unavailable"
    );
}

#[tokio::test]
async fn memory_stack_log_and_output_are_limited() {
    let cage = Cage::new("memory_mb = 32\nstack_kb = 256\nlog_kb = 16\noutput_mb = 1").await;
    for (within, beyond, limit) in [
        ("allocate 24", "allocate 33", "memory_mb = 32"),
        ("allocate 24", "allocate", "memory_mb = 32"),
        ("recurse 1000", "recurse", "stack_kb = 256"),
        ("log 15", "log 17", "log_kb = 16"),
        ("log 15", "log", "log_kb = 16"),
        ("return 1000", "return 1025", "output_mb = 1"),
    ] {
        cage.allows(&format!("parse {within}")).await;
        cage.stops(&format!("parse {beyond}"), limit).await;
    }
    let mut copier = cage.ordering("entries one-span-many-times");
    copier.history.clear();
    let refusal = copier.ask(&"long ".repeat(300)).await.unwrap_err();
    assert!(refusal.to_string().contains("output_mb = 1"), "{refusal}");
    assert!(
        cage.pleat.log().len() < 100_000,
        "the guest flooded the proxy's log"
    );
}

#[tokio::test]
async fn a_panic_is_reported_in_its_own_words() {
    let cage = Cage::new("").await;
    cage.stops("parse panic out of cheese", "as ordered: out of cheese")
        .await;
    cage.pleat.wait_for_log("as ordered: out of cheese").await;
    let report = cage.pleat.adapter("hostile").await;
    assert_eq!(report["faults"], 1);
    assert!(
        report["last_error"]
            .as_str()
            .unwrap()
            .contains("out of cheese")
    );
}

#[tokio::test]
async fn a_trap_in_the_middle_of_a_stream_ends_it_with_an_error_event() {
    let cage = Cage::new("").await;
    let gate = Gate::new();
    cage.provider
        .play([Reply::say("So far so good.").hold(At::Ending, &gate)]);
    let mut client = cage.ordering("stream panic too late");
    let mut incoming = client.start().await.unwrap();
    assert!(incoming.until_text("So far so good.").await);
    gate.release();
    let Err(Failure::ErrorEvent { error, .. }) = incoming.finish().await else {
        panic!("no error event")
    };
    assert!(
        error.to_string().contains("in parse-stream") && error.to_string().contains("too late"),
        "{error}"
    );
}

#[tokio::test]
async fn text_that_may_hold_a_tag_cannot_be_passed_unseen() {
    let cage = Cage::new("").await;
    let failure = cage.ordering("pass <acp m00001>").send().await.unwrap_err();
    let Failure::ErrorEvent { error, partial } = failure else {
        panic!("{failure}")
    };
    assert!(error.to_string().contains("had to see first"), "{error}");
    assert_eq!(partial.text, "");
}

#[tokio::test]
async fn spans_and_lists_that_do_not_fit_are_refused() {
    let cage = Cage::new("").await;
    for (order, complaint) in [
        ("parse span-past-end", "out of range"),
        ("parse span-twice", "out of order"),
        ("parse continues-in-history", "reaches into the history"),
        ("entries none", "0 lists of pieces for 1 entries"),
        ("entries span-past-end", "out of range"),
        ("entries span-backwards", "out of range"),
        ("layout span-in-history", "reaches into the history"),
        ("layout span-past-end", "out of range"),
        ("layout long-separator", "separator"),
    ] {
        cage.stops(order, complaint).await;
    }
}

#[tokio::test]
async fn there_are_no_files_sockets_or_environment() {
    let cage = Cage::new("").await;
    let secret = cage.pleat.launch.home().join("secret");
    std::fs::write(&secret, "the-crown-jewels").unwrap();
    for path in [secret.to_str().unwrap(), "secret"] {
        assert!(
            !cage
                .stops(&format!("parse read-file {path}"), "no file")
                .await
                .contains("jewels")
        );
    }

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    cage.stops(
        &format!("parse connect {}", listener.local_addr().unwrap()),
        "no socket",
    )
    .await;
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    cage.stops("parse environment", "found 0 variables").await;
}

#[tokio::test]
async fn a_guest_sees_what_it_asked_for_and_cannot_ask_for_a_credential() {
    let cage = Cage::new("").await;
    let body = json!({"model": "parse reveal", "messages": []}).to_string();
    let request = Request::post(format!(
        "/{}/hostile?key=hidden&note=in-query&other=hidden",
        cage.provider.url()
    ))
    .header("x-note", "in-header")
    .header("x-other", "hidden")
    .header("authorization", "Bearer hidden")
    .header("cookie", "id=hidden");
    let seen = cage
        .pleat
        .send(request.body(body).unwrap())
        .await
        .into_body();
    let seen = String::from_utf8_lossy(&seen);
    assert!(
        seen.contains("in-header") && seen.contains("in-query") && !seen.contains("hidden"),
        "{seen}"
    );

    for wish in [
        "header=authorization",
        "header=X-Api-Key",
        "header=x-goog-api-key",
        "header=cookie",
        "header=x-pleat-token",
        "query=key",
        "query=access_token",
    ] {
        let name = wish.split_once('=').unwrap().1;
        let complaint = format!("`{name}`, which can hold a credential");
        let report = cage
            .pleat
            .rejects("nosy", &Component::hostile(wish), &complaint)
            .await;
        assert_eq!(report["health"], "unavailable");
    }
}

#[tokio::test]
async fn other_requests_are_served_while_guests_loop() {
    let cage = Cage::new("call_timeout_ms = 3600000").await;
    let loopers = [(); 3].map(|()| {
        let mut client = cage.ordering("stream loop");
        tokio::spawn(async move { client.send().await })
    });
    cage.provider.wait_for_requests(loopers.len()).await;
    for _ in 0..5 {
        assert!(
            cage.pleat
                .answerer(&cage.provider)
                .await
                .starts_with("anthropic@")
        );
    }
    assert!(loopers.iter().all(|looper| !looper.is_finished()));
}

#[tokio::test]
async fn with_every_instance_in_use_a_request_is_told_to_retry() {
    let cage = Cage::new("max_instances = 8").await;
    let gate = Gate::new();
    let held = gate.clone();
    cage.provider
        .set_model(move |_| Reply::say("Slowly.").hold(At::Ending, &held));
    let mut clients: Vec<_> = (0..9)
        .map(|_| cage.pleat.caller(&cage.provider).streaming(true))
        .collect();
    let (mut streams, mut refusals) = (Vec::new(), Vec::new());
    for client in &mut clients {
        match client.start().await {
            Ok(stream) => streams.push(stream),
            Err(refusal) => refusals.push(refusal),
        }
    }
    assert!(streams.len() >= 4);
    assert_eq!(refusals[0].status(), Some(503));
    assert!(refusals[0].to_string().contains("max_instances = 8"));

    gate.release();
    for stream in streams {
        stream.finish().await.unwrap();
    }
    cage.pleat.answerer(&cage.provider).await;
    assert_eq!(cage.pleat.adapter("anthropic").await["faults"], 0);
}

#[test]
fn settings_that_make_no_sense_stop_the_proxy_from_starting() {
    for (settings, complaint) in [
        ("memory_mb = 0", "above 0"),
        ("memory = 64", "unknown key"),
        ("max_instances = 1", "at least 8"),
        ("pins = { anthropic = \"abc\" }", "64 hexadecimal digits"),
        ("shadows = { a = \"a\" }", "cannot shadow itself"),
    ] {
        let launch = Pleat::launch().config(&format!("[adapters]\n{settings}"));
        let output = launch
            .command()
            .args(["serve", "--listen", "127.0.0.1:0"])
            .output()
            .unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && error.contains(complaint),
            "{settings}: {error}"
        );
    }
}
