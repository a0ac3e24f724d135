//! How jobs come in, good and bad.

use drover_testkit::{Method, Plan, Reply, async_nats::jetstream, eventually};
use serde_json::json;

use crate::rig::{Portal, each, ended, evaluate, job, publish, submit};

#[tokio::test]
async fn published_jobs_are_kept_with_no_dispatcher_and_a_bad_one_blocks_nothing() {
    let (cluster, portal) = tokio::join!(Plan { workers: 1, ..Plan::default() }.start(), Portal::start());
    cluster.dispatchers[0].kill().await;
    let typo = json!({"id": "typo", "actions": [{"action": "gotoo"}], "webhook": portal.webhook("typo")});
    let good = |value: &str| format!("\u{feff}{}\r\n", json!({"id": "good", "actions": evaluate(value)}));
    let stray = json!({"id": "stray", "sessionId": "nobody", "actions": []});
    for message in ["{broken".into(), "[]".into(), typo.to_string(), stray.to_string(), good("1"), good("2")] {
        publish(&cluster, "default", message).await;
    }
    publish(&cluster, "no/namespace", "{}").await;
    cluster.nats.restart().await;
    cluster.dispatchers[0].start().await;

    assert_eq!(ended(&cluster, "good", "SUCCEEDED").await["results"][0]["value"], 1);
    let error = portal.hooked("typo").await["data"]["error"].take();
    assert!(error["code"] == "invalid_request" && error["message"].to_string().contains("`goto`"), "{error}");
    assert_eq!(ended(&cluster, "stray", "FAILED").await["error"]["code"], "not_found");
    assert_eq!(cluster.get("/v1/jobs?status=FAILED").await.ok()["total"], 4);
    eventually("the stream to be empty", async || {
        let stream = jetstream::new(cluster.client(0).nats).get_stream("DROVER_JOBS").await.ok()?;
        (stream.cached_info().state.messages == 0).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_burst_is_filed_in_order_and_once_though_its_dispatcher_dies() {
    let faults = tempfile::tempdir().unwrap();
    let env = vec![("TEST_FAULTS".into(), faults.path().display().to_string())];
    let cluster = Plan { dispatchers: 2, workers: 0, env, ..Plan::default() }.start().await;
    std::fs::write(faults.path().join("job.filed"), "").unwrap();
    for n in 0..600 {
        let job = json!({"actions": [], "userMetadata": {"n": n}});
        cluster.client(0).nats.publish("drover.jobs.default.submit", job.to_string().into()).await.unwrap();
    }
    publish(&cluster, "default", json!({"id": "last", "actions": []})).await;
    let dead = eventually("a death", async || cluster.dispatchers.iter().position(|it| !it.is_running())).await;
    let door = cluster.client(1 - dead);
    eventually("the last job", async || job(&door, "last").await.get("status").cloned()).await;
    let listed = door.get("/v1/jobs?limit=1000").await.ok()["data"].take();
    let numbers = each(&each(&listed, "userMetadata"), "n");
    assert_eq!(numbers, json!(Vec::from_iter([None].into_iter().chain((0..600).rev().map(Some)))));
}

#[tokio::test]
async fn the_doors_refuse_a_bad_job_and_take_the_same_one_once() {
    let cluster = Plan { workers: 0, ..Plan::default() }.flag("max-queued-jobs", "2").start().await;
    let post = async |job| cluster.post("/v1/jobs", job).await;
    assert!(post(json!({"actions": [], "maxAtempts": 2})).await.error("invalid_request").contains("`maxAttempts`"));
    post(json!({"actions": [], "sessionId": "nobody"})).await.error("not_found");

    let first = submit(&cluster, json!({"id": "Zürich:7", "actions": []})).await;
    assert_eq!(cluster.command("job.submit", json!({"id": "Zürich:7", "actions": evaluate("2")})).await.ok(), first);
    let keyed = async |actions| {
        let request = cluster.request(Method::POST, "/v1/jobs").header("idempotency-key", "tonight");
        Reply::of(request.json(&json!({"actions": actions}))).await
    };
    assert_eq!(keyed(evaluate("1")).await.ok(), keyed(evaluate("1")).await.ok());
    keyed(evaluate("2")).await.error("idempotency_mismatch");
    assert!(post(json!({"actions": []})).await.error("busy").contains("--max-queued-jobs"));
    assert_eq!(cluster.get("/v1/jobs").await.ok()["total"], 2);
}
