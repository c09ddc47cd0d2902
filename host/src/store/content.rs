//! A node's parts, and texts that are kept in pieces. In SQLite a long text would hold the write lock
//! and swell the log, both as it is written and as it is deleted.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::slice::Iter;
use std::time::{Duration, Instant};

use pleat_engine::{Batch, Digest, Part};

use super::sql::{Connection, Statement, Value};
use super::{Result, Store, StoreError};

pub const PIECE_BYTES: usize = 256 << 10;
/// Each part also changes a page in two indexes.
const PARTS_PER_STEP: usize = 512;
const BYTES_PER_STEP: usize = 1 << 20;

/// A node may have content once it is there, or while it is being written in stages.
macro_rules! if_wanted {
    ($insert:literal) => {
        concat!(
            $insert,
            " (EXISTS (SELECT 1 FROM nodes WHERE id = ?1) OR EXISTS (SELECT 1 FROM litter WHERE id = ?1 AND since > 0))
             ON CONFLICT DO NOTHING"
        )
    };
}

const ADD_USES: &str =
    if_wanted!("INSERT INTO uses (node, part) SELECT ?1, value FROM json_each(?2) WHERE");
/// Each value is a digest and then its content.
const ADD_PARTS: &str = if_wanted!(
    "INSERT INTO parts (digest, content) SELECT substr(value, 1, 32), substr(value, 33) FROM json_each(?2) WHERE"
);
const ADD_PART: &str = if_wanted!("INSERT INTO parts (digest, content) SELECT ?2, ?3 WHERE");
const ADD_PIECE: &str = if_wanted!(
    "INSERT INTO pieces (owner, number, content) SELECT ?2, ?3, ?4
     WHERE NOT EXISTS (SELECT 1 FROM parts WHERE digest = ?2) AND"
);

fn bytes_of(part: &Part) -> usize {
    let text = match part {
        Part::Call(call) => call.arguments.len(),
        _ => part.searchable_text().len(),
    };
    let images = part.images().iter().map(|image| image.data.len());
    text + images.sum::<usize>()
}

fn json_of(part: &Part) -> String {
    // With room for its keys and escapes, so that it need not be moved as it grows.
    let mut json = Vec::with_capacity(bytes_of(part) / 8 * 9 + 160);
    serde_json::to_writer(&mut json, part).expect("parts have only string keys");
    String::from_utf8(json).expect("JSON is UTF-8")
}

/// Runs as many of `steps` as one transaction should. In a large journal each takes longer.
pub fn write_some(connection: &mut dyn Connection, steps: &mut Iter<Vec<Statement>>) -> Result<()> {
    const MOST_STEPS: usize = 6;
    const ENOUGH_TIME: Duration = Duration::from_millis(12);
    let began = Instant::now();
    for step in steps.take(MOST_STEPS) {
        connection.batch(step)?;
        if began.elapsed() > ENOUGH_TIME {
            break;
        }
    }
    Ok(())
}

pub fn is_bulky(batch: &Batch) -> bool {
    let sizes = batch.parts.iter().map(|(_, part)| bytes_of(part));
    batch.parts.len().max(batch.events.len()) > PARTS_PER_STEP / 2
        || sizes.sum::<usize>() > BYTES_PER_STEP
}

/// The statements that store one node's content.
pub struct Content {
    node: Digest,
    is_sqlite: bool,
    /// Each is short enough for a transaction.
    pub steps: Vec<Vec<Statement<'static>>>,
}

impl Content {
    pub fn new(node: Digest, is_sqlite: bool) -> Self {
        Self {
            node,
            is_sqlite,
            steps: Vec::new(),
        }
    }

    pub fn add_parts(&mut self, parts: &[(Digest, Part)]) {
        // In the order of the index, each of its pages is visited once.
        let parts: BTreeMap<Digest, &Part> = parts.iter().map(|(at, part)| (*at, part)).collect();
        let (mut short, mut bytes) = (Vec::new(), 0);
        for (digest, part) in parts {
            let json = json_of(part);
            if json.len() > PIECE_BYTES {
                self.add_short(std::mem::take(&mut short));
                // The use comes first: it keeps the pieces from being swept away.
                self.add_step([(ADD_USES, vec![Value::json(&[digest])])]);
                let content = self.set_aside_if_long(digest, json);
                self.add_step([(ADD_PART, vec![digest.into(), content.into()])]);
                continue;
            }
            bytes += json.len();
            short.push((digest, json));
            if short.len() == PARTS_PER_STEP || bytes > BYTES_PER_STEP {
                self.add_short(std::mem::take(&mut short));
                bytes = 0;
            }
        }
        self.add_short(short);
    }

    /// Returns what the row of `owner` is to hold in place of `text`.
    pub fn set_aside_if_long(&mut self, owner: Digest, text: String) -> String {
        if !self.is_sqlite || text.len() <= PIECE_BYTES {
            return text;
        }
        let (mut rest, mut number) = (text.as_str(), 0u32);
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
            let row = vec![owner.into(), number.into(), piece.to_owned().into()];
            self.add_step([(ADD_PIECE, row)]);
            number += 1;
        }
        String::new()
    }

    fn add_short(&mut self, parts: Vec<(Digest, String)>) {
        if parts.is_empty() {
            return;
        }
        let digests = Vec::from_iter(parts.iter().map(|(digest, _)| digest));
        let mut step = vec![(ADD_USES, vec![Value::json(&digests)])];
        // Packing the parts into one statement spares a server work, and only costs SQLite some.
        if self.is_sqlite {
            let rows = parts
                .into_iter()
                .map(|(digest, json)| vec![digest.into(), json.into()]);
            step.extend(rows.map(|row| (ADD_PART, row)));
        } else {
            let rows = parts.iter().map(|(digest, json)| format!("{digest}{json}"));
            step.push((ADD_PARTS, vec![Value::json(&Vec::from_iter(rows))]));
        }
        self.add_step(step);
    }

    fn add_step(&mut self, step: impl IntoIterator<Item = (&'static str, Vec<Value<'static>>)>) {
        let statements = step.into_iter().map(|(sql, mut parameters)| {
            parameters.insert(0, self.node.into());
            Statement::new(sql, parameters)
        });
        self.steps.push(statements.collect());
    }
}

impl Store {
    /// The parts with these digests, in order, each checked against its digest.
    pub fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>> {
        if digests.is_empty() {
            return Ok(Vec::new());
        }
        let sql =
            "SELECT digest, content FROM parts WHERE digest IN (SELECT value FROM json_each(?1))";
        let rows = self.with(|connection| connection.query(sql, &[Value::json(digests)]))?;
        let contents = rows
            .iter()
            .map(|row| Ok((row.digest(0)?, row.text(1)?)))
            .collect::<Result<HashMap<_, _>>>()?;
        let read = |digest| match contents.get(&digest) {
            Some(held) => self.read_part(digest, held),
            None => Err(StoreError::Missing(format!("part {digest}"))),
        };
        digests.iter().copied().map(read).collect()
    }

    /// The part whose row holds `held`.
    pub(super) fn read_part(&self, digest: Digest, held: &str) -> Result<Part> {
        let part = serde_json::from_str(&self.whole(digest, held)?).ok();
        part.filter(|part: &Part| part.digest() == digest)
            .ok_or_else(|| StoreError::Damaged(format!("part {digest} has changed")))
    }

    /// The text of the part or node `owner`, whose own row holds `held`.
    pub(super) fn whole<'a>(&self, owner: Digest, held: &'a str) -> Result<Cow<'a, str>> {
        if !held.is_empty() {
            return Ok(held.into());
        }
        let sql =
            "SELECT content FROM pieces WHERE owner = ?1 AND number >= ?2 ORDER BY number LIMIT 16";
        let (mut text, mut read) = (String::new(), 0u32);
        loop {
            let pieces = self.with(|it| it.query(sql, &[owner.into(), read.into()]))?;
            if pieces.is_empty() {
                return Ok(text.into());
            }
            for piece in pieces {
                text += piece.text(0)?;
                read += 1;
            }
        }
    }
}
