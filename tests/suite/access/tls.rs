//! The listener's own TLS.

use std::sync::Arc;

use pleat_sim::{Client, Protocol};
use rustls::pki_types::CertificateDer;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::provider;
use crate::harness::{Launch, Pleat, eventually, raw};

type Certificate = CertificateDer<'static>;

fn issue(launch: &Launch) -> Certificate {
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    launch.write("chain.pem", &made.cert.pem());
    launch.write("key.pem", &made.signing_key.serialize_pem());
    made.cert.der().clone()
}

fn connector(root: &Certificate, protocol: &str) -> TlsConnector {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(root.clone()).unwrap();
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let mut config = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![protocol.into()];
    Arc::new(config).into()
}

async fn connect(tls: TlsConnector, to: std::net::SocketAddr) -> Option<TlsStream<TcpStream>> {
    let stream = TcpStream::connect(to).await.unwrap();
    tls.connect("localhost".try_into().unwrap(), stream)
        .await
        .ok()
}

#[tokio::test]
async fn a_conversation_goes_over_tls_in_both_versions_of_http() {
    let launch = Pleat::launch().args(["--tls-certificate", "chain.pem", "--tls-key", "key.pem"]);
    let root = issue(&launch);
    let (pleat, provider) = (launch.start().await, provider());
    assert!(pleat.url.starts_with("https://"));
    let address = pleat.socket_address();
    for protocol in ["http/1.1", "h2"] {
        let tls = connector(&root, protocol);
        let wrapper = raw::serve(move |mut plain| {
            let secure = connect(tls.clone(), address);
            async move {
                let mut secure = secure.await.unwrap();
                assert_eq!(
                    secure.get_ref().1.alpn_protocol(),
                    Some(protocol.as_bytes())
                );
                tokio::io::copy_bidirectional(&mut plain, &mut secure).await
            }
        });
        let url = format!("http://{}/{}", wrapper.await, provider.url());
        let client = Client::new(Protocol::Anthropic, url);
        let mut client = if protocol == "h2" {
            client.http2()
        } else {
            client
        };
        assert_eq!(client.ask("Hi.").await.unwrap().text, "Hello.");
    }
    let mut local = Client::new(
        Protocol::Chat,
        format!("http://{address}/{}", provider.url()),
    );
    assert_eq!(local.ask("Hi.").await.unwrap().text, "Hello.");
}

#[tokio::test]
async fn a_renewed_certificate_is_served_and_a_broken_one_is_not() {
    let launch = Pleat::launch().config("[tls]\ncertificate = 'chain.pem'\nkey = 'key.pem'");
    let first = issue(&launch);
    let pleat = launch.clone().start().await;
    let shows = async |root| connect(connector(root, "h2"), pleat.socket_address()).await;
    assert!(shows(&first).await.is_some());

    let second = issue(&launch);
    eventually("the new certificate", async || shows(&second).await).await;
    assert!(shows(&first).await.is_none());

    launch.write("key.pem", "");
    pleat.wait_for_log("key.pem holds no private key").await;
    assert!(shows(&second).await.is_some());
}

#[tokio::test]
async fn files_that_make_no_identity_are_named() {
    let launch = Pleat::launch();
    issue(&launch);
    let stranger = rcgen::KeyPair::generate().unwrap().serialize_pem();
    launch.write("other.pem", &stranger);
    for (certificate, key, cause) in [
        ("chain.pem", "other.pem", "other.pem does not fit chain.pem"),
        ("key.pem", "key.pem", "key.pem holds no certificate"),
        ("chain.pem", "chain.pem", "chain.pem holds no private key"),
        ("chain.pem", "none.pem", "cannot read none.pem"),
    ] {
        let flags = ["--tls-certificate", certificate, "--tls-key", key];
        let refusal = launch.clone().args(flags).refusal().await;
        assert!(refusal.contains(cause), "{refusal}");
    }
    let refusal = launch.args(["--tls-key", "key.pem"]).refusal().await;
    assert!(refusal.contains("TLS needs both"), "{refusal}");
}
