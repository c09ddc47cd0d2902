//! The piece of a text that a hit shows.

use std::ops::Range;

use super::{Marked, Needles};

/// About `width` bytes of `text` on one line, from where the words of `query` gather.
pub fn excerpt(text: &str, query: &str, width: usize) -> String {
    let needles = Needles::of(query);
    let marked = needles.mark(text);
    marked.excerpt(&needles.weights([&marked].into_iter()), width)
}

impl Marked {
    /// The best match, and a shorter piece for the needles that stand only elsewhere. With no match,
    /// the beginning and the end.
    pub fn excerpt(&self, weights: &[f64], width: usize) -> String {
        let all = 0..self.text.len();
        let Some(best) = self.best(all.clone(), weights, width * 3 / 4) else {
            let ends = [0, all.end].map(|at| self.around(at..at, width / 2));
            return self.show(ends.into());
        };
        let first = self.around(best, width);
        let missing = |(weight, grade): (&f64, f64)| if grade > 0.0 { 0.0 } else { *weight };
        let shown = self.grades(first.clone());
        let missing: Vec<f64> = weights.iter().zip(shown).map(missing).collect();
        let second = self.best(all, &missing, width / 4);
        let second = second.map(|span| self.around(span, width / 3));
        self.show([first].into_iter().chain(second).collect())
    }

    /// How many bytes it has in common with `other`, at the beginning and at the end.
    pub fn shared_with(&self, other: &Self) -> [usize; 2] {
        let (own, other) = (self.text.as_bytes(), other.text.as_bytes());
        let is_same = |(a, b): &(&u8, &u8)| a == b;
        let start = own.iter().zip(other).take_while(is_same).count();
        let ends = own[start..].iter().rev().zip(other[start..].iter().rev());
        [start, ends.take_while(is_same).count()]
    }

    /// An excerpt from between the ends that it shares with another text, as the two sides of an edit
    /// do. With `shows_match`, it has the best match too if that lies in an end.
    pub fn excerpt_of_change(
        &self,
        [start, end]: [usize; 2],
        weights: &[f64],
        width: usize,
        shows_match: bool,
    ) -> String {
        let best = |span| self.best(span, weights, width * 3 / 4);
        let change = best(start..self.text.len() - end).unwrap_or(start..start);
        let elsewhere = best(0..self.text.len()).filter(|_| shows_match);
        let spans = [change].into_iter().chain(elsewhere);
        self.show(spans.map(|span| self.around(span, width)).collect())
    }

    /// `span` with what stands around it, from the start of a line or a word if there is one.
    fn around(&self, span: Range<usize>, width: usize) -> Range<usize> {
        let text = &self.text;
        let span = text.floor_char_boundary(span.start)
            ..text.ceil_char_boundary(span.end.min(span.start + width));
        let room = width.saturating_sub(span.len());
        let before = (room / 3).max(room.saturating_sub(text.len() - span.end));
        let mut start = text.ceil_char_boundary(span.start.saturating_sub(before));
        if start > 0 {
            let lead = &text[start..span.start];
            let gap = lead.find('\n').or_else(|| lead.find(' '));
            start += gap.map_or(0, |at| at + 1);
        }
        let mut end = text.floor_char_boundary(start + width).max(span.end);
        if end < text.len() {
            let gap = text[span.end..end].rfind([' ', '\n']);
            end = gap.map_or(end, |at| span.end + at);
        }
        start..end
    }

    /// Line breaks stay visible, since they tell a patch's old lines from its new ones.
    fn show(&self, mut spans: Vec<Range<usize>>) -> String {
        const LEAST_LEFT_OUT: usize = 20;
        spans.sort_by_key(|span| span.start);
        let (mut line, mut end) = (String::new(), 0);
        for span in spans {
            if span.start > end + LEAST_LEFT_OUT {
                line += if end > 0 { " … " } else { "…" };
                end = span.start;
            }
            line += &self.text[end..span.end.max(end)].replace('\n', " ⏎ ");
            end = end.max(span.end);
        }
        if end < self.text.len() {
            line += "…";
        }
        line
    }
}
