//! Listing, reading and waiting, in each of a session's states.

use base64::{Engine, prelude::BASE64_STANDARD};
use drover_testkit::{Fleet, Method, Plan, Reply};
use serde_json::json;

use crate::{bare, noise};

#[tokio::test]
async fn both_doors_write_list_read_and_delete_the_same_files() {
    let fleet = Fleet::start(&[]).await;
    let session = bare(&fleet).await;
    let (nats, name) = (session.over_nats(), "a b/東京 \"+%20&#\r\n.html");
    assert_eq!(session.write(name, "<p>").await.ok(), json!({"path": name, "size": 3}));
    nats.command("files.write", json!({"path": "/workspace/bin", "data": "AP8="})).await.ok();
    session.write("empty", "").await.ok();

    let page = session.read(name).await;
    assert_eq!((&page.bytes[..], &*page.headers["content-type"]), (&b"<p>"[..], "application/octet-stream"));
    assert!(page.headers["content-disposition"].starts_with("attachment; filename*=UTF-8''%E6"));
    assert_eq!(&session.read("./bin").await.bytes[..], [0, 255]);
    assert_eq!(session.text("empty").await, "");
    let read = nats.command("files.read", json!({"path": name})).await.ok();
    assert_eq!(read, json!({"path": name, "size": 3, "data": "PHA+"}));

    let listed = session.list(".").await.ok();
    assert_eq!(listed, nats.ok("files.list").await);
    let shown = listed["entries"].as_array().unwrap().iter().map(|it| json!([it["name"], it["type"], it["size"]]));
    assert_eq!(json!(shown.collect::<Vec<_>>()), json!([["a b", "dir", 0], ["bin", "file", 2], ["empty", "file", 0]]));
    assert_eq!(session.names("downloads").await, json!([]));

    session.sh("chmod +x empty").await;
    session.write("empty", "echo replaced").await.ok();
    assert_eq!(session.sh("./empty").await, "replaced");

    Reply::of(session.file(Method::DELETE, "a b")).await.ok();
    assert_eq!(nats.command("files.delete", json!({"path": "bin"})).await.ok(), json!({"path": "bin", "size": 2}));
    session.ok("pause").await;
    assert_eq!(session.names(".").await, json!(["empty"]));
    assert_eq!(session.get().await["status"], "RUNNING");
}

#[tokio::test]
async fn over_nats_a_large_file_comes_by_a_signed_url_that_returns_the_whole_reply() {
    let fleet = Fleet::start(&["--max-request-bytes", "1500000"]).await;
    let session = bare(&fleet).await;
    let mut url = String::new();
    for size in [1_000_000, 2_000_002] {
        session.write("a \"b\"", noise(size)).await.ok();
        let reference = session.over_nats().command("files.read", json!({"path": "a \"b\""})).await.ok()["ref"].take();
        url = reference["url"].as_str().unwrap().into();
        let whole = Reply::of(fleet.http.get(&url)).await;
        assert_eq!(reference["size"], whole.bytes.len());
        assert!(whole.body == json!({"path": "a \"b\"", "size": size, "data": BASE64_STANDARD.encode(noise(size))}));
    }
    for forged in [url.replace("path=a", "path=b"), url.replace("expires=", "expires=1"), format!("{url}x")] {
        Reply::of(fleet.http.get(forged)).await.error("unauthorized");
    }
    session.ok("pause").await;
    assert_eq!(Reply::of(fleet.http.get(&url)).await.ok()["size"], 2_000_002);
    assert_eq!(session.get().await["status"], "PAUSED");
    session.write("a \"b\"", "other").await.ok();
    Reply::of(fleet.http.get(&url)).await.error("not_found");
}

#[tokio::test]
async fn an_ended_sessions_files_read_the_same_with_no_worker_at_all() {
    let cluster = Plan { workers: 1, ..Plan::default() }.start().await;
    let session = bare(&cluster).await;
    session.write("d/large", noise(3_000_000)).await.ok();
    session.sh("echo 1 >d/a.csv; echo 2 >d-1; ln -s /workspace/d in; ln -s /etc out; truncate -s 100000 holes").await;
    let everything = async || {
        let mut seen = Vec::new();
        for path in [".", "d", "in", "in/a.csv", "d/large", "holes", "out/passwd", "none", "d-1/a", "downloads"] {
            for reply in [session.list(path).await, session.read(path).await] {
                seen.push((path, reply.code().map_or(Ok(reply.bytes.clone()), |code| Err(code.to_owned()))));
            }
        }
        (seen, session.wait_for_file("*/*.csv", 0).await.ok())
    };
    let (running, found) = everything().await;
    assert_eq!(found, json!({"path": "d/a.csv", "size": 2}));
    session.ok("release").await;
    cluster.workers[0].kill().await;

    let (ended, found_again) = everything().await;
    for (before, after) in running.iter().zip(&ended) {
        assert!(before == after, "{}: {:.400}", before.0, format!("{:?} {:?}", before.1, after.1));
    }
    assert_eq!(found, found_again);
    assert!(session.read("d/large").await.bytes == noise(3_000_000));
    session.wait_for_file("*.pdf", 60_000).await.error("session_ended");
    session.write("late", "x").await.error("session_ended");
    session.write("late", noise(1 << 20)).await.error("session_ended");
}

#[tokio::test]
async fn a_wait_follows_a_move_and_names_a_file_only_once_its_writer_has_closed_it() {
    let fleet = Fleet::start(&[]).await;
    let session = bare(&fleet).await;
    let writer = "mkdir -p out/deep; mkfifo /tmp/go; exec 3>out/deep/a.csv; echo 1 >&3; (read </tmp/go; echo 2 >&3) &";
    let (found, ()) = tokio::join!(session.wait_for_file("out/**/*.csv", 100_000), async {
        session.write("out/other.txt", "").await.ok();
        session.ok("move").await;
        session.sh(writer).await;
        session.wait_for_file("out/**/*.csv", 50).await.error("timeout");
        session.sh("echo >/tmp/go").await;
    });
    assert_eq!(found.ok(), json!({"path": "out/deep/a.csv", "size": 4}));
}
