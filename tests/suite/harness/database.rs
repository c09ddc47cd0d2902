//! PostgreSQL for the suite. When `PLEAT_TEST_POSTGRES` names a server, as
//! `postgres://USER:PASSWORD@HOST:PORT`, every proxy starts on a new database there.

use std::path::Path;
use std::process::Command;

pub fn server() -> Option<String> {
    std::env::var("PLEAT_TEST_POSTGRES").ok()
}

pub fn fresh() -> Option<String> {
    let (server, name) = (server()?, format!("pleat_{:016x}", fastrand::u64(..)));
    sql(
        &format!("{server}/postgres"),
        &format!("CREATE DATABASE {name}"),
    );
    Some(format!("{server}/{name}"))
}

pub fn sql(url: &str, statement: &str) -> String {
    output(psql(url).args(["--command", statement]))
}

/// The error that `statement` ends in.
pub fn refusal(url: &str, statement: &str) -> String {
    let output = psql(url).args(["--command", statement]).output().unwrap();
    String::from_utf8(output.stderr).unwrap()
}

/// Loads what [`dump`] gave.
pub fn restore(url: &str, dump: &Path) {
    output(psql(url).arg("--file").arg(dump));
}

fn psql(url: &str) -> Command {
    let mut command = Command::new("psql");
    command.args(["-XAt", "--set", "ON_ERROR_STOP=1", "--dbname", url]);
    command
}

/// All that the database holds.
pub fn dump(url: &str) -> String {
    output(Command::new("pg_dump").args(["--no-owner", "--dbname", url]))
}

fn output(command: &mut Command) -> String {
    let output = command.output().expect("PostgreSQL's client programs");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
