//! How text becomes search terms. A store indexes the terms and matches phrases of them, so no
//! query syntax of its own ever sees what a model or a user typed.

mod excerpt;
mod marks;

use std::collections::HashSet;

pub use excerpt::excerpt;
pub(crate) use marks::{Marked, Needles};

/// Terms that must stand next to each other: the pieces of an identifier, a path or a CJK word.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
/// A longer phrase is looked up by its beginning.
pub const LONGEST_PHRASE: usize = 48;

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

/// A word of a query, or several in quotation marks.
struct Typed<'a> {
    text: &'a str,
    is_quoted: bool,
}

fn typed(query: &str) -> impl Iterator<Item = Typed<'_>> {
    const QUOTES: [char; 4] = ['"', '“', '”', '`'];
    let last = query.matches(QUOTES).count();
    let runs = query.split(QUOTES).enumerate();
    runs.flat_map(move |(index, run)| {
        let is_quoted = index % 2 == 1 && index < last;
        run.split(move |c: char| c.is_whitespace() && !is_quoted)
            .map(move |text| Typed { text, is_quoted })
    })
    .filter(|typed| words(typed.text).next().is_some())
    .take(MOST_PHRASES)
}

/// What to ask the index for one text.
pub struct Queries {
    /// Every telling word, and every quoted phrase.
    pub all: Query,
    /// The whole text as one phrase, if that asks for more.
    pub whole: Option<Query>,
    /// What asks for less: the quoted phrases alone, and then any piece.
    pub looser: Vec<Query>,
}

/// None if `text` has no letter or digit.
pub fn queries(text: &str) -> Option<Queries> {
    let terms = |text: &str| -> Vec<String> {
        let words = words(text).take(LONGEST_PHRASE);
        words.map(|word| term(word).collect()).collect()
    };
    let phrase = |terms: &[String]| Phrase {
        terms: terms.into(),
        is_prefix: false,
    };
    let all_of = |phrases| Query {
        phrases,
        needs_all: true,
    };
    let quoted = typed(text).filter(|typed| typed.is_quoted);
    let quoted: Vec<Phrase> = quoted.map(|typed| phrase(&terms(typed.text))).collect();
    let (fillers, telling): (Vec<_>, Vec<_>) = typed(text)
        .map(|typed| terms(typed.text))
        .partition(|terms| {
            matches!(&terms[..], [word] if is_filler(word)) && !quoted.contains(&phrase(terms))
        });
    let typed = if telling.is_empty() { fillers } else { telling };
    if typed.is_empty() {
        return None;
    }
    let all = all_of(typed.iter().map(|terms| phrase(terms)).collect());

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
    let mut seen = HashSet::new();
    loose.retain(|phrase| seen.insert(phrase.clone()));
    loose.truncate(MOST_PHRASES);

    let any = Query {
        needs_all: loose.len() == 1,
        phrases: loose,
    };
    let is_other = |query: &Query| *query != all && !query.phrases.is_empty();
    Some(Queries {
        whole: Some(all_of(vec![phrase(&terms(text))])).filter(is_other),
        looser: [all_of(quoted), any].into_iter().filter(is_other).collect(),
        all,
    })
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
        assert!(queries("\"* ^ () -").is_none());
        let whole = queries("a\" OR col:b*").unwrap().whole.unwrap();
        assert_eq!(whole.phrases[0].terms, ["a", "or", "col", "b"]);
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
