//! The task, and a model that does it. A code stands in the first of several files; by the time that
//! the model wants it, that file is folded away, so only a search and a decompress can bring it back.

use std::path::Path;
use std::sync::Mutex;

use pleat_sim::{Generator, Prompt, Reply, Role};
use serde_json::json;

use super::bench::{Bench, KEY, Way};
use super::shell::Shell;

pub const REQUEST: &str = "Read the parts, then write the vault code to the answer file.";
pub const FOLLOW_UP: &str = "Is the summary still there?";
pub const CODE: &str = "7f3a9c41";
pub const SUMMARY: &str = "The first parts were read; one of them names the vault.";
pub const DONE: &str = "The code is written.";
pub const RESUMED: &str = "The summary is still here.";
const PARTS: u64 = 9;
const PART_BYTES: usize = 4000;
pub const CODE_LABEL: &str = "zanzibar opens with ";

pub fn part(number: u64, bytes: usize) -> String {
    let secret = match number {
        1 => format!("{CODE_LABEL}{CODE}\n"),
        _ => String::new(),
    };
    format!(
        "Part {number}.\n{secret}{}",
        Generator::new(number).prose(bytes)
    )
}

/// Parts as a user pastes them, a message on each line.
pub fn pasted(numbers: impl Iterator<Item = u64>) -> String {
    numbers
        .map(|number| part(number, PART_BYTES).replace('\n', " ") + "\n")
        .collect()
}

pub fn prepare(bench: Bench) -> Bench {
    bench.provider.set_model(model(bench.agent.shell));
    for number in 1..=PARTS {
        bench.write(
            &format!("project/part-{number}.txt"),
            part(number, PART_BYTES),
        );
    }
    let mut settings = String::from("min_fold_tokens = 2500\nrecent_tokens = 500");
    if matches!(bench.agent.shell, Shell::None) {
        // In a larger window, the pasted parts would stay in view as the user's words.
        settings += "\nwindow = 22000";
    }
    bench.folding(&settings)
}

/// The task, and then a follow-up in a new process of the agent and of the proxy.
pub async fn both_turns(bench: Bench) {
    take_both_turns(&prepare(bench)).await;
}

pub async fn take_both_turns(bench: &Bench) {
    let output = if matches!(bench.agent.shell, Shell::None) {
        // Without tools, the user pastes the parts and the model uses the text protocol.
        let input = format!("{REQUEST}\n{}", pasted(1..=PARTS));
        bench.run_agent(Way::ThroughPleat, &[], &input).await
    } else {
        bench.ask(Way::ThroughPleat, REQUEST).await
    };
    assert!(!output.contains("[pleat]"));
    check_task(bench, &output);
    check_follow_up(bench, &bench.resume(Way::ThroughPleat, FOLLOW_UP).await);
}

/// The same for a script in `tests/e2e`, through `pleat serve`. It takes `API BASE_URL KEY MESSAGE`.
pub async fn with_sdk(bench: Bench, interpreter: &Path, script: &Path, api: &str) -> Bench {
    let bench = prepare(bench);
    let pleat = bench.launch.clone().start().await;
    let run = async |message| {
        let mut command = bench.command(interpreter);
        command.env_remove("HTTP_PROXY").env_remove("HTTPS_PROXY");
        command
            .arg(script)
            .args([api, &pleat.to(&bench.upstream()), KEY, message]);
        bench.finish(command, "").await.0
    };
    check_task(&bench, &run(REQUEST).await);
    check_follow_up(&bench, &run(FOLLOW_UP).await);
    bench
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Reading,
    Folded,
    WillSearch,
    Searched,
    WillOpen,
    Opened,
    Written,
}

fn model(shell: Shell) -> impl Fn(&Prompt) -> Reply + Send + Sync {
    let state = Mutex::new((Stage::Reading, 0));
    move |prompt| {
        if !shell.is_turn(prompt) {
            return Reply::say("A title");
        }
        if prompt.contains(FOLLOW_UP) {
            return Reply::say(RESUMED);
        }
        let (stage, parts_read) = &mut *state.lock().unwrap();
        // An agent's step stands between the context tools, so each hidden round must be replayed.
        let mut read_on = || {
            *parts_read += 1;
            shell.run(&format!("cat part-{parts_read}.txt"))
        };
        let nudge = prompt
            .fresh_nudge()
            .filter(|nudge| !nudge.ranges.is_empty());
        let (next, reply) = match (*stage, nudge) {
            (Stage::Reading, Some(nudge)) => {
                let (listed, end) = &nudge.ranges[0];
                let start = first_pasted_part(prompt).unwrap_or(listed);
                let ranges = json!([{"startId": start, "endId": end, "summary": SUMMARY}]);
                (
                    Stage::Folded,
                    shell.context_tool("compress", "content", ranges),
                )
            }
            (Stage::Reading, None) if prompt.results().len() as u64 >= PARTS => {
                (Stage::Reading, Reply::say("No nudge came."))
            }
            (Stage::Reading, None) => (Stage::Reading, read_on()),
            (Stage::Folded, _) => (Stage::WillSearch, read_on()),
            (Stage::WillSearch, _) => (
                Stage::Searched,
                shell.context_tool("search_context", "query", json!("zanzibar")),
            ),
            (Stage::Searched, _) => (Stage::WillOpen, read_on()),
            (Stage::WillOpen, _) => (
                Stage::Opened,
                shell.context_tool("decompress", "blockId", json!("b1")),
            ),
            (Stage::Opened, _) => (Stage::Written, write_answer(shell, &opened_code(prompt))),
            (Stage::Written, _) => (Stage::Written, Reply::say(DONE)),
        };
        *stage = next;
        reply
    }
}

/// aider moves the messages before it with each edit, which would end a fold that held them.
fn first_pasted_part(prompt: &Prompt) -> Option<&str> {
    let texts = prompt.texts(Role::User);
    let (tag, _) = texts
        .into_iter()
        .find_map(|text| text.split_once(">\nPart 1. "))?;
    tag.rsplit(' ').next()
}

/// The code, if the result that the model has just been given holds it.
fn opened_code(prompt: &Prompt) -> String {
    let parts = prompt.tail().iter().flat_map(|message| &message.parts);
    let text: String = parts.filter_map(|part| part.text()).collect();
    let rest = text
        .split_once(CODE_LABEL)
        .map_or("unknown", |(_, rest)| rest);
    rest.chars()
        .take_while(char::is_ascii_alphanumeric)
        .collect()
}

fn write_answer(shell: Shell, code: &str) -> Reply {
    match shell {
        Shell::None => Reply::say(format!("{DONE}\n\nanswer.txt\n```\n{code}\n```\n")),
        // What pleat loads into an agent must not reach the programs that the agent runs.
        _ => shell.run(&format!(
            "echo $NODE_OPTIONS ${{npm_config_fetch_retries:+pleat}} > inherited.txt; echo {code} > answer.txt"
        )),
    }
}

fn check_task(bench: &Bench, output: &str) {
    let read = |name: &str| std::fs::read_to_string(bench.launch.home().join("project").join(name));
    bench.provider.assert_no_rejections();
    assert!(output.contains(DONE));
    assert_eq!(read("answer.txt").unwrap().trim(), CODE);
    assert!(!read("inherited.txt").unwrap_or_default().contains("pleat"));

    let turns = bench.turns();
    let fold = turns
        .iter()
        .position(|prompt| prompt.contains(SUMMARY))
        .unwrap();
    assert!(turns[fold].tokens() + 1500 < turns[fold - 1].tokens());
    assert!(!turns[fold].contains(CODE), "the fold hides the code");
    assert!(turns[fold + 2].contains("(in b1)"), "the search finds it");
}

fn check_follow_up(bench: &Bench, output: &str) {
    bench.provider.assert_no_rejections();
    assert!(output.contains(RESUMED));
    let turns = bench.turns();
    let last = turns.last().unwrap();
    assert!(last.contains(FOLLOW_UP) && last.contains(SUMMARY));
    assert_eq!(
        last.occurrences(CODE_LABEL),
        2,
        "once from the search, once from decompress"
    );
    for prompt in &turns {
        assert!(!prompt.contains("[pleat]"));
        let mut values = prompt.headers.values();
        assert!(values.any(|value| value.to_str().unwrap().ends_with(KEY)));
    }

    // aider itself rewrites the end of its history in every request.
    if matches!(bench.agent.shell, Shell::None) {
        return;
    }
    let fold = turns
        .iter()
        .position(|prompt| prompt.contains(SUMMARY))
        .unwrap();
    let breaks: Vec<_> = (1..turns.len() - usize::from(bench.agent.rewrites_on_resume))
        .filter(|&index| index != fold)
        .filter_map(|index| Some((index, turns[index].divergence(&turns[index - 1])?)))
        .collect();
    assert_eq!(
        breaks,
        [],
        "of {} requests, with the fold in {fold}",
        turns.len()
    );
}
