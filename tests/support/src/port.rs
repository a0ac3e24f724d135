//! Loopback ports that parallel tests cannot take from each other.

use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::{TcpListener, TcpSocket};

/// A port that stays reserved while servers start and stop on it.
///
/// The socket is bound but never listens. So the kernel hands the port to nobody who asks for a free one, a server
/// that names it (with `SO_REUSEADDR`, as all of ours do) gets it, and connections are refused in between.
#[derive(Debug)]
pub struct Port {
    _socket: TcpSocket,
    address: SocketAddr,
}

impl Port {
    pub fn reserve() -> Self {
        Self::reserve_on(Ipv4Addr::LOCALHOST)
    }

    pub fn reserve_on(ip: Ipv4Addr) -> Self {
        assert!(ip.is_loopback(), "tests listen on loopback only");
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.set_reuseaddr(true).expect("SO_REUSEADDR");
        socket.bind((ip, 0).into()).expect("a free port");
        let address = socket.local_addr().expect("a bound socket");
        Self { _socket: socket, address }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn number(&self) -> u16 {
        self.address.port()
    }

    pub async fn listen(&self) -> TcpListener {
        TcpListener::bind(self.address).await.expect("the reserved port is free")
    }
}
