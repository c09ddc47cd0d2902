//! How text becomes search terms. A store indexes the terms and matches phrases of them, so no
//! query syntax of its own ever sees what a model or a user typed.

/// Terms that must stand next to each other: the pieces of an identifier, a path or a CJK word.
#[derive(Clone, Debug, PartialEq)]
pub struct Phrase {
    /// Each is lower-case and alphanumeric.
    pub terms: Vec<String>,
    /// The last term may be the beginning of a longer one.
    pub is_prefix: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// Never empty.
    pub phrases: Vec<Phrase>,
    /// Every phrase must match, and not just one.
    pub needs_all: bool,
}

/// Longer runs are encoded data; their beginning is enough to find them by.
const LONGEST_TERM: usize = 64;
const MOST_PHRASES: usize = 64;

/// Words that a question is made of, and that its answer need not hold.
fn is_filler(word: &str) -> bool {
    const FILLERS: &str = "a about an and any are as at be by did do does earlier for from had has have how i in is it \
        its me my of on or our that the their there this to us was we were what when where which who why with you";
    FILLERS.split_whitespace().any(|filler| filler == word)
}

fn is_cjk(c: char) -> bool {
    matches!(c, '\u{0E00}'..='\u{0EFF}' | '\u{3040}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{323AF}')
}

/// Runs of letters and digits, with each character of a script that uses no spaces on its own.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .flat_map(|run| run.split_inclusive(is_cjk))
        .flat_map(|run| match run.char_indices().next_back() {
            Some((at, last)) if is_cjk(last) => [&run[..at], &run[at..]],
            _ => [run, ""],
        })
        .filter(|word| !word.is_empty())
}

fn term(word: &str) -> impl Iterator<Item = char> {
    word.chars()
        .flat_map(char::to_lowercase)
        .filter(|c| c.is_alphanumeric())
        .take(LONGEST_TERM)
}

/// The pieces of `parseHttpHeader`; nothing for a word that has only one.
fn humps(word: &str) -> impl Iterator<Item = &str> {
    let bytes = word.as_bytes();
    let is_hump =
        move |&at: &usize| bytes[at].is_ascii_uppercase() && bytes[at - 1].is_ascii_lowercase();
    let starts = (1..bytes.len().min(LONGEST_TERM)).filter(is_hump);
    let ends = starts.clone().next().map(|_| bytes.len());
    starts.chain(ends).scan(0, move |start, end| {
        Some(&word[std::mem::replace(start, end)..end])
    })
}

/// The terms of `text` with spaces between them. Humps follow the rest, so phrases stay whole.
pub fn index_text(text: &str) -> String {
    let mut terms = String::with_capacity(text.len());
    for word in words(text).chain(words(text).flat_map(humps)) {
        terms.extend(term(word));
        terms.push(' ');
    }
    terms
}

/// The queries to try for `text`, the strictest first. None if it has no letter or digit.
pub fn queries(text: &str) -> Vec<Query> {
    let terms = |word: &str| {
        words(word)
            .map(|word| term(word).collect())
            .collect::<Vec<String>>()
    };
    let phrase = |terms: &[String]| Phrase {
        terms: terms.into(),
        is_prefix: false,
    };
    let typed: Vec<Vec<String>> = text
        .split_whitespace()
        .map(terms)
        .filter(|terms| !terms.is_empty())
        .take(MOST_PHRASES)
        .collect();
    if typed.is_empty() {
        return Vec::new();
    }
    let whole = Query {
        phrases: vec![phrase(&typed.concat())],
        needs_all: true,
    };
    let is_filler = |terms: &Vec<String>| matches!(&terms[..], [word] if is_filler(word));
    let (fillers, telling): (Vec<_>, Vec<_>) = typed.into_iter().partition(is_filler);
    let typed = if telling.is_empty() { fillers } else { telling };
    let strict: Vec<Phrase> = typed.iter().map(|terms| phrase(terms)).collect();

    // A long number or hash is often remembered only by its beginning.
    let is_code = |term: &String| term.len() >= 6 && term.contains(|c: char| c.is_ascii_digit());
    let mut loose: Vec<Phrase> = typed
        .iter()
        .map(|terms| Phrase {
            terms: terms.clone(),
            is_prefix: terms.last().is_some_and(is_code),
        })
        .collect();
    for terms in typed.iter().filter(|terms| terms.len() > 1) {
        let is_spaceless = terms.iter().any(|term| term.starts_with(is_cjk));
        loose.extend(terms.windows(if is_spaceless { 2 } else { 1 }).map(phrase));
    }
    for word in words(text) {
        // Together they find `httpHeader` in `parseHttpHeader` and in `http_header`.
        let pieces: Vec<String> = humps(word).map(|hump| term(hump).collect()).collect();
        loose.extend(
            pieces
                .chunks(pieces.len().max(1))
                .chain(pieces.chunks(1))
                .map(phrase),
        );
    }
    loose.truncate(MOST_PHRASES);

    let mut queries = vec![
        whole,
        Query {
            phrases: strict,
            needs_all: true,
        },
        Query {
            phrases: loose,
            needs_all: false,
        },
    ];
    queries.dedup_by(|later, earlier| later.phrases == earlier.phrases && later.phrases.len() == 1);
    queries
}

/// What to look for in a text's own bytes: the query whole, its pieces, and its words' beginnings.
struct Needles(Vec<String>);

impl Needles {
    fn of(query: &str) -> Self {
        // ASCII folding keeps every byte in its place.
        let query = query.trim().to_ascii_lowercase();
        let stem = |word: &str| {
            let is_english = word.bytes().all(|byte| byte.is_ascii_lowercase());
            word[..if is_english {
                word.len().min(6)
            } else {
                word.len()
            }]
                .to_owned()
        };
        let is_compound = |piece: &&str| words(piece).count() > 1;
        let mut needles = vec![query.clone()];
        needles.extend(
            query
                .split_whitespace()
                .filter(is_compound)
                .map(str::to_owned),
        );
        needles.extend(words(&query).filter(|word| !is_filler(word)).map(stem));
        needles.truncate(MOST_PHRASES);
        Self(needles)
    }

    /// The greatest worth of distinct needles within `width` bytes of `folded`, and where they begin.
    /// `worth` is given a needle's index and how often it occurs.
    fn gather(
        &self,
        folded: &str,
        width: usize,
        worth: impl Fn(usize, usize) -> f64,
    ) -> (f64, usize) {
        const MOST_HITS: usize = 200;
        let mut hits: Vec<(usize, usize, f64)> = Vec::new();
        for (index, needle) in self.0.iter().enumerate() {
            let places: Vec<usize> = folded
                .match_indices(needle)
                .map(|(at, _)| at)
                .take(MOST_HITS)
                .collect();
            let worth = worth(index, places.len());
            hits.extend(places.into_iter().map(|at| (at, index, worth)));
        }
        hits.sort_by_key(|&(at, ..)| at);
        let worth_from = |first: usize| {
            let mut seen = [0.0; MOST_PHRASES];
            for &(_, index, worth) in hits[first..]
                .iter()
                .take_while(|(at, ..)| *at < hits[first].0 + width)
            {
                seen[index] = worth;
            }
            seen.iter().sum::<f64>()
        };
        let places = (0..hits.len())
            .rev()
            .map(|first| (worth_from(first), hits[first].0));
        places
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or_default()
    }
}

/// For each of `texts`, how much of `query` it holds in one place, rare words counting more. An index
/// weighs a text as a whole, and so misses one telling line in a long output.
pub(crate) fn closeness(texts: &[impl AsRef<str>], query: &str) -> Vec<f64> {
    const SENTENCE_BYTES: usize = 240;
    let needles = Needles::of(query);
    let texts: Vec<String> = texts
        .iter()
        .map(|text| text.as_ref().to_ascii_lowercase())
        .collect();
    let rarity = |needle: &String| {
        let holders = texts.iter().filter(|text| text.contains(needle)).count();
        (1.0 + texts.len() as f64 / holders.max(1) as f64).ln()
    };
    let rarities: Vec<f64> = needles.0.iter().map(rarity).collect();
    texts
        .iter()
        .map(|text| {
            needles
                .gather(text, SENTENCE_BYTES, |index, _| rarities[index])
                .0
        })
        .collect()
}

/// About `width` bytes of `text` on one line, from where the most telling words of `query` gather.
pub fn excerpt(text: &str, query: &str, width: usize) -> String {
    let needles = Needles::of(query);
    let worth = |index: usize, count: usize| needles.0[index].len() as f64 / (count as f64).sqrt();
    let (_, best) = needles.gather(&text.to_ascii_lowercase(), width / 2, worth);
    let start = text.floor_char_boundary(best.saturating_sub(width / 4));
    let end = text.ceil_char_boundary((start + width).min(text.len()));
    let line = text[start..end]
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    format!(
        "{}{line}{}",
        if start > 0 { "…" } else { "" },
        if end < text.len() { "…" } else { "" }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_paths_and_cjk_become_plain_terms() {
        assert_eq!(
            index_text("src/a_b.rs: parseHttp É 配置v2"),
            "src a b rs parsehttp é 配 置 v2 parse http "
        );
    }

    #[test]
    fn query_syntax_is_only_text() {
        assert!(queries("\"* ^ () -").is_empty());
        let terms: Vec<_> = queries("a\" OR col:b*").remove(0).phrases.remove(0).terms;
        assert_eq!(terms, ["a", "or", "col", "b"]);
    }

    #[test]
    fn an_excerpt_shows_where_the_rare_words_meet() {
        let text = format!(
            "{} the port is 5433 here {}",
            "the port ".repeat(50),
            "é".repeat(300)
        );
        let excerpt = excerpt(&text, "Port 5433", 61);
        assert!(
            excerpt.contains("port is 5433") && excerpt.starts_with('…') && excerpt.ends_with('…'),
            "{excerpt}"
        );
    }
}
