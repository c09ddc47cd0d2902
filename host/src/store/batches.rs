//! Reading many parts with only a few of them in memory at a time.

use std::collections::HashMap;

use pleat_engine::{Digest, Part};

use super::sql::Value;
use super::{Result, Store};

const BATCH_BYTES: u64 = 1 << 20;

impl Store {
    /// Divides `items`, in order, so that the parts of each batch take about a megabyte at most. A
    /// larger item is a batch by itself.
    pub fn batches<T>(
        &self,
        items: Vec<T>,
        parts_of: impl Fn(&T) -> Vec<Digest>,
    ) -> Result<Vec<Vec<T>>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let digests: Vec<Digest> = items.iter().flat_map(&parts_of).collect();
        let sql = "SELECT digest, octet_length(content) + coalesce((SELECT sum(octet_length(content)) FROM pieces WHERE owner = digest), 0)
                   FROM parts WHERE digest IN (SELECT value FROM json_each(?1))";
        let rows = self.with(|connection| connection.query(sql, &[Value::json(&digests)]))?;
        let sizes = (rows.iter())
            .map(|row| Ok((row.digest(0)?, row.integer(1)? as u64)))
            .collect::<Result<HashMap<_, _>>>()?;

        let (mut batches, mut filled) = (Vec::<Vec<T>>::new(), 0);
        for item in items {
            let bytes: u64 = parts_of(&item).iter().filter_map(|it| sizes.get(it)).sum();
            filled += bytes;
            match batches.last_mut() {
                Some(batch) if filled <= BATCH_BYTES => batch.push(item),
                _ => {
                    batches.push(vec![item]);
                    filled = bytes;
                }
            }
        }
        Ok(batches)
    }

    /// What `take` makes of each of these parts. Those that are missing are left out.
    pub fn map_parts<T>(
        &self,
        digests: impl IntoIterator<Item = Digest>,
        take: impl Fn(&Part) -> T,
    ) -> Result<HashMap<Digest, T>> {
        let mut digests = Vec::from_iter(digests);
        digests.sort_unstable();
        digests.dedup();
        let sql =
            "SELECT digest, content FROM parts WHERE digest IN (SELECT value FROM json_each(?1))";
        let mut taken = HashMap::new();
        for batch in self.batches(digests, |&digest| vec![digest])? {
            for row in self.with(|connection| connection.query(sql, &[Value::json(&batch)]))? {
                let digest = row.digest(0)?;
                taken.insert(digest, take(&self.read_part(digest, row.text(1)?)?));
            }
        }
        Ok(taken)
    }
}
