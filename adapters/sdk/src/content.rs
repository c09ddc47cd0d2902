//! Edits a message's content, which is a string or a list of blocks that hold a `text`.

use std::ops::Range;

use crate::json::{Json, Splice, quote, valid_arguments};
use crate::markers;
use crate::parts::{self, CACHE_MARKER};
use crate::types::{Answer, Clip, Markers, Part};

/// Stands between a text and a note that is added to it.
pub const NOTE_GAP: &str = "\n\n";

/// The member `key` of `owner`.
#[derive(Clone, Copy)]
pub struct Content<'a> {
    pub owner: Json<'a>,
    pub key: &'static str,
    /// The `type` of a new text block. Empty where blocks have none.
    pub text_type: &'static str,
}

/// A text string, and the block that holds it. Content that is a string has no block.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub block: Json<'a>,
    pub string: Json<'a>,
}

pub fn text_block(text_type: &str, text: &str) -> String {
    match text_type {
        "" => format!(r#"{{"text":{}}}"#, quote(text)),
        _ => format!(r#"{{"type":"{text_type}","text":{}}}"#, quote(text)),
    }
}

impl<'a> Content<'a> {
    pub fn value(self) -> Json<'a> {
        self.owner.get(self.key)
    }

    pub fn texts(self) -> Vec<Text<'a>> {
        let value = self.value();
        let blocks = value
            .items()
            .filter(|block| !block.get("thought").is_true());
        let texts = blocks.map(|block| Text {
            block,
            string: block.get("text"),
        });
        texts
            .chain([Text {
                block: Json::ABSENT,
                string: value,
            }])
            .filter(|text| text.string.is_string())
            .collect()
    }

    /// Puts `text` at the start of the first text, or in a first block if there is none.
    pub fn prepend(self, splice: &mut Splice<'a>, text: &str) {
        match self
            .texts()
            .iter()
            .find(|first| !splice.is_removed(first.block))
        {
            Some(first) => splice.prepend_text(first.string, text),
            None if self.value().is_set() => {
                splice.push_front(self.value(), text_block(self.text_type, text))
            }
            None => splice.set(self.owner, self.key, quote(text)),
        }
    }

    /// Adds `text` as a paragraph at the end: inside the last text if nothing follows that, so a
    /// string and a list of one block come out alike.
    pub fn append(self, splice: &mut Splice<'a>, text: &str) {
        let value = self.value();
        let end = value
            .items()
            .filter(|&block| !splice.is_removed(block))
            .last()
            .map_or(value, |block| block.get("text"));
        if end.is_string() {
            splice.append_text(end, &[NOTE_GAP, text].concat());
        } else if value.is_set() {
            splice.push(value, text_block(self.text_type, text));
        } else {
            splice.set(self.owner, self.key, quote(text));
        }
    }

    /// Takes pleat's markers out, and each block that they leave blank. Returns false if that
    /// leaves nothing. Skipping removes the earlier blocks that `skippable` accepts.
    pub fn remove_markers(
        self,
        splice: &mut Splice<'a>,
        mode: Markers,
        skippable: impl Fn(Json) -> bool,
    ) -> bool {
        let mut marked = if mode == Markers::Keep {
            Vec::new()
        } else {
            self.texts()
        };
        marked.retain(|text| markers::contains(&text.string.str()));
        let Some(last) = marked.last() else {
            return true;
        };
        if mode == Markers::SkipPastLast {
            let earlier = self
                .value()
                .items()
                .take_while(|&block| block != last.block);
            earlier
                .filter(|&block| skippable(block))
                .for_each(|block| splice.remove(block));
        }
        let mut string_is_left = false;
        for text in marked {
            let original = text.string.str();
            let kept = markers::apply(mode, &original);
            if kept.trim().is_empty() {
                splice.replace_text(text.string, "");
                splice.remove(text.block);
            } else {
                splice.replace_text(text.string, &kept);
                string_is_left = true;
            }
        }
        string_is_left || self.value().items().any(|block| !splice.is_removed(block))
    }

    /// Puts the clip's notice in place of each image and document.
    pub fn clip_media(self, splice: &mut Splice<'a>, clip: &Clip, is_media: impl Fn(Json) -> bool) {
        for block in self.value().items().filter(|&block| is_media(block)) {
            let mut notice = text_block(self.text_type, &clip.notice);
            mark(
                &mut notice,
                block
                    .get(CACHE_MARKER)
                    .is_set()
                    .then(|| block.get(CACHE_MARKER).raw()),
            );
            splice.replace(block, notice);
        }
    }

    /// Clips the content of a tool result, whose blocks `read` makes parts of. If it must be cut and
    /// is not all text and media, its text as the host knows it takes its place.
    pub fn clip_result(
        self,
        splice: &mut Splice<'a>,
        clip: &Clip,
        read: impl Fn(Json) -> Part,
        is_media: impl Fn(Json) -> bool,
    ) {
        let value = self.value();
        let is_plain = |block: Json| block.get("text").is_string() || is_media(block);
        if (value.is_object() || !value.items().all(is_plain))
            && let Some(text) = clip.cut(&parts::result(String::new(), value, read).text)
        {
            if value.is_object() {
                return splice.replace(value, quote(&text));
            }
            value.items().for_each(|block| splice.remove(block));
            return splice.push(value, text_block(self.text_type, &text));
        }
        self.clip_media(splice, clip, is_media);
        self::clip(splice, &self.texts(), clip);
    }
}

/// Puts a cache marker before the brace that closes a new block.
pub fn mark(block: &mut String, marker: Option<&str>) {
    if let Some(marker) = marker {
        block.insert_str(block.len() - 1, &format!(r#","{CACHE_MARKER}":{marker}"#));
    }
}

impl Clip {
    /// The bytes to cut out of a text of `len` bytes, if it is too long.
    fn middle(&self, len: usize) -> Option<Range<usize>> {
        let keep = self.keep_bytes as usize;
        (len > keep).then(|| keep / 2..len - (keep - keep / 2))
    }

    /// `text` with the notice in place of its middle, if it is too long.
    pub fn cut(&self, text: &str) -> Option<String> {
        Some(cut_out(text, self.middle(text.len())?, &self.notice))
    }
}

fn cut_out(text: &str, middle: Range<usize>, notice: &str) -> String {
    let head = &text[..text.floor_char_boundary(middle.start)];
    [head, notice, &text[text.ceil_char_boundary(middle.end)..]].concat()
}

/// Cuts the middle out of a result's texts, taken as one, if they are longer than `clip` allows.
pub fn clip<'a>(splice: &mut Splice<'a>, texts: &[Text<'a>], clip: &Clip) {
    let strings: Vec<_> = texts.iter().map(|text| text.string.str()).collect();
    let Some(cut) = clip.middle(strings.iter().map(|string| string.len()).sum()) else {
        return;
    };
    let mut end = 0;
    for (text, string) in texts.iter().zip(&strings) {
        let start = end;
        end += string.len();
        if end <= cut.start || start >= cut.end {
            continue;
        }
        let notice = if start <= cut.start {
            clip.notice.as_str()
        } else {
            ""
        };
        let kept = cut_out(
            string,
            cut.start.saturating_sub(start)..cut.end - start,
            notice,
        );
        splice.replace_text(text.string, &kept);
        if kept.trim().is_empty() {
            splice.remove(text.block);
        }
    }
}

/// Keeps a replayed call under `id`, one of `round-entry.calls`. An empty one changes nothing.
pub fn keep_call<'a>(splice: &mut Splice<'a>, call: Json<'a>, id_key: &str, id: &str) {
    if !id.is_empty() {
        splice.set(call, id_key, quote(id));
    }
}

/// Makes valid JSON of a replayed call's arguments, where the wire holds them in a string.
pub fn mend_arguments<'a>(splice: &mut Splice<'a>, arguments: Json<'a>) {
    if arguments.is_string() {
        splice.replace_text(arguments, &valid_arguments(&arguments.str()));
    }
}

/// Puts `answers` among the `results` of `list`, each at the place of its call.
pub fn insert_answers<'a>(
    splice: &mut Splice<'a>,
    list: Json<'a>,
    results: &[Json<'a>],
    answers: &[Answer],
    write: impl Fn(&Answer) -> String,
) {
    for (earlier_answers, answer) in in_call_order(answers).enumerate() {
        let earlier_results = (answer.position as usize).saturating_sub(earlier_answers);
        match (results.get(earlier_results), results.last()) {
            (Some(&next), _) => splice.insert_before(next, write(answer)),
            (None, Some(&last)) => splice.insert_after(last, write(answer)),
            (None, None) => splice.push_front(list, write(answer)),
        }
    }
}

pub fn in_call_order(answers: &[Answer]) -> impl Iterator<Item = &Answer> {
    let mut answers: Vec<_> = answers.iter().collect();
    answers.sort_by_key(|answer| answer.position);
    answers.into_iter()
}
