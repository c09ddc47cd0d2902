//! The parts that the index proposes, read and ranked again.

use std::collections::HashSet;

use crate::search::{Marked, Needles};
use crate::tools::{Archive, ArchiveError};
use crate::{Digest, Part};

pub(super) struct Candidate {
    pub digest: Digest,
    /// A call's name and each of its arguments under its key; of any other part, its text.
    pub fields: Vec<(String, Marked)>,
}

impl Candidate {
    pub fn new(digest: Digest, part: &Part, needles: &Needles) -> Self {
        let fields = match part {
            Part::Call(call) => [(String::new(), call.name.clone())]
                .into_iter()
                .chain(call.fields())
                .map(|(key, value)| (key, needles.mark(&value)))
                .collect(),
            _ => vec![(String::new(), needles.mark(&part.searchable_text()))],
        };
        Self { digest, fields }
    }
}

/// How much of the query `texts` hold, each in one place. What stands elsewhere counts a little.
pub(super) fn worth<'a>(texts: impl Iterator<Item = &'a Marked>, weights: &[f64]) -> f64 {
    const SENTENCE_BYTES: usize = 240;
    const ELSEWHERE: f64 = 0.1;
    let mut grades = vec![0.0_f64; weights.len()];
    for text in texts {
        let all = 0..text.text.len();
        if let Some(best) = text.best(all.clone(), weights, SENTENCE_BYTES) {
            let (close, anywhere) = (text.grades(best), text.grades(all));
            for (needle, grade) in grades.iter_mut().enumerate() {
                *grade = grade.max(close[needle]).max(anywhere[needle] * ELSEWHERE);
            }
        }
    }
    grades.iter().zip(weights).map(|(a, b)| a * b).sum()
}

pub(super) struct Candidates<'a> {
    archive: &'a dyn Archive,
    pub needles: Needles,
    /// In the index's order.
    pub read: Vec<Candidate>,
    seen: HashSet<Digest>,
}

impl<'a> Candidates<'a> {
    pub fn new(archive: &'a dyn Archive, query: &str) -> Self {
        Self {
            archive,
            needles: Needles::of(query),
            read: Vec::new(),
            seen: HashSet::new(),
        }
    }

    pub fn add(&mut self, digests: &[Digest]) -> Result<(), ArchiveError> {
        let mut new = digests.to_vec();
        new.retain(|&digest| self.seen.insert(digest));
        if !new.is_empty() {
            let parts = self.archive.parts(&new)?;
            let candidate = |(digest, part)| Candidate::new(digest, part, &self.needles);
            self.read.extend(new.into_iter().zip(&parts).map(candidate));
        }
        Ok(())
    }

    /// How many hold the query as one phrase.
    pub fn exact(&self) -> usize {
        let is_exact = |it: &&Candidate| it.fields.iter().any(|(_, text)| text.holds_whole());
        self.read.iter().filter(is_exact).count()
    }

    pub fn weights(&self) -> Vec<f64> {
        let fields = self.read.iter().flat_map(|it| &it.fields);
        self.needles.weights(fields.map(|(_, text)| text))
    }
}
