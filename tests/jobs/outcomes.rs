//! What a job leaves behind: results, files, evidence, history.

use drover_testkit::{Fleet, Plan, eventually};
use serde_json::{Value, json};

use crate::rig::{Events, INVOICE_BYTES, Portal, each, ended, evaluate, fetch, job, job_when, submit};

#[tokio::test]
async fn a_download_is_finished_and_can_be_fetched_after_the_jobs_session_has_gone() {
    let (fleet, portal) = tokio::join!(Fleet::start(&["--workers", "1"]), Portal::start());
    let fill = json!({"action": "fill", "selector": "#a", "value": "hunter2-typed"});
    let actions = json!([portal.goto("/page"), fill, portal.goto("/invoice/march")]);
    let fields = json!({"id": "a", "actions": actions, "webhook": portal.webhook("a"), "userMetadata": {"month": 3}});
    assert_eq!(submit(&fleet, fields).await["status"], "QUEUED");

    let session = job_when(&fleet, "a", |job| job["sessionId"].is_string()).await["sessionId"].take();
    let log = format!("/v1/sessions/{}/events?types=action", session.as_str().unwrap());
    eventually("the last action", async || fleet.get(&log).await.ok()["data"].get(2).cloned()).await;
    assert_eq!(job(&fleet, "a").await["status"], "RUNNING");
    portal.open("march");

    let event = portal.hooked("a").await;
    let done = &event["data"];
    assert_eq!((&event["type"], &done["status"]), (&json!("job.succeeded"), &json!("SUCCEEDED")), "{event:#}");
    assert_eq!((&done["attempts"], &done["userMetadata"]), (&json!(1), &json!({"month": 3})));
    assert_eq!(each(&done["history"], "status"), json!(["QUEUED", "RUNNING", "SUCCEEDED"]));
    assert_eq!(each(&done["results"], "ok"), json!([true, true, true]));
    assert_eq!(fleet.session(session.as_str().unwrap()).get().await["status"], "COMPLETED");
    assert_eq!(each(&done["files"], "path"), json!(["downloads/a.zip"]));
    assert_eq!(fetch(&fleet, &done["files"][0]["url"]).await.bytes, vec![b'i'; INVOICE_BYTES]);

    let mut events = Events::of(&fleet).await;
    assert_eq!(events.next_of("download.completed").await["size"], INVOICE_BYTES);
    assert_eq!(events.next_of("job.succeeded").await, *done);
    let delivered = job_when(&fleet, "a", |job| job["webhook"]["status"] == "DELIVERED").await;
    let log = fleet.get(&log).await.ok();
    assert!(!format!("{delivered} {log} {}", fleet.logs()).contains("hunter2"));
}

#[tokio::test]
async fn a_failure_is_tried_again_only_as_asked_and_keeps_its_url_and_screenshot() {
    let (fleet, portal) = tokio::join!(Fleet::start(&["--workers", "1"]), Portal::start());
    let failing = |id: &str, most: Value, on: Value| {
        let actions = json!([portal.goto(&format!("/page?{id}")), evaluate("throw new Error('no invoice')")[0]]);
        submit(&fleet, json!({"id": id, "actions": actions, "maxAttempts": most, "retryOn": on}))
    };
    failing("once", Value::Null, Value::Null).await;
    failing("other", json!(3), json!(["tab_crashed"])).await;
    failing("twice", json!(2), json!(["evaluation_failed"])).await;

    for (id, attempts) in [("once", 1), ("other", 1), ("twice", 2)] {
        let failed = ended(&fleet, id, "FAILED").await;
        let (error, visits) = (&failed["error"], portal.requests().iter().filter(|visit| visit.query == id).count());
        assert_eq!((&failed["attempts"], visits), (&json!(attempts), attempts));
        assert_eq!((&error["code"], &error["actionIndex"]), (&json!("evaluation_failed"), &json!(1)));
        assert_eq!(error["url"], portal.url(&format!("/page?{id}")));
        assert!(fetch(&fleet, &error["screenshot"]).await.bytes.starts_with(b"\x89PNG"));
    }
    let history = job(&fleet, "twice").await["history"].take();
    assert_eq!(each(&history, "status"), json!(["QUEUED", "RUNNING", "QUEUED", "RUNNING", "FAILED"]));
    assert_ne!(history[1]["sessionId"], history[3]["sessionId"]);
    let forged = format!("{}x", history[2]["error"]["screenshot"].as_str().unwrap());
    fetch(&fleet, &forged.into()).await.error("unauthorized");

    let first = fleet.get("/v1/jobs?status=failed&limit=2").await.ok();
    assert_eq!((each(&first["data"], "id"), &first["total"]), (json!(["twice", "other"]), &json!(3)));
    let rest = fleet.command("job.list", json!({"status": "FAILED", "after": first["next"]})).await.ok();
    assert_eq!((each(&rest["data"], "id"), &rest["next"]), (json!(["once"]), &Value::Null));

    let session = json!({"actionPolicy": {"default": "allow", "deny": ["screenshot"]}});
    submit(&fleet, json!({"id": "unseen", "session": session, "actions": evaluate("throw 1")})).await;
    assert_eq!(ended(&fleet, "unseen", "FAILED").await["error"]["screenshot"], Value::Null);
    assert_eq!(fleet.get("/v1/sessions?status=RUNNING,PAUSED").await.ok()["total"], 0);
}

#[tokio::test]
async fn a_download_that_never_finishes_fails_its_job() {
    let (fleet, portal) = tokio::join!(Fleet::start(&["--workers", "1"]), Portal::start());
    submit(&fleet, json!({"id": "a", "actions": [portal.goto("/invoice/never")]})).await;
    let session = job_when(&fleet, "a", |job| job["sessionId"].is_string()).await["sessionId"].take();
    let log = format!("/v1/sessions/{}/events?types=action", session.as_str().unwrap());
    eventually("the action", async || fleet.get(&log).await.ok()["data"].get(0).cloned()).await;
    portal.stop().await;
    let failed = ended(&fleet, "a", "FAILED").await;
    assert_eq!((&failed["error"]["code"], &failed["files"]), (&json!("download_failed"), &json!([])));
}

#[tokio::test]
async fn a_result_too_large_for_a_message_goes_by_reference_and_leaves_little_in_redis() {
    let (fleet, portal) = tokio::join!(Fleet::start(&["--workers", "1"]), Portal::start());
    let large = format!("/* {} */ Array.from({{length: 150000}}, Math.random).join()", "x".repeat(100_000));
    submit(&fleet, json!({"id": "a", "actions": evaluate(&large), "webhook": portal.webhook("a")})).await;
    let hooked = portal.hooked("a").await["data"].take();
    let value = ended(&fleet, "a", "SUCCEEDED").await["results"][0]["value"].take();
    assert!(value.as_str().unwrap().len() > 2 << 20);

    let told = Events::of(&fleet).await.next_of("job.succeeded").await;
    for job in [hooked, told, fleet.command("job.a.get", json!({})).await.ok()] {
        assert!(fetch(&fleet, &job["results"][0]["value"]["ref"]["url"]).await.body == value);
    }
    let listed = fleet.get("/v1/jobs").await.ok()["data"][0].take();
    assert!(fetch(&fleet, &listed["results"]["ref"]["url"]).await.body[0]["value"] == value);
    let mut redis = fleet.connect_redis().await;
    let size: u64 =
        redis::cmd("MEMORY").arg("USAGE").arg("drover:job:default:a").query_async(&mut redis).await.unwrap();
    assert!(size < 4096, "{size}");
}

#[tokio::test]
async fn nothing_of_a_job_is_left_after_the_retention_time() {
    let (fleet, portal) = tokio::join!(Fleet::start(&["--workers", "1", "--ended-retention", "5"]), Portal::start());
    let concurrency = json!({"key": "portal", "limit": 1});
    submit(&fleet, json!({"actions": evaluate("1"), "concurrency": concurrency, "webhook": portal.webhook("a")})).await;
    portal.hooked("a").await;
    let redis = fleet.connect_redis().await;
    eventually("Redis to be empty of jobs", async || {
        let mut keys: Vec<String> = redis::cmd("KEYS").arg("drover:*").query_async(&mut redis.clone()).await.unwrap();
        let of_a_job =
            |key: &str| ["job", "hook", "log:", "lane:", "session:"].iter().any(|it| key[7..].starts_with(it));
        keys.retain(|key| of_a_job(key) || key.ends_with(":batch") || key.ends_with(":create"));
        keys.sort();
        (keys == ["drover:jobs:seq", "drover:jobs:served"]).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_job_whose_stored_actions_are_lost_or_damaged_fails_and_is_not_tried_for_ever() {
    let mut cluster = Plan { workers: 0, ..Plan::default() }.start().await;
    for id in ["a", "b"] {
        submit(&cluster, json!({"id": id, "actions": evaluate(&"1".repeat(100_000))})).await;
    }
    let mut objects = std::fs::read_dir(cluster.store_dir().join("spill")).unwrap().map(|it| it.unwrap().path());
    std::fs::remove_file(objects.next().unwrap()).unwrap();
    std::fs::write(objects.next().unwrap(), "cut").unwrap();

    cluster.add_worker().await;
    for id in ["a", "b"] {
        assert_eq!(ended(&cluster, id, "FAILED").await["error"]["code"], "snapshot_unreadable");
    }
}
