//! Filling the search index. A part is indexed when it is folded or first searched for, in passages, so
//! that no transaction is long.

use std::collections::{BTreeSet, HashMap};

use pleat_engine::Digest;
use pleat_engine::search::{LONGEST_PHRASE, index_text};

use super::sql::{Passage, Value};
use super::{Result, Store};

const PASSAGE_BYTES: usize = 128 << 10;
const PASSAGES_AT_ONCE: usize = 128;

/// The numbers that the passages of each part have in the index.
pub type Documents = HashMap<Digest, Vec<i64>>;

impl Store {
    /// Makes these parts searchable.
    pub fn index(&self, digests: &[Digest]) -> Result<Documents> {
        let mut documents = self.documents(digests)?;
        let mut seen = BTreeSet::new();
        let mut missing = digests.to_vec();
        missing.retain(|digest| !documents.contains_key(digest) && seen.insert(*digest));
        let (mut waiting, mut bytes) = (Vec::new(), 0);
        for batch in self.batches(missing.clone(), |&digest| vec![digest])? {
            for (&digest, part) in batch.iter().zip(self.parts(&batch)?) {
                let terms = index_text(&part.searchable_text());
                drop(part);
                let passages = passages(&terms);
                for (number, terms) in (0..).zip(&passages) {
                    if bytes > PASSAGE_BYTES || waiting.len() == PASSAGES_AT_ONCE {
                        self.attempt(|connection| connection.index(&waiting))?;
                        self.give_way()?;
                        (waiting, bytes) = (Vec::new(), 0);
                    }
                    bytes += terms.len();
                    waiting.push(Passage {
                        part: digest,
                        number,
                        count: passages.len() as u32,
                        terms: (*terms).into(),
                    });
                }
            }
        }
        if !waiting.is_empty() {
            self.attempt(|connection| connection.index(&waiting))?;
        }
        documents.extend(self.documents(&missing)?);
        Ok(documents)
    }

    /// Of those parts that are in the index whole.
    fn documents(&self, digests: &[Digest]) -> Result<Documents> {
        let mut documents = Documents::new();
        if digests.is_empty() {
            return Ok(documents);
        }
        let sql = "SELECT digest, id, passages FROM documents WHERE digest IN (SELECT value FROM json_each(?1))";
        let mut counts = HashMap::new();
        for row in self.with(|connection| connection.query(sql, &[Value::json(digests)]))? {
            let part = row.digest(0)?;
            documents.entry(part).or_default().push(row.integer(1)?);
            counts.insert(part, row.integer(2)? as usize);
        }
        documents.retain(|part, found| found.len() >= counts[part]);
        Ok(documents)
    }
}

/// At least one. They overlap, so that each phrase lies whole in one of them.
fn passages(mut terms: &str) -> Vec<&str> {
    let mut passages = Vec::new();
    while terms.len() > PASSAGE_BYTES {
        // Terms are short, so a passage has hundreds of gaps.
        let mut gaps = memchr::memrchr_iter(b' ', &terms.as_bytes()[..PASSAGE_BYTES]);
        let Some((end, next)) = gaps.next().zip(gaps.nth(LONGEST_PHRASE)) else {
            break;
        };
        passages.push(&terms[..end]);
        terms = &terms[next + 1..];
    }
    passages.push(terms);
    passages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_lies_whole_in_a_passage() {
        let terms: String = (0..100_000).map(|number| format!("{number} ")).collect();
        let numbers = |passage: &str| -> Vec<usize> {
            assert!(passage.len() <= PASSAGE_BYTES);
            let terms = passage.split_whitespace();
            terms.map(|term| term.parse().unwrap()).collect()
        };
        let passages: Vec<_> = passages(&terms).into_iter().map(numbers).collect();
        assert_eq!((passages[0][0], passages[4].last()), (0, Some(&99_999)));
        for pair in passages.windows(2) {
            assert!(pair[0].last().unwrap() - pair[1][0] >= LONGEST_PHRASE - 1);
        }
    }
}
