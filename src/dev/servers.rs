//! The NATS and Redis servers of a development fleet.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Context;
use rustix::process::Signal;
use serde_json::json;
use tokio::net::TcpSocket;

use super::folder::Folder;
use super::service::{Program, Stream};

/// An address kept for a child through its restarts. The socket is bound and never listens, so the kernel gives the
/// port to nobody who asks for a free one, while the child, which names it, can listen there.
pub struct Reserved {
    pub address: SocketAddr,
    _socket: TcpSocket,
}

impl Reserved {
    pub fn new(address: SocketAddr, flag: &str) -> anyhow::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        let fix = || format!("cannot listen on {address}; give {flag} another port, or port 0 for a free one");
        socket.bind(address).with_context(fix)?;
        Ok(Self { address: socket.local_addr()?, _socket: socket })
    }
}

pub fn nats(folder: &Folder, address: SocketAddr, token: &str) -> anyhow::Result<Program> {
    let config = json!({"listen": address, "authorization": {"token": token}, "jetstream": {"store_dir": "."}});
    Ok(Program {
        name: "nats-server".into(),
        path: find("nats-server")?,
        args: vec!["--config".into(), folder.write_config("nats.conf", &format!("{config:#}"))?.into()],
        dir: Some(folder.subfolder("nats")?),
        reports_on: Stream::Stderr,
        ready: "Server is ready",
        stop_with: Signal::INT,
    })
}

pub fn redis(folder: &Folder, address: SocketAddr, password: &str) -> anyhow::Result<Program> {
    let config = [
        &format!("bind {}", address.ip()),
        &format!("port {}", address.port()),
        &format!("requirepass {}", json!(password)),
        "appendonly yes",
        "appendfsync always",
        "maxmemory-policy noeviction",
        "save \"\"",
    ];
    Ok(Program {
        name: "redis-server".into(),
        path: find("redis-server")?,
        args: vec![folder.write_config("redis.conf", &config.join("\n"))?.into()],
        dir: Some(folder.subfolder("redis")?),
        reports_on: Stream::Stdout,
        ready: "Ready to accept connections",
        stop_with: Signal::TERM,
    })
}

/// Looks in the `sbin` folders too: Debian puts `nats-server` there, and leaves them off a user's `PATH`.
pub fn find(program: &str) -> anyhow::Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/local/sbin", "/usr/sbin"].map(PathBuf::from));
    let found = folders.map(|folder| folder.join(program)).find(|candidate| candidate.is_file());
    let fix = || format!("{program} is not installed; on Debian or Ubuntu: sudo apt-get install {program}");
    Ok(std::path::absolute(found.with_context(fix)?)?)
}
