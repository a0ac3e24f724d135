//! A session's only way out: a SOCKS5 and HTTP proxy on its jail's loopback.
//!
//! Chrome speaks SOCKS5, so that a refusal reaches it as a network error and never as a page. It carries only TCP.

mod gate;
mod http;
mod route;
mod socks;
mod upstream;

use std::io;

use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_browser::NetworkLog;
use drover_schemas::{Error, ErrorCode, Settings};
use drover_store::address::AddressCheck;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::gate::{Gate, Gated, Rules};
use self::route::{Failure, Route, Target};

/// Connections of one jail. Chrome opens at most 256 for pages and 256 for WebSockets.
const MAX_CONNECTIONS: usize = 600;
/// How long a client has to say where it wants to go, and an upstream proxy to answer.
const HANDSHAKE_TIME: Duration = Duration::from_secs(30);
/// How long one end may be silent after the other has closed. Sites that never close must not use up the connections.
const HALF_CLOSED_TIME: Duration = Duration::from_secs(60);

/// One session's proxy. It starts closed, and ends, with all its connections, when the last clone is dropped.
#[derive(Clone)]
pub struct Egress {
    shared: Arc<Shared>,
    stop: Arc<DropGuard>,
}

struct Shared {
    gate: Gate,
    addresses: AddressCheck,
    log: NetworkLog,
}

impl Egress {
    pub fn start(listener: TcpListener, addresses: AddressCheck, log: NetworkLog) -> Self {
        let egress = Self::new(addresses, log);
        tokio::spawn(egress.serve(listener));
        egress
    }

    /// For a session with no browser.
    pub fn alone(addresses: AddressCheck) -> Self {
        Self::new(addresses, NetworkLog::default())
    }

    fn new(addresses: AddressCheck, log: NetworkLog) -> Self {
        let shared = Arc::new(Shared { gate: Gate::default(), addresses, log });
        Self { shared, stop: Arc::new(CancellationToken::new().drop_guard()) }
    }

    /// Serves one of the session's jails, under the session's rules and lease, until this or the proxy is dropped.
    pub fn serve(&self, listener: TcpListener) -> impl Future<Output = Option<()>> + use<> {
        self.stop.token().clone().run_until_cancelled_owned(accept(listener, self.shared.clone()))
    }

    /// A connection that the worker makes for the session, under the same rules and lease.
    pub async fn connect(
        &self,
        host: &str,
        port: u16,
    ) -> Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>, Error> {
        let target = Target::new(host, port).ok_or_else(|| Error::invalid("its host is not valid"))?;
        Route::tunnel_to(&self.shared, &target).await.map_err(|failure| {
            let code = if failure.is_refusal() { ErrorCode::InvalidRequest } else { ErrorCode::Unavailable };
            code.because(failure.to_string())
        })
    }

    /// Lets traffic out until `deadline`. After it, traffic is held, and goes on if a later deadline is given.
    pub fn open_until(&self, deadline: Instant) {
        self.shared.gate.open_until(deadline);
    }

    /// Cuts every connection, and refuses new ones until [`Self::open_until`].
    pub fn close(&self) {
        self.shared.gate.close();
    }

    /// Takes on the domain lists and the upstream proxy. No further byte leaves by a connection that they would not
    /// have allowed, or that goes by another proxy.
    pub fn set_rules(&self, settings: &Settings) {
        self.shared.gate.set_rules(Rules::of(settings));
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((client, _)) if connections.len() < MAX_CONNECTIONS => {
                    connections.spawn(serve_client(client, shared.clone()));
                }
                Ok(_) => tracing::debug!("a session is at its limit of {MAX_CONNECTIONS} connections"),
                Err(error) => {
                    tracing::warn!(%error, "the egress proxy cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
            },
        }
    }
}

async fn serve_client(mut client: TcpStream, shared: Arc<Shared>) -> io::Result<()> {
    client.set_nodelay(true)?;
    if timeout(HANDSHAKE_TIME, first_byte(&client)).await?? != socks::VERSION {
        return http::serve(client, &shared, None).await;
    }
    let target = timeout(HANDSHAKE_TIME, socks::accept(&mut client)).await??;
    let failure = match Route::tunnel_to(&shared, &target).await {
        Ok(site) => {
            socks::reply(&mut client, socks::SUCCEEDED).await?;
            return relay(client, site).await;
        }
        Err(failure) => failure,
    };
    if matches!(failure, Failure::NoTunnel(_)) && target.port != 443 {
        // Many HTTP proxies tunnel only to port 443, and want plain HTTP as requests.
        socks::reply(&mut client, socks::SUCCEEDED).await?;
        if timeout(HANDSHAKE_TIME, first_byte(&client)).await??.is_ascii_uppercase() {
            return http::serve(client, &shared, Some(target)).await;
        }
        shared.record(&target, &failure);
        return Ok(());
    }
    shared.record(&target, &failure);
    socks::reply(&mut client, if failure.is_refusal() { socks::NOT_ALLOWED } else { socks::FAILED }).await
}

async fn first_byte(client: &TcpStream) -> io::Result<u8> {
    let mut byte = [0];
    match client.peek(&mut byte).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(byte[0]),
    }
}

async fn relay(client: impl AsyncRead + AsyncWrite, site: Gated) -> io::Result<()> {
    let permit = site.permit().clone();
    let ((from_client, to_client), (from_site, to_site)) = (tokio::io::split(client), tokio::io::split(site));
    let half_closed = CancellationToken::new();
    let up = pass_on(BufReader::with_capacity(16 << 10, from_client), to_site, &half_closed, HALF_CLOSED_TIME);
    let down = pass_on(BufReader::with_capacity(32 << 10, from_site), to_client, &half_closed, HALF_CLOSED_TIME);
    permit.unless_revoked(futures::future::try_join(up, down)).await?.map(drop)
}

async fn pass_on(
    mut from: BufReader<impl AsyncRead + Unpin>,
    mut to: impl AsyncWrite + Unpin,
    half_closed: &CancellationToken,
    patience: Duration,
) -> io::Result<()> {
    loop {
        let piece = async {
            let bytes = from.fill_buf().await?;
            to.write_all(bytes).await?;
            to.flush().await.map(|()| bytes.len())
        };
        let silence = async {
            half_closed.cancelled().await;
            tokio::time::sleep(patience).await;
        };
        let length = tokio::select! {
            biased;
            length = piece => length?,
            () = silence => return Err(io::ErrorKind::TimedOut.into()),
        };
        if length == 0 {
            half_closed.cancel();
            return to.shutdown().await;
        }
        from.consume(length);
    }
}

impl Shared {
    /// Comes before the client is answered, so that the action which fails finds the reason.
    fn record(&self, target: &Target, failure: &Failure) {
        self.log.record(&target.host, target.port, failure.is_refusal(), failure.to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_half_closed_connection_passes_on_what_comes_and_ends_at_a_silence() {
        let (half_closed, mut passed) = (CancellationToken::new(), Vec::new());
        pass_on(BufReader::new(&b"asked"[..]), &mut passed, &half_closed, Duration::ZERO).await.unwrap();
        assert!(half_closed.is_cancelled());

        let (mut site, from_site) = tokio::io::duplex(64);
        site.write_all(b", answered").await.unwrap();
        let ended = pass_on(BufReader::with_capacity(2, from_site), &mut passed, &half_closed, Duration::ZERO).await;
        assert_eq!((ended.unwrap_err().kind(), &passed[..]), (io::ErrorKind::TimedOut, &b"asked, answered"[..]));
    }
}
