//! SigV4: pleat signs again only for Bedrock, and only for a caller who could have signed.

use std::time::Duration;

use base64::Engine as _;
use hyper::{HeaderMap, Request};
use pleat_sim::{AwsKey, Cloud, Options, Reply, Rule};

use super::{fold_search_and_open, forms, rig};
use crate::harness::{Launch, Pleat, Rig, eventually};

const CONVERSE: (Cloud, bool) = (Cloud::BedrockConverse, true);

fn key() -> AwsKey {
    AwsKey::new("AKIAPLANTEDPLANTED01", "planted/made+up/secret")
}

fn keyless() -> Launch {
    Pleat::launch().env("AWS_EC2_METADATA_DISABLED", "true")
}

fn holding(key: &AwsKey) -> Launch {
    (keyless().env("AWS_ACCESS_KEY_ID", &key.id)).env("AWS_SECRET_ACCESS_KEY", &key.secret)
}

/// A client that signs with `key` for pleat's address, and a provider that takes only `accepted`.
fn signing(pleat: &Pleat, form: (Cloud, bool), key: AwsKey, accepted: &AwsKey) -> Rig {
    let mut rig = rig(pleat, form, Options::new().aws_key(accepted));
    rig.client.aws_key = Some((key, None));
    rig
}

/// As a hook leaves it: signed for the upstream itself.
fn sign_for_upstream(rig: &mut Rig) {
    rig.client.aws_key.as_mut().unwrap().1 = Some(rig.provider.url());
}

#[tokio::test]
async fn each_round_is_signed_with_the_callers_key() {
    let pleat = holding(&key()).start().await;
    for form in forms() {
        let mut rig = signing(&pleat, form, key(), &key());
        if form.1 {
            sign_for_upstream(&mut rig);
        }
        fold_search_and_open(&mut rig).await;
    }
}

#[tokio::test]
async fn a_bearer_key_needs_no_key_of_pleats() {
    let pleat = keyless().start().await;
    let rig = rig(&pleat, CONVERSE, Options::new().aws_key(&key()));
    fold_search_and_open(&mut rig.client(|client| client.key(&key().secret))).await;
}

#[tokio::test]
async fn what_pleat_only_relays_is_signed_again_too() {
    let pleat = holding(&key()).start().await;
    let rig = signing(&pleat, CONVERSE, key(), &key());
    rig.client
        .post("/guardrail/a%3Ab/apply?b=%2F&a", "{}")
        .await
        .unwrap();
    let mut bypassing = rig.client.clone().header("x-pleat-bypass", "1");
    bypassing.send().await.unwrap();
    assert!(!rig.provider.last_prompt().declares("compress"));
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn any_profiles_key_is_found_also_if_temporary_or_written_later() {
    let pleat = keyless().start().await;
    let temporary = AwsKey {
        session_token: Some("made-up-token".into()),
        ..key()
    };
    let mut rig = signing(&pleat, CONVERSE, temporary.clone(), &temporary);
    assert_eq!(rig.client.send().await.unwrap_err().status(), Some(403));
    let AwsKey { id, secret, .. } = &temporary;
    let profiles = format!(
        "[default]\naws_access_key_id={id}\naws_secret_access_key=other\n\n\
         [work] # renewed hourly\naws_access_key_id = {id}\naws_secret_access_key = {secret} ; new"
    );
    pleat.launch.write(".aws/credentials", &profiles);
    rig.step().await;
    // A caller keeps its key when the file gets a newer one.
    pleat.launch.write(".aws/credentials", "");
    rig.step().await;
    assert!(rig.provider.last_prompt().declares("compress"));
}

#[tokio::test]
async fn a_caller_who_could_not_have_signed_gets_no_signature() {
    let pleat = holding(&key()).start().await;
    let changes: [fn(&mut AwsKey); 3] = [
        |key| key.secret = "guessed".into(),
        |key| key.id = "AKIAOTHER".into(),
        |key| key.service = "s3".into(),
    ];
    for change in changes {
        let mut other = key();
        change(&mut other);
        let mut rig = signing(&pleat, CONVERSE, other, &key());
        assert_eq!(rig.client.send().await.unwrap_err().status(), Some(403));
        let sent = rig.provider.last_prompt();
        assert_eq!(sent.body, rig.client.body().to_string());
        assert_eq!(rig.provider.requests(), 1);
    }

    // A true signature, but of another body, for another upstream, or an hour old.
    let rig = signing(&pleat, CONVERSE, key(), &key());
    let (body, path) = (rig.client.body().to_string(), rig.client.path());
    let here = format!("/{}{path}", rig.provider.url());
    for (signed_path, signed_body, lag, status) in [
        (&*here, &*body, 0, 200),
        (&here, "{}", 0, 403),
        (&format!("/http://elsewhere.invalid{path}"), &body, 0, 403),
        (&here, &body, 3600, 403),
    ] {
        let (mut headers, lag) = (HeaderMap::new(), Duration::from_secs(lag));
        let url = format!("{}{signed_path}", pleat.url).parse().unwrap();
        AwsKey { lag, ..key() }.sign(&url, &mut headers, signed_body.as_bytes());
        let mut request = Request::post(&here).body(body.clone()).unwrap();
        *request.headers_mut() = headers;
        assert_eq!(pleat.send(request).await.status(), status);
    }
    assert!(
        rig.provider
            .rejections()
            .iter()
            .all(|it| it.rule == Rule::Access)
    );
}

#[tokio::test]
async fn without_the_key_a_request_goes_on_as_it_was_signed() {
    let pleat = keyless().start().await;
    let mut rig = signing(&pleat, CONVERSE, key(), &key());
    sign_for_upstream(&mut rig);
    rig.work(3).await;
    rig.provider.assert_no_rejections();
    assert!(!rig.provider.last_prompt().declares("compress"));
    pleat
        .wait_for_log("not folded: pleat holds no AWS key")
        .await;
}

#[tokio::test]
async fn no_part_of_a_credential_is_recorded_or_logged_and_frames_stay_whole() {
    let launch = holding(&key()).env("PLEAT_LOG", "debug");
    let pleat = launch.args(["--record", "recorded"]).start().await;
    let temporary = AwsKey {
        session_token: Some("planted-token".into()),
        ..key()
    };
    let mut rig = signing(&pleat, CONVERSE, temporary.clone(), &temporary);
    let turn = rig.step().await;
    let quoting = format!(r#"{{"message":"{} has planted-token"}}"#, key().id);
    rig.provider.set_model(move |_| Reply::http(400, &quoting));
    rig.client.send().await.unwrap_err();

    let folder = pleat.launch.home().join("recorded/bedrock-converse");
    let texts = eventually("recordings", async || {
        let paths = folder.read_dir().ok()?.flatten().map(|file| file.path());
        let mut paths = Vec::from_iter(paths.filter(|path| path.extension().is_some()));
        paths.sort();
        let texts = paths.iter().map(|it| std::fs::read_to_string(it).unwrap());
        (paths.len() == 2).then(|| Vec::from_iter(texts))
    })
    .await;
    let all = texts.concat() + &pleat.settled_log().await;
    assert!(!all.to_lowercase().contains("planted"), "{all}");

    let fixture: serde_json::Value = serde_json::from_str(&texts[0]).unwrap();
    let pieces = fixture["responses"][0]["body_base64"].as_array().unwrap();
    let base64 = base64::engine::general_purpose::STANDARD;
    let bytes = pieces
        .iter()
        .flat_map(|it| base64.decode(it.as_str().unwrap()).unwrap());
    assert_eq!(Vec::from_iter(bytes), turn.raw);
}

#[tokio::test]
async fn a_signed_conversation_may_grow_past_the_limit_on_bodies() {
    let launch = holding(&key()).config("[limits]\nbody_mb = 1");
    let pleat = launch.start().await;
    let mut rig = signing(&pleat, CONVERSE, key(), &key());
    rig.work(2).await;
    let body = rig.client.body().to_string() + &" ".repeat(2 << 20);
    let path = rig.client.path();
    rig.client.post(&path, body).await.unwrap();
    assert!(rig.provider.last_prompt().declares("compress"));
    rig.provider.assert_no_rejections();
}
