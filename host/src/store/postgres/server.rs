//! A PostgreSQL server as its URL describes it. No message here shows the password.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::http::addresses::names_this_machine;
use crate::http::tls::Trust;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEPALIVE: Duration = Duration::from_secs(30);
const EXPECTED: &str = "the store must be a URL such as postgres://USER:PASSWORD@HOST:5432/DATABASE, \
                        with any special characters of the password percent-encoded";

pub struct Server {
    config: Config,
    trust: Trust,
}

impl Server {
    pub fn parse(url: &str, extra_roots: &[PathBuf]) -> anyhow::Result<Self> {
        let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
        // After a second `@`, a piece of the password would pass for the host.
        ensure!(is_postgres && url.matches('@').count() <= 1, EXPECTED);
        let after_password = url.find('@').unwrap_or(0);
        let query_start = url[after_password..]
            .find('?')
            .map(|at| after_password + at);
        let (base, query) = url.split_at(query_start.unwrap_or(url.len()));
        // The client library does not know these two as libpq does.
        let mut options: Vec<&str> = query
            .split(['?', '&'])
            .filter(|pair| !pair.is_empty())
            .collect();
        let mut take = |key: &str| {
            let pair = options.extract_if(.., |pair| pair.starts_with(key)).last();
            pair.map(|pair| &pair[key.len()..])
        };
        let (mode, root) = (take("sslmode="), take("sslrootcert="));
        let config = format!("{base}?{}", options.join("&")).parse::<Config>();
        let mut config = config
            .ok()
            .filter(|config| !config.get_hosts().is_empty())
            .context(EXPECTED)?;

        config.ssl_mode(match mode {
            None if config.get_hosts().iter().all(is_local) => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            Some("prefer") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => bail!(
                "the store's sslmode must be disable, prefer, require, verify-ca or verify-full"
            ),
        });
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        config.application_name("pleat").keepalives_idle(KEEPALIVE);
        let root = root.filter(|&root| root != "system").map(PathBuf::from);
        let trust = Trust::new(extra_roots.iter().chain(&root))?;
        Ok(Self { config, trust })
    }

    /// The connection is driven by the runtime that this runs on, until the client is dropped.
    pub(super) async fn connect(
        &self,
    ) -> Result<(Client, tokio::task::AbortHandle), tokio_postgres::Error> {
        Ok(if self.config.get_ssl_mode() == SslMode::Disable {
            let (client, connection) = self.config.connect(NoTls).await?;
            (client, tokio::spawn(connection).abort_handle())
        } else {
            let tls = MakeRustlsConnect::new(self.trust.client_config());
            let (client, connection) = self.config.connect(tls).await?;
            (client, tokio::spawn(connection).abort_handle())
        })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => names_this_machine(name),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

impl fmt::Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let host = match &self.config.get_hosts()[0] {
            Host::Tcp(name) => name.clone(),
            #[cfg(unix)]
            Host::Unix(folder) => folder.display().to_string(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        let database = self.config.get_dbname().unwrap_or_default();
        write!(formatter, "postgres://{host}:{port}/{database}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_the_default_beyond_this_machine() {
        for (url, mode) in [
            ("postgres://u:p@db.example/pleat", SslMode::Require),
            (
                "postgres://u:p?q@db.example/pleat?sslmode=disable",
                SslMode::Disable,
            ),
            (
                "postgres://u@localhost/pleat?connect_timeout=1",
                SslMode::Disable,
            ),
            (
                "postgresql://u@[::1]/pleat?sslmode=verify-full&sslrootcert=system",
                SslMode::Require,
            ),
        ] {
            assert_eq!(
                Server::parse(url, &[]).unwrap().config.get_ssl_mode(),
                mode,
                "{url}"
            );
        }
    }
}
