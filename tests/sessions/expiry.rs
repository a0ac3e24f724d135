use drover_testkit::{Fleet, Session, Site, eventually, within};
use futures::StreamExt;
use serde_json::{Value, json};

async fn stopped(session: &Session) -> Value {
    eventually("the session's expiry", async || {
        Some(session.get().await).filter(|record| record["status"] != "RUNNING")
    })
    .await
}

fn files(folder: &std::path::Path) -> usize {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| if entry.path().is_dir() { files(&entry.path()) } else { 1 }).sum()
}

#[tokio::test]
async fn expiry_pauses_a_session_with_a_name_or_keep_alive_and_releases_any_other() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let cases = [
        (json!({"timeout": 1}), "COMPLETED", json!("timeout")),
        (json!({"idleTimeout": 1}), "COMPLETED", json!("idle")),
        (json!({"timeout": 1, "name": "kept"}), "PAUSED", Value::Null),
        (json!({"idleTimeout": 1, "keepAlive": true}), "PAUSED", Value::Null),
    ];
    futures::future::join_all(cases.map(async |(fields, status, reason)| {
        let record = stopped(&fleet.create(fields).await).await;
        assert_eq!((&record["status"], &record["endReason"]), (&json!(status), &reason));
    }))
    .await;
}

#[tokio::test]
async fn a_session_does_not_expire_under_a_batch_and_extend_does_not_queue() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, Site::pages(&[("/", "<p>hello")]).await);
    let session = fleet.create(json!({})).await;
    let until_told = "new Promise(done => { const ask = async () => (await fetch('/told')).ok ? done(1) : setTimeout(ask, 50); ask() })";
    let actions = json!([{"action": "goto", "url": site.url("/")}, {"action": "wait", "ms": 1200}, {"action": "evaluate", "expression": until_told}]);
    let batch = session.command("actions", json!({"actions": actions, "settings": {"timeout": 1}}));
    let meanwhile = async {
        site.wait_for("/told").await;
        let before = session.get().await;
        assert_eq!(before["status"], "RUNNING");
        let extended = session.command("extend", json!({"seconds": 3600})).await.ok();
        let minutes = |record: &Value| record["expiresAt"].as_str().unwrap()[14..].to_owned();
        assert!(
            extended["expiresAt"].as_str() > before["expiresAt"].as_str() && minutes(&extended) == minutes(&before)
        );
        session.ok("release").await
    };
    let (batch, released) = tokio::join!(batch, meanwhile);
    assert_eq!(
        (&batch.ok()["results"][2]["code"], &released["endReason"]),
        (&json!("interrupted"), &json!("released"))
    );
}

#[tokio::test]
async fn retention_ends_a_paused_session_and_then_leaves_nothing_of_it() {
    let fleet = Fleet::start(&["--workers", "1", "--paused-retention", "1", "--ended-retention", "2"]).await;
    let site = Site::pages(&[("/", "<a download='a.txt' href='data:,kept'>get</a>")]).await;
    let session = fleet.create(json!({"name": "forgotten"})).await;
    session.goto(&site.url("/")).await;
    session.run(json!([{"action": "click", "selector": "a"}, {"action": "wait", "download": true}])).await;
    assert!(files(&fleet.dir().join("store/snapshots")) > 0);

    // The ended record lasts only a moment, so its event is the witness.
    let mut events = fleet.nats.subscribe("drover.events.default.session.ended").await.unwrap();
    session.over_nats().ok("pause").await;
    let ended: Value = serde_json::from_slice(&within("its end", events.next()).await.unwrap().payload).unwrap();
    assert_eq!(ended["data"]["endReason"], "paused_expired");
    let path = format!("/v1/sessions/{}", session.id);
    eventually("its deletion", async || (fleet.get(&path).await.code() == Some("not_found")).then_some(())).await;
    assert_eq!(files(&fleet.dir().join("store/snapshots")), 0);
    assert_eq!(fleet.get("/v1/sessions").await.ok()["total"], 0);
    let keys: Vec<String> = redis::cmd("KEYS").arg("*").query_async(&mut fleet.connect_redis().await).await.unwrap();
    let about_sessions = ["session", "index", "names", "running", "leases", "due"];
    assert!(!keys.iter().any(|key| about_sessions.contains(&key.split(':').nth(1).unwrap())), "{keys:?}");
}
