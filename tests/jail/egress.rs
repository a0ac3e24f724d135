//! The proxy by itself, with plain sockets at both ends.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use drover_browser::NetworkLog;
use drover_schemas::Settings;
use drover_store::address::AddressCheck;
use drover_testkit::{Site, within};
use drover_worker::egress::Egress;
use futures::FutureExt;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

pub fn much_later() -> Instant {
    Instant::now() + Duration::from_secs(3600)
}

pub fn settings(fields: Value) -> Settings {
    serde_json::from_value(fields).unwrap()
}

struct Ends {
    egress: Egress,
    proxy: SocketAddr,
    site: TcpListener,
}

impl Ends {
    async fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (proxy, site) = (listener.local_addr().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        Self { egress: Egress::start(listener, AddressCheck::new(true), NetworkLog::default()), proxy, site }
    }

    /// Asks for a tunnel to the site, under the name `host`.
    async fn ask(&self, host: &str) -> TcpStream {
        let mut client = TcpStream::connect(self.proxy).await.unwrap();
        let port = self.site.local_addr().unwrap().port();
        client.write_all(format!("CONNECT {host}:{port} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
        client
    }

    async fn tunnel(&self, host: &str) -> (TcpStream, TcpStream) {
        let mut client = self.ask(host).await;
        assert!(head(&mut client).await.starts_with("HTTP/1.1 200"));
        (client, self.site.accept().await.unwrap().0)
    }
}

pub async fn head(stream: &mut TcpStream) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        let Ok(byte) = within("an HTTP head", stream.read_u8()).await else { break };
        head.push(byte.into());
    }
    head
}

async fn pass(from: &mut TcpStream, to: &mut TcpStream) {
    from.write_u8(7).await.unwrap();
    assert_eq!(within("a byte", to.read_u8()).await.unwrap(), 7);
}

/// Gives the proxy, which shares this thread, turns enough to do whatever it can.
async fn let_it_run(site: &mut TcpStream, client: &mut TcpStream) {
    for _ in 0..20 {
        pass(site, client).await;
    }
}

#[tokio::test]
async fn it_starts_closed_and_keeps_no_request_for_later() {
    let ends = Ends::new().await;
    assert!(head(&mut ends.ask("127.0.0.1").await).await.starts_with("HTTP/1.1 502"));
    ends.egress.open_until(much_later());
    let (mut client, mut site) = ends.tunnel("127.0.0.1").await;
    pass(&mut client, &mut site).await;
}

#[tokio::test]
async fn a_lapsed_lease_holds_writes_and_connects_until_it_is_extended() {
    let ends = Ends::new().await;
    ends.egress.open_until(much_later());
    let (mut client, mut site) = ends.tunnel("127.0.0.1").await;

    ends.egress.open_until(Instant::now());
    client.write_u8(1).await.unwrap();
    let mut second = ends.ask("127.0.0.1").await;
    let_it_run(&mut site, &mut client).await;
    assert!(site.read_u8().now_or_never().is_none() && ends.site.accept().now_or_never().is_none());

    ends.egress.open_until(much_later());
    assert_eq!(within("the held byte", site.read_u8()).await.unwrap(), 1);
    assert!(head(&mut second).await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn what_was_held_is_never_sent_once_it_is_closed() {
    let ends = Ends::new().await;
    ends.egress.open_until(much_later());
    let (mut client, mut site) = ends.tunnel("127.0.0.1").await;
    ends.egress.open_until(Instant::now());
    client.write_u8(1).await.unwrap();
    let_it_run(&mut site, &mut client).await;

    ends.egress.close();
    ends.egress.open_until(much_later());
    assert!(within("the site's end", site.read_u8()).await.is_err());
    assert!(within("the client's end", client.read_u8()).await.is_err());
}

#[tokio::test]
async fn narrowing_the_lists_closes_only_the_connections_that_they_no_longer_allow() {
    let ends = Ends::new().await;
    ends.egress.open_until(much_later());
    let (mut kept, mut kept_site) = ends.tunnel("a.localhost").await;
    let (mut cut, mut cut_site) = ends.tunnel("b.localhost").await;

    ends.egress.set_rules(&settings(json!({"allowedDomains": [], "allowedResourceDomains": ["A.localhost"]})));
    cut.write_u8(1).await.unwrap();
    assert!(within("the site's end", cut_site.read_u8()).await.is_err());
    pass(&mut kept, &mut kept_site).await;
    assert!(head(&mut ends.ask("b.localhost").await).await.starts_with("HTTP/1.1 403"));
}

#[tokio::test]
async fn an_http_client_has_each_request_on_one_connection_checked_and_is_told_why() {
    let (ends, site) = (Ends::new().await, Site::pages(&[("/page", "hello")]).await);
    ends.egress.set_rules(&settings(json!({"allowedDomains": ["127.0.0.1"]})));
    ends.egress.open_until(much_later());
    #[allow(deprecated, reason = "ring is the one TLS provider in the build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let proxy = reqwest::Proxy::all(format!("http://me:secret@{}", ends.proxy)).unwrap();
    let client = reqwest::Client::builder().proxy(proxy).tls_certs_only([]).build().unwrap();

    for _ in 0..2 {
        let page = client.post(site.url("/page?q=1")).body(vec![b'x'; 1 << 20]).send().await.unwrap();
        assert_eq!(page.text().await.unwrap(), "hello");
    }
    let refused = client.get(site.cross_url("/page")).send().await.unwrap();
    assert_eq!(refused.status(), 403);
    assert_eq!(refused.text().await.unwrap(), "localhost is not in allowedDomains\n");
    let seen = site.requests().into_iter().map(|r| (r.body.len(), r.header("proxy-authorization").is_some(), r.query));
    assert_eq!(Vec::from_iter(seen), vec![(1 << 20, false, "q=1".to_owned()); 2]);
}
