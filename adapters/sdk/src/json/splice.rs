//! Edits a value by naming the places to change. All other bytes are copied, and commas mended.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::Json;
use super::string::{escape, quote};
use crate::Result;
use crate::types::{Layout, Piece, Span};

/// Arguments called `json` must be JSON; those called `text` are escaped. Edits may come in any
/// order. Those of an absent value, or inside one that is replaced or removed, have no effect.
pub struct Splice<'a> {
    root: Json<'a>,
    edits: BTreeMap<u32, Edit>,
}

#[derive(Default)]
struct Edit {
    removed: bool,
    replacement: Option<String>,
    /// New neighbours.
    before: Vec<String>,
    after: Vec<String>,
    /// New children.
    first: Vec<String>,
    last: Vec<String>,
    /// Inside a string's quotes.
    prefix: String,
    suffix: String,
    /// Around the value.
    open: String,
    close: String,
}

impl<'a> Splice<'a> {
    pub fn new(root: Json<'a>) -> Self {
        Self {
            root,
            edits: BTreeMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    fn edit(&mut self, value: Json<'a>, change: impl FnOnce(&mut Edit)) {
        if value.exists() {
            change(self.edits.entry(value.index).or_default());
        }
    }

    pub fn replace(&mut self, value: Json<'a>, json: impl Into<String>) {
        self.edit(value, |edit| edit.replacement = Some(json.into()));
    }

    /// Leaves a string that already says `text` as it was written.
    pub fn replace_text(&mut self, value: Json<'a>, text: &str) {
        if !value.is(text) {
            self.replace(value, quote(text));
        }
    }

    /// Removes an element, or the member whose value this is.
    pub fn remove(&mut self, value: Json<'a>) {
        self.edit(value, |edit| edit.removed = true);
    }

    /// Removes each member called `key`, so that no duplicate takes its place.
    pub fn unset(&mut self, object: Json<'a>, key: &str) {
        object
            .members()
            .filter(|(name, _)| name.is(key))
            .for_each(|(_, value)| self.remove(value));
    }

    pub fn is_removed(&self, value: Json<'a>) -> bool {
        value.exists()
            && self
                .edits
                .get(&value.index)
                .is_some_and(|edit| edit.removed)
    }

    /// Replaces the member's value, or adds the member at the end.
    pub fn set(&mut self, object: Json<'a>, key: &str, json: impl Into<String>) {
        let (value, json) = (object.get(key), json.into());
        if value.exists() {
            if value.raw() != json {
                self.replace(value, json);
            }
        } else if object.is_object() {
            let key = quote(key) + ":";
            self.edit(object, |edit| {
                edit.last.retain(|member| !member.starts_with(&key));
                edit.last.push(key + &json);
            });
        }
    }

    pub fn insert_before(&mut self, element: Json<'a>, json: impl Into<String>) {
        self.edit(element, |edit| edit.before.push(json.into()));
    }

    pub fn insert_after(&mut self, element: Json<'a>, json: impl Into<String>) {
        self.edit(element, |edit| edit.after.push(json.into()));
    }

    /// Adds an element ahead of the array's own, after those that were added there before.
    pub fn push_front(&mut self, array: Json<'a>, json: impl Into<String>) {
        if array.is_array() {
            self.edit(array, |edit| edit.first.push(json.into()));
        }
    }

    pub fn push(&mut self, array: Json<'a>, json: impl Into<String>) {
        if array.is_array() {
            self.edit(array, |edit| edit.last.push(json.into()));
        }
    }

    /// Adds elements to the array called `key`, which is made if there is none.
    pub fn extend(&mut self, object: Json<'a>, key: &str, elements: &[String]) {
        match object.get(key) {
            _ if elements.is_empty() => {}
            array if array.is_array() => self.push(array, elements.join(",")),
            _ => self.set(object, key, super::array(elements)),
        }
    }

    pub fn prepend_text(&mut self, string: Json<'a>, text: &str) {
        if string.is_string() {
            self.edit(string, |edit| escape(text, &mut edit.prefix));
        }
    }

    pub fn append_text(&mut self, string: Json<'a>, text: &str) {
        if string.is_string() {
            self.edit(string, |edit| escape(text, &mut edit.suffix));
        }
    }

    /// Puts the value between two fragments that make JSON together with it.
    pub fn wrap(&mut self, value: Json<'a>, open: &str, close: &str) {
        self.edit(value, |edit| {
            edit.open.insert_str(0, open);
            edit.close.push_str(close);
        });
    }

    /// The edited value. Spans refer to the document's text.
    pub fn pieces(&self) -> Vec<Piece> {
        let mut out = Output(Vec::new());
        self.write(self.root, &mut out);
        out.0
    }

    pub fn text(&self) -> String {
        let text = self.root.document.text;
        let texts = self.pieces().into_iter().map(|piece| match piece {
            Piece::Copy(span) => Cow::from(&text[span.start as usize..span.end as usize]),
            Piece::Literal(bytes) => String::from_utf8(bytes).expect("it was text").into(),
        });
        texts.collect()
    }

    /// The whole edited document as what stands before and after `history`, with commas between entries.
    pub fn layout(&self, history: Span) -> Result<Layout> {
        let Span { start, end } = self.root.span();
        let margin = |start, end| (start < end).then_some(Piece::Copy(Span { start, end }));
        let mut before: Vec<_> = margin(0, start).into_iter().chain(self.pieces()).collect();
        before.extend(margin(end, self.root.document.text.len() as u32));
        let holder = before
            .iter()
            .enumerate()
            .find_map(|(position, piece)| match piece {
                Piece::Copy(span) if span.start <= history.start && history.end <= span.end => {
                    Some((position, *span))
                }
                _ => None,
            });
        let (position, span) = holder.ok_or("the history is not inside the body")?;
        let after = margin(history.end, span.end)
            .into_iter()
            .chain(before.drain(position..).skip(1))
            .collect();
        before.extend(margin(span.start, history.start));
        Ok(Layout {
            before,
            separator: b",".to_vec(),
            after,
        })
    }

    fn write(&self, value: Json<'a>, out: &mut Output) {
        let node = value.node();
        if self
            .edits
            .range(value.index..node.next.max(value.index))
            .next()
            .is_none()
        {
            return out.copy(node.start, node.end);
        }
        let untouched = Edit::default();
        let edit = self.edits.get(&value.index).unwrap_or(&untouched);
        out.literal(&edit.open);
        match &edit.replacement {
            Some(json) => match json
                .strip_prefix('"')
                .and_then(|json| json.strip_suffix('"'))
            {
                Some(inside) => {
                    out.literal(&["\"", &edit.prefix, inside, &edit.suffix, "\""].concat())
                }
                None => out.literal(json),
            },
            None if value.is_string() => {
                out.copy(node.start, node.start + 1);
                out.literal(&edit.prefix);
                out.copy(node.start + 1, node.end - 1);
                out.literal(&edit.suffix);
                out.copy(node.end - 1, node.end);
            }
            None if value.is_array() || value.is_object() => self.write_container(value, edit, out),
            None => out.copy(node.start, node.end),
        }
        out.literal(&edit.close);
    }

    fn write_container(&self, container: Json<'a>, edit: &Edit, out: &mut Output) {
        let node = container.node();
        let elements = container.items().map(|item| (item, item));
        let mut children = elements.chain(container.members()).peekable();
        let mut at = children
            .peek()
            .map_or(node.start + 1, |(key, _)| key.node().start);
        out.copy(node.start, at);
        let mut has_child = false;
        out.children(&edit.first, &mut has_child);
        for (key, value) in children {
            let child = self.edits.get(&value.index);
            out.children(child.map_or(&[], |child| &child.before), &mut has_child);
            if !child.is_some_and(|child| child.removed) {
                let start = key.node().start;
                match (has_child, at < start) {
                    (true, true) => out.copy(at, start),
                    (true, false) => out.literal(","),
                    (false, _) => {}
                }
                out.copy(start, value.node().start);
                self.write(value, out);
                has_child = true;
            }
            out.children(child.map_or(&[], |child| &child.after), &mut has_child);
            at = value.node().end;
        }
        out.children(&edit.last, &mut has_child);
        out.copy(at, node.end);
    }
}

/// Joins neighbouring pieces of one kind.
struct Output(Vec<Piece>);

impl Output {
    fn copy(&mut self, start: u32, end: u32) {
        match self.0.last_mut() {
            _ if start == end => {}
            Some(Piece::Copy(last)) if last.end == start => last.end = end,
            _ => self.0.push(Piece::Copy(Span { start, end })),
        }
    }

    fn literal(&mut self, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some(Piece::Literal(last)) => last.extend_from_slice(text.as_bytes()),
            _ => self.0.push(Piece::Literal(text.into())),
        }
    }

    fn children(&mut self, children: &[String], has_child: &mut bool) {
        for child in children {
            self.literal(if *has_child { "," } else { "" });
            self.literal(child);
            *has_child = true;
        }
    }
}

impl Piece {
    /// One history entry or more, as `build-entries` returns them. None for no entries.
    pub fn entries(entries: &[String]) -> Vec<Self> {
        if entries.is_empty() {
            Vec::new()
        } else {
            vec![Self::Literal(entries.join(",").into_bytes())]
        }
    }
}
