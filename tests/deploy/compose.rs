//! The fleet that Compose would start.

use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use drover_testkit::{Method, Process, Reply};
use serde_json::json;

use crate::stack::Stack;

/// Starts the Garage that `DROVER_TEST_GARAGE` names, and sets it up as often as two starts would.
async fn start_garage(stack: &Stack) -> Option<Process> {
    let binary = PathBuf::from(std::env::var_os("DROVER_TEST_GARAGE").filter(|binary| !binary.is_empty())?);
    let path = format!("{}:/usr/bin:/bin", binary.parent().unwrap().display());
    let garage = stack.service("garage", Some(binary)).start().await;
    for _ in 0..2 {
        let (status, set_up) = stack.service("garage-setup", None).env("PATH", &path).finish().await;
        assert!(status.success() && !set_up.logs().contains(&stack.secrets["S3_SECRET"]));
    }
    Some(garage)
}

#[tokio::test]
async fn its_services_make_a_fleet_that_keeps_a_session_through_a_restart() {
    let stack = Stack::new().await;
    assert_eq!(stack.make_secrets().await, stack.secrets, "a second run keeps the secrets");
    assert_eq!(stack.etc("compose/.env").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let (_nats, redis, garage) = tokio::join!(stack.nats().start(), stack.start_redis(), start_garage(&stack));
    let (dispatcher, worker) = stack.start_roles(garage.is_some()).await;
    let client = stack.client().await;
    client.command("session.create", json!({"name": "kept"})).await.ok();
    let note = |method| client.request(method, "/v1/sessions/kept/files?path=note.txt");
    Reply::of(note(Method::PUT).body("still here")).await.ok();

    for service in [&worker, &dispatcher, &redis] {
        assert!(service.terminate().await.success());
    }
    for service in [&redis, &dispatcher, &worker] {
        service.start().await;
    }
    let client = stack.client().await;
    assert_eq!(client.command("session.kept.resume", json!({})).await.ok()["status"], "RUNNING");
    let read = Reply::of(client.request(Method::GET, "/v1/sessions/kept/files?path=note.txt")).await;
    assert_eq!(read.bytes, "still here");
}
