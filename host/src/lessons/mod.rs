//! What pleat has learned from upstreams' refusals. It is kept in a file, so that each lesson costs a
//! few refused requests once and not in every run.

mod report;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pleat_engine::Lesson;
use serde::{Deserialize, Serialize};

pub use report::without_quotations;

use crate::sync::lock;
use crate::whole_file::{Readers, write_whole};

const FILE_NAME: &str = "lessons.json";
const HOUR_MS: u64 = 60 * 60 * 1000;
/// How long a new lesson applies. The refusal may have been temporary, so only a repeated one lasts an
/// hour.
const FIRST_HEEDED_MS: u64 = HOUR_MS / 12;
const SHOWN_MS: u64 = 7 * 24 * HOUR_MS;
const MOST_RECORDS: usize = 1000;
/// When server errors keep coming, every third try takes one for a refusal and tries plainer forms.
const TRIES_PER_DESCENT: u32 = 3;

/// Whom a lesson is about. Accounts differ, and one tenant must not teach another's requests.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub tenant: String,
    pub upstream: String,
    pub model: String,
    pub adapter: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub subject: Subject,
    pub lesson: Lesson,
    /// In milliseconds since 1970.
    pub time: u64,
    pub has_come_again: bool,
    /// The versions of pleat and the adapter. The lesson does not apply to other versions.
    pub versions: String,
    /// The request that was refused first, and how, with no text of the conversation.
    pub shape: String,
    pub status: u16,
    pub refusal: String,
}

pub struct Lessons {
    file: PathBuf,
    records: Mutex<Vec<Record>>,
    failures: Mutex<HashMap<Subject, u32>>,
}

impl Lessons {
    pub fn open(data_dir: &Path, now: u64) -> Self {
        let file = data_dir.join(FILE_NAME);
        Self {
            records: Mutex::new(read(&file, now)),
            file,
            failures: Mutex::default(),
        }
    }

    pub fn versions(adapter_digest: &str) -> String {
        format!(
            "pleat {}, adapter {adapter_digest:.12}",
            env!("CARGO_PKG_VERSION")
        )
    }

    pub fn of(&self, subject: &Subject, adapter_digest: &str, now: u64) -> Lesson {
        let records = lock(&self.records);
        let record = records.iter().find(|record| record.subject == *subject);
        record
            .filter(|record| {
                now.abs_diff(record.time)
                    < if record.has_come_again {
                        HOUR_MS
                    } else {
                        FIRST_HEEDED_MS
                    }
                    && record.versions == Self::versions(adapter_digest)
            })
            .map_or_else(Lesson::default, |record| record.lesson)
    }

    /// The last week's lessons, the newest first.
    pub fn all(&self) -> Vec<Record> {
        lock(&self.records).clone()
    }

    /// Saves the lesson. Returns whether it is new, so that the user should be told.
    pub fn learn(&self, mut record: Record) -> bool {
        let mut records = lock(&self.records);
        let known = records.iter().find(|known| known.subject == record.subject);
        let is_news = known.is_none_or(|known| !known.lesson.is_alike(&record.lesson));
        record.has_come_again = !is_news;
        // Another proxy may share the file.
        records.extend(read(&self.file, record.time));
        records.insert(0, record);
        records.sort_by_key(|record| std::cmp::Reverse(record.time));
        let mut seen = std::collections::HashSet::new();
        records.retain(|record| seen.insert(record.subject.clone()));
        records.truncate(MOST_RECORDS);
        let json = serde_json::to_vec_pretty(&*records).expect("records have only string keys");
        if let Err(error) = write_whole(&self.file, &json, Readers::Owner) {
            tracing::warn!("a lesson will be lost when pleat stops: {error:#}");
        }
        is_news
    }

    pub fn keeps_failing(&self, subject: &Subject) -> bool {
        let failures = lock(&self.failures).get(subject).copied().unwrap_or(0);
        (failures + 1).is_multiple_of(TRIES_PER_DESCENT)
    }

    pub fn note_ending(&self, subject: &Subject, is_server_error: bool) {
        let mut failures = lock(&self.failures);
        if !is_server_error {
            failures.remove(subject);
        } else if failures.len() < MOST_RECORDS {
            *failures.entry(subject.clone()).or_default() += 1;
        }
    }
}

/// A lesson can be learned again, so a file that cannot be read holds none.
fn read(file: &Path, now: u64) -> Vec<Record> {
    let json = std::fs::read(file).unwrap_or_default();
    let mut records: Vec<Record> = serde_json::from_slice(&json).unwrap_or_default();
    records.retain(|record| now.abs_diff(record.time) < SHOWN_MS);
    records
}
