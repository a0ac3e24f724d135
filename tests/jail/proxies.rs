//! Chrome behind upstream proxies.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_schemas::LaunchSettings;
use drover_store::address::AddressCheck;
use drover_testkit::{Port, Site};
use drover_worker::pool::Instance;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::egress::{head, much_later, settings};
use crate::rig::{Rig, act};

const PASSWORD: &str = "p@ss:wörd";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Socks,
    Tunnels,
    /// As Squid is set up by default.
    TunnelsOnlyTo443,
}

/// Takes every request to one site, and logs where each was meant to go.
struct Upstream {
    server: String,
    asked: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

impl Upstream {
    async fn start(kind: Kind, site: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let scheme = if kind == Kind::Socks { "socks5" } else { "http" };
        let server = format!("{scheme}://{}", listener.local_addr().unwrap());
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let log = asked.clone();
        let task = tokio::spawn(async move {
            let mut clients = JoinSet::new();
            while let Ok((mut client, _)) = listener.accept().await {
                let log = log.clone();
                clients.spawn(async move {
                    let (target, first) = match kind {
                        Kind::Socks => greet_socks(&mut client).await?,
                        _ => greet_http(&mut client, kind).await?,
                    };
                    log.lock().push(target);
                    let mut site = TcpStream::connect(site).await?;
                    site.write_all(first.as_bytes()).await?;
                    tokio::io::copy_bidirectional(&mut client, &mut site).await
                });
            }
        });
        Self { server, asked, _task: AbortOnDropHandle::new(task) }
    }
}

async fn refuse<T>(client: &mut TcpStream, answer: &[u8]) -> io::Result<T> {
    client.write_all(answer).await.and(Err(io::Error::other("refused")))
}

async fn greet_http(client: &mut TcpStream, kind: Kind) -> io::Result<(String, String)> {
    let head = head(client).await;
    let target = head.split(' ').nth(1).unwrap_or_default().to_owned();
    let is_tunnel = head.starts_with("CONNECT");
    if is_tunnel && kind == Kind::TunnelsOnlyTo443 {
        refuse(client, b"HTTP/1.1 403 Forbidden\r\n\r\n").await
    } else if !head.contains(&format!(": Basic {}\r\n", BASE64_STANDARD.encode(format!("me:{PASSWORD}")))) {
        refuse(client, b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n").await
    } else if is_tunnel {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.and(Ok((target, String::new())))
    } else {
        Ok((target, head))
    }
}

async fn greet_socks(client: &mut TcpStream) -> io::Result<(String, String)> {
    async fn field(client: &mut TcpStream, after: usize) -> io::Result<String> {
        client.read_exact(&mut vec![0; after]).await?;
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await?;
        Ok(String::from_utf8(bytes).unwrap())
    }
    assert!(field(client, 1).await?.contains('\x02'));
    client.write_all(&[5, 2]).await?;
    if [field(client, 1).await?, field(client, 0).await?] != ["me", PASSWORD] {
        return refuse(client, &[1, 1]).await;
    }
    client.write_all(&[1, 0]).await?;
    let target = format!("{}:{}", field(client, 4).await?, client.read_u16().await?);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.and(Ok((target, String::new())))
}

async fn goto_by(instance: &Instance, server: &str, password: &str, url: &str) -> Value {
    instance.egress.set_rules(&settings(json!({"proxy": {"server": server, "username": "me", "password": password}})));
    act(instance, json!({"action": "goto", "url": url})).await
}

#[tokio::test]
async fn all_traffic_takes_the_current_proxy_and_a_failure_is_never_a_direct_connection() {
    let rig = Rig::new().await;
    let instance = rig.pool(0, AddressCheck::new(true)).take(&LaunchSettings::default()).await.unwrap();
    instance.egress.open_until(much_later());
    let direct = Site::pages(&[("/", "<title>direct</title>")]).await;
    let behind = Site::pages(&[("/", "<title>behind</title><img src=/picture>")]).await;
    let url = direct.cross_url("/");
    assert_eq!(act(&instance, json!({"action": "goto", "url": url})).await["value"]["title"], "direct");
    direct.take_requests();

    for kind in [Kind::Socks, Kind::Tunnels, Kind::TunnelsOnlyTo443] {
        let proxy = Upstream::start(kind, behind.address()).await;
        let result = goto_by(&instance, &proxy.server, PASSWORD, &url).await;
        assert_eq!(result["value"]["title"], "behind", "{kind:?}: {result}");
        assert!(behind.take_requests().iter().any(|request| request.path == "/picture"), "{kind:?}");
        let asked = proxy.asked.lock().clone();
        assert!(asked.iter().all(|target| target.contains(&format!("localhost:{}", direct.port()))), "{asked:?}");

        let result = goto_by(&instance, &proxy.server, "wrong", &url).await;
        assert_eq!(result["code"], "navigation_failed", "{kind:?}: {result}");
        assert!(result["error"].as_str().unwrap().contains("password is wrong"), "{kind:?}: {result}");
    }
    let down = Port::reserve();
    let result = goto_by(&instance, &format!("http://{}", down.address()), PASSWORD, &url).await;
    assert!(result["error"].as_str().unwrap().contains("proxy failed: cannot connect"), "{result}");
    assert_eq!(direct.requests().len(), 0);
}
