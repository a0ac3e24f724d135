//! The events of sessions, batches and commands.

use drover_testkit::{Fleet, Plan};
use serde_json::{Value, json};

use crate::rig::{Events, Portal, SECRET, evaluate, verified};

#[tokio::test]
async fn a_sessions_life_is_told_in_order_though_its_worker_dies_right_after_a_commit() {
    let faults = tempfile::tempdir().unwrap();
    let env = vec![("TEST_FAULTS".into(), faults.path().display().to_string())];
    let plan = Plan { workers: 3, env, ..Plan::default() }.flag("lease-ttl", "2");
    let (cluster, portal) = tokio::join!(plan.start(), Portal::start());
    let mut webhook = portal.webhook("a");
    webhook["events"] = json!(["session.paused", "session.ended"]);
    let session = cluster.create(json!({"webhook": webhook, "userMetadata": {"user": 7}})).await;
    session.ok("move").await;
    std::fs::write(faults.path().join("pause.committed"), "").unwrap();
    session.ok("pause").await;
    session.ok("resume").await;
    let batch = json!({"actions": [portal.goto("/held/never")], "webhook": portal.webhook("batch")});
    let killing = async {
        portal.reached("never").await;
        cluster.owner(&session).await.kill().await;
        portal.open("never");
    };
    tokio::join!(session.command("actions", batch), killing).0.error("outcome_unknown");
    assert_eq!(portal.hooked("batch").await["data"]["error"]["code"], "outcome_unknown");
    session.evaluate("1").await;
    session.ok("release").await;

    let (mut events, mut told) = (Events::of(&cluster).await, Vec::new());
    while told.last().is_none_or(|last: &Value| last["type"] != "session.ended") {
        told.extend(Some(events.next().await).filter(|event| event["type"] != "batch.completed"));
    }
    let mut types = Vec::from_iter(told.iter().map(|event| &event["type"].as_str().unwrap()["session.".len()..]));
    types.dedup();
    assert_eq!(types, ["created", "moved", "paused", "resumed", "recovered", "ended"]);
    for event in &told {
        assert_eq!(
            (&event["data"]["sessionId"], &event["data"]["userMetadata"]["user"]),
            (&json!(session.id), &json!(7))
        );
        assert!(event["data"]["connectUrl"].is_null() && event["data"]["liveUrl"].is_null());
        assert!(!event.to_string().contains(SECRET));
    }
    let hooked = portal
        .wait_until("both webhooks", |requests| {
            let hooked = Vec::from_iter(requests.iter().filter(|request| request.path == "/hook/a").cloned());
            (hooked.len() >= 2).then_some(hooked)
        })
        .await;
    for event in hooked.iter().map(|request| verified(request, SECRET)) {
        assert!(told.contains(&event) && webhook["events"].as_array().unwrap().contains(&event["type"]), "{event}");
    }
}

#[tokio::test]
async fn a_command_with_no_reply_subject_and_a_batch_with_a_webhook_are_answered_by_events() {
    let (fleet, portal) = tokio::join!(Fleet::start(&["--workers", "1"]), Portal::start());
    let mut events = Events::of(&fleet).await;
    let publish = async |command: &str, body: Value| {
        fleet.nats.publish(format!("drover.v1.default.{command}"), body.to_string().into()).await.unwrap();
    };
    publish("session.create", json!({"name": "desk"})).await;
    assert_eq!(events.next_of("command.completed").await["reply"]["name"], "desk");
    publish("session.nobody.pause", json!({})).await;
    let failed = events.next_of("command.failed").await;
    assert_eq!((&failed["command"], &failed["error"]["code"]), (&json!("session.nobody.pause"), &json!("not_found")));

    let session = fleet.session("desk");
    session.evaluate("'answered directly'").await;
    publish("session.desk.actions", json!({"actions": evaluate("'unattended'")})).await;
    let batch = events.next_of("batch.completed").await;
    assert_eq!(batch["results"][0]["value"], "unattended");
    assert_eq!(events.next_of("command.completed").await["requestId"], batch["requestId"]);

    let body = json!({"actions": evaluate("'x'.repeat(2e6)"), "webhook": portal.webhook("batch")});
    session.command("actions", body).await.ok();
    let hooked = portal.hooked("batch").await["data"].take();
    assert_eq!(hooked["results"][0]["value"]["ref"]["size"], 2_000_002);
    assert_eq!(events.next_of("batch.completed").await, hooked);

    fleet.patch("/v1/sessions/desk", json!({"webhook": portal.webhook("later")})).await.ok();
    session.ok("release").await;
    assert_eq!(portal.hooked("later").await["data"]["endReason"], "released");
}

#[tokio::test]
async fn a_commands_events_outlive_its_dispatcher() {
    let (cluster, portal) = tokio::join!(
        Plan { dispatchers: 1, workers: 2, ..Plan::default() }.flag("lease-ttl", "2").start(),
        Portal::start()
    );
    let (lucky, doomed) = (cluster.create(json!({})).await, cluster.create(json!({})).await);
    if lucky.get().await["workerId"] == doomed.get().await["workerId"] {
        doomed.ok("move").await;
    }
    let worker = cluster.owner(&doomed).await;
    for (session, name) in [(&lucky, "lucky"), (&doomed, "doomed")] {
        let batch = json!({"actions": [portal.goto(&format!("/held/{name}"))], "webhook": portal.webhook(name)});
        let subject = format!("drover.v1.default.session.{}.actions", session.id);
        cluster.client(0).nats.publish(subject, batch.to_string().into()).await.unwrap();
        portal.reached(name).await;
    }
    tokio::join!(cluster.dispatchers[0].kill(), worker.kill());
    portal.open("*");
    cluster.dispatchers[0].restart().await;

    assert_eq!(portal.hooked("doomed").await["data"]["error"]["code"], "outcome_unknown");
    let completed = Events::of(&cluster).await.next_of("command.completed").await;
    assert_eq!(completed["requestId"], portal.hooked("lucky").await["data"]["requestId"]);
    assert_eq!(completed["reply"]["results"][0]["ok"], true);
    let failed = Events::of(&cluster).await.next_of("command.failed").await;
    assert_eq!(failed["command"], format!("session.{}.actions", doomed.id));
}
