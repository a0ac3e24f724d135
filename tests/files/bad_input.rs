//! Paths that leave the workspace, and other mistakes.

use drover_testkit::{Fleet, Method, Reply};
use serde_json::json;

use crate::{bare, noise};

#[tokio::test]
async fn no_path_or_link_leads_out_of_the_workspace() {
    let (fleet, outside) = (Fleet::start(&[]).await, tempfile::tempdir().unwrap());
    let (session, secret) = (bare(&fleet).await, outside.path().join("secret"));
    std::fs::write(&secret, "mine").unwrap();
    session
        .sh(&format!("ln -s {} out; ln -s .. up; ln -s loop loop; ln -s out/secret file", outside.path().display()))
        .await;

    for path in
        ["../x", "a/../../x", secret.to_str().unwrap(), "out/secret", "out/new", "up/profile/x", "loop/x", "a\0"]
    {
        session.read(path).await.error("invalid_path");
        session.list(path).await.error("invalid_path");
        session.write(path, "theirs").await.error("invalid_path");
        Reply::of(session.file(Method::DELETE, path)).await.error("invalid_path");
    }
    session.read("file").await.error("invalid_path");
    session.write("file", noise(1 << 20)).await.error("invalid_path");
    session.wait_for_file("../*", 0).await.error("invalid_path");
    session.wait_for_file("**/secret", 0).await.error("timeout");
    for link in ["file", "out"] {
        Reply::of(session.file(Method::DELETE, link)).await.ok();
    }
    assert_eq!(std::fs::read_to_string(secret).unwrap(), "mine");
    assert_eq!(outside.path().read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn each_mistake_is_named() {
    let fleet = Fleet::start(&[]).await;
    let session = bare(&fleet).await;
    session.sh("mkdir d; touch f; mkfifo pipe").await;
    let nats = session.over_nats();
    for (reply, code, words) in [
        (session.read("none").await, "not_found", "no `none`"),
        (session.read("d").await, "invalid_path", "is a folder"),
        (session.read("pipe").await, "invalid_path", "not a regular file"),
        (session.list("f").await, "invalid_path", "not a folder"),
        (session.write("d", "").await, "invalid_path", "is a folder"),
        (session.write("f/a", "").await, "invalid_path", "not a folder"),
        (Reply::of(session.file(Method::DELETE, "/workspace")).await, "invalid_path", "the workspace itself"),
        (Reply::of(session.file(Method::DELETE, "none")).await, "not_found", "no `none`"),
        (Reply::of(session.request(Method::GET, "files?pth=f")).await, "invalid_request", "`path`"),
        (Reply::of(session.request(Method::PUT, "files")).await, "invalid_request", "path"),
        (Reply::of(session.request(Method::GET, "files?list=maybe")).await, "invalid_request", "list"),
        (session.wait_for_file("[a", 0).await, "invalid_request", "pattern"),
        (session.wait_for_file("a", 3_600_001).await, "invalid_request", "timeoutMs"),
        (nats.command("files.write", json!({"path": "a", "data": "?"})).await, "invalid_request", "base64"),
        (nats.command("cookies.export", json!({})).await, "browser_disabled", "no browser"),
        (fleet.session("nobody").read("f").await, "not_found", "no session"),
        (
            Reply::of(fleet.http.put(format!("{}/v1/sessions/a/files?path=f", fleet.http_url))).await,
            "unauthorized",
            "key",
        ),
    ] {
        let message = reply.error(code);
        assert!(message.contains(words), "{message}");
    }
    let foreign = format!("drover.v1.other.session.{}.files.read", session.id);
    fleet.nats_request(&foreign, &[], r#"{"path": "f"}"#).await.error("not_found");
    session.ok("release").await;
    fleet.nats_request(&foreign, &[], r#"{"path": "f"}"#).await.error("not_found");
}
