//! Each edit of the past does what it says, and leaves a request that a provider accepts.

use super::*;

#[tokio::test]
async fn edits_mean_the_same_on_every_protocol() {
    let options = Options::new().signatures(Signatures::Unbound);
    let provider = Provider::with(options.clone(), |prompt| {
        worker(prompt).text("After ").text("the calls.")
    });
    for (protocol, streamed) in Protocol::modes() {
        let client = worked(Client::new(protocol, provider.url()).streaming(streamed), 3).await;
        let original = check(&client, &options).unwrap();
        let edited = |edit: fn(&mut Client) -> &mut Client| {
            check(edit(&mut client.clone()), &options).unwrap()
        };
        assert_eq!(client.steps(), 4);

        let rewound = edited(|client| client.truncate(2));
        assert!(original.extends(&rewound) && rewound.results().len() == 2);
        assert!(original.contains("Plan:") && !edited(Client::drop_thinking).contains("Plan:"));
        assert_eq!(edited(Client::reorder_results).results()[0].name, "read");
        let rewritten =
            edited(|client| client.rewrite_tool_input(|input| input["timeout"] = 5.into()));
        assert!(
            rewritten
                .calls()
                .iter()
                .all(|call| call.json()["timeout"] == 5)
        );
        assert_eq!(
            edited(|client| client.shorten_old_output(1, 6))
                .occurrences("output\n[output shortened]"),
            4
        );
        assert_eq!(
            edited(|client| client.rewrite_user(0, "New.")).texts(Role::User),
            ["New."]
        );
        assert_eq!(
            edited(|client| client.insert_history(0, "Old.", "Yes.")).texts(Role::User),
            ["Old.", "Fix the bug."]
        );
        let tidied = edited(|client| client.move_text_before_calls().merge_adjacent_text());
        assert_eq!(
            tidied.texts(Role::Assistant),
            ["Looking at 缓存 \"now\".\nAfter the calls."; 3]
        );
    }
}
