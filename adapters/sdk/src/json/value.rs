//! Reads one value of a document.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::document::{Document, Kind, Node};
use super::string::{quote, unescape};
use crate::types::Span;

/// A value, or the absence of one: looking into what is absent or of another type finds nothing,
/// so look-ups chain.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    pub(super) document: &'a Document<'a>,
    pub(super) index: u32,
}

static NOTHING: Document = Document {
    text: "",
    nodes: Vec::new(),
};

impl<'a> Json<'a> {
    pub const ABSENT: Self = Self {
        document: &NOTHING,
        index: 0,
    };

    pub(super) fn node(self) -> Node {
        let absent = Node {
            start: 0,
            end: 0,
            next: 0,
            kind: Kind::Null,
        };
        self.document
            .nodes
            .get(self.index as usize)
            .copied()
            .unwrap_or(absent)
    }

    pub fn span(self) -> Span {
        let Node { start, end, .. } = self.node();
        Span { start, end }
    }

    /// The value as it was written. Empty if it is absent.
    pub fn raw(self) -> &'a str {
        let node = self.node();
        &self.document.text[node.start as usize..node.end as usize]
    }

    pub fn exists(self) -> bool {
        !self.document.nodes.is_empty()
    }

    /// Neither absent nor null.
    pub fn is_set(self) -> bool {
        self.node().kind != Kind::Null
    }

    pub fn is_true(self) -> bool {
        self.node().kind == Kind::True
    }

    pub fn is_string(self) -> bool {
        matches!(self.node().kind, Kind::Plain | Kind::Escaped)
    }

    pub fn is_array(self) -> bool {
        self.node().kind == Kind::Array
    }

    pub fn is_object(self) -> bool {
        self.node().kind == Kind::Object
    }

    /// Absent, null, or a string, array or object with nothing in it.
    pub fn is_empty(self) -> bool {
        let node = self.node();
        match node.kind {
            Kind::Null => true,
            Kind::Plain => node.end - node.start == 2,
            Kind::Array | Kind::Object => node.next == self.index + 1,
            _ => false,
        }
    }

    /// This value if it is set, or else `other`.
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    /// The inside of a string, still escaped.
    pub(super) fn escaped(self) -> &'a str {
        let node = self.node();
        if self.is_string() {
            &self.document.text[node.start as usize + 1..node.end as usize - 1]
        } else {
            ""
        }
    }

    /// The text of a string. Empty for anything else.
    pub fn str(self) -> Cow<'a, str> {
        match self.node().kind {
            Kind::Escaped => unescape(self.escaped()).into(),
            _ => self.escaped().into(),
        }
    }

    pub fn string(self) -> String {
        self.str().into_owned()
    }

    /// Whether this is the string `text`.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        let Node {
            start, end, kind, ..
        } = self.node();
        match kind {
            Kind::Plain => (end - start) as usize == text.len() + 2 && self.escaped() == text,
            Kind::Escaped => self.is_escaped(text),
            _ => false,
        }
    }

    #[cold]
    fn is_escaped(self, text: &str) -> bool {
        self.escaped().len() > text.len() && self.str() == text
    }

    /// A whole number that fits.
    pub fn u32(self) -> Option<u32> {
        self.raw().parse().ok()
    }

    /// A number of tokens: zero if there is none.
    pub fn count(self) -> u32 {
        self.u32().unwrap_or(0)
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let end = self.node().next;
        let mut index = self.index + 1;
        std::iter::from_fn(move || {
            let child = (index < end).then_some(Self { index, ..self })?;
            index = child.node().next;
            Some(child)
        })
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        if self.is_array() { self } else { Self::ABSENT }.children()
    }

    pub fn first(self) -> Self {
        self.items().next().unwrap_or(Self::ABSENT)
    }

    /// The keys and values of an object, duplicates included.
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = if self.is_object() { self } else { Self::ABSENT }.children();
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    /// Of duplicate keys the last counts, as it does for providers.
    #[inline(never)]
    pub fn get(self, key: &str) -> Self {
        let mut found = Self::ABSENT;
        for (name, value) in self.members() {
            if name.is(key) {
                found = value;
            }
        }
        found
    }

    /// The value written one way whatever its spacing, escapes and key order, less the members
    /// called `ignored`. Only those of the value itself are left out.
    pub fn canonical(self, ignored: &[&str]) -> String {
        let mut out = String::with_capacity(self.raw().len());
        self.write_canonical(ignored, &mut out);
        out
    }

    fn write_canonical(self, ignored: &[&str], out: &mut String) {
        if self.is_object() {
            let mut members: BTreeMap<_, _> = BTreeMap::new();
            members.extend(self.members().map(|(key, value)| (key.str(), value)));
            members.retain(|key, _| !ignored.contains(&key.as_ref()));
            out.push('{');
            for (position, (key, value)) in members.into_iter().enumerate() {
                out.extend([if position > 0 { "," } else { "" }, &quote(&key), ":"]);
                value.write_canonical(&[], out);
            }
            out.push('}');
        } else if self.is_array() {
            out.push('[');
            for (position, item) in self.items().enumerate() {
                out.push_str(if position > 0 { "," } else { "" });
                item.write_canonical(&[], out);
            }
            out.push(']');
        } else if self.is_string()
            && let Cow::Owned(text) = self.str()
        {
            out.push_str(&quote(&text));
        } else {
            out.push_str(self.raw());
        }
    }
}

/// Two values are equal if they are the same place in the same document.
impl PartialEq for Json<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && std::ptr::eq(self.document, other.document)
    }
}
