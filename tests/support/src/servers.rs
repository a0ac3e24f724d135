//! Real NATS and Redis servers, each on a port and in a folder of its own.

use std::net::SocketAddr;
use std::ops::Deref;
use std::path::Path;

use redis::aio::MultiplexedConnection;
use tempfile::TempDir;

use crate::{PATIENCE, Port, Process, Program};

/// Dereferences to its [`Process`]. Started again, it has the same port and data.
pub struct Server {
    process: Process,
    url_before_address: String,
    port: Port,
    dir: TempDir,
}

impl Server {
    /// NATS's token, and Redis's password.
    pub const SECRET: &str = "for-tests-only";

    /// With JetStream.
    pub async fn nats() -> Self {
        Self::start(format!("nats://{}@", Self::SECRET), |port| {
            let flags =
                ["--addr", "127.0.0.1", "--port", port, "--auth", Self::SECRET, "--jetstream", "--store_dir", "."];
            Program::new("nats-server", "nats-server").args(flags).ready_on("Server is ready")
        })
        .await
    }

    /// Set up as Drover requires. `flags`, such as `["--appendonly", "no"]`, override that.
    pub async fn redis(flags: &[&str]) -> Self {
        Self::start(format!("redis://:{}@", Self::SECRET), |port| {
            Program::new("redis-server", "redis-server")
                .args(["--bind", "127.0.0.1", "--port", port, "--requirepass", Self::SECRET, "--save", ""])
                .args(["--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction"])
                .args(flags)
                .ready_on("Ready to accept connections")
        })
        .await
    }

    async fn start(url_before_address: String, program: impl FnOnce(&str) -> Program) -> Self {
        let dir = tempfile::Builder::new().prefix("drover-server-").tempdir().expect("a temporary folder");
        let port = Port::reserve();
        let process = program(&port.number().to_string()).dir(dir.path()).start().await;
        Self { process, url_before_address, port, dir }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// With its credentials.
    pub fn url(&self) -> String {
        self.url_through(self.address())
    }

    /// The same by way of a [`crate::Link`]'s address.
    pub fn url_through(&self, address: SocketAddr) -> String {
        format!("{}{address}", self.url_before_address)
    }

    /// Where its data is.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

pub async fn connect_redis(url: &str) -> MultiplexedConnection {
    let patient =
        redis::AsyncConnectionConfig::new().set_connection_timeout(Some(PATIENCE)).set_response_timeout(Some(PATIENCE));
    let client = redis::Client::open(url).expect("a Redis URL");
    client.get_multiplexed_async_connection_with_config(&patient).await.expect("Redis accepts the password")
}
