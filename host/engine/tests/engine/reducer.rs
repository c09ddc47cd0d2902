//! The state machine over raw events, and its two sinks.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use pleat_engine::journal::{
    Answer, Context, Ending, Event, Kind, Line, Note, NoteKind, Outline, Page, Reducer, Sink, Step,
    Transcript,
};
use pleat_engine::tools::Tool;
use pleat_engine::{BlockId, Digest, Image, Ref, Target, ToolCall, ToolResult};
use serde_json::json;

fn outline(kind: Kind, text: &str) -> Arc<Outline> {
    let digest = Digest::of(&[text.as_bytes()]);
    let outline =
        json!({"kind": kind, "identity": digest, "calls": 0, "parts": [digest], "tokens": 9});
    serde_json::from_value(outline).unwrap()
}

fn prompt(step: u32) -> Event {
    Event::Message {
        step: Ref(step),
        at: None,
        outline: outline(Kind::User, "continue"),
    }
}

fn begin(step: u32) -> Event {
    Event::RoundBegin { step: Ref(step) }
}

fn content() -> Event {
    Event::Content {
        part: Digest::of(&[b"said"]),
        tokens: 3,
    }
}

fn call() -> Event {
    Event::ToolCall {
        tool: Some(Tool::Search),
        call: ToolCall {
            id: "call".into(),
            name: "search_context".into(),
            arguments: "{}".into(),
        },
    }
}

fn answer() -> Answer {
    Answer {
        result: ToolResult {
            call_id: "call".into(),
            name: "decompress".into(),
            text: "found".into(),
            images: vec![Image {
                media_type: "image/png".into(),
                data: "AAAA".into(),
            }],
            is_error: true,
        },
        page: Some(Page {
            target: Target::Block(BlockId(4)),
            number: 2,
            end: 77,
        }),
    }
}

fn result(call: u32) -> Event {
    Event::ToolResult {
        call,
        answer: answer(),
    }
}

fn end() -> Event {
    Event::RoundEnd(Ending::default())
}

fn injection(text: &str) -> Event {
    Event::Injection(Note {
        kind: NoteKind::Resume,
        text: text.into(),
    })
}

fn compaction(id: u32, steps: Range<u32>, children: &[u32]) -> Event {
    let block = json!({
        "id": id, "tier": 1, "topic": "", "summary": "Done.", "steps": [steps], "children": children,
        "source_tokens": 9, "owner": 0, "stamp": 0, "mechanical": false, "in_final_turn": false,
    });
    Event::Compaction(serde_json::from_value(block).unwrap())
}

fn reduce<S: Sink + Default>(events: &[Event]) -> Reducer<S> {
    let mut reducer = Reducer::default();
    (0..)
        .zip(events)
        .for_each(|(time, event)| reducer.apply(event, time));
    reducer
}

fn through_json(events: &[Event]) -> Vec<Event> {
    serde_json::from_str(&serde_json::to_string(events).unwrap()).unwrap()
}

/// The history's steps, once both sinks are seen to agree on them.
fn agreed(context: &Context, transcript: &Transcript) -> Vec<Step> {
    let live = context.slots.iter().map(|slot| (&*slot.step, slot.block));
    let read = transcript.lines().iter().filter_map(|line| match line {
        Line::Step(line) if !line.cleared => Some((&line.step, line.block)),
        _ => None,
    });
    assert_eq!(live.collect::<Vec<_>>(), read.collect::<Vec<_>>());
    assert_eq!(transcript.folded_len(), context.items().len());
    assert!(context.blocks.keys().all(|&block| transcript.holds(block)));
    let steps = context.slots.iter();
    steps.map(|slot| (*slot.step).clone()).collect()
}

fn steps(events: &[Event]) -> Vec<Step> {
    let events = through_json(events);
    agreed(reduce(&events).sink(), reduce(&events).sink())
}

fn names(steps: &[Step]) -> Vec<u32> {
    steps.iter().map(|step| step.name.0).collect()
}

fn notes(step: &Step) -> Vec<&str> {
    step.notes.iter().map(|placed| &*placed.note.text).collect()
}

#[test]
fn a_reply_with_no_output_is_dropped() {
    assert_eq!(names(&steps(&[prompt(1), begin(2), prompt(3)])), [1, 3]);
    let at_the_end: Context = reduce(&[prompt(1), begin(2)]).finish(0);
    assert_eq!(at_the_end.slots.len(), 1);
}

#[test]
fn an_open_reply_with_output_is_sealed() {
    let steps = steps(&[prompt(1), begin(2), content(), prompt(3), content(), end()]);
    assert_eq!(names(&steps), [1, 2, 3]);
    assert_eq!(steps[1].parts().len(), 1, "what came late is not added");
    assert_eq!(steps[1].rounds[0].ending, None);
}

#[test]
fn dangling_calls_are_closed_as_interrupted() {
    let steps = steps(&[prompt(1), begin(2), call(), call(), result(0), begin(3)]);
    let exchanges = &steps[1].rounds[0].exchanges;
    assert_eq!(exchanges[0].answer, Some(answer()));
    let closed = &exchanges[1].answer.as_ref().unwrap().result;
    assert!(closed.is_error && closed.text.starts_with("Interrupted"));
    assert_eq!(closed.call_id, "call");
}

#[test]
fn messages_inside_a_tool_exchange_wait_for_its_end() {
    let mut events = vec![prompt(1), begin(2), call(), prompt(3), injection("note")];
    assert_eq!(names(&steps(&events)), [1]);
    events.extend([result(0), end()]);
    let steps = steps(&events);
    assert_eq!(names(&steps), [1, 2, 3]);
    assert_eq!(steps[1].rounds[0].exchanges[0].answer, Some(answer()));
    assert_eq!(notes(&steps[2]), ["note"]);
    assert_eq!(steps[2].time, 3, "it keeps the time at which it came");
}

#[test]
fn a_compaction_settles_an_open_round_first() {
    let events = [
        prompt(1),
        begin(2),
        call(),
        prompt(3),
        compaction(1, 1..3, &[]),
    ];
    let steps = steps(&events);
    assert_eq!(names(&steps), [1, 2, 3]);
    assert!(steps[1].rounds[0].exchanges[0].answer.is_some());
    assert_eq!(reduce::<Context>(&events).sink().items().len(), 2);
    let transcript: Transcript = reduce(&events).finish(0);
    assert!(matches!(transcript.lines()[3], Line::Fold { .. }));
}

#[test]
fn an_undo_removes_the_injections_of_its_own_prompts_only() {
    let turn = |n: u32| {
        [
            prompt(2 * n),
            injection(&n.to_string()),
            begin(2 * n + 1),
            content(),
            end(),
        ]
    };
    let mut events: Vec<Event> = (1..=5).flat_map(turn).collect();
    events.push(Event::Undo { steps: 2..6 });
    let left = steps(&events);
    assert_eq!(
        left.iter().flat_map(notes).collect::<Vec<_>>(),
        ["1", "4", "5"]
    );
    events.push(Event::Undo { steps: 2..6 });
    assert_eq!(
        steps(&events).iter().flat_map(notes).collect::<Vec<_>>(),
        ["1"]
    );
}

#[test]
fn a_results_metadata_survives_in_both_views() {
    let steps = steps(&[prompt(1), begin(2), call(), result(0), end()]);
    assert_eq!(steps[1].rounds[0].exchanges[0].answer, Some(answer()));
}

#[test]
fn cleared_steps_leave_the_context_and_stay_in_the_transcript() {
    let clear = Event::Clear { steps: 0..2 };
    let events = [
        prompt(1),
        prompt(2),
        prompt(3),
        compaction(1, 1..3, &[]),
        clear,
    ];
    assert_eq!(names(&steps(&events)), [3]);
    let transcript: Transcript = reduce(&events).finish(0);
    assert_eq!(transcript.lines().len(), 4);
    assert!(!transcript.holds(BlockId(1)));
}

#[test]
fn a_reducer_rebuilt_in_the_middle_of_a_round_goes_on_as_the_other() {
    let before = [prompt(1), begin(2), content(), call(), prompt(3)];
    let (mut live, mut rebuilt) = (reduce::<Context>(&before), reduce(&through_json(&before)));
    for event in [result(0), end()] {
        live.apply(&event, 9);
        rebuilt.apply(&event, 9);
    }
    assert_eq!(live, rebuilt);
    let round = &rebuilt.sink().slots[1].step.rounds[0];
    assert_eq!(round.exchanges[0].answer, Some(answer()));
}

/// Any event at all, whether or not it makes sense here. `serial` is new for each.
fn any_event(rng: &mut Rng, serial: u32, context: &Context) -> Event {
    let len = context.slots.len() as u32;
    let at = rng.u32(0..len + 2);
    let steps = at..at + rng.u32(0..4);
    let kind = rng
        .choice([Kind::System, Kind::User, Kind::Assistant])
        .unwrap();
    let outline = outline(kind, &rng.u8(0..3).to_string());
    let mut blocks: Vec<u32> = context.blocks.keys().map(|id| id.0).collect();
    blocks.retain(|_| rng.u8(0..3) == 0);
    match rng.u8(0..30) {
        0..4 => prompt(serial),
        4 => Event::Message {
            step: Ref(serial),
            at: Some(at),
            outline,
        },
        5 => Event::Revision { at, outline },
        6..9 => begin(serial),
        9 => begin(context.slots.last().map_or(serial, |slot| slot.step.name.0)),
        10..12 => content(),
        12..15 => call(),
        15..17 => result(rng.u32(0..3)),
        17..19 => end(),
        19..21 => injection(&serial.to_string()),
        21..23 => compaction(serial, steps, &blocks),
        23 => Event::Undo { steps },
        24 => Event::Clear { steps },
        25 => Event::Unfold {
            block: BlockId(blocks.pop().unwrap_or(serial)),
        },
        26 => Event::Pin { at },
        27 => Event::Clip { at, keep_bytes: 5 },
        28 => Event::Lift { at },
        _ => Event::Break {
            refused: rng.bool(),
        },
    }
}

#[test]
fn the_sinks_agree_and_replay_equals_live_on_random_streams() {
    for seed in 0..150 {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let mut events = Vec::new();
        let mut live = (
            Reducer::<Context>::default(),
            Reducer::<Transcript>::default(),
        );
        let mut restarted = live.clone();
        for serial in 0..120 {
            let event = any_event(&mut rng, serial + 1, live.0.sink());
            for (context, transcript) in [&mut live, &mut restarted] {
                context.apply(&event, serial.into());
                transcript.apply(&event, serial.into());
            }
            events.push(event);
            if rng.u8(0..20) == 0 {
                let stored = through_json(&events);
                restarted = (reduce(&stored), reduce(&stored));
            }
            assert!(live == restarted);
            agreed(live.0.sink(), live.1.sink());
        }
        let steps = agreed(&restarted.0.finish(0), &restarted.1.finish(0));
        let rounds = steps.iter().flat_map(|step| &step.rounds);
        for round in rounds.filter(|round| round.ending.is_none()) {
            assert!(!round.parts.is_empty() || !round.exchanges.is_empty());
            assert!(round.exchanges.iter().all(|call| call.answer.is_some()));
        }
    }
}
