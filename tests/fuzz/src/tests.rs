//! Every property on seeded mutations, which need no fuzzer and are the same on every run.

use std::fs;
use std::panic::catch_unwind;

use fastrand::Rng;

use crate::adapters::{read_and_build, relay};

const VALUES: [&str; 12] = [
    "null",
    "true",
    "0",
    "-1",
    "4294967296",
    "1e999",
    "\"\"",
    "\"\\ud83d\"",
    "[]",
    "{}",
    "[{}]",
    "\"é\\n[pleat] x\"",
];

fn seed(path: &str) -> Vec<u8> {
    fs::read(format!("{}/seeds/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Cuts after each punctuation mark, so that most mutations leave JSON well formed.
fn tokens(bytes: &[u8]) -> Vec<&[u8]> {
    let is_mark = |byte: &u8| b"{}[]:,\n<>/".contains(byte);
    bytes.chunk_by(|a, b| !is_mark(a) && !is_mark(b)).collect()
}

fn mutated(random: &mut Rng, seeds: &[Vec<u8>]) -> Vec<u8> {
    let [mut own, other] = [(); 2].map(|()| tokens(&seeds[random.usize(..seeds.len())]));
    for _ in 0..random.usize(1..4) {
        let (at, from) = (random.usize(..own.len()), random.usize(..other.len()));
        match random.u8(..8) {
            0..3 => own[at] = VALUES[random.usize(..VALUES.len())].as_bytes(),
            3 | 4 => own[at] = other[from],
            5 => own[at] = &own[at][..random.usize(..=own[at].len())],
            6 => own
                .iter_mut()
                .skip(at)
                .take(random.usize(1..12))
                .for_each(|token| *token = b""),
            _ => drop(own.splice(
                at..at,
                other[from..].iter().copied().take(random.usize(1..40)),
            )),
        }
    }
    own.concat()
}

fn check(property: fn(&[u8]), folder: &str, cases: u64) {
    let files = fs::read_dir(format!("{}/seeds/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut seeds: Vec<_> = files
        .map(|file| fs::read(file.unwrap().path()).unwrap())
        .collect();
    seeds.sort();
    let mutations = (0..cases).map(|case| mutated(&mut Rng::with_seed(case), &seeds));
    for input in seeds.iter().cloned().chain(mutations) {
        let holds = catch_unwind(|| property(&input)).is_ok();
        assert!(holds, "for the input\n{}", String::from_utf8_lossy(&input));
    }
}

#[test]
fn each_adapter_reads_its_seeds() {
    fn reads<A: pleat_adapter_sdk::Adapter>(name: &str) {
        assert!(
            read_and_build::<A>(&seed(&format!("request/{name}.json"))) >= 3,
            "{name}"
        );
        assert!(relay::<A>(&seed(&format!("stream/{name}.sse"))), "{name}");
        assert!(relay::<A>(&seed(&format!("stream/{name}.json"))), "{name}");
    }
    reads::<anthropic::Anthropic>("anthropic");
    reads::<chat::Chat>("chat");
    reads::<responses::Responses>("responses");
    reads::<gemini::Gemini>("gemini");
}

macro_rules! properties {
    ($($property:ident: $cases:literal from $folder:literal,)*) => {$(
        #[test]
        fn $property() {
            check(crate::$property, $folder, $cases);
        }
    )*};
}

properties! {
    json: 5_000 from "request",
    framing: 5_000 from "stream",
    request: 20_000 from "request",
    stream: 20_000 from "stream",
    tool_arguments: 1_000 from "text",
    text_filter: 20_000 from "text",
    search_terms: 5_000 from "text",
    target_url: 20_000 from "text",
}
