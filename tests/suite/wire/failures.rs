//! A failure looks like a failure, wherever in a reply it comes.

use pleat_sim::{At, Failure, Gate, Protocol, Reply};
use serde_json::json;

use super::status;
use crate::harness::{Pleat, Rig};

#[track_caller]
fn assert_is_protocol_error(failure: &Failure, is_streamed: bool) {
    match failure {
        Failure::ErrorEvent { .. } if is_streamed => {}
        Failure::Http { body, .. } if !is_streamed => assert!(body.contains("\"error\""), "{body}"),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn an_error_that_no_other_form_would_mend_passes_unchanged_and_is_not_retried() {
    const BODY: &str =
        "{ \"error\": {\"message\": \"slow down\", \"n\": 12345678901234567890123} }\n";
    let pleat = Pleat::start().await;
    for mut rig in Rig::each_form(&pleat) {
        for (count, sent) in (1..).zip([307, 401, 402, 403, 429, 500, 529]) {
            let reply = Reply::http(sent, BODY)
                .header("retry-after", "7")
                .header("x-should-retry", "true");
            rig.provider.play([reply]);
            let Err(Failure::Http {
                status,
                headers,
                body,
            }) = rig.client.send().await
            else {
                panic!("no {sent}");
            };
            assert_eq!(
                (status, &*body, rig.provider.requests()),
                (sent, BODY, count)
            );
            assert!(headers["retry-after"] == "7" && headers["x-should-retry"] == "true");
        }
    }
}

#[tokio::test]
async fn a_later_round_that_fails_before_its_content_is_tried_again() {
    let pleat = Pleat::start().await;
    let lost = || Reply::say("Lost.");
    let setbacks = [
        Reply::error(429).header("retry-after", "0"),
        Reply::error(500),
        Reply::http(400, json!({"error": {"code": 3007, "message": "captcha"}})),
        lost().drop_connection(At::Headers),
        lost().cut(At::Byte(30)),
        lost().error_event(At::Event(0), "Overloaded"),
    ];
    let cases = setbacks
        .iter()
        .flat_map(|setback| Rig::each_form(&pleat).map(move |rig| (setback, rig)));
    let run = async |(setback, mut rig): (&Reply, Rig)| {
        let turn = rig
            .play([status(), setback.clone(), Rig::next_step()])
            .await;
        assert_eq!((&*turn.prose(), turn.markers().len()), ("Checking.", 1));
        rig.work(1).await;
        rig.provider.assert_no_rejections();
        assert_eq!(rig.provider.breaks(), []);
    };
    futures_util::future::join_all(cases.map(run)).await;
}

#[tokio::test]
async fn a_later_round_that_keeps_failing_ends_in_the_protocols_error() {
    let pleat = Pleat::start().await;
    for (status_code, requests) in [(429, 4), (500, 4), (403, 2)] {
        for mut rig in Rig::each_form(&pleat) {
            let errors =
                std::iter::repeat_n(Reply::error(status_code).header("retry-after", "0"), 9);
            rig.provider.play([status()].into_iter().chain(errors));
            let failure = rig.client.send().await.unwrap_err();
            assert_is_protocol_error(&failure, rig.client.stream);
            assert!(
                failure.to_string().contains("failed as scripted"),
                "{failure}"
            );
            assert!(failure.partial().is_none_or(|turn| turn.prose().is_empty()));
            assert_eq!(rig.provider.requests(), requests);
        }
    }
}

#[tokio::test]
async fn an_upstream_that_dies_in_mid_text_gives_the_protocols_error() {
    let pleat = Pleat::start().await;
    let text = || Reply::say("These words begin to arrive, and then no more of them.");
    let deaths = [
        text().cut(At::FirstText),
        text().cut(At::Ending),
        text().drop_connection(At::FirstText),
        text().error_event(At::FirstText, "Overloaded"),
    ];
    let cases = deaths.iter().flat_map(|death| [(death, 0), (death, 1)]);
    let cases = cases.flat_map(|case| Rig::each_form(&pleat).map(move |rig| (case, rig)));
    let run = async |((death, hidden_rounds), mut rig): ((&Reply, usize), Rig)| {
        let replies = std::iter::repeat_n(status(), hidden_rounds);
        rig.provider
            .play(replies.chain(std::iter::repeat_n(death.clone(), 3)));
        let failure = rig.client.send().await.unwrap_err();
        assert_is_protocol_error(&failure, rig.client.stream);
        if rig.client.stream {
            assert_eq!(
                rig.provider.requests(),
                hidden_rounds + 1,
                "text was repeated"
            );
        }
        rig.work(1).await;
        assert!(rig.provider.last_prompt().calls().is_empty());
    };
    futures_util::future::join_all(cases.map(run)).await;
}

#[tokio::test]
async fn a_success_that_is_not_the_protocol_is_a_logged_error() {
    let pleat = Pleat::start().await;
    for body in ["", "<html>Sign in to the network</html>", "{}", "[]"] {
        for mut rig in Rig::each_form(&pleat) {
            rig.provider.play([Reply::http(200, body)]);
            let failure = rig.client.send().await.expect_err(body);
            assert_is_protocol_error(&failure, rig.client.stream);
        }
    }
    pleat.wait_for_log("ended before it was complete").await;
}

#[tokio::test]
async fn a_body_that_the_adapter_cannot_parse_is_forwarded_as_it_came_and_logged() {
    let pleat = Pleat::start().await;
    let bodies: [&[u8]; 4] = [
        b"",
        b"{\"messages\": [secret-words",
        b"\xff\xfe",
        b"{\"messages\":7,\"input\":7}",
    ];
    for protocol in Protocol::ALL {
        let rig = Rig::new(&pleat, (protocol, true));
        for body in bodies {
            let failure = rig.client.post(&rig.client.path(), body).await.unwrap_err();
            assert_eq!(failure.status(), Some(400));
            assert_eq!(rig.provider.last_prompt().body, body);
        }
    }
    assert_eq!(
        pleat.log().matches("the adapter cannot parse it").count(),
        16
    );
    assert!(!pleat.log().contains("secret-words"));
}

#[tokio::test]
async fn a_hidden_round_that_cannot_be_journalled_is_an_error_and_shows_no_marker() {
    let pleat = Pleat::launch().on_sqlite().start().await;
    let journal =
        rusqlite::Connection::open(pleat.launch.data_dir().join("journal.sqlite")).unwrap();
    let refuse =
        "CREATE TRIGGER full BEFORE INSERT ON nodes BEGIN SELECT RAISE(ABORT, 'no room'); END";
    for mut rig in Rig::each_form(&pleat) {
        let gate = Gate::new();
        rig.provider.play([status().hold(At::Ending, &gate)]);
        let (outcome, ()) = tokio::join!(rig.client.send(), async {
            gate.reached(1).await;
            journal.execute_batch(refuse).unwrap();
            gate.release();
        });
        let failure = outcome.unwrap_err();
        assert_is_protocol_error(&failure, rig.client.stream);
        assert!(
            failure
                .partial()
                .is_none_or(|turn| turn.markers().is_empty())
        );

        journal.execute_batch("DROP TRIGGER full").unwrap();
        assert_eq!(
            rig.play([status(), Rig::next_step()]).await.markers().len(),
            1
        );
    }
}

async fn through_hostile_adapter(order: &str) -> Failure {
    let launch = Pleat::launch().config("[adapters]\nunrefereed = [\"hostile\"]");
    std::fs::create_dir_all(launch.adapter_dir()).unwrap();
    let component = include_bytes!("../../../adapters/built/hostile.wasm");
    std::fs::write(launch.adapter_dir().join("hostile.wasm"), component).unwrap();
    let pleat = launch.start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true))
        .client(|client| client.model(order).header("x-pleat-adapter", "hostile"));
    rig.client.send().await.unwrap_err()
}

#[tokio::test]
async fn an_adapter_that_traps_in_mid_stream_gives_an_error_event_that_names_it() {
    let failure = through_hostile_adapter("stream panic").await;
    assert_is_protocol_error(&failure, true);
    assert!(failure.to_string().contains("hostile"), "{failure}");
}

#[tokio::test]
async fn an_adapter_that_cannot_even_write_an_error_breaks_the_connection() {
    let failure = through_hostile_adapter("mute panic").await;
    assert!(
        matches!(
            failure,
            Failure::Cut { dropped: true, .. } | Failure::Connection(_)
        ),
        "{failure:?}"
    );
}
