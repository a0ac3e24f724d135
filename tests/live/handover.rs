use drover_testkit::{Fleet, Reply, Session, eventually, within};
use futures::StreamExt;
use serde_json::{Value, json};

async fn until(session: &Session, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(what, async || Some(session.get().await).filter(&holds)).await
}

#[tokio::test]
async fn a_handover_is_announced_survives_a_pause_and_keeps_the_session_from_expiring() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let mut events = fleet.nats.subscribe("drover.events.default.session.>").await.unwrap();
    let session = fleet.create(json!({})).await;
    for reason in [json!(""), json!(7), json!("x".repeat(2001))] {
        assert!(
            session.command("handover", json!({"reason": reason})).await.error("invalid_request").contains("reason")
        );
    }
    let attention = session.command("handover", json!({"reason": "Sign in"})).await.ok()["attention"].take();
    assert_eq!(attention["reason"], "Sign in");
    let event = loop {
        let event: Value = serde_json::from_slice(&within("an event", events.next()).await.unwrap().payload).unwrap();
        if event["type"] == "session.attention" {
            break event;
        }
        assert!(!event.to_string().contains("token="), "{event}");
    };
    assert_eq!((&event["data"]["sessionId"], &event["data"]["reason"]), (&json!(session.id), &json!("Sign in")));
    assert_eq!(Reply::of(fleet.http.get(event["data"]["liveUrl"].as_str().unwrap())).await.status, Some(200));

    session.ok("pause").await;
    assert_eq!(session.ok("resume").await["attention"], attention);
    fleet.patch(&format!("/v1/sessions/{}", session.id), json!({"timeout": 1, "idleTimeout": 1})).await.ok();
    let clock = fleet.create(json!({"timeout": 2})).await;
    until(&clock, "a later session's expiry", |record| record["status"] != "RUNNING").await;
    let overdue = session.get().await;
    assert_eq!(overdue["status"], "RUNNING");
    let back = session.ok("handback").await;
    assert!(back["attention"].is_null() && back["expiresAt"].as_str() > overdue["expiresAt"].as_str());
    until(&session, "its expiry", |record| record["status"] == "COMPLETED").await;
}

#[tokio::test]
async fn wait_for_human_ends_with_a_handback_a_timeout_or_a_release() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let session = fleet.create(json!({})).await;
    let asked = async || until(&session, "the handover", |record| record["attention"]["reason"] == "A code").await;
    let wait = json!({"action": "waitForHuman", "reason": "A code"});
    let batch = session.run(json!([wait, {"action": "evaluate", "expression": "'went on'"}]));
    let (results, _) = tokio::join!(batch, async {
        asked().await;
        session.over_nats().ok("handback").await
    });
    assert_eq!(results[1]["value"], "went on");

    let brief = json!({"action": "waitForHuman", "timeoutMs": 50});
    session.fails(brief.clone(), "timeout").await;
    assert_eq!(session.get().await["attention"], Value::Null);
    session.ok("handover").await;
    session.fails(brief, "timeout").await;
    assert!(session.get().await["attention"].is_object());

    tokio::join!(session.fails(wait, "interrupted"), async {
        asked().await;
        session.ok("release").await
    });
}
