//! `pleat conversations delete` and `prune`.

use std::io::Write;

use anyhow::Context as _;

use crate::conversations;
use crate::store::{Store, megabytes};

const UNFINISHED: &str =
    "the deletion is not finished; any later one, or a running proxy, goes on with what it began";

pub fn delete(
    store: &Store,
    tenant: &str,
    names: &[String],
    out: &mut impl Write,
) -> anyhow::Result<()> {
    // A wrong id stops the command before anything is gone.
    let mut ids = Vec::new();
    for name in names {
        let found = conversations::find_all(store, tenant, name)?;
        ids.extend(found.into_iter().map(|conversation| conversation.id));
    }
    for deleted in store.delete(&ids, u64::MAX).context(UNFINISHED)? {
        let exception = match deleted.is_continued {
            true => ", but for the turns that a fork continues",
            false => "",
        };
        writeln!(out, "Deleted {}{exception}.", deleted.id)?;
    }
    Ok(())
}

/// Deletes what has had no turn from `time` on, of `tenant` or else of all.
pub fn prune(
    store: &Store,
    tenant: Option<&str>,
    time: u64,
    is_dry_run: bool,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let ids = store.idle_since(tenant, time)?;
    let others = store
        .idle_since(None, time)?
        .len()
        .saturating_sub(ids.len());
    if is_dry_run {
        writeln!(out, "Would delete {}.", counted(ids.len()))?;
    } else {
        let count = counted(store.delete(&ids, time).context(UNFINISHED)?.len());
        let size = megabytes(store.size_bytes()?);
        let proviso = match store.is_shared() {
            true => ", of which PostgreSQL's next vacuum frees what was deleted",
            false => "",
        };
        writeln!(out, "Deleted {count}. The journal takes {size}{proviso}.")?;
    }
    if tenant.is_some() && others > 0 {
        let others = counted(others);
        writeln!(out, "--all-tenants would also delete {others} of others.")?;
    }
    Ok(())
}

pub fn counted(conversations: usize) -> String {
    let ending = if conversations == 1 { "" } else { "s" };
    format!("{conversations} conversation{ending}")
}
