//! Brings a journal of any earlier format to the present one. A new journal takes the same steps, so
//! there is only one schema.
//!
//! All steps run in one transaction: a process that dies leaves the journal as it was. A step that has
//! been released never changes. Nodes are not rewritten, so the engine must read every event that a
//! release has written.

mod format_2;

use anyhow::Context as _;

use super::progress::Progress;
use super::sql::{Connection, Dialect};
use super::{Result, StoreError};

type Step = fn(&mut dyn Connection, &Progress) -> Result<()>;

/// Each leads from the format of its index to the next. Format 0 is an empty database.
const STEPS: [Step; 2] = [format_1, format_2::migrate];

/// The version of the schema and of the events in it.
pub const FORMAT_VERSION: i64 = STEPS.len() as i64;

/// The format of the journal, if this pleat can open it.
pub fn readable_format(connection: &mut dyn Connection) -> Result<i64> {
    match connection.format()? {
        newer if newer > FORMAT_VERSION => Err(StoreError::TooNew(newer)),
        format => Ok(format),
    }
}

/// How each line about an upgrade begins.
pub const UPGRADING: &str = "upgrading the journal";

/// Runs `upgrade` on a journal of `format`, and tells the log. A new journal is made in silence.
pub fn reporting(format: i64, upgrade: impl FnOnce(&Progress) -> Result<()>) -> anyhow::Result<()> {
    if format == 0 {
        return Ok(upgrade(&Progress::default())?);
    }
    tracing::info!("{UPGRADING} from format {format} to {FORMAT_VERSION}");
    upgrade(&Progress::of(UPGRADING)).context("it was not upgraded, and is as it was")?;
    tracing::info!("the journal is upgraded");
    Ok(())
}

pub fn migrate(connection: &mut dyn Connection, progress: &Progress) -> Result<()> {
    connection.begin()?;
    // Another process may have got here first.
    let format = readable_format(connection)?;
    if format < FORMAT_VERSION {
        for step in &STEPS[format as usize..] {
            step(connection, progress)?;
        }
        progress.set("committing".into());
        connection.set_format(FORMAT_VERSION, &refusal())?;
    }
    connection.execute("COMMIT")
}

/// What the database tells an older pleat that is still running, when that tries to add a node.
fn refusal() -> String {
    format!("a newer pleat has upgraded it to format version {FORMAT_VERSION}; upgrade this pleat")
}

fn format_1(connection: &mut dyn Connection, _: &Progress) -> Result<()> {
    connection.execute(include_str!("1.sql"))?;
    connection.execute(match connection.dialect() {
        Dialect::Sqlite => include_str!("1.sqlite.sql"),
        Dialect::Postgres => include_str!("1.postgres.sql"),
    })
}
