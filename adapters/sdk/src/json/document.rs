//! Checks a JSON text in one pass, without recursion, and lists where its values stand.

use std::fmt;

use super::Json;
use super::string::skip_ordinary;

/// The deepest nesting that is accepted. It bounds all recursion over a document.
pub const MAX_DEPTH: usize = 512;

pub struct Document<'a> {
    pub(super) text: &'a str,
    /// Keys and values in the order they begin.
    pub(super) nodes: Vec<Node>,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub start: u32,
    pub end: u32,
    /// The first node that is not inside this one.
    pub next: u32,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Null,
    False,
    True,
    Number,
    /// A string that says just what is written between its quotes.
    Plain,
    Escaped,
    Array,
    Object,
}

#[derive(Debug, PartialEq)]
pub struct Error {
    pub problem: Problem,
    pub offset: usize,
}

#[derive(Debug, PartialEq, Clone, Copy)]
pub enum Problem {
    Incomplete,
    Malformed,
    NotUtf8,
    TooDeep,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.problem {
            Problem::Incomplete => write!(f, "the JSON ends early"),
            Problem::Malformed => write!(f, "the JSON is malformed"),
            Problem::NotUtf8 => write!(f, "the JSON is not UTF-8"),
            Problem::TooDeep => write!(f, "the JSON is nested deeper than {MAX_DEPTH} levels"),
        }?;
        write!(f, " at byte {}", self.offset)
    }
}

impl std::error::Error for Error {}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.to_string()
    }
}

impl<'a> Document<'a> {
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::parse(simdutf8::compat::from_utf8(bytes).map_err(|error| Error {
            problem: Problem::NotUtf8,
            offset: error.valid_up_to(),
        })?)
    }

    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let mut scanner = Scanner {
            bytes: text.as_bytes(),
            at: 0,
            nodes: Vec::with_capacity(32),
        };
        scanner.document()?;
        Ok(Self {
            text,
            nodes: scanner.nodes,
        })
    }

    pub fn root(&self) -> Json<'_> {
        Json {
            document: self,
            index: 0,
        }
    }
}

struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
    nodes: Vec<Node>,
}

impl Scanner<'_> {
    fn document(&mut self) -> Result<(), Error> {
        // The innermost container that is open. Until it closes, its `next` names the one around it.
        let (mut open, mut depth, mut in_object) = (0, 0, false);
        loop {
            if in_object {
                self.key()?;
            }
            self.skip_space();
            let start = self.at;
            if let Some(bracket @ (b'{' | b'[')) = self.peek() {
                if depth == MAX_DEPTH {
                    return Err(Error {
                        problem: Problem::TooDeep,
                        offset: start,
                    });
                }
                in_object = bracket == b'{';
                self.at += 1;
                self.add_node(start, if in_object { Kind::Object } else { Kind::Array });
                let around = std::mem::replace(&mut open, self.nodes.len() - 1);
                (self.nodes[open].next, depth) = (around as u32, depth + 1);
                self.skip_space();
                if self.peek() != Some(closing(in_object)) {
                    continue;
                }
            } else {
                let kind = self.scalar()?;
                self.add_node(start, kind);
            }
            loop {
                self.skip_space();
                if depth == 0 {
                    return self.peek().map_or(Ok(()), |_| Err(self.unexpected()));
                }
                if self.eat(b',') {
                    break;
                }
                self.expect(closing(in_object))?;
                let next = self.nodes.len() as u32;
                let closed = &mut self.nodes[open];
                closed.end = self.at as u32;
                (open, depth) = (
                    std::mem::replace(&mut closed.next, next) as usize,
                    depth - 1,
                );
                in_object = self.nodes[open].kind == Kind::Object;
            }
        }
    }

    #[inline(always)]
    fn add_node(&mut self, start: usize, kind: Kind) {
        self.nodes.push(Node {
            start: start as u32,
            end: self.at as u32,
            next: self.nodes.len() as u32 + 1,
            kind,
        });
    }

    fn key(&mut self) -> Result<(), Error> {
        self.skip_space();
        let start = self.at;
        let kind = self.string()?;
        self.add_node(start, kind);
        self.skip_space();
        self.expect(b':')
    }

    fn scalar(&mut self) -> Result<Kind, Error> {
        let (word, kind) = match self.peek() {
            Some(b'"') => return self.string(),
            Some(b't') => ("true", Kind::True),
            Some(b'f') => ("false", Kind::False),
            Some(b'n') => ("null", Kind::Null),
            _ => return self.number().map(|()| Kind::Number),
        };
        word.bytes().try_for_each(|byte| self.expect(byte))?;
        Ok(kind)
    }

    // A call costs a guest more than a short string does.
    #[inline(always)]
    fn string(&mut self) -> Result<Kind, Error> {
        self.expect(b'"')?;
        let mut is_escaped = false;
        loop {
            let (len, has_escape) = skip_ordinary(&self.bytes[self.at..]);
            self.at += len;
            is_escaped |= has_escape;
            if self.eat(b'"') {
                return Ok(if is_escaped {
                    Kind::Escaped
                } else {
                    Kind::Plain
                });
            }
            if !self.eat(b'\\') {
                self.expect_any(|byte| byte >= b' ')?;
                continue;
            }
            is_escaped = true;
            if self.eat(b'u') {
                (0..4).try_for_each(|_| self.expect_any(|byte| byte.is_ascii_hexdigit()))?;
            } else {
                self.expect_any(|byte| {
                    matches!(byte, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't')
                })?;
            }
        }
    }

    fn number(&mut self) -> Result<(), Error> {
        self.eat(b'-');
        if !self.eat(b'0') {
            self.digits()?;
        }
        if self.eat(b'.') {
            self.digits()?;
        }
        if self.eat(b'e') || self.eat(b'E') {
            self.eat_any(|byte| matches!(byte, b'+' | b'-'));
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<(), Error> {
        self.expect_any(|byte| byte.is_ascii_digit())?;
        while self.eat_any(|byte| byte.is_ascii_digit()) {}
        Ok(())
    }

    fn skip_space(&mut self) {
        while self.eat_any(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')) {}
    }

    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    fn eat_any(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let found = self.peek().is_some_and(wanted);
        self.at += usize::from(found);
        found
    }

    fn eat(&mut self, wanted: u8) -> bool {
        self.eat_any(|byte| byte == wanted)
    }

    fn expect_any(&mut self, wanted: impl Fn(u8) -> bool) -> Result<(), Error> {
        if self.eat_any(wanted) {
            Ok(())
        } else {
            Err(self.unexpected())
        }
    }

    fn expect(&mut self, wanted: u8) -> Result<(), Error> {
        self.expect_any(|byte| byte == wanted)
    }

    fn unexpected(&self) -> Error {
        let problem = if self.peek().is_none() {
            Problem::Incomplete
        } else {
            Problem::Malformed
        };
        Error {
            problem,
            offset: self.at,
        }
    }
}

fn closing(is_object: bool) -> u8 {
    if is_object { b'}' } else { b']' }
}
