//! Checks a JSON text in one pass, without recursion, and lists where its values stand.

use std::fmt;

use super::Json;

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
        Self::parse(str::from_utf8(bytes).map_err(|error| Error {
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
            text: self.text,
            nodes: &self.nodes,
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
        // The node and the closing bracket of each container that is open.
        let mut open: Vec<(usize, u8)> = Vec::with_capacity(8);
        loop {
            if matches!(open.last(), Some((_, b'}'))) {
                self.key()?;
            }
            self.skip_space();
            let start = self.at;
            if let Some(bracket @ (b'{' | b'[')) = self.peek() {
                if open.len() == MAX_DEPTH {
                    return Err(Error {
                        problem: Problem::TooDeep,
                        offset: start,
                    });
                }
                let closing = if bracket == b'{' { b'}' } else { b']' };
                open.push((self.nodes.len(), closing));
                self.at += 1;
                self.add_node(start);
                self.skip_space();
                if self.peek() != Some(closing) {
                    continue;
                }
            } else {
                self.scalar()?;
                self.add_node(start);
            }
            loop {
                self.skip_space();
                let Some(&(index, closing)) = open.last() else {
                    return if self.peek().is_none() {
                        Ok(())
                    } else {
                        Err(self.unexpected())
                    };
                };
                if self.eat(b',') {
                    break;
                }
                self.expect(closing)?;
                self.nodes[index].end = self.at as u32;
                self.nodes[index].next = self.nodes.len() as u32;
                open.pop();
            }
        }
    }

    fn add_node(&mut self, start: usize) {
        self.nodes.push(Node {
            start: start as u32,
            end: self.at as u32,
            next: self.nodes.len() as u32 + 1,
        });
    }

    fn key(&mut self) -> Result<(), Error> {
        self.skip_space();
        let start = self.at;
        self.string()?;
        self.add_node(start);
        self.skip_space();
        self.expect(b':')
    }

    fn scalar(&mut self) -> Result<(), Error> {
        let word = match self.peek() {
            Some(b'"') => return self.string(),
            Some(b't') => "true",
            Some(b'f') => "false",
            Some(b'n') => "null",
            _ => return self.number(),
        };
        word.bytes().try_for_each(|byte| self.expect(byte))
    }

    fn string(&mut self) -> Result<(), Error> {
        self.expect(b'"')?;
        let start = self.at;
        loop {
            let rest = &self.bytes[self.at..];
            self.at += memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
            if self.eat(b'"') {
                break;
            }
            self.expect(b'\\')?;
            if self.eat(b'u') {
                (0..4).try_for_each(|_| self.expect_any(|byte| byte.is_ascii_hexdigit()))?;
            } else {
                self.expect_any(|byte| {
                    matches!(byte, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't')
                })?;
            }
        }
        // A fold has no early exit, which lets the compiler use vector instructions.
        let lowest = self.bytes[start..self.at]
            .iter()
            .fold(u8::MAX, |lowest, &byte| lowest.min(byte));
        if lowest < b' ' {
            Err(Error {
                problem: Problem::Malformed,
                offset: start,
            })
        } else {
            Ok(())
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
