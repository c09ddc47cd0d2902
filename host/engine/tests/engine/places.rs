//! How a request finds its place, and what survives the client's edits.

use crate::driver::Chat;

#[test]
fn a_rewind_into_a_fold_brings_back_its_steps() {
    let mut chat = Chat::new();
    chat.work(6).fold("m00002", "m00005", "Four checks passed.");
    assert!(!chat.peek().contains("output-1-begins"));

    chat.messages.truncate(5);
    let seen = chat.peek();
    assert!(seen.contains("output-1-begins"));
    assert!(!seen.contains("Four checks") && !seen.contains("output-2-begins"));
}
