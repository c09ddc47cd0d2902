//! `pleat conversations delete` and `prune`.

use std::cmp::Reverse;
use std::io::Write;

use anyhow::Context as _;

use crate::conversations;
use crate::store::{Store, megabytes};

const UNFINISHED: &str = "the deletion is not finished. Delete again what is still listed; \
    that, or a running proxy, also clears away what is left of the others";

pub fn delete(
    store: &Store,
    tenant: &str,
    names: &[String],
    out: &mut impl Write,
) -> anyhow::Result<()> {
    // A wrong id stops the command before anything is gone.
    let mut found = Vec::new();
    for name in names {
        found.extend(conversations::find_all(store, tenant, name)?);
    }
    // Forks come first, so that none inherits turns only to be deleted with them.
    found.sort_by_key(|conversation| Reverse(conversation.started));
    let ids = Vec::from_iter(found.into_iter().map(|conversation| conversation.id));
    for deleted in store.delete(&ids, u64::MAX).context(UNFINISHED)? {
        let exception = match deleted.inherited_nodes {
            0 => "",
            _ => ", but for the turns that a fork continues",
        };
        writeln!(out, "Deleted {}{exception}.", deleted.id)?;
        if let Some(origin) = deleted.forked_from.filter(|it| !ids.contains(it)) {
            writeln!(
                out,
                "It was a fork of {origin}, which still holds the turns that they shared."
            )?;
        }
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
