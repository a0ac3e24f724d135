//! A session's upstream proxy.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_schemas::Proxy;
use http::StatusCode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use url::Url;

use super::gate::Gated;
use super::route::{Failure, Target};
use super::{HANDSHAKE_TIME, socks};

pub(super) const BAD_LOGIN: &str = "its username or password is wrong or missing";
const MAX_HEAD_BYTES: usize = 16 << 10;

pub(super) struct Upstream {
    pub server: Target,
    pub speaks_http: bool,
    login: Option<(String, String)>,
}

impl Upstream {
    pub fn new(proxy: &Proxy) -> Result<Self, Failure> {
        let Proxy { server, username, password } = proxy;
        let parse = |url: Url| {
            let (speaks_http, port) = match url.scheme() {
                "http" => (true, 80),
                "socks5" => (false, 1080),
                _ => return None,
            };
            let password = password.as_ref().map(|password| password.expose().to_owned());
            let login = (username.is_some() || password.is_some())
                .then(|| (username.clone().unwrap_or_default(), password.unwrap_or_default()));
            Some(Self { server: Target::new(url.host_str()?, url.port().unwrap_or(port))?, speaks_http, login })
        };
        let upstream = Url::parse(server).ok().and_then(parse);
        upstream.ok_or_else(|| Failure::Proxy("its server is not http://host:port or socks5://host:port".into()))
    }

    /// The value of `Proxy-Authorization`.
    pub fn authorization(&self) -> Option<String> {
        self.login
            .as_ref()
            .map(|(user, password)| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    /// Turns a new connection to the proxy into a tunnel to `target`.
    pub async fn tunnel(&self, proxy: &mut Gated, target: &Target) -> Result<(), Failure> {
        let handshake = async {
            if self.speaks_http {
                return self.http_connect(proxy, target).await;
            }
            socks::connect(proxy, target, self.login.as_ref()).await.map_err(|error| Failure::Proxy(error.to_string()))
        };
        let outcome = tokio::time::timeout(HANDSHAKE_TIME, handshake).await;
        outcome.unwrap_or_else(|_| Err(Failure::Proxy("it did not answer in time".into())))
    }

    async fn http_connect(&self, proxy: &mut Gated, target: &Target) -> Result<(), Failure> {
        let login = self.authorization().map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
        proxy.write_all(format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n").as_bytes()).await?;
        let status = read_status(proxy).await.map_err(|error| Failure::NoTunnel(error.to_string()))?;
        match status.as_u16() {
            200..300 => Ok(()),
            401 | 407 => Err(Failure::Proxy(BAD_LOGIN.into())),
            400 | 403 | 405 | 501 => Err(Failure::NoTunnel(format!("it answered {status}"))),
            _ => Err(Failure::Proxy(format!("it answered {status} for {target}"))),
        }
    }
}

/// Reads a response's head byte by byte, because what follows it belongs to the tunnel.
async fn read_status(proxy: &mut Gated) -> io::Result<StatusCode> {
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") && head.len() < MAX_HEAD_BYTES {
        head.push(proxy.read_u8().await?);
    }
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut response = httparse::Response::new(&mut headers);
    let complete = response.parse(&head).is_ok_and(|parsed| parsed.is_complete());
    let status = response.code.filter(|_| complete).and_then(|code| StatusCode::from_u16(code).ok());
    status.ok_or_else(|| io::Error::other("it does not speak HTTP"))
}
