//! The totals of all tenants, for operators. It reads no text of any conversation.

use std::collections::BTreeMap;

use serde::Serialize;

use super::conversations::{SUMS, read_totals};
use super::sql::Row;
use super::{Result, Store, Totals};

#[derive(Serialize)]
pub struct Tenants {
    all: Usage,
    tenants: BTreeMap<String, Usage>,
}

#[derive(Serialize)]
struct Usage {
    conversations: u64,
    totals: Totals,
}

impl Store {
    pub fn totals_by_tenant(&self) -> Result<Tenants> {
        let all = format!("SELECT '', {SUMS} FROM conversations");
        let each = format!("SELECT tenant, {SUMS} FROM conversations GROUP BY tenant");
        let read = |row: &Row| -> Result<(String, Usage)> {
            let usage = Usage {
                conversations: row.integer(1)? as u64,
                totals: read_totals(row, 2)?,
            };
            Ok((row.text(0)?.into(), usage))
        };
        self.with(|connection| {
            let each = connection.query(&each, &[])?;
            Ok(Tenants {
                all: read(&connection.query(&all, &[])?[0])?.1,
                tenants: each.iter().map(read).collect::<Result<_>>()?,
            })
        })
    }
}
