//! Where a request goes, and over what.

use std::sync::Arc;

use hyper::Request;
use pleat_sim::{Protocol, Provider, Reply};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use super::status;
use crate::harness::{Pleat, Rig};

#[tokio::test]
async fn paths_and_methods_that_no_adapter_claims_are_relayed_untouched() {
    let pleat = Pleat::start().await;
    let provider = Provider::start(|_| Reply::new());
    let cases: [(&str, &str, &[u8]); 5] = [
        ("GET", "/v1/models?after=a%2Fb&x=1", b""),
        ("HEAD", "/api/hello", b""),
        ("POST", "/v1/files", b"\x00\xff not JSON"),
        ("PUT", "/v1/messages", b"{\"messages\": []}"),
        ("DELETE", "/v1/responses/resp_1", b""),
    ];
    for (method, path, body) in cases {
        let request = Request::builder()
            .method(method)
            .uri(format!("/{}{path}", provider.url()))
            .header("authorization", "Bearer made-up")
            .header("accept-encoding", "br")
            .header("x-acp-session", "mine");
        let response = pleat.send(request.body(body).unwrap()).await;
        assert_eq!(response.status(), 200);
        assert!(!response.headers().contains_key("x-pleat-adapter"));
        let echo = provider.echoes().pop().unwrap();
        assert_eq!(
            (&*echo.method, &*echo.path, &*echo.body),
            (method, path, body)
        );
        assert_eq!(echo.headers["authorization"], "Bearer made-up");
        assert_eq!(echo.headers["accept-encoding"], "br");
        assert_eq!(echo.headers["host"], provider.address().to_string());
        assert!(!echo.headers.contains_key("x-acp-session"));
    }
    assert_eq!(pleat.log().matches("not folded").count(), cases.len());
}

#[tokio::test]
async fn the_upstream_is_named_in_the_path_or_by_the_flag() {
    let fallback = Provider::start(|_| Reply::say("From the flag's."));
    let flag = ["--upstream".into(), format!("{}/base/", fallback.url())];
    let pleat = Pleat::launch().args(flag).start().await;
    for protocol in Protocol::ALL {
        let mut rig = Rig::new(&pleat, (protocol, true));
        rig.client.base_url = format!("{}/bili/{}", pleat.url, rig.provider.url());
        rig.step().await;
        assert_eq!(rig.provider.last_prompt().path, rig.client.path());

        rig.client.base_url = pleat.url.clone();
        assert_eq!(rig.step().await.text, "From the flag's.");
        let prompt = fallback.last_prompt();
        assert_eq!(prompt.path, format!("/base{}", rig.client.path()));
        assert!(prompt.declares("compress"));
    }
}

#[tokio::test]
async fn a_request_that_cannot_be_served_is_told_why() {
    let pleat = Pleat::start().await;
    let provider = Provider::start(|_| Reply::new());
    let upgrade = Request::get(format!("/{}/v1/responses", provider.url()))
        .header("connection", "Upgrade")
        .header("upgrade", "websocket");
    for (request, status, words) in [
        (Request::post("/v1/messages"), 400, "--upstream"),
        (upgrade, 426, "HTTP"),
    ] {
        let response = pleat.send(request.body("").unwrap()).await;
        assert_eq!(response.status(), status);
        assert!(String::from_utf8_lossy(response.body()).contains(words));
    }
    assert!(provider.echoes().is_empty());
}

#[tokio::test]
async fn a_tunnel_is_refused_with_advice() {
    use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
    let pleat = Pleat::start().await;
    let provider = Provider::start(|_| Reply::new());
    let address = pleat.url.trim_start_matches("http://");
    let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
    let request = format!(
        "CONNECT {0} HTTP/1.1\r\nhost: {0}\r\nconnection: close\r\n\r\n",
        provider.address()
    );
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    assert!(
        response.starts_with("HTTP/1.1 405") && response.contains("base URL"),
        "{response}"
    );
}

/// Serves `provider` over TLS to clients that can speak `protocol`, and returns its URL.
async fn serve_tls(
    provider: &Provider,
    identity: &rcgen::CertifiedKey<rcgen::KeyPair>,
    protocol: &str,
) -> String {
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let mut config =
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key)
            .unwrap();
    config.alpn_protocols = vec![protocol.into()];
    let (acceptor, service) = (TlsAcceptor::from(Arc::new(config)), provider.service());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            if let Ok(secured) = acceptor.accept(connection).await {
                tokio::spawn(service.clone().serve(secured));
            }
        }
    });
    url
}

#[tokio::test]
async fn upstreams_are_reached_over_tls_with_either_http_if_their_certificate_is_trusted() {
    let [trusted, unknown] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let launch = Pleat::launch();
    let roots = launch.home().join("roots.pem");
    std::fs::write(&roots, trusted.cert.pem()).unwrap();
    let pleat = launch.env("SSL_CERT_FILE", roots).start().await;
    for (http, mode) in ["http/1.1", "h2"]
        .into_iter()
        .flat_map(|http| Protocol::modes().map(move |mode| (http, mode)))
    {
        let mut rig = Rig::new(&pleat, mode);
        rig.client.base_url = pleat.to(&serve_tls(&rig.provider, &trusted, http).await);
        assert_eq!(
            rig.play([status(), Rig::next_step()]).await.markers().len(),
            1
        );
        // HTTP/2 names the host in a pseudo-header.
        assert_eq!(
            rig.provider.last_prompt().header("host").is_none(),
            http == "h2"
        );
    }

    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true));
    rig.client.base_url = pleat.to(&serve_tls(&rig.provider, &unknown, "h2").await);
    let failure = rig.client.send().await.unwrap_err();
    assert_eq!((failure.status(), rig.provider.requests()), (Some(502), 0));
    assert!(failure.to_string().contains("certificate"), "{failure}");
}

#[tokio::test]
async fn a_client_may_speak_http2() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = Rig::new(&pleat, mode).client(pleat_sim::Client::http2);
        assert_eq!(
            rig.play([status(), Rig::next_step()]).await.markers().len(),
            1
        );
    }
}

#[cfg(unix)]
#[tokio::test]
async fn the_journal_is_private_to_the_user() {
    use std::os::unix::fs::PermissionsExt as _;
    let pleat = Pleat::launch().on_sqlite().start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true));
    rig.play([status(), Rig::next_step()]).await;
    let folder = pleat.launch.data_dir();
    let files = ["journal.sqlite", "journal.sqlite-wal", "journal.sqlite-shm"]
        .map(|name| folder.join(name));
    for path in files.iter().chain([&folder]) {
        let mode = path.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{path:?}");
    }
}
