//! Whom pleat trusts when it opens a TLS connection: the system's roots, and those that the user adds.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context as _, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject as _;
use rustls::{ClientConfig, RootCertStore};

pub struct Trust {
    extra: RootCertStore,
    /// Made on first use: reading the system's certificates would slow start-up.
    config: OnceLock<ClientConfig>,
}

impl Trust {
    pub fn new<'a>(pem_files: impl IntoIterator<Item = &'a PathBuf>) -> anyhow::Result<Self> {
        let mut extra = RootCertStore::empty();
        for path in pem_files {
            let mut add = || {
                let certificates = CertificateDer::pem_file_iter(path)?;
                let (added, _) =
                    extra.add_parsable_certificates(certificates.collect::<Result<Vec<_>, _>>()?);
                ensure!(added > 0, "it holds no certificate in PEM form");
                Ok(())
            };
            add().with_context(|| {
                format!("cannot use the root certificates in {}", path.display())
            })?;
        }
        Ok(Self {
            extra,
            config: OnceLock::new(),
        })
    }

    pub fn client_config(&self) -> ClientConfig {
        let make = || {
            let system = rustls_native_certs::load_native_certs();
            for error in &system.errors {
                tracing::warn!("cannot read a root certificate: {error}");
            }
            let mut roots = self.extra.clone();
            roots.add_parsable_certificates(system.certs);
            ClientConfig::builder_with_provider(
                rustls::crypto::aws_lc_rs::default_provider().into(),
            )
            .with_safe_default_protocol_versions()
            .expect("the provider supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth()
        };
        self.config.get_or_init(make).clone()
    }
}
