//! What a write promises.

use std::io;

use bytes::Bytes;
use drover_testkit::{Fleet, Method, Plan, Reply, Session, eventually};
use futures::{SinkExt, channel::mpsc};
use serde_json::json;
use tokio::task::JoinHandle;

use crate::{bare, noise};

type Sender = mpsc::Sender<io::Result<Bytes>>;

/// How many uploads have reached a worker's disk, and have not been placed.
fn drafts(fleet: &Fleet) -> usize {
    let mut find = std::process::Command::new("find");
    let found = find.arg(fleet.dir()).args(["-name", ".tmp*", "-size", "+0", "-path", "*/drover-sessions-*"]).output();
    found.expect("find runs").stdout.iter().filter(|byte| **byte == b'\n').count()
}

async fn half_sent(fleet: &Fleet, session: &Session, path: &str) -> (Sender, JoinHandle<reqwest::Result<Reply>>) {
    let (mut sender, body) = mpsc::channel(1);
    let reply = tokio::spawn(Reply::try_of(session.file(Method::PUT, path).body(reqwest::Body::wrap_stream(body))));
    sender.send(Ok(noise(2 << 20).into())).await.expect("the request reads its body");
    eventually("the first half on a worker", async || (drafts(fleet) == 1).then_some(())).await;
    (sender, reply)
}

#[tokio::test]
async fn a_half_received_upload_is_never_seen_or_saved() {
    let fleet = Fleet::start(&[]).await;
    let session = bare(&fleet).await;
    session.write("a", "old").await.ok();

    let (mut sender, reply) = half_sent(&fleet, &session, "a").await;
    assert_eq!(session.sh("ls -A; cat a").await, "a\nold");
    sender.send(Err(io::ErrorKind::Other.into())).await.expect("the request reads its body");
    assert!(reply.await.unwrap().is_err());
    eventually("the part to be deleted", async || (drafts(&fleet) == 0).then_some(())).await;

    let (sender, reply) = half_sent(&fleet, &session, "a").await;
    session.ok("move").await;
    drop(sender);
    assert!(reply.await.unwrap().unwrap().error("unavailable").contains("nothing was written"));
    assert_eq!(session.sh("ls -A; cat a").await, "a\nold");
}

#[tokio::test]
async fn a_write_and_a_delete_that_were_answered_survive_their_worker() {
    let cluster = Plan { workers: 2, ..Plan::default() }.flag("lease-ttl", "3").start().await;
    let session = cluster.create(json!({"browser": false, "autosaveIntervalMs": 0})).await;
    session.write("gone", "x").await.ok();
    session.write("large", noise(1 << 20)).await.ok();
    Reply::of(session.file(Method::DELETE, "gone")).await.ok();
    session.write("small", "kept").await.ok();
    cluster.owner(&session).await.kill().await;
    assert_eq!(session.names(".").await, json!(["large", "small"]));
    assert!(session.read("large").await.bytes == noise(1 << 20));
}

#[tokio::test]
async fn a_retried_write_writes_nothing_and_its_key_fits_no_other_content() {
    let fleet = Fleet::start(&[]).await;
    let session = bare(&fleet).await;
    let write =
        |key: usize, size| Reply::of(session.file(Method::PUT, "a").header("idempotency-key", key).body(noise(size)));
    for size in [10, 1 << 20] {
        let first = write(size, size).await.ok();
        session.write("a", "later").await.ok();
        assert_eq!(write(size, size).await.ok(), first);
        write(size, size + 1).await.error("idempotency_mismatch");
        assert_eq!(session.text("a").await, "later");
    }
    session.ok("release").await;
    assert_eq!(write(1 << 20, 1 << 20).await.ok()["size"], 1 << 20);
}

#[tokio::test]
async fn a_write_past_a_limit_is_refused_and_the_session_goes_on() {
    let fleet = Fleet::start(&["--max-workspace-bytes", "1000000", "--max-workspace-files", "2"]).await;
    let session = bare(&fleet).await;
    let refusal = async |path, body: reqwest::Body| session.write(path, body).await.error("payload_too_large");
    let unannounced = futures::stream::iter([io::Result::Ok(noise(1_000_001))]);
    assert!(refusal("a", noise(1_000_001).into()).await.contains("--max-workspace-bytes"));
    assert!(refusal("a", reqwest::Body::wrap_stream(unannounced)).await.contains("--max-workspace-bytes"));
    for _ in 0..2 {
        session.write("a", noise(1_000_000)).await.ok();
    }
    assert!(refusal("b", "x".into()).await.contains("--max-workspace-bytes"));
    assert!(refusal("x/y/z/b", "".into()).await.contains("--max-workspace-files"));
    session.write("b", "").await.ok();
    assert!(refusal("c", "".into()).await.contains("--max-workspace-files"));
    assert_eq!(session.names(".").await, json!(["a", "b"]));
}
