//! TLS and credentials, against the real servers.

#![allow(clippy::unwrap_used)]

mod authority;
mod logins;
mod servers;
mod webhooks;

use drover_testkit::{Cluster, Port, Process, Program};

/// In every password of these tests, so that a leak shows.
const SECRET: &str = "hunter2";

/// Asserts that a dispatcher refuses to start, in words that hold each of `expected` and no secret.
async fn assert_refused(dispatcher: Program, expected: &[&str]) {
    let (status, dispatcher) = dispatcher.finish().await;
    let said = dispatcher.logs();

    assert!(!status.success() && expected.iter().all(|words| said.contains(words)), "not {expected:?}: {said}");
    for secret in [SECRET, Cluster::ENCRYPTION_KEY, "PRIVATE KEY", "panicked"] {
        assert!(!said.contains(secret), "{said}");
    }
}

/// A NATS server with JetStream, and whatever else `config` says.
async fn nats(dir: &std::path::Path, port: &Port, config: &str) -> Process {
    let config = format!("listen: \"{}\"\njetstream {{ store_dir: jetstream }}\n{config}", port.address());
    std::fs::write(dir.join("nats.conf"), config).unwrap();
    Program::new("nats", "nats-server").args(["-c", "nats.conf"]).dir(dir).ready_on("Server is ready").start().await
}
