//! PostgreSQL for the suite. When `PLEAT_TEST_POSTGRES` names a server, as
//! `postgres://USER:PASSWORD@HOST:PORT`, every proxy starts on a new database there.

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
    output(Command::new("psql").args(["-XAt", "--dbname", url, "--command", statement]))
}

/// All that the database holds.
pub fn dump(url: &str) -> String {
    output(Command::new("pg_dump").args(["--dbname", url]))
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
