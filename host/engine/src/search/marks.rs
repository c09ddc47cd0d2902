//! Where a query stands in a text. An index weighs a text as a whole, and so misses one telling line
//! in a long output, and it does not say where it matched.
//!
//! Both sides are reduced to their letters, so that `retryAfter`, `RETRY_AFTER` and "retry after" are
//! one. A match must begin where a word or a hump does.

use std::ops::Range;

use unicode_normalization::char::decompose_canonical;

use super::{LONGEST_PHRASE, MOST_PHRASES, humps, is_cjk, is_filler, typed, words};

/// What a match is worth, as a share of one that is written just as in the query.
const SAME_WORDS: f64 = 0.9;
const OTHER_ENDING: f64 = 0.7;
const SAME_BEGINNING: f64 = 0.3;
const GRADES: [f64; 4] = [1.0, SAME_WORDS, OTHER_ENDING, SAME_BEGINNING];
/// A quoted phrase outweighs all the words beside it.
const QUOTED_WEIGHT: f64 = 100.0;

/// A text's letters and digits, in lower case and without accents.
#[derive(Default)]
struct Letters {
    letters: String,
    /// Where each word or hump begins, in `letters` and in the text.
    starts: Vec<(usize, usize)>,
}

impl Letters {
    fn of(text: &str) -> Self {
        let mut all = Self {
            letters: String::with_capacity(text.len()),
            starts: Vec::with_capacity(text.len() / 6),
        };
        let mut before = ' ';
        for (at, c) in text.char_indices() {
            if c.is_alphanumeric() {
                let is_hump = c.is_ascii_uppercase() && before.is_ascii_lowercase();
                if !before.is_alphanumeric() || is_hump || is_cjk(c) || is_cjk(before) {
                    all.starts.push((all.letters.len(), at));
                }
                all.push(c);
            }
            before = c;
        }
        all.starts.push((all.letters.len(), text.len()));
        all
    }

    fn push(&mut self, c: char) {
        if c.is_ascii() {
            self.letters.push(c.to_ascii_lowercase());
        } else if is_cjk(c) {
            self.letters.push(c);
        } else {
            let mut base = None;
            decompose_canonical(c, |piece| base = base.or(Some(piece)));
            self.letters.extend(base.unwrap_or(c).to_lowercase());
        }
    }
}

/// What an English word shares with its other forms: `polic` of "policies", `run` of "running".
fn root(word: &str) -> &str {
    const ENDINGS: &str = "ations ation ating ated ates ate ments ment ness ings ing ions ion ies ied ful ed es ly al s e y d";
    if !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return word;
    }
    let mut roots = ENDINGS.split(' ').filter_map(|it| word.strip_suffix(it));
    let root = roots.find(|root| root.len() >= 3).unwrap_or(word);
    let is_doubled = matches!(root.as_bytes(), [_, _, .., a, b] if a == b);
    &root[..(root.len() - usize::from(is_doubled)).min(6)]
}

struct Needle {
    written: String,
    letters: String,
    /// How many of its letters a match must have.
    root: usize,
    weight: f64,
}

impl Needle {
    fn new(written: &str, weight: f64) -> Self {
        let Letters { letters, starts } = Letters::of(written);
        let last_word = starts.iter().rev().nth(1).map_or(0, |&(at, _)| at);
        Self {
            written: tidy(written),
            root: last_word + root(&letters[last_word..]).len(),
            letters,
            weight,
        }
    }

    /// Each place in `text`, with its index in [`GRADES`].
    fn places(&self, text: &str, all: &Letters, mut found: impl FnMut(Range<usize>, usize)) {
        /// "running" has four letters more than "run".
        const LONGER_BY: usize = 4;
        let Letters { letters, starts } = all;
        let lead = self.written.find(char::is_alphanumeric).unwrap_or(0);
        let beginning = &self.letters[..self.root];
        let mut last = 0;
        for &(at, start) in starts {
            let rest = &letters.as_bytes()[at..];
            if rest.first() != beginning.as_bytes().first()
                || !rest.starts_with(beginning.as_bytes())
            {
                continue;
            }
            let mut word_end = |length| {
                last += starts[last..].partition_point(|&(next, _)| next < at + self.root);
                let mut later = starts[last..].iter();
                later.find(|&&(next, _)| next >= at + length).copied()
            };
            let is_whole = rest.starts_with(self.letters.as_bytes());
            let length = if is_whole {
                self.letters.len()
            } else {
                self.root
            };
            let Some((end, text_end)) = word_end(length) else {
                continue;
            };
            let written = (start.checked_sub(lead))
                .and_then(|from| text.get(from..from + self.written.len()));
            let grade = if !is_whole || end > at + length {
                let ending = &letters[at + self.root..end];
                let is_form = at + self.letters.len() + LONGER_BY >= end
                    && ending.bytes().all(|byte| byte.is_ascii_lowercase());
                if is_form { 2 } else { 3 }
            } else {
                usize::from(!written.is_some_and(|it| it.eq_ignore_ascii_case(&self.written)))
            };
            let matched = text[start..text_end].trim_end_matches(|c: char| !c.is_alphanumeric());
            found(start..start + matched.len(), grade);
        }
    }
}

/// `text` with one space or one line break for each run of white space.
fn tidy(text: &str) -> String {
    let mut tidy = String::with_capacity(text.len());
    for line in text.lines() {
        let mut gap = if tidy.is_empty() { "" } else { "\n" };
        for word in line.split_ascii_whitespace() {
            tidy.extend([std::mem::replace(&mut gap, " "), word]);
        }
    }
    tidy
}

/// What to look for: the query whole, its quoted phrases and compounds, and their telling words.
pub(crate) struct Needles(Vec<Needle>);

impl Needles {
    pub fn of(query: &str) -> Self {
        const LONGEST_WORD: usize = 12;
        let query = &query[..query.floor_char_boundary(LONGEST_PHRASE * LONGEST_WORD)];
        let is_telling = |word: &&str| !is_filler(&word.to_ascii_lowercase());
        let quoted = typed(query).filter(|typed| typed.is_quoted);
        let pieces = (typed(query).map(|typed| typed.text))
            .filter(|text| words(text).nth(1).is_some())
            .chain(words(query).filter(is_telling))
            .chain(words(query).flat_map(humps).filter(is_telling));
        let all = [Needle::new(query, 1.0)]
            .into_iter()
            .chain(quoted.map(|typed| Needle::new(typed.text, QUOTED_WEIGHT)))
            .chain(pieces.map(|piece| Needle::new(piece, 1.0)));
        let mut needles: Vec<Needle> = Vec::new();
        for needle in all.filter(|needle| !needle.letters.is_empty()) {
            let is_new = needles.iter().all(|it| it.letters != needle.letters);
            if is_new && needles.len() < MOST_PHRASES {
                needles.push(needle);
            }
        }
        Self(needles)
    }

    pub fn mark(&self, text: &str) -> Marked {
        let text = tidy(text);
        let letters = Letters::of(&text);
        let mut marks = Vec::new();
        for (needle, it) in self.0.iter().enumerate() {
            it.places(&text, &letters, |span, grade| {
                marks.push(Mark {
                    span,
                    needle,
                    grade,
                });
            });
        }
        marks.sort_by_key(|mark| mark.span.start);
        Marked { text, marks }
    }

    /// What each needle is worth among `texts`: the fewer hold it, the more.
    pub fn weights<'a>(&self, texts: impl Iterator<Item = &'a Marked>) -> Vec<f64> {
        let (mut holders, mut count) = (vec![0.0; self.0.len()], 0.0);
        for text in texts {
            count += 1.0;
            let grades = text.grades(0..text.text.len());
            (holders.iter_mut().zip(grades)).for_each(|(holders, grade)| *holders += grade);
        }
        let weight = |(needle, holders): (&Needle, f64)| {
            needle.weight * (1.0 + count / holders.max(1.0)).ln()
        };
        self.0.iter().zip(holders).map(weight).collect()
    }
}

struct Mark {
    span: Range<usize>,
    needle: usize,
    grade: usize,
}

/// A text with little white space, and the places of a query's needles in it.
pub(crate) struct Marked {
    pub text: String,
    marks: Vec<Mark>,
}

impl Marked {
    /// Whether it has all the words of the query, in their order.
    pub fn holds_whole(&self) -> bool {
        let is_whole = |mark: &Mark| mark.needle == 0 && GRADES[mark.grade] >= OTHER_ENDING;
        self.marks.iter().any(is_whole)
    }

    fn within(&self, span: Range<usize>) -> &[Mark] {
        let [first, end] = [span.start, span.end]
            .map(|at| self.marks.partition_point(|mark| mark.span.start < at));
        &self.marks[first..end.max(first)]
    }

    /// For each needle, how good its best match that begins within `span` is, from 0 to 1.
    pub fn grades(&self, span: Range<usize>) -> [f64; MOST_PHRASES] {
        let mut grades = [0.0; MOST_PHRASES];
        for mark in self.within(span) {
            grades[mark.needle] = GRADES[mark.grade].max(grades[mark.needle]);
        }
        grades
    }

    /// Within `span`, the shortest stretch of about `width` bytes whose needles are worth the most.
    pub fn best(&self, span: Range<usize>, weights: &[f64], width: usize) -> Option<Range<usize>> {
        let mut latest: Vec<[Option<&Mark>; GRADES.len()]> =
            vec![Default::default(); weights.len()];
        let mut best: Option<(f64, Range<usize>)> = None;
        let counts = |mark: &&Mark| weights[mark.needle] > 0.0;
        for mark in self.within(span).iter().filter(counts) {
            latest[mark.needle][mark.grade] = Some(mark);
            let is_near = |other: &&&Mark| other.span.start + width >= mark.span.start;
            let (mut worth, mut span) = (0.0, mark.span.clone());
            for near in (latest.iter()).filter_map(|marks| marks.iter().flatten().find(is_near)) {
                worth += weights[near.needle] * GRADES[near.grade];
                span = span.start.min(near.span.start)..span.end.max(near.span.end);
            }
            let is_better = |(most, known): &(f64, Range<usize>)| {
                worth > *most || (worth == *most && span.len() < known.len())
            };
            if best.as_ref().is_none_or(is_better) {
                best = Some((worth, span));
            }
        }
        best.map(|(_, span)| span)
    }
}
