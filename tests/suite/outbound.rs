//! The way out: TLS, extra root certificates, and HTTP and SOCKS proxies.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use pleat_sim::{Client, Protocol, Provider, Reply};
use rustls::pki_types::PrivateKeyDer;
use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWrite, AsyncWriteExt as _};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use crate::harness::{Launch, Pleat, raw};

/// `ada:p@ss`, as a URL and as a header hold it.
const LOGIN: &str = "ada:p%40ss";
const BASIC: &str = "basic ywrhonbac3m=";

/// What the proxies were asked for.
type Seen = Arc<Mutex<Vec<String>>>;

/// One provider with and without TLS, and a certificate for `localhost` that no system trusts.
struct World {
    provider: Provider,
    secure: SocketAddr,
    certificate: rcgen::CertifiedKey<rcgen::KeyPair>,
    seen: Seen,
}

fn acceptor(certificate: &rcgen::CertifiedKey<rcgen::KeyPair>, protocol: &str) -> TlsAcceptor {
    let key = PrivateKeyDer::Pkcs8(certificate.signing_key.serialize_der().into());
    let mut config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth()
    .with_single_cert(vec![certificate.cert.der().clone()], key)
    .unwrap();
    config.alpn_protocols = vec![protocol.into()];
    Arc::new(config).into()
}

impl World {
    async fn new() -> Self {
        let provider = Provider::start(|_| Reply::say("Hello."));
        let certificate = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let (tls, service) = (acceptor(&certificate, "h2"), provider.service());
        let secure = raw::serve(move |stream| {
            let (accepted, service) = (tls.accept(stream), service.clone());
            async move {
                accepted
                    .await
                    .map(|stream| tokio::spawn(service.serve(stream)))
            }
        });
        Self {
            secure: secure.await,
            provider,
            certificate,
            seen: Seen::default(),
        }
    }

    fn trusting(&self, settings: &str) -> Launch {
        let launch = Pleat::launch();
        std::fs::write(launch.home().join("root.pem"), self.certificate.cert.pem()).unwrap();
        launch.config(&format!(
            "[outbound]\nextra_root_certificates = ['root.pem']\n{settings}"
        ))
    }

    async fn proxied(&self, variables: &[(&str, &str)]) -> Pleat {
        let launch = self.trusting("proxy_loopback = true");
        let launch = variables
            .iter()
            .fold(launch, |launch, (name, value)| launch.env(name, value));
        launch.start().await
    }

    fn https(&self) -> String {
        format!("https://localhost:{}", self.secure.port())
    }

    async fn http_proxy(&self) -> SocketAddr {
        let seen = self.seen.clone();
        raw::serve(move |stream| http_proxy(stream, seen.clone())).await
    }

    fn take_seen(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

async fn ask(pleat: &Pleat, upstream: &str) -> Result<String, String> {
    let mut client = Client::new(Protocol::Anthropic, pleat.to(upstream));
    client
        .ask("Hi.")
        .await
        .map(|turn| turn.text)
        .map_err(|failure| failure.to_string())
}

async fn http_proxy(mut stream: impl AsyncRead + AsyncWrite + Unpin, seen: Seen) {
    let head = raw::head(&mut stream).await;
    if !head
        .to_lowercase()
        .contains(&format!("proxy-authorization: {BASIC}"))
    {
        return stream
            .write_all(b"HTTP/1.1 407 Who\r\ncontent-length: 0\r\n\r\n")
            .await
            .unwrap();
    }
    let (asked, _) = head.split_once(" HTTP/1.1").unwrap();
    seen.lock().unwrap().push(asked.into());
    let port = asked.rsplit(':').next().unwrap().split('/').next().unwrap();
    let upstream = SocketAddr::from((Ipv4Addr::LOCALHOST, port.parse().unwrap()));
    if asked.starts_with("CONNECT") {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        raw::pipe(stream, upstream, b"").await;
    } else {
        raw::pipe(stream, upstream, head.as_bytes()).await;
    }
}

async fn socks_proxy(mut stream: TcpStream, seen: Seen) -> std::io::Result<()> {
    async fn counted(stream: &mut TcpStream) -> std::io::Result<String> {
        let mut bytes = vec![0; stream.read_u8().await?.into()];
        stream.read_exact(&mut bytes).await?;
        Ok(String::from_utf8(bytes).unwrap())
    }
    let (version, methods) = (stream.read_u8().await?, counted(&mut stream).await?);
    assert_eq!((version, &*methods), (5, "\x02"));
    stream.write_all(&[5, 2]).await?;
    stream.read_u8().await?;
    if [counted(&mut stream).await?, counted(&mut stream).await?] != ["ada", "p@ss"] {
        return stream.write_all(&[1, 1]).await;
    }
    stream.write_all(&[1, 0]).await?;
    let host = match stream.read_u32().await?.to_be_bytes() {
        [5, 1, 0, 1] => Ipv4Addr::from(stream.read_u32().await?).to_string(),
        _ => counted(&mut stream).await?,
    };
    let port = stream.read_u16().await?;
    seen.lock().unwrap().push(host);
    stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    raw::pipe(stream, (Ipv4Addr::LOCALHOST, port).into(), b"").await;
    Ok(())
}

#[tokio::test]
async fn a_certificate_is_trusted_only_if_its_root_is() {
    let (world, other) = (World::new().await, World::new().await);
    let launch = world.trusting("");
    let wary = Pleat::start().await;
    assert!(
        ask(&wary, &world.https())
            .await
            .unwrap_err()
            .contains("certificate")
    );

    let system = launch.home().join("system.pem");
    std::fs::write(&system, other.certificate.cert.pem()).unwrap();
    let pleat = launch.env("SSL_CERT_FILE", system).start().await;
    assert_eq!(ask(&pleat, &world.https()).await.unwrap(), "Hello.");
    assert_eq!(ask(&pleat, &other.https()).await.unwrap(), "Hello.");
    let wrong_name = format!("https://{}", world.secure);
    assert!(
        ask(&pleat, &wrong_name)
            .await
            .unwrap_err()
            .contains("certificate")
    );

    let not_pem = Pleat::launch()
        .config("")
        .env("PLEAT_EXTRA_CA_CERTS", "config.toml");
    assert!(not_pem.refusal().await.contains("holds no certificate"));
}

#[tokio::test]
async fn an_http_proxy_carries_both_schemes() {
    let world = World::new().await;
    let (tls, seen) = (acceptor(&world.certificate, "http/1.1"), world.seen.clone());
    let secure_proxy = raw::serve(move |stream| {
        let (accepted, seen) = (tls.accept(stream), seen.clone());
        async move { http_proxy(accepted.await.unwrap(), seen).await }
    });
    for proxy in [
        format!("http://{LOGIN}@{}", world.http_proxy().await),
        format!("https://{LOGIN}@localhost:{}", secure_proxy.await.port()),
    ] {
        let pleat = world
            .proxied(&[("HTTPS_PROXY", &proxy), ("http_proxy", &proxy)])
            .await;
        assert_eq!(ask(&pleat, &world.https()).await.unwrap(), "Hello.");
        assert_eq!(
            world.provider.last_prompt().header("proxy-authorization"),
            None
        );
        assert_eq!(ask(&pleat, &world.provider.url()).await.unwrap(), "Hello.");
        let tunnel = format!("CONNECT localhost:{}", world.secure.port());
        assert_eq!(
            world.take_seen(),
            [tunnel, format!("POST {}/v1/messages", world.provider.url())]
        );
    }
}

#[tokio::test]
async fn a_socks_proxy_gets_the_name_or_the_address() {
    let world = World::new().await;
    let seen = world.seen.clone();
    let proxy = raw::serve(move |stream| socks_proxy(stream, seen.clone())).await;
    for (scheme, host) in [("socks5h", "localhost"), ("socks5", "127.0.0.1")] {
        let pleat = world
            .proxied(&[("ALL_PROXY", &format!("{scheme}://{LOGIN}@{proxy}"))])
            .await;
        assert_eq!(ask(&pleat, &world.https()).await.unwrap(), "Hello.");
        assert_eq!(ask(&pleat, &world.provider.url()).await.unwrap(), "Hello.");
        assert_eq!(world.take_seen(), [host, "127.0.0.1"]);
    }
    for proxy in [
        format!("socks5://ada:wrong@{proxy}"),
        format!("http://ada:wrong@{}", world.http_proxy().await),
    ] {
        let pleat = world.proxied(&[("ALL_PROXY", &proxy)]).await;
        let failure = ask(&pleat, &world.https()).await.unwrap_err();
        assert!(
            failure.contains("through the proxy") && !failure.contains("wrong"),
            "{failure}"
        );
    }
    let old = Pleat::launch().env("HTTPS_PROXY", format!("socks4://{proxy}"));
    assert!(old.refusal().await.contains("HTTPS_PROXY must be"));
}

#[tokio::test]
async fn no_proxy_and_loopback_go_direct() {
    let world = World::new().await;
    let proxy = format!("http://{LOGIN}@{}", world.http_proxy().await);
    let by_default = world.trusting("").env("ALL_PROXY", &proxy).start().await;
    let excepted = world
        .proxied(&[
            ("ALL_PROXY", &proxy),
            ("NO_PROXY", "example.org, 127.0.0.0/8"),
        ])
        .await;
    for (pleat, tunnels) in [(by_default, 0), (excepted, 1)] {
        assert_eq!(ask(&pleat, &world.provider.url()).await.unwrap(), "Hello.");
        assert_eq!(
            world.provider.last_prompt().header("proxy-authorization"),
            None
        );
        assert_eq!(ask(&pleat, &world.https()).await.unwrap(), "Hello.");
        assert_eq!(world.take_seen().len(), tunnels);
    }
}
