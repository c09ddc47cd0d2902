//! How a request finds its place, and what survives the client's edits.

use pleat_engine::journal::Line;
use pleat_engine::{Class, Digest, Image, Part, Role};

use crate::driver::{CallIds, Chat, Output, Seen, message, text_message};

fn folded() -> Chat {
    let mut chat = Chat::new();
    chat.work(2).play([Output::say("Which target?")]);
    chat.user("The release one.").work(2);
    chat.play([Output::say("Done.")]);
    chat.user("Go on.").work(1);
    chat.fold("m00002", "m00008", "All checks passed.");
    chat
}

fn is_folded(seen: &Seen) -> bool {
    seen.contains("All checks passed.") && !seen.contains("output-1-begins")
}

fn edit_parts(chat: &mut Chat, edit: impl FnMut(&mut Part)) {
    let messages = chat.messages.iter_mut();
    messages
        .flat_map(|message| &mut message.parts)
        .for_each(edit);
}

#[test]
fn a_rewind_into_a_fold_brings_back_its_steps() {
    let mut chat = folded();
    assert!(is_folded(&chat.peek()));
    chat.messages.truncate(5);
    let seen = chat.peek();
    assert!(seen.contains("output-1-begins"));
    assert!(!seen.contains("All checks") && !seen.contains("output-2-begins"));
}

#[test]
fn nothing_is_found_across_scopes() {
    let mut chat = folded();
    chat.request.scope = Digest::of(&[b"another"]);
    assert_eq!(chat.begin().1, None);
}

#[test]
fn changed_user_text_ends_the_fold_and_hides_the_call_that_made_it() {
    let mut chat = folded();
    chat.messages[6] = text_message(Role::User, "The debug one.");
    let seen = chat.peek();
    assert!(seen.contains("The debug one.") && seen.contains("output-1-begins"));
    assert!(!seen.contains("All checks passed."));
}

#[test]
fn a_message_that_the_client_keeps_rewriting_ends_only_the_first_fold() {
    let mut chat = folded();
    chat.messages[6] = text_message(Role::User, "Map 0 of the repository.");
    chat.fold("m00002", "m00008", "All checks passed.");
    for map in ["Map 1 of the repository.", "Map 2 of the repository."] {
        chat.messages[6] = text_message(Role::User, map);
        let seen = chat.work(1).peek();
        assert!(is_folded(&seen) && seen.contains(map));
    }
}

#[test]
fn an_adapter_that_reads_every_message_differently_keeps_the_folds() {
    for call_ids in [CallIds::Random, CallIds::Absent] {
        let mut chat = Chat {
            call_ids,
            ..folded()
        };
        chat.work(2);
        chat.request.adapter = "second".into();
        edit_parts(&mut chat, |part| match part {
            Part::Text(text) => text.insert_str(0, "read anew\n"),
            Part::Call(call) => call.arguments.push(' '),
            Part::Result(result) => result.name = "bash".into(),
            _ => {}
        });
        assert!(is_folded(&chat.peek()));
        assert!(is_folded(&chat.work(2).peek()));
    }
}

#[test]
fn a_fold_without_a_marker_goes_only_to_a_request_that_holds_its_reply() {
    let mut chat = Chat::new();
    chat.work(6).request.class = Class::Constrained;
    chat.play([
        Output::compress("m00002", "m00005", "All checks passed."),
        Output::say("{}"),
    ]);
    let reply = chat.messages.len() - 1;
    chat.request.class = Class::Turn;
    assert!(is_folded(&chat.user("Go on.").work(2).peek()));
    chat.messages[reply] = text_message(Role::Assistant, "Something else.");
    assert!(!chat.peek().contains("All checks passed."));
}

#[test]
fn removed_turns_take_their_own_nudges_though_every_prompt_is_the_same() {
    let mut chat = Chat::new();
    chat.policy.min_fold_tokens = Some(400);
    let prompt = "continue ".repeat(400);
    for number in 0..12 {
        chat.play([Output::say(&format!("Reply {number}."))]);
        chat.user(&prompt);
    }
    chat.play([Output::work()]);
    let nudged = |chat: &Chat| -> Vec<(u32, usize)> {
        let context = chat.peek().context;
        let steps = context.slots.iter().map(|slot| &slot.step);
        let prompts = steps.take(chat.messages.len() - 2).step_by(2);
        prompts
            .map(|step| (step.name.0, step.notes.len()))
            .collect()
    };
    let before = nudged(&chat);
    assert!(before.iter().filter(|(_, notes)| *notes > 0).count() >= 3);
    for first in 1..11 {
        let mut edited = chat.clone();
        edited.messages.drain(2 * first..2 * first + 4);
        let mut expected = before.clone();
        expected.drain(first..first + 2);
        assert_eq!(
            nudged(&edited),
            expected,
            "without turn {first} and the next"
        );
    }
}

#[test]
fn names_that_the_clients_summary_mentions_are_never_given_again() {
    for (call_ids, tail) in [
        (CallIds::Random, 0),
        (CallIds::Random, 4),
        (CallIds::Absent, 8),
    ] {
        let mut chat = Chat {
            call_ids,
            ..folded()
        };
        chat.work(3);
        let summary = text_message(Role::User, "So far: see b1, and m00003..m00013.");
        chat.messages
            .splice(..chat.messages.len() - tail, [summary]);
        chat.work(14).fold("m00020", "m00023", "Later work.");
        assert!(!chat.context.blocks.keys().any(|block| block.0 == 1));

        let served = chat.play([
            Output::compress("m00003", "m00005", "Stale."),
            Output::work(),
        ]);
        let refusal = served.last().results("compress").pop().unwrap();
        assert!(refusal.text.contains("m00003 is not in"), "{refusal:?}");
        assert!(refusal.text.contains("Valid ranges: m000"), "{refusal:?}");
    }
}

/// One request of a client with no tools, which keeps its files and a reminder at the end.
fn ask_with_files(chat: &mut Chat, prompt: &str, reply: Output) -> bool {
    let kept = chat.messages.len();
    chat.user(&format!("These are the files, as of message {kept}."));
    chat.messages.push(text_message(Role::Assistant, "Ok."));
    let served = chat
        .user(&format!("{prompt}\n\nRemember the format."))
        .play([reply]);
    let bare = text_message(Role::User, prompt);
    chat.messages.splice(kept..kept + 3, [bare]);
    served.last().fresh_nudge().is_some()
}

fn without_tools() -> Chat {
    let mut chat = Chat::new();
    chat.request.tool_names.clear();
    chat.policy.min_fold_tokens = Some(2000);
    chat.messages.push(text_message(Role::Assistant, "Ok."));
    chat
}

#[test]
fn a_client_that_rearranges_the_end_of_each_request_stays_one_conversation() {
    let mut chat = without_tools();
    let (mut nudges, mut events) = (0, 0);
    for number in 0..60 {
        let reply = Output::say(&format!("Change {number}. {}", "and so on ".repeat(100)));
        events = chat.journal.events();
        nudges += usize::from(ask_with_files(&mut chat, &format!("Task {number}."), reply));
    }
    assert!((2..=6).contains(&nudges), "{nudges} nudges");
    assert!(chat.journal.events() - events < 15);
    assert_eq!(chat.journal.path(chat.node).len(), chat.journal.events());
}

#[test]
fn chats_that_end_in_the_same_exchange_stay_apart() {
    let first = without_tools();
    let mut chats = [first.clone(), first];
    for (chat, name) in chats.iter_mut().zip(["Apples", "Pears"]) {
        for number in 0..12 {
            let reply = Output::say(&format!("{name} {number}. {}", "and so on ".repeat(100)));
            ask_with_files(chat, &format!("{name} {number}?"), reply);
        }
        ask_with_files(chat, "continue", Output::say("Done."));
    }
    ask_with_files(&mut chats[0], "And now?", Output::say("Nothing."));
    let is_foreign = |line: &Line| matches!(line, Line::Step(step) if step.cleared);
    assert!(!chats[0].transcript().lines().iter().any(is_foreign));
    let pears = Part::Text("Pears 3?".into()).digest().to_string();
    assert!(!format!("{:?}", chats[0].journal.path(chats[0].node)).contains(&pears));
}

#[test]
fn an_adapter_that_finds_a_document_where_the_last_saw_text_keeps_the_folds() {
    for call_ids in [CallIds::Random, CallIds::Absent] {
        let mut chat = Chat {
            call_ids,
            ..Chat::new()
        };
        let unknown = vec![Part::Text("See:".into()), Part::Other("{}".into())];
        chat.work(2).messages.push(message(Role::User, unknown));
        chat.work(2).user("Go on.").work(2);
        chat.fold("m00002", "m00006", "All checks passed.");
        chat.work(1).request.adapter = "second".into();
        let (media_type, data) = ("application/pdf".into(), "AAAA".into());
        chat.messages[5].parts[1] = Part::Image(Image { media_type, data });
        chat.messages[2]
            .parts
            .iter_mut()
            .for_each(|part| match part {
                Part::Result(result) => result.text = "Read anew.".into(),
                _ => unreachable!(),
            });
        assert!(is_folded(&chat.peek()));
        assert!(is_folded(&chat.work(2).peek()));
    }
}
