//! A lesson in words for the user, safe to paste into a public bug report.

use super::{Record, Subject};

const MOST_WORDS: usize = 80;

/// Words that say something of a refusal and nothing of a conversation.
const PLAIN_WORDS: &str = "a after all allow allowed an and any are argument arguments array assistant at \
    bad be before block blocks body by bytes cache call calls can cannot choice code content contents \
    context control definition details did do does each empty ephemeral error exceed exceeded exceeds \
    expected extra failed false field first follow followed following for format found from function \
    functions got has have id ids image images immediately in index input invalid is it item items json \
    large last length limit long many max maximum may media message messages missing model more must \
    name no not null number object of on one only or output param parameter part parts reasoning refused \
    rejected request required response result results role schema should signature size status string \
    support supported system text than that the thinking this to token tokens too tool tools true turn \
    type unexpected unknown unsupported use user valid value was were when with without";

impl Record {
    pub fn sentence(&self) -> String {
        let Subject {
            upstream, model, ..
        } = &self.subject;
        format!(
            "{upstream} refused a request for {model}, so pleat now sends {}",
            self.lesson
        )
    }

    /// The upstream's address is left out, since it may be private.
    pub fn report(&self) -> String {
        let Subject { adapter, model, .. } = &self.subject;
        let Self {
            versions,
            shape,
            status,
            refusal,
            lesson,
            ..
        } = self;
        format!(
            "{versions} ({adapter}); model {model}; request: {shape}; refusal: {status} {refusal}; now: {lesson}"
        )
    }
}

/// The opening of `refusal`, with `…` for each word that it may have taken from one of the `bodies`.
pub fn without_quotations(refusal: &str, bodies: &[&[u8]]) -> String {
    let is_plain = |word: &str| {
        let is_small_number = word.len() <= 3 && word.bytes().all(|byte| byte.is_ascii_digit());
        is_small_number
            || PLAIN_WORDS
                .split(' ')
                .any(|plain| plain.eq_ignore_ascii_case(word))
    };
    // A quotation may be cut anywhere, and other scripts may be escaped on one side only.
    let may_be_quoted = |word: &str| {
        let stands_in = |body: &&[u8]| memchr::memmem::find(body, word.as_bytes()).is_some();
        !word.is_ascii() || is_escape(word) || bodies.iter().any(stands_in)
    };
    let mut safe = String::new();
    let refusal = refusal.replace("\\n", " ").replace("\\t", " ");
    let is_in_word = |c: char| c.is_alphanumeric() || !c.is_ascii();
    for piece in refusal
        .split_inclusive(|c| !is_in_word(c))
        .take(MOST_WORDS * 3)
    {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        let is_safe = word.is_empty() || is_plain(word) || !may_be_quoted(word);
        safe += if is_safe { word } else { "…" };
        safe.extend(
            piece[word.len()..]
                .chars()
                .map(|c| if c.is_control() { ' ' } else { c }),
        );
    }
    safe.trim().into()
}

fn is_escape(word: &str) -> bool {
    let digits = word.strip_prefix('u').and_then(|rest| rest.get(..4));
    digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
