//! A lesson in words for the user, safe to paste into a public bug report.

use super::{Record, Subject};

/// Words and punctuation marks.
const MOST_PIECES: usize = 240;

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
        format!(
            "{} ({adapter}); model {model}; request: {}; refusal: {} {}; now: {}",
            self.versions, self.shape, self.status, self.refusal, self.lesson
        )
    }
}

/// The opening of `refusal`, with `…` for each word that it may have taken from one of the `bodies`.
pub fn without_quotations(refusal: &str, bodies: &[&[u8]]) -> String {
    let bodies: Vec<Vec<u8>> = bodies
        .iter()
        .map(|body| body.to_ascii_lowercase())
        .collect();
    // A quotation may be cut anywhere, and other scripts may be escaped on one side only.
    let may_be_quoted = |word: &str| {
        let stands_in = |body: &Vec<u8>| memchr::memmem::find(body, word.as_bytes()).is_some();
        !word.is_ascii() || is_escape(word) || bodies.iter().any(stands_in)
    };
    let refusal = refusal.replace("\\n", " ").replace("\\t", " ");
    let is_in_word = |c: char| c.is_alphanumeric() || !c.is_ascii();
    let (mut safe, mut follows_plain_word) = (String::new(), false);
    for piece in refusal
        .split_inclusive(|c| !is_in_word(c))
        .take(MOST_PIECES)
    {
        let (word, end) = piece.split_at(piece.trim_end_matches(|c| !is_in_word(c)).len());
        let lower = word.to_ascii_lowercase();
        let is_plain = PLAIN_WORDS.split(' ').any(|plain| plain == lower);
        // As in `messages.3`.
        let is_index = follows_plain_word && word.len() <= 3 && word.parse::<u16>().is_ok();
        let is_safe = word.is_empty() || is_plain || is_index || !may_be_quoted(&lower);
        safe += if is_safe { word } else { "…" };
        safe.extend(end.chars().map(|c| if c.is_control() { ' ' } else { c }));
        follows_plain_word = is_plain || (follows_plain_word && word.is_empty());
    }
    safe.trim().into()
}

fn is_escape(word: &str) -> bool {
    let digits = word.strip_prefix('u').and_then(|rest| rest.get(..4));
    digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
