//! Folds under a client that moves its file messages, as aider does.

use pleat_engine::journal::Kind;
use pleat_engine::{Message, Role};
use serde_json::json;

use crate::driver::{Chat, Output, text_message};

/// Each request is the example, the finished turns, the files, and the turns since the last edit.
#[derive(Clone)]
struct Editor {
    chat: Chat,
    files_at: usize,
}

fn exchange(prompt: &str) -> [Message; 2] {
    [
        text_message(Role::User, prompt),
        text_message(Role::Assistant, "Ok."),
    ]
}

impl Editor {
    /// Its files are inside the block b1.
    fn folded() -> Self {
        let mut chat = Chat::new();
        chat.request.tool_names.clear();
        chat.policy.min_fold_tokens = Some(500);
        chat.messages = [exchange("An example."), exchange("Files, version 0.")].concat();
        let mut editor = Self { chat, files_at: 2 };
        (0..4).for_each(|_| editor.ask(None));
        editor.fold("First summary.");
        editor
    }

    fn ask(&mut self, command: Option<Output>) {
        let number = self.chat.journal.next_output();
        let prompt = format!("Task {number}.");
        let reply = Output::say(&format!("Change {number}. {}", "and so on ".repeat(100)));
        self.chat.user(&format!("{prompt}\n\nRemember the format."));
        self.chat.play(command.into_iter().chain([reply]));
        let asked = self.chat.messages.len() - 2;
        self.chat.messages[asked] = text_message(Role::User, &prompt);
        if self.chat.node.is_some() {
            let transcript = self.chat.transcript();
            assert_eq!(transcript.folded_len(), self.chat.context.items().len());
        }
    }

    /// Folds from the example's reply to the last reply but one.
    fn fold(&mut self, summary: &str) {
        let slots = self.next().peek().context.slots;
        let [start, end] = [1, slots.len() - 4].map(|at| slots[at].step.name.to_string());
        let range = json!([{"startId": start, "endId": end, "summary": summary}]);
        self.ask(Some(Output {
            commands: vec![("compress".into(), range.to_string())],
            ..Output::default()
        }));
        assert!(self.shows(summary));
    }

    fn move_files(&mut self, version: u32) {
        let messages = &mut self.chat.messages;
        messages.drain(self.files_at..self.files_at + 2);
        messages.extend(exchange("I committed the changes."));
        self.files_at = messages.len();
        messages.extend(exchange(&format!("Files, version {version}.")));
    }

    fn next(&self) -> Chat {
        self.chat.clone().user("And now?").clone()
    }

    fn shows(&self, text: &str) -> bool {
        self.next().peek().contains(text)
    }
}

#[test]
fn steps_that_move_out_of_a_fold_are_shown_and_the_fold_holds() {
    let mut editor = Editor::folded();
    assert!(editor.next().peek().context.slots[3].block.is_some());
    for _ in 0..3 {
        editor.move_files(0);
        editor.ask(None);
        assert!(editor.shows("First summary.") && !editor.shows("Change 0."));
        assert!(editor.shows("Files, version 0."));
    }
}

#[test]
fn files_that_change_as_they_move_end_only_the_first_fold() {
    let mut editor = Editor::folded();
    editor.move_files(1);
    assert!(!editor.shows("First summary.") && editor.shows("Change 0."));
    for version in 1..5 {
        (0..3).for_each(|_| editor.ask(None));
        let summary = format!("Summary {version}.");
        editor.fold(&summary);
        assert!(editor.shows(&format!("Files, version {version}.")));
        editor.move_files(version + 1);
        assert!(editor.shows(&summary) && !editor.shows("Change 0."));
    }
    let slots = editor.next().peek().context.slots;
    let pinned = slots.iter().filter(|slot| slot.step.is_pinned);
    let kinds: Vec<_> = pinned.map(|slot| slot.step.kind()).collect();
    assert_eq!(kinds, [Kind::User, Kind::Assistant]);
}

#[test]
fn a_step_that_is_gone_ends_the_fold_whatever_else_has_moved() {
    let mut editor = Editor::folded();
    editor.move_files(0);
    editor.chat.messages.drain(4..6);
    assert!(!editor.shows("First summary.") && editor.shows("Change 0."));
}

#[test]
fn a_chat_with_the_same_steps_but_not_the_marker_gets_no_summary() {
    let mut twin = Editor::folded();
    twin.chat.messages.truncate(twin.chat.messages.len() - 2);
    twin.move_files(0);
    twin.ask(None);
    assert!(!twin.shows("First summary.") && twin.shows("Change 0."));
}

#[test]
fn a_new_prompt_is_not_an_old_one_that_has_moved() {
    let mut chat = Chat::new();
    chat.work(1)
        .user("Go on.")
        .work(2)
        .user("And then?")
        .work(1);
    chat.fold("m00002", "m00005", "All checks passed.");
    chat.messages.remove(3);
    assert!(!chat.user("Go on.").peek().contains("All checks passed."));
}

#[test]
fn a_block_whose_steps_have_all_moved_ends() {
    let mut chat = Chat::new();
    // Too large to stay in view as the user's words.
    let files = exchange(&"Files. ".repeat(8000));
    chat.work(1).messages.extend(files.clone());
    chat.user("Go on.").work(2);
    chat.fold("m00003", "m00004", "Some files.");
    chat.messages.drain(3..5);
    chat.messages.extend(files);
    assert!(chat.user("And now?").peek().context.blocks.is_empty());
}
