//! Where pleat puts cache markers of its own.

use pleat_engine::view::Content;

use crate::driver::Chat;

#[test]
fn spare_cache_markers_go_to_the_last_recap_and_then_to_a_hidden_round() {
    for (room, expected) in [
        (1, vec![]),
        (2, vec!["acp_context_recap"]),
        (4, vec!["acp_context_recap", "compress"]),
    ] {
        let mut chat = Chat::new();
        chat.request.cache_marker_room = room;
        chat.work(4).messages.last_mut().unwrap().cache_markers = vec!["{}".into()];
        let served = chat.fold("m00002", "m00003", "Checked.");
        let entries = served.last().plan.entries.iter();
        let marked = entries.filter(|entry| entry.cache_marker.is_some());
        let tools = marked.map(|entry| match &entry.content {
            Content::Answers(answers) => &answers[0].result.name,
            other => panic!("{other:?} is marked"),
        });
        assert_eq!(tools.collect::<Vec<_>>(), expected);
    }
}
