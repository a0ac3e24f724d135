//! A TCP link that a test can cut, stall or slow.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::Port;

#[derive(Clone, Copy, Default)]
struct State {
    cut: bool,
    /// Counts cuts, so that a connection notices one that was healed at once.
    cuts: u64,
    stalled: bool,
    delay: Duration,
}

/// Relays connections from its own port to a target, until dropped.
pub struct Link {
    port: Port,
    state: watch::Sender<State>,
    _relay: JoinSet<()>,
}

impl Link {
    pub async fn to(target: SocketAddr) -> Self {
        assert!(target.ip().is_loopback(), "tests connect to loopback only");
        let (port, state) = (Port::reserve(), watch::Sender::default());
        let mut relay = JoinSet::new();
        relay.spawn(accept(port.listen().await, target, state.subscribe()));
        Self { port, state, _relay: relay }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Closes every connection, and each new one, until healed.
    pub fn cut(&self) {
        self.state.send_modify(|state| (state.cut, state.cuts) = (true, state.cuts + 1));
    }

    /// Holds all bytes and tells neither end, as a partition does. Healing delivers them, late.
    pub fn stall(&self) {
        self.state.send_modify(|state| state.stalled = true);
    }

    /// Adds `delay` each way.
    pub fn slow(&self, delay: Duration) {
        self.state.send_modify(|state| state.delay = delay);
    }

    pub fn heal(&self) {
        self.state.send_modify(|state| *state = State { cuts: state.cuts, ..State::default() });
    }
}

async fn accept(listener: TcpListener, target: SocketAddr, state: watch::Receiver<State>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        let (mut state, cuts) = (state.clone(), state.borrow().cuts);
        connections.spawn(async move {
            let relayed = relay(client, target, state.clone());
            tokio::select! {
                biased;
                _ = state.wait_for(|state| state.cut || state.cuts != cuts) => {}
                _ = relayed => {}
            }
        });
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(client: TcpStream, target: SocketAddr, state: watch::Receiver<State>) -> io::Result<()> {
    let server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
    tokio::try_join!(carry(from_client, to_server, state.clone()), carry(from_server, to_client, state)).map(drop)
}

/// Reads ahead of its writes, so that a delay is latency and not a limit on throughput.
async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, mut state: watch::Receiver<State>) -> io::Result<()> {
    let (sender, mut in_flight) = mpsc::channel(256);
    let read = async move {
        loop {
            let mut chunk = BytesMut::with_capacity(16 << 10);
            let ended = !matches!(from.read_buf(&mut chunk).await, Ok(1..));
            if sender.send((Instant::now(), chunk)).await.is_err() || ended {
                return Ok(());
            }
        }
    };
    let write = async {
        while let Some((sent, chunk)) = in_flight.recv().await {
            let delay = state.wait_for(|state| !state.stalled).await.map_err(io::Error::other)?.delay;
            if !delay.is_zero() {
                tokio::time::sleep_until(sent + delay).await;
            }
            to.write_all(&chunk).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}
