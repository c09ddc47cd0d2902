//! Exchanges with real providers, replayed through the proxy: as they were, with a hidden round, and with a fold.

use std::time::Duration;

use hyper::Request;
use pleat_sim::{
    Client, Generator, Prompt, Protocol, Provider, Recording, Reply, Stop, Tally, ToolChoice, Turn,
};
use serde_json::json;

use super::cases::{self, send_unrefused};
use super::insertions::{assert_only_insertions, assert_same};
use crate::harness::Pleat;

const ANSWER: &str = "That is all.";
const SUMMARY: &str = "Earlier work, in brief.";
/// Stands only in the steps that are there to be folded.
const FILLER: &str = "filler-to-fold";

async fn replay_all(
    pleat: &Pleat,
    replay: impl AsyncFn(&Pleat, &Recording) -> &'static str,
) -> Tally {
    let (recordings, mut tally) = (Recording::all(), Tally::default());
    let each = recordings
        .iter()
        .map(|recording| (recording.name(), replay(pleat, recording)));
    cases::run(&mut tally, each).await;
    tally
}

/// The recorded response as a network might bring it: with a pause at a seeded place, before its last event, and before its last byte.
fn recorded_reply(recording: &Recording) -> Reply {
    let body = &recording.response;
    let seeded = fastrand::Rng::with_seed(cases::seed() + body.len() as u64).usize(..=body.len());
    let last_event = body.trim_end().rfind("\n\n").map_or(0, |end| end + 2);
    let mut cuts = [
        0,
        seeded,
        last_event,
        body.len().saturating_sub(1),
        body.len(),
    ]
    .map(|cut| body.floor_char_boundary(cut));
    cuts.sort();
    let pieces = Vec::from_iter(cuts.windows(2).map(|ends| &body[ends[0]..ends[1]]));
    Reply::http_in_pieces(recording.status, &pieces)
        .spaced(Duration::from_millis(2))
        .header("content-type", &recording.content_type)
}

/// The recorded turn, or why there is none to build on.
fn recorded_turn(recording: &Recording) -> Result<Turn, &'static str> {
    match recording.turn() {
        _ if recording.status != 200 => Err("skipped: an error"),
        _ if recording.flaw().is_some() => Err("skipped: the recording was edited"),
        Ok(turn) => Ok(turn),
        Err(_) => Err("skipped: an error"),
    }
}

/// The client of the recording. It takes no oddity that the provider did not show.
fn client(pleat: &Pleat, provider: &Provider, recording: &Recording, recorded: &Turn) -> Client {
    let oddities = Vec::from_iter(recorded.oddities.iter().copied());
    recording
        .client(&pleat.to(&provider.url()))
        .tolerating(&oddities)
}

/// Adds what the client adds after a turn. False if the provider would refuse that even without pleat.
fn go_on(client: &mut Client, recording: &Recording) -> bool {
    if client.pending_calls().is_empty() {
        client.user("Go on.");
    } else {
        client.results_by(|_| "It worked.".into());
    }
    let passes = |client: &Client| {
        Prompt::check(
            &client.path(),
            client.body().to_string(),
            &recording.options(),
        )
        .is_ok()
    };
    // Reasoning that is neither stored nor encrypted cannot be sent back.
    passes(client) || passes(client.drop_thinking())
}

async fn as_it_was(pleat: &Pleat, recording: &Recording) -> &'static str {
    let reply = recorded_reply(recording);
    let provider = Provider::with(recording.options().forgiving(), move |_| reply.clone());
    let request = Request::post(format!("/{}{}", provider.url(), recording.path))
        .header("content-type", "application/json");
    let response = pleat
        .send(request.body(recording.request.clone()).unwrap())
        .await;

    let prompts = provider.prompts();
    assert_eq!(prompts[0].path, recording.path);
    assert_only_insertions(&prompts[0].body, &recording.request);
    assert_same(
        "the response",
        response.body(),
        recording.response.as_bytes(),
    );
    let content_type = response
        .headers()
        .get("content-type")
        .map_or("", |value| value.to_str().unwrap());
    assert_eq!(
        (response.status().as_u16(), content_type),
        (recording.status, &*recording.content_type)
    );
    if recording.status == 200 {
        assert_eq!((provider.rejections(), prompts.len()), (vec![], 1));
    } else if prompts.len() > 1 {
        assert_same(
            "the last try",
            &provider.last_prompt().body,
            recording.request.as_bytes(),
        );
        return "an error, after plainer tries";
    }
    match (recording.status, prompts[0].body == recording.request) {
        (200, true) => "relayed",
        (200, false) => "managed",
        _ => "an error, at once",
    }
}

#[tokio::test]
#[ignore = "needs PLEAT_EXCHANGES, a folder of recorded exchanges"]
async fn only_insertions_go_up_and_the_same_bytes_come_down() {
    let pleat = Pleat::start().await;
    replay_all(&pleat, as_it_was).await.finish(&["managed"]);
    assert!(!pleat.log().contains("cannot parse"));
}

/// The recording, with every call of `tool` made a call of `acp_status`.
fn with_call_renamed(recording: &Recording, tool: &str) -> Recording {
    let mut renamed = recording.clone();
    for key in [r#""name":"#, r#""name": "#] {
        renamed.response = renamed.response.replace(
            &format!(r#"{key}"{tool}""#),
            &format!(r#"{key}"acp_status""#),
        );
    }
    renamed
}

async fn with_hidden_round(pleat: &Pleat, recording: &Recording) -> &'static str {
    let recorded = match recorded_turn(recording) {
        Ok(turn) if turn.calls.is_empty() => return "skipped: no call",
        Ok(turn) if turn.calls[0].custom || turn.calls[0].namespace.is_some() => {
            return "skipped: a free-form or namespaced call, which cannot be pleat's";
        }
        Ok(turn) => turn,
        Err(reason) => return reason,
    };
    let (hidden, kept): (Vec<_>, Vec<_>) = recorded
        .calls
        .iter()
        .partition(|call| call.name == recorded.calls[0].name);
    let mut direct = recording.client("");
    direct.history.extend(recorded.native.clone());
    let is_whole = matches!(recorded.stop, Stop::ToolUse | Stop::End);
    if is_whole && !go_on(&mut direct, recording) {
        assert!(
            recording.has_stand_in_request(),
            "a real turn cannot be sent back"
        );
        return "skipped: it goes on from a request that was not recorded";
    }
    let renamed = with_call_renamed(recording, &hidden[0].name);
    assert_eq!(renamed.turn().unwrap().calls[0].name, "acp_status");

    let provider = Provider::with(
        recording.options(),
        pleat_sim::script([recorded_reply(&renamed), Reply::say(ANSWER)]),
    );
    let mut client = client(pleat, &provider, recording, &recorded);
    let turn = send_unrefused(&mut client, &provider).await;
    if !provider.prompts()[0].declares("acp_status") {
        return "skipped: a kind of request that is relayed";
    }
    let calls = |calls: &[&pleat_sim::Call]| {
        Vec::from_iter(calls.iter().map(|call| (call.name.clone(), call.json())))
    };
    assert_eq!(
        calls(&Vec::from_iter(&turn.calls)),
        calls(&kept),
        "the client's calls"
    );
    if !is_whole {
        assert_eq!(turn.stop, recorded.stop);
        return "cut short, so the call was dropped";
    }
    assert!(
        !kept.is_empty() || turn.text.ends_with(ANSWER),
        "the answer is {:?}",
        turn.text
    );

    let answered = |provider: &Provider| provider.last_prompt().results_named("acp_status").len();
    assert!(
        !kept.is_empty() || answered(&provider) == hidden.len(),
        "the second round lacks a result"
    );
    assert!(
        go_on(&mut client, recording),
        "the reply cannot be sent back"
    );
    provider.play([Reply::say(ANSWER)]);
    assert_eq!(send_unrefused(&mut client, &provider).await.text, ANSWER);
    assert_eq!(
        answered(&provider),
        hidden.len(),
        "results in the next turn"
    );
    if kept.is_empty() {
        "hidden"
    } else {
        "hidden, beside a call of the client's"
    }
}

#[tokio::test]
#[ignore = "needs PLEAT_EXCHANGES, a folder of recorded exchanges"]
async fn a_recorded_call_becomes_a_hidden_round() {
    let pleat = Pleat::start().await;
    replay_all(&pleat, with_hidden_round)
        .await
        .finish(&["hidden"]);
}

/// Puts four steps before the recorded ones, of which the second and third are worth folding.
fn insert_filler(client: &mut Client) {
    let is_instruction =
        |entry: &&serde_json::Value| entry["role"] == "system" || entry["role"] == "developer";
    let recorded = client
        .history
        .split_off(client.history.iter().take_while(is_instruction).count());
    let long = format!("{FILLER} {}", Generator::new(1).prose(2000));
    client
        .user("Look around.")
        .assistant(&long, &[])
        .user("And now?")
        .assistant("Ready.", &[]);
    if client.protocol == Protocol::Chat && client.model.starts_with("deepseek-") {
        for entry in client
            .history
            .iter_mut()
            .filter(|entry| entry["role"] == "assistant")
        {
            entry["reasoning_content"] = "Looking.".into();
        }
    }
    client.history.extend(recorded);
}

/// Folds all that the nudge lists, recorded steps included, or else the filler.
fn fold(prompt: &Prompt) -> Option<Reply> {
    let listed = prompt.fresh_nudge().map(|nudge| nudge.ranges);
    let has_tool = prompt.declares("compress");
    let ranges = listed.or(has_tool.then(|| vec![("m00002".into(), "m00004".into())]))?;
    let content = Vec::from_iter(
        ranges
            .iter()
            .map(|(start, end)| json!({"startId": start, "endId": end, "summary": SUMMARY})),
    );
    Some(match has_tool {
        true => Reply::new().call("compress", json!({"content": content})),
        false => Reply::say(format!("<acp_compress>{}</acp_compress>", json!(content))),
    })
}

/// The text without the markers, and without the blank lines that set them apart.
fn without_markers(turn: &Turn) -> String {
    let remove = |text: String, marker| {
        text.replace(&format!("\n\n{marker}\n\n"), "")
            .replace(&format!("{marker}\n\n"), "")
    };
    turn.markers().into_iter().fold(turn.text.clone(), remove)
}

async fn with_fold(pleat: &Pleat, recording: &Recording) -> &'static str {
    let recorded = match recorded_turn(recording) {
        Ok(turn) => turn,
        Err(reason) => return reason,
    };
    if matches!(
        recording.prompt().tool_choice,
        ToolChoice::None | ToolChoice::Named(_)
    ) {
        return "skipped: its tool choice keeps the model from folding";
    }
    let reply = recorded_reply(recording);
    let provider = Provider::with(recording.options(), move |prompt| {
        fold(prompt)
            .filter(|_| !prompt.contains(SUMMARY))
            .unwrap_or_else(|| reply.clone())
    });
    let mut client = client(pleat, &provider, recording, &recorded);
    insert_filler(&mut client);
    let turn = send_unrefused(&mut client, &provider).await;
    if fold(&provider.prompts()[0]).is_none() {
        return "skipped: a kind of request that is relayed";
    }
    let is_folded = |prompt: &Prompt| prompt.contains(SUMMARY) && !prompt.contains(FILLER);
    assert!(
        is_folded(&provider.last_prompt()),
        "the second round is not folded"
    );
    assert_eq!(turn.calls, recorded.calls);
    // A reply with hidden rounds is never empty: pleat says that the model gave no answer.
    if !(recorded.text.trim().is_empty() && recorded.calls.is_empty()) {
        assert_eq!(without_markers(&turn), recorded.text);
    }
    assert!(
        turn.reasoning.ends_with(&recorded.reasoning),
        "the reasoning is {:?}",
        turn.reasoning
    );
    assert_eq!(turn.stop, recorded.stop);
    if provider.last_prompt().declares("compress") {
        "folded by a call"
    } else {
        "folded by the text protocol"
    }
}

#[tokio::test]
#[ignore = "needs PLEAT_EXCHANGES, a folder of recorded exchanges"]
async fn a_recorded_response_follows_a_fold() {
    let pleat = Pleat::launch()
        .config("[context]\nmin_fold_tokens = 100\nrecent_tokens = 0\n")
        .start()
        .await;
    replay_all(&pleat, with_fold)
        .await
        .finish(&["folded by a call", "folded by the text protocol"]);
}
