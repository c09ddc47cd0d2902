//! Whom pleat trusts when it opens a TLS connection, and what it shows when it accepts one.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, anyhow, bail, ensure};
use rustls::pki_types::pem::PemObject as _;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

/// The system's roots, and those that the user adds.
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

/// A listener's certificate and key. Only a proxy reads the files: other commands may not be allowed to.
pub struct Identity {
    certificate: PathBuf,
    key: PathBuf,
    loaded: OnceLock<Arc<ServerConfig>>,
}

impl Identity {
    pub fn new(certificate: Option<PathBuf>, key: Option<PathBuf>) -> anyhow::Result<Option<Self>> {
        match (certificate, key) {
            (None, None) => Ok(None),
            (Some(certificate), Some(key)) => Ok(Some(Self {
                certificate,
                key,
                loaded: OnceLock::new(),
            })),
            _ => bail!(
                "TLS needs both a certificate (tls.certificate or --tls-certificate) and its key \
                 (tls.key or --tls-key)"
            ),
        }
    }

    pub fn files(&self) -> [&Path; 2] {
        [&self.certificate, &self.key]
    }

    pub fn load(&self) -> anyhow::Result<()> {
        let [certificate, key] = self.files().map(Path::display);
        let read = |path: &Path| {
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
        };
        // The parser's own errors can quote a line of the key.
        let chain: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(&read(&self.certificate)?).collect();
        let chain = (chain.ok().filter(|chain| !chain.is_empty()))
            .with_context(|| format!("{certificate} holds no certificate in PEM form"))?;
        let private = PrivateKeyDer::from_pem_slice(&read(&self.key)?)
            .map_err(|_| anyhow!("{key} holds no private key in PEM form without a password"))?;
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let mut config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, private)
            .with_context(|| format!("the key in {key} does not fit {certificate}"))?;
        config.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
        let _ = self.loaded.set(config.into());
        Ok(())
    }

    pub fn server_config(&self) -> Arc<ServerConfig> {
        let loaded = self.loaded.get();
        loaded.expect("settings are prepared before use").clone()
    }
}
