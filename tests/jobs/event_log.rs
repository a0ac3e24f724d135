//! A session's event log.

use drover_testkit::{Fleet, Method, eventually, within};
use serde_json::{Value, json};

use crate::rig::{Portal, each};

/// Reads server-sent events until `enough` says so, or the stream ends.
async fn read(stream: &mut reqwest::Response, enough: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    let mut text = String::new();
    loop {
        let whole = text.rsplit_once("\n\n").map_or("", |(whole, _)| whole);
        let data = whole.lines().filter_map(|line| line.strip_prefix("data: "));
        let entries = Vec::from_iter(data.map(|json| serde_json::from_str(json).expect("JSON")));
        if enough(&entries) {
            return entries;
        }
        match within("an entry", stream.chunk()).await.expect("a sound stream") {
            Some(chunk) => text.push_str(&String::from_utf8_lossy(&chunk)),
            None => return entries,
        }
    }
}

#[tokio::test]
async fn the_log_is_paged_streamed_and_kept_through_a_move_and_after_the_end() {
    let (fleet, portal) = tokio::join!(Fleet::start(&[]), Portal::start());
    let session = fleet.create(json!({})).await;
    let path = format!("/v1/sessions/{}/events", session.id);
    let open = |query: &str| fleet.request(Method::GET, &format!("{path}/stream{query}"));
    let mut live = open("?types=console,error,network").send().await.unwrap();
    session.goto(&portal.url("/page")).await;
    let later = "console.warn('one\\n\\ndata: two'); fetch('/missing'); throw new Error('boom')";
    session.evaluate(&format!("void setTimeout(() => {{ {later} }}, 300)")).await;
    let is_missing = |entry: &Value| entry["url"] == portal.url("/missing") && entry["status"] == 404;
    let heard = read(&mut live, |entries| entries.iter().any(is_missing)).await;
    assert!(heard.iter().any(|entry| entry["text"] == "one\n\ndata: two" && entry["level"] == "warning"), "{heard:?}");
    assert!(heard.iter().any(|entry| entry["type"] == "error" && entry["text"].to_string().contains("boom")));
    session.ok("move").await;
    session.ok("release").await;

    let (mut paged, mut after) = (Vec::new(), json!(0));
    while !after.is_null() {
        let mut page = session.over_nats().command("events", json!({"limit": 2, "after": after})).await.ok();
        paged.append(page["data"].as_array_mut().unwrap());
        after = page["next"].take();
    }
    assert_eq!(each(&json!(paged), "seq"), json!(Vec::from_iter(1..=paged.len())));
    assert!(paged.iter().any(|entry| entry["type"] == "navigation" && entry["url"] == portal.url("/page")));
    let lifecycle = fleet.get(&format!("{path}?types=lifecycle")).await.ok();
    assert_eq!(each(&lifecycle["data"], "text"), json!(["created", "moved", "ended"]));
    assert_eq!(lifecycle["nextAfter"], paged.len());
    let mut resumed = open("").header("last-event-id", "2").send().await.unwrap();
    assert_eq!(read(&mut resumed, |_| false).await, paged[2..]);

    assert!(fleet.get(&format!("{path}?types=consol")).await.error("invalid_request").contains("`console`"));
    fleet.nats_request(&format!("drover.v1.other.session.{}.events", session.id), &[], "").await.error("not_found");
    assert_eq!(fleet.http.get(format!("{}{path}/stream", fleet.http_url)).send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn a_page_that_floods_the_console_leaves_a_bounded_log_of_the_newest_entries() {
    let fleet = Fleet::start(&["--workers", "1", "--max-log-bytes", "20000"]).await;
    let session = fleet.create(json!({})).await;
    let line = "Array.from({length: 20}, Math.random).join()";
    for _ in 0..10 {
        session.evaluate(&format!("for (let n = 0; n < 50; n++) console.log({line})")).await;
    }
    session.evaluate("console.log('the last')").await;
    let path = format!("/v1/sessions/{}/events?limit=1000", session.id);
    let log = eventually("the last entry", async || {
        Some(fleet.get(&path).await.ok()["data"].take()).filter(|log| log.to_string().contains("the last"))
    })
    .await;
    assert!(log[0]["seq"].as_u64().unwrap() > 300, "{}", log[0]);

    // A stream that is open does not keep the dispatcher from stopping.
    let mut open =
        fleet.request(Method::GET, &format!("/v1/sessions/{}/events/stream", session.id)).send().await.unwrap();
    assert!(!read(&mut open, |entries| !entries.is_empty()).await.is_empty());
    assert!(fleet.process.terminate().await.success());
    within("the stream's end", open.bytes()).await.expect("an end in good order");
}
