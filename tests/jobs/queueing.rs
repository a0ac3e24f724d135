//! Whose turn it is: order, concurrency keys, headroom, fairness, expiry and cancelling.

use drover_testkit::{Client, Fleet, eventually};
use serde_json::{Value, json};

use crate::rig::{Portal, each, ended, evaluate, job, publish, submit};

const PAST: &str = "2020-01-01T00:00:00Z";

/// Returns once the scheduler has looked at the queue, which it does in the step that expires this job.
async fn scheduled(client: &Client) {
    let probe = submit(client, json!({"actions": [], "expiresAt": PAST})).await;
    let expired = ended(client, probe["id"].as_str().expect("an id"), "FAILED").await;
    assert_eq!((&expired["error"]["code"], &expired["attempts"]), (&json!("expired"), &json!(0)));
}

async fn ids(client: &Client, status: &str) -> Value {
    scheduled(client).await;
    each(&client.get(&format!("/v1/jobs?status={status}")).await.ok()["data"], "id")
}

#[tokio::test]
async fn a_sessions_jobs_keep_their_order_through_a_retry_and_keep_it_from_expiring() {
    let fleet = Fleet::start(&["--workers", "1", "--capacity", "1"]).await;
    let (session, portal) = tokio::join!(fleet.create(json!({"name": "desk"})), Portal::start());
    submit(&fleet, portal.held_job("gate", json!({"sessionId": "desk"}))).await;
    for n in 0..20 {
        let flaky = if n == 3 { "if (!window.failed) throw window.failed = 1;" } else { "" };
        let actions = evaluate(&format!("{flaky} (window.seen ??= []).push({n}); seen"));
        let target = if n % 2 == 0 { "desk" } else { &session.id };
        let job = json!({"id": format!("n{n}"), "sessionId": target, "actions": actions, "maxAttempts": 2});
        publish(&fleet, "default", job).await;
    }
    eventually("the intake", async || job(&fleet, "n19").await.get("status").cloned()).await;
    submit(&fleet, json!({"sessionId": "desk", "actions": [], "expiresAt": PAST})).await;
    portal.reached("gate").await;
    // It waits behind the batch, and leaves the session past its time during the retry's backoff.
    let path = format!("/v1/sessions/{}", session.id);
    tokio::join!(fleet.patch(&path, json!({"timeout": 1})), async { portal.open("gate") }).0.ok();
    assert_eq!(ended(&fleet, "n19", "SUCCEEDED").await["results"][0]["value"], json!(Vec::from_iter(0..20)));
    eventually("its expiry", async || (session.get().await["status"] == "PAUSED").then_some(())).await;
}

#[tokio::test]
async fn jobs_leave_room_for_sessions_and_obey_their_concurrency_key() {
    let (fleet, portal) = tokio::join!(Fleet::start(&["--workers", "1", "--capacity", "3"]), Portal::start());
    let keyed = json!({"concurrency": {"key": "portal", "limit": 1}});
    for (id, fields) in [("k1", &keyed), ("k2", &keyed), ("f1", &json!({})), ("f2", &json!({}))] {
        submit(&fleet, portal.held_job(id, fields.clone())).await;
    }
    tokio::join!(portal.reached("k1"), portal.reached("f1"));
    assert_eq!(ids(&fleet, "QUEUED").await, json!(["f2", "k2"]));
    let session = fleet.create(json!({})).await;

    portal.open("f1");
    ended(&fleet, "f1", "SUCCEEDED").await;
    assert_eq!(ids(&fleet, "RUNNING").await, json!(["k1"]), "the free place is the headroom now");
    session.ok("release").await;
    portal.reached("f2").await;
    portal.open("k1");
    portal.reached("k2").await;
}

#[tokio::test]
async fn on_a_fleet_of_one_place_jobs_wait_for_it_and_namespaces_take_turns() {
    let (fleet, portal) = tokio::join!(Fleet::start(&["--workers", "1", "--capacity", "1"]), Portal::start());
    fleet.create(json!({"name": "parked"})).await.ok("pause").await;
    let session = fleet.create(json!({})).await;
    portal.open("*");
    submit(&fleet, portal.held_job("a1", json!({"sessionId": "parked"}))).await;
    submit(&fleet, portal.held_job("a2", json!({}))).await;
    submit(&fleet, portal.held_job("a3", json!({}))).await;
    for id in ["b1", "b2"] {
        fleet.nats_request("drover.v1.tenant.job.submit", &[], portal.held_job(id, json!({})).to_string()).await.ok();
    }
    assert_eq!(ids(&fleet, "QUEUED").await, json!(["a3", "a2", "a1"]));
    fleet.get("/v1/jobs/b1").await.error("not_found");
    session.ok("release").await;
    ended(&fleet, "a3", "SUCCEEDED").await;
    assert_eq!(portal.started(), ["a1", "b1", "a2", "b2", "a3"]);
    assert_eq!(fleet.session("parked").get().await["status"], "PAUSED");
}

#[tokio::test]
async fn cancel_ends_a_queued_job_and_interrupts_a_running_one() {
    let (fleet, portal) = tokio::join!(Fleet::start(&["--workers", "1"]), Portal::start());
    let session = fleet.create(json!({"name": "desk"})).await;
    for id in ["running", "queued", "last"] {
        let fields = json!({"sessionId": "desk", "maxAttempts": 3, "webhook": portal.webhook(id)});
        submit(&fleet, portal.held_job(id, fields)).await;
    }
    submit(&fleet, portal.held_job("own", json!({}))).await;
    tokio::join!(portal.reached("running"), portal.reached("own"));

    assert_eq!(fleet.delete("/v1/jobs/queued").await.ok()["status"], "CANCELLED");
    fleet.command("job.running.cancel", json!({})).await.ok();
    fleet.delete("/v1/jobs/own").await.ok();
    assert_eq!(ended(&fleet, "running", "CANCELLED").await["results"][0]["code"], "interrupted");
    assert_eq!(portal.hooked("queued").await["type"], "job.cancelled");
    let own = ended(&fleet, "own", "CANCELLED").await;
    assert_eq!(fleet.session(own["sessionId"].as_str().unwrap()).get().await["status"], "COMPLETED");

    portal.open("last");
    ended(&fleet, "last", "SUCCEEDED").await;
    assert_eq!(fleet.delete("/v1/jobs/last").await.ok()["status"], "SUCCEEDED");
    assert_eq!((portal.hits("/held/queued"), portal.hits("/held/running")), (0, 1));

    submit(&fleet, json!({"id": "thief", "session": {"name": "desk"}, "actions": []})).await;
    assert_eq!(ended(&fleet, "thief", "FAILED").await["error"]["code"], "invalid_request");
    assert_eq!(session.get().await["status"], "RUNNING");
}

#[tokio::test]
async fn on_a_full_fleet_a_running_sessions_job_passes_one_with_its_key_that_waits_for_room() {
    let (fleet, portal) = tokio::join!(Fleet::start(&["--workers", "1", "--capacity", "1"]), Portal::start());
    fleet.create(json!({"name": "parked"})).await.ok("pause").await;
    let session = fleet.create(json!({"name": "desk"})).await;
    for (id, session) in [("own", None), ("paused", Some("parked")), ("first", Some("desk")), ("next", Some("desk"))] {
        let fields = json!({"sessionId": session, "concurrency": {"key": "portal", "limit": 1}});
        submit(&fleet, portal.held_job(id, fields)).await;
    }
    portal.open("*");
    ended(&fleet, "next", "SUCCEEDED").await;
    session.ok("release").await;
    ended(&fleet, "paused", "SUCCEEDED").await;
    assert_eq!(portal.started(), ["first", "next", "own", "paused"]);
}
