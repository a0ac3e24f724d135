//! Output that is passed on while the command runs.

use drover_testkit::{Fleet, Method, Reply, Session};
use futures::{Stream, StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use crate::shell;

/// Its lines, without the pings.
pub async fn stream(session: &Session, key: &str, command: &str) -> impl Stream<Item = Value> + Unpin + use<> {
    let request = session.request(Method::POST, "exec").header("idempotency-key", key);
    let response = request.json(&json!({"command": command, "stream": true})).send().await.expect("a response");
    assert_eq!(response.headers()["content-type"], "application/x-ndjson");
    let lines =
        FramedRead::new(StreamReader::new(response.bytes_stream().map_err(std::io::Error::other)), LinesCodec::new());
    let lines = lines.map(|line| serde_json::from_str::<Value>(&line.expect("a line")).expect("JSON"));
    lines.filter(|line| std::future::ready(line["type"] != "ping"))
}

fn joined(lines: &[Value], kind: &str) -> String {
    lines.iter().filter(|line| line["type"] == kind).map(|line| line["data"].as_str().expect("text")).collect()
}

#[tokio::test]
async fn output_comes_while_the_command_runs_and_a_retry_replays_it() {
    let fleet = Fleet::start(&[]).await;
    let session = shell(&fleet, json!({})).await;
    let command =
        r"echo >>runs; printf 'a\xe6\x9d'; until [ -e go ]; do sleep .02; done; printf '\xb1'; seq 200000 >&2; exit 5";
    let mut lines = stream(&session, "once", command).await;
    assert_eq!(lines.next().await.unwrap(), json!({"type": "stdout", "data": "a"}));
    assert_eq!(session.names(".").await, json!(["runs"]));
    session.write("go", "").await.ok();

    let rest: Vec<_> = lines.collect().await;
    let numbers: String = (1..=200_000).map(|number| format!("{number}\n")).collect();
    assert!(joined(&rest, "stdout") == "東" && joined(&rest, "stderr") == numbers);
    assert_eq!(json!([rest[rest.len() - 1]["type"], rest[rest.len() - 1]["exitCode"]]), json!(["exit", 5]));

    let again: Vec<_> = stream(&session, "once", command).await.collect().await;
    assert!(joined(&again, "stdout") == "a東" && again.last() == rest.last());
    assert_eq!(session.text("runs").await, "\n");

    let refused =
        session.request(Method::POST, "exec").json(&json!({"command": "true", "cwd": "none", "stream": true}));
    let refused = Reply::of(refused).await.bytes;
    assert!(String::from_utf8_lossy(&refused).contains("invalid_path"));
    fleet.session("nobody").command("exec", json!({"command": "true", "stream": true})).await.error("not_found");
}

#[tokio::test]
async fn a_client_that_leaves_cancels_nothing_and_a_release_interrupts() {
    let fleet = Fleet::start(&[]).await;
    let session = shell(&fleet, json!({})).await;
    stream(&session, "left", "echo; until [ -e go ]; do sleep .02; done; export DONE=yes").await.next().await;
    session.write("go", "").await.ok();

    let mut lines = stream(&session, "ended", "echo $DONE >kept; cat kept; sleep 1000").await;
    assert_eq!(lines.next().await.unwrap()["data"], "yes\n");
    session.ok("release").await;
    let exit = lines.next().await.unwrap();
    assert_eq!(json!([exit["exitCode"], exit["timedOut"], exit["interrupted"]]), json!([null, false, true]));
    assert_eq!(session.text("kept").await, "yes\n");
}
