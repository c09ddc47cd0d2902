//! Converse's own rules, and what pleat does about the things that a protocol cannot do.

use pleat_sim::{Cloud, Options, Prompt, Reply, Signatures, ToolChoice, pdf};
use serde_json::json;

use super::{fold_search_and_open, rig};
use crate::harness::{Component, Pleat, Rig, obedient};

const CONVERSE: (Cloud, bool) = (Cloud::BedrockConverse, true);

#[tokio::test]
async fn a_model_that_takes_nothing_beside_results_is_nudged_inside_them() {
    let launch = Pleat::launch().args(["--context-window", "40000"]);
    let pleat = launch.start().await;
    let options = Options::new().signatures(Signatures::Unbound);
    let mut rig = rig(&pleat, CONVERSE, options).client(|it| it.model("meta.llama4"));
    rig.provider.set_model(obedient);
    let mut folds = 0;
    for _ in 0..70 {
        folds += rig.step().await.text.matches("[pleat] folded").count();
    }
    rig.provider.assert_no_rejections();
    assert!(folds >= 1);
    assert_eq!(rig.provider.breaks().len(), folds);
}

#[tokio::test]
async fn images_and_documents_come_back_from_a_fold() {
    let pleat = Pleat::start().await;
    let mut rig = rig(&pleat, CONVERSE, Options::new());
    for pages in [2, 3] {
        rig.client.send().await.unwrap();
        rig.client
            .results_with_document("A report.", &pdf(pages, 2000));
    }
    rig.client.send().await.unwrap();
    rig.client.results_with_image("A picture.");
    rig.work(20).await;
    rig.fold("m00002", "m00008", "Files were read.").await;
    let media = |prompt: &Prompt| (prompt.pages(), prompt.images());
    assert_eq!(media(&rig.provider.last_prompt()), (0, 0));
    let open = Reply::new().call("decompress", json!({"blockId": "b1"}));
    rig.play([open, Rig::next_step()]).await;
    assert_eq!(media(&rig.provider.last_prompt()), (5, 1));
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn a_token_count_is_of_the_folded_conversation() {
    let pleat = Pleat::start().await;
    let mut rig = rig(&pleat, CONVERSE, Options::new());
    fold_search_and_open(&mut rig).await;
    let count = rig.client.count_tokens().await.unwrap();
    let counted = rig.provider.last_prompt();
    assert!(counted.counting && counted.recaps().len() == 1);
    assert_eq!(count, counted.tokens());
}

#[tokio::test]
async fn a_model_that_never_stops_calling_is_not_forbidden_where_that_cannot_be_said() {
    let pleat = Pleat::start().await;
    let mut rig = rig(&pleat, CONVERSE, Options::new());
    rig.provider
        .set_model(|_| Reply::new().call("acp_status", "{}"));
    let turn = rig.step().await;
    assert!(turn.calls.is_empty() && !turn.prose().is_empty());
    assert_eq!(rig.provider.requests(), 10);
    assert_eq!(rig.provider.last_prompt().tool_choice, ToolChoice::Auto);
    rig.provider.assert_no_rejections();
}

/// The Converse adapter, but for what it says that it cannot do.
pub fn unable_to(what: &str) -> Component {
    // A field of the interface has the same name, after its length.
    let (field, hidden) = ("\x0cforbid-tools", "\x0cFORBID-TOOLS");
    let component = Component::built("bedrock-converse").patched(field, hidden);
    component
        .patched("forbid-tools", what)
        .patched(hidden, field)
}

#[tokio::test]
async fn a_protocol_that_cannot_take_tools_folds_through_text() {
    let pleat = Pleat::start().await;
    let unable = unable_to("inject-tools");
    pleat.install("bedrock-converse", &unable).await;
    let mut rig = rig(&pleat, CONVERSE, Options::new());
    rig.work(20).await;
    let ranges = json!([{"startId": "m00002", "endId": "m00008", "summary": "Seven checks."}]);
    let command = format!(
        "<acp_compress>{}</acp_compress>",
        json!({"content": ranges})
    );
    rig.play([Reply::say(command), Rig::next_step()]).await;
    let last = rig.provider.last_prompt();
    assert!(last.contains("Seven checks.") && !last.contains("output-3-begins"));
    assert!(
        rig.provider
            .prompts()
            .iter()
            .all(|it| it.tools == ["bash", "read"])
    );
    rig.provider.assert_no_rejections();

    let unknown = unable_to("travel-times");
    pleat
        .rejects("other", &unknown, "cannot `travel-times`")
        .await;
}
