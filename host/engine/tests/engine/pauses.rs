//! What a pause that outlasts the prompt cache is used for.

use pleat_engine::Folding;

use crate::driver::Chat;

const MINUTE: u64 = 60_000;

fn sets_aside(marker: Option<&str>, minutes: u64, folding: Folding) -> bool {
    let mut chat = Chat::new();
    (chat.output_bytes, chat.policy.folding) = (10_000, folding);
    chat.work(4).time += minutes * MINUTE;
    let last = chat.messages.last_mut().unwrap();
    last.cache_markers = Vec::from_iter(marker.map(String::from));
    chat.peek().contains("Set aside; decompress m00002")
}

#[test]
fn old_output_is_set_aside_only_once_the_cache_has_expired() {
    let lifetimes = [
        (Some(r#"{"type":"ephemeral"}"#), 5),
        (Some(r#"{"type":"ephemeral","ttl":"1h"}"#), 60),
        (None, 60),
    ];
    for (marker, minutes) in lifetimes {
        assert!(!sets_aside(marker, minutes, Folding::Balanced));
        assert!(sets_aside(marker, minutes + 1, Folding::Balanced));
        assert!(!sets_aside(marker, minutes + 1, Folding::Late));
    }
}
