//! Reading the list of conversations. Every query names a tenant.

use pleat_engine::bill::Saving;
use pleat_engine::{Digest, Part, opening_of};
use serde::{Serialize, Serializer};

use super::sql::Row;
use super::{Result, Store};

const TITLE_CHARACTERS: usize = 120;

pub(super) const COLUMNS: &str = "SELECT c.id, c.label, c.opening, c.upstream, c.model, c.adapter, c.forked_from, c.head,
        c.started, c.updated, c.requests, c.folds, c.sent_tokens, c.cache_read_tokens, c.output_tokens,
        c.baseline_tokens, c.cost, c.baseline_cost, c.dollars_saved,
        CASE WHEN c.dollars_saved IS NULL THEN c.requests END, c.agent, c.project";

/// The number of conversations, and then their [`Totals`].
pub(super) const SUMS: &str = "count(*), CAST(sum(requests) AS BIGINT), CAST(sum(folds) AS BIGINT),
        CAST(sum(sent_tokens) AS BIGINT), CAST(sum(cache_read_tokens) AS BIGINT),
        CAST(sum(output_tokens) AS BIGINT), CAST(sum(baseline_tokens) AS BIGINT),
        sum(cost), sum(baseline_cost), sum(dollars_saved),
        CAST(sum(CASE WHEN dollars_saved IS NULL THEN requests END) AS BIGINT)";

#[derive(Clone, Debug, Serialize)]
pub struct Conversation {
    pub id: String,
    /// The client's name for it, or empty.
    pub label: String,
    /// The beginning of its first prompt.
    pub title: String,
    /// The agent's name and its folder, or empty.
    pub agent: String,
    pub project: String,
    pub upstream: String,
    pub model: String,
    pub adapter: String,
    pub forked_from: Option<String>,
    /// It is listed under a conversation that it descends from.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nested: bool,
    #[serde(skip)]
    pub head: Digest,
    pub started: u64,
    pub updated: u64,
    /// Counts its own requests only, and not those that a fork inherits.
    pub totals: Totals,
}

#[derive(Clone, Debug, Serialize)]
pub struct Totals {
    pub requests: u64,
    pub folds: u64,
    pub sent_tokens: u64,
    pub cache_read_tokens: u64,
    pub output_tokens: u64,
    /// What would have been sent without pleat.
    pub baseline_tokens: u64,
    /// In uncached input tokens.
    pub cost: f64,
    pub baseline_cost: f64,
    /// Over the requests whose model has a known price; none if there is no such request.
    pub dollars_saved: Option<f64>,
    /// Those of the conversations in which no model has a known price.
    pub unpriced_requests: u64,
    #[serde(serialize_with = "in_words")]
    pub saving: Saving,
}

fn in_words<S: Serializer>(saving: &Saving, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_map([("share", saving.share()), ("money", saving.money())])
}

/// Which of a tenant's conversations to list.
#[derive(Debug)]
pub struct Selection {
    /// Only those updated at this time or later.
    pub since: u64,
    pub offset: u64,
    pub limit: u64,
}

#[derive(Debug, Serialize)]
pub struct Listing {
    /// This and `totals` cover all pages.
    pub total: u64,
    pub totals: Totals,
    pub offset: u64,
    /// The latest first.
    pub conversations: Vec<Conversation>,
}

impl Store {
    pub fn conversations(&self, tenant: &str, selection: &Selection) -> Result<Listing> {
        let page = format!(
            "{COLUMNS} FROM conversations c WHERE tenant = ?1 AND updated >= ?2
             ORDER BY updated DESC, id LIMIT ?3 OFFSET ?4"
        );
        let sums = format!("SELECT {SUMS} FROM conversations WHERE tenant = ?1 AND updated >= ?2");
        let parameters = [
            tenant.into(),
            selection.since.into(),
            selection.limit.into(),
            selection.offset.into(),
        ];
        let rows = self.with(|connection| connection.query(&page, &parameters))?;
        let sums = self.with(|connection| connection.query(&sums, &parameters[..2]))?;
        Ok(Listing {
            total: sums[0].integer(0)? as u64,
            totals: read_totals(&sums[0], 1)?,
            offset: selection.offset,
            conversations: self.read_conversations(&rows)?,
        })
    }

    /// The first `limit` conversations whose ids begin with `prefix`.
    pub fn conversations_named(
        &self,
        tenant: &str,
        prefix: &str,
        limit: u32,
    ) -> Result<Vec<Conversation>> {
        // Also keeps `%` and `_` out of the pattern.
        if prefix.is_empty() || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Vec::new());
        }
        let sql = format!(
            "{COLUMNS} FROM conversations c
             WHERE c.tenant = ?1 AND c.id LIKE ?2 ORDER BY c.id LIMIT ?3"
        );
        let pattern = prefix.to_ascii_lowercase() + "%";
        let parameters = [tenant.into(), pattern.as_str().into(), limit.into()];
        let rows = self.with(|connection| connection.query(&sql, &parameters))?;
        self.read_conversations(&rows)
    }

    /// From rows of [`COLUMNS`].
    pub(super) fn read_conversations(&self, rows: &[Row]) -> Result<Vec<Conversation>> {
        rows.iter().map(read_conversation).collect()
    }
}

pub(super) fn title_of(prompt: &Part) -> String {
    opening_of(&prompt.searchable_text(), TITLE_CHARACTERS)
}

fn read_conversation(row: &Row) -> Result<Conversation> {
    Ok(Conversation {
        id: row.text(0)?.into(),
        label: row.text(1)?.into(),
        title: row.optional(2, Row::text)?.unwrap_or_default().into(),
        agent: row.text(20)?.into(),
        project: row.text(21)?.into(),
        upstream: row.text(3)?.into(),
        model: row.text(4)?.into(),
        adapter: row.text(5)?.into(),
        forked_from: row.optional(6, Row::text)?.map(Into::into),
        nested: false,
        head: row.digest(7)?,
        started: row.integer(8)? as u64,
        updated: row.integer(9)? as u64,
        totals: read_totals(row, 10)?,
    })
}

/// A sum over no rows is null.
pub(super) fn read_totals(row: &Row, first: usize) -> Result<Totals> {
    let count = |column| -> Result<u64> {
        Ok(row.optional(first + column, Row::integer)?.unwrap_or(0) as u64)
    };
    let real = |column| row.optional(first + column, Row::real);
    let saving = Saving {
        cost: real(6)?.unwrap_or(0.0),
        baseline_cost: real(7)?.unwrap_or(0.0),
        dollars: real(8)?,
        unpriced_requests: count(9)?,
    };
    Ok(Totals {
        requests: count(0)?,
        folds: count(1)?,
        sent_tokens: count(2)?,
        cache_read_tokens: count(3)?,
        output_tokens: count(4)?,
        baseline_tokens: count(5)?,
        cost: saving.cost,
        baseline_cost: saving.baseline_cost,
        dollars_saved: saving.dollars,
        unpriced_requests: saving.unpriced_requests,
        saving,
    })
}
