//! Whether `search_context` finds facts that stand in one folded step and nowhere else.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::ensure;
use fastrand::Rng;
use serde_json::json;

use super::{Line, Script, Tokenizer, model, percent, start_pleat};

const FACTS_OF_A_KIND: usize = 100;
/// The last steps may still be in view, so facts come from this share of the steps before them.
const OLD_PERCENT: usize = 70;

struct Fact {
    kind: &'static str,
    query: String,
    /// Counted from 0.
    step: usize,
}

pub async fn run(binary: &Path, recording: Option<&Script>) -> anyhow::Result<()> {
    println!(
        "| Conversation | Kind of fact | Queries | In the top five | First |\n|---|---|--:|--:|--:|"
    );
    if let Some(script) = recording {
        measure(binary, script, found_in(&script.steps())).await?;
    }
    let (script, facts) = planted();
    measure(binary, &script, facts).await?;
    println!();
    Ok(())
}

async fn measure(binary: &Path, script: &Script, facts: Vec<Fact>) -> anyhow::Result<()> {
    let pleat = start_pleat(binary).await?;
    let mut line = Line::cached(Some(&pleat), Tokenizer::PLAIN);
    for request in &script.requests {
        request.play(&mut line, request.reply()).await?;
    }
    for facts in facts.chunk_by(|a, b| a.kind == b.kind) {
        let mut ranks = Vec::new();
        for batch in facts.chunks(25) {
            let queries = batch.iter().map(|fact| json!({"query": fact.query}));
            let results = model::call_all(&line.provider, "search_context", queries);
            line.client.clone().ask("Look these up.").await?;
            let results = results.take();
            ensure!(results.len() == batch.len(), "a search was not answered");
            for (fact, result) in batch.iter().zip(results) {
                let name = format!("m{:05} (in b", fact.step + 1);
                ranks.push(
                    result
                        .lines()
                        .skip(1)
                        .take(5)
                        .position(|hit| hit.starts_with(&name)),
                );
            }
        }
        let within = |count| {
            percent(
                ranks.iter().flatten().filter(|&&rank| rank < count).count(),
                ranks.len(),
            )
        };
        println!(
            "| {} | {} | {} | {} | {} |",
            script.name,
            facts[0].kind,
            ranks.len(),
            within(5),
            within(1)
        );
    }
    Ok(())
}

/// Draws facts of each kind at random from what the old steps hold.
fn found_in(steps: &[String]) -> Vec<Fact> {
    type Finder = fn(&str) -> Vec<&str>;
    let kinds: [(&str, Finder); 5] = [
        ("Identifiers", |text| {
            let is_compound =
                |word: &&str| word.len() >= 8 && (word.contains('_') || has_hump(word));
            text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .filter(is_compound)
                .collect()
        }),
        ("Paths", |text| {
            let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"/._-".contains(c));
            words
                .filter(|word| word.len() >= 12 && word.contains('/') && word.contains('.'))
                .collect()
        }),
        ("Numbers", |text| {
            let words = text.split(|c: char| !c.is_ascii_alphanumeric());
            words
                .filter(|word| word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_digit()))
                .collect()
        }),
        ("Error text", |text| {
            let is_error = |line: &&str| {
                (20..200).contains(&line.len()) && line.to_lowercase().contains("error")
            };
            text.lines().map(str::trim).filter(is_error).collect()
        }),
        ("Questions", |text| {
            let is_prose =
                |line: &&str| line.split(' ').filter(|word| is_long_word(word)).count() >= 7;
            text.lines().filter(is_prose).collect()
        }),
    ];
    let lower: Vec<String> = steps.iter().map(|step| step.to_lowercase()).collect();
    let mut random = Rng::with_seed(1);
    let mut facts = Vec::new();
    for (kind, find) in kinds {
        // The opening message is never folded.
        let old = steps
            .iter()
            .enumerate()
            .take(steps.len() * OLD_PERCENT / 100)
            .skip(1);
        let found: BTreeSet<(&str, usize)> = old
            .flat_map(|(step, text)| find(text).into_iter().map(move |found| (found, step)))
            .collect();
        let mut found = Vec::from_iter(found);
        random.shuffle(&mut found);
        let is_unique = |(text, _): &(&str, usize)| {
            let text = text.to_lowercase();
            lower
                .iter()
                .filter(|step| step.contains(&text))
                .take(2)
                .count()
                == 1
        };
        for (text, step) in found.into_iter().filter(is_unique).take(FACTS_OF_A_KIND) {
            let query = if kind == "Questions" {
                question(text, &mut random)
            } else {
                text.into()
            };
            facts.push(Fact { kind, query, step });
        }
    }
    facts
}

fn has_hump(word: &str) -> bool {
    word.as_bytes()
        .windows(2)
        .any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
}

fn is_long_word(word: &str) -> bool {
    word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// Six of the sentence's words, out of order, among words that it need not hold.
fn question(sentence: &str, random: &mut Rng) -> String {
    let mut words: Vec<&str> = sentence
        .split(' ')
        .filter(|word| is_long_word(word))
        .collect();
    random.shuffle(&mut words);
    format!("what did we decide about {}?", words[..6].join(" "))
}

/// Generated tool output with one fact in the middle of each old step.
fn planted() -> (Script, Vec<Fact>) {
    const KINDS: [&str; 6] = [
        "Identifiers",
        "Paths",
        "Numbers",
        "Error text",
        "CJK",
        "Questions",
    ];
    const SERVICES: [&str; 8] = [
        "billing",
        "search",
        "mailer",
        "gateway",
        "importer",
        "scheduler",
        "thumbnail",
        "audit",
    ];
    const CITIES: [&str; 5] = ["Lisbon", "Osaka", "Denver", "Nairobi", "Tallinn"];
    const PLANTED: usize = KINDS.len() * SERVICES.len() * CITIES.len();
    let mut random = Rng::with_seed(2);
    let mut facts = Vec::new();
    let script = Script::tool_steps("Generated", PLANTED + 50, |generator, at| {
        let (serial, number) = (at / KINDS.len(), random.u32(1_000_000..10_000_000));
        let (service, city) = (SERVICES[serial % 8], CITIES[serial / 8 % 5]);
        let same = |text: String| (text.clone(), text);
        let (line, query) = match at % KINDS.len() {
            0 => same(format!("{}_{service}_v{serial}", generator.identifier())),
            1 => same(format!("deploy/{city}/{service}/values.yaml")),
            2 => (format!("processed {number} rows"), number.to_string()),
            3 => same(format!(
                "fatal: {service} refused the lease in {city} (os error 111)"
            )),
            4 => {
                let word: String = (0..4)
                    .map(|_| random.char('\u{4E00}'..'\u{4E40}'))
                    .collect();
                (
                    format!("错误：无法连接到{word}服务，请稍后重试。"),
                    format!("{word}服务"),
                )
            }
            _ => (
                format!(
                    "We postponed migrating the {service} service in {city} because its certificates expired."
                ),
                format!("Why was the {city} {service} migration postponed again?"),
            ),
        };
        // The opening message is step 0.
        facts.extend((at < PLANTED).then(|| Fact {
            kind: KINDS[at % KINDS.len()],
            query,
            step: at + 1,
        }));
        let line = if at < PLANTED { line } else { String::new() };
        format!(
            "{}\n{line}\n{}",
            generator.tool_output(),
            generator.tool_output()
        )
    });
    facts.sort_by_key(|fact| KINDS.iter().position(|kind| *kind == fact.kind));
    (script, facts)
}
