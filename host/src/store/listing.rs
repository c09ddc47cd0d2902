//! The list of conversations, searched and sorted, with forks under what they were forked from.

use std::collections::HashMap;

use super::conversations::{COLUMNS, Listing};
use super::sql::{Row, Value};
use super::{Result, Selection, Store};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SortKey {
    #[default]
    Updated,
    Started,
    Tokens,
    CacheHits,
    Folds,
    Saving,
}

#[derive(Debug, Default, PartialEq)]
pub struct Arrangement {
    /// Words that a conversation's title, id, agent, project, label or model must hold between them.
    pub words: String,
    pub key: SortKey,
    pub is_ascending: bool,
    /// Forks follow the conversation that they descend from, which stands where the first of them would.
    pub nests_forks: bool,
}

/// As much of a conversation as arranging takes.
struct Stub {
    id: String,
    forked_from: Option<String>,
    names: String,
}

impl SortKey {
    fn sql(self) -> &'static str {
        match self {
            Self::Updated => "updated",
            Self::Started => "started",
            Self::Tokens => "sent_tokens",
            Self::CacheHits => "cache_read_tokens * 1.0 / (sent_tokens + 1)",
            Self::Folds => "folds",
            Self::Saving => "CASE WHEN baseline_cost > 0 THEN 1 - cost / baseline_cost ELSE 0 END",
        }
    }
}

impl Store {
    /// The listing's `total` counts what matches. Its `totals` are of all that `selection` covers.
    pub fn arranged_conversations(
        &self,
        tenant: &str,
        selection: &Selection,
        arrangement: &Arrangement,
    ) -> Result<Listing> {
        if *arrangement == Arrangement::default() {
            return self.conversations(tenant, selection);
        }
        let mut stubs = self.stubs(tenant, selection.since, arrangement)?;
        let words = arrangement.words.to_lowercase();
        stubs.retain(|stub| {
            let names = stub.names.to_lowercase();
            words.split_whitespace().all(|word| names.contains(word))
        });
        let mut order: Vec<(usize, bool)> = (0..stubs.len()).map(|at| (at, false)).collect();
        if arrangement.nests_forks {
            nest(&stubs, &mut order);
        }
        let page = order.iter().skip(selection.offset as usize);
        let page = page.take(selection.limit as usize);
        let (ids, nested): (Vec<&str>, Vec<bool>) =
            (page.map(|&(at, is_nested)| (&*stubs[at].id, is_nested))).unzip();

        let sql = format!(
            "{COLUMNS} FROM conversations c
             WHERE c.tenant = ?1 AND c.id IN (SELECT value FROM json_each(?2))"
        );
        let parameters = [tenant.into(), Value::json(&ids)];
        let rows = self.with(|connection| connection.query(&sql, &parameters))?;
        let read = self.read_conversations(&rows)?.into_iter();
        let mut by_id: HashMap<_, _> = read.map(|it| (it.id.clone(), it)).collect();
        let conversations = ids.iter().zip(nested).filter_map(|(id, is_nested)| {
            let mut conversation = by_id.remove(*id)?;
            conversation.nested = is_nested;
            Some(conversation)
        });
        let sums = Selection {
            limit: 0,
            ..*selection
        };
        Ok(Listing {
            total: stubs.len() as u64,
            conversations: conversations.collect(),
            ..self.conversations(tenant, &sums)?
        })
    }

    fn stubs(&self, tenant: &str, since: u64, arrangement: &Arrangement) -> Result<Vec<Stub>> {
        let way = if arrangement.is_ascending { "" } else { "DESC" };
        let sql = format!(
            "SELECT id, forked_from,
                 id || ' ' || agent || ' ' || project || ' ' || label || ' ' || model || ' ' || coalesce(opening, '')
             FROM conversations WHERE tenant = ?1 AND updated >= ?2 ORDER BY {} {way}, updated DESC, id",
            arrangement.key.sql()
        );
        let rows = self.with(|it| it.query(&sql, &[tenant.into(), since.into()]))?;
        let stub = |row: Row| {
            Ok(Stub {
                id: row.text(0)?.into(),
                forked_from: row.optional(1, Row::text)?.map(Into::into),
                names: row.text(2)?.into(),
            })
        };
        rows.into_iter().map(stub).collect()
    }
}

/// Moves each fork in `order` behind its furthest listed ancestor, and marks it.
fn nest(stubs: &[Stub], order: &mut [(usize, bool)]) {
    let places: HashMap<&str, usize> = (stubs.iter().map(|stub| &*stub.id)).zip(0..).collect();
    let parent = |&at: &usize| places.get(stubs[at].forked_from.as_deref()?).copied();
    let mut roots: Vec<Option<usize>> = vec![None; stubs.len()];
    let mut family_places = HashMap::new();
    for (at, is_nested) in order.iter_mut() {
        // An id that was deleted and given again could close a circle.
        let unknown =
            std::iter::successors(Some(*at), |it| parent(it).filter(|_| roots[*it].is_none()));
        let line: Vec<usize> = unknown.take(stubs.len()).collect();
        let last = line[line.len() - 1];
        let root = roots[last].unwrap_or(last);
        line.into_iter().for_each(|it| roots[it] = Some(root));
        family_places.entry(Some(root)).or_insert(*at);
        *is_nested = root != *at;
    }
    order.sort_by_key(|&(at, is_nested)| (family_places[&roots[at]], is_nested));
}
