//! Delivery: signatures, retries, refusals, and receivers that do not hold each other up.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use drover_testkit::{
    Client, Cluster, Fleet, Plan, Program, Site,
    axum::{Router, http::StatusCode, response::Redirect, routing::post},
};
use serde_json::{Value, json};

use crate::rig::{Portal, SECRET, job, job_when, publish, submit, verified};

async fn cluster() -> Cluster {
    Plan { workers: 0, ..Plan::default() }.start().await
}

/// A job that needs no browser to end.
fn expired(id: &str, webhook: Value) -> Value {
    json!({"id": id, "actions": [], "expiresAt": "2020-01-01T00:00:00Z", "webhook": webhook})
}

async fn webhook_when(client: &Client, id: &str, status: &str, attempts: u64) -> Value {
    let ready =
        |job: &Value| job["webhook"]["status"] == status && job["webhook"]["attempts"].as_u64() >= Some(attempts);
    job_when(client, id, ready).await["webhook"].take()
}

#[tokio::test]
async fn retries_are_stored_obey_retry_after_and_can_be_started_again() {
    let tries = Arc::new(AtomicUsize::new(0));
    let flaky = async move || match tries.fetch_add(1, Ordering::SeqCst) {
        0 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3")]),
        _ => (StatusCode::NO_CONTENT, [("retry-after", "0")]),
    };
    let (cluster, site) = tokio::join!(cluster(), Site::serve(Router::new().route("/hook", post(flaky))));
    submit(&cluster, expired("a", json!({"url": site.cross_url("/hook")}))).await;
    job_when(&cluster, "a", |job| job["webhook"]["attempts"] != 0).await;
    cluster.dispatchers[0].kill().await;
    cluster.redis.restart().await;
    cluster.dispatchers[0].start().await;
    assert_eq!(webhook_when(&cluster, "a", "DELIVERED", 2).await["lastError"], Value::Null);
    assert_eq!(cluster.post("/v1/jobs/a/redeliver", json!({})).await.body["webhook"]["status"], "PENDING");
    webhook_when(&cluster, "a", "DELIVERED", 3).await;

    let (secret, requests) = (cluster.get("/v1/webhook-secret").await.ok()["secret"].take(), site.requests());
    let events = Vec::from_iter(requests.iter().map(|request| verified(request, secret.as_str().unwrap())));
    assert!(events.iter().all(|event| event["id"] == events[0]["id"] && event["type"] == "job.failed"));
    assert_eq!(requests[0].body, requests[1].body);
    assert!((requests[1].at - requests[0].at).as_secs() >= 3);
    assert_ne!(cluster.nats_request("drover.v1.other.webhook.secret", &[], "").await.ok()["secret"], secret);
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_gone_is_final() {
    let router = Site::html(&[("/target", "")])
        .route("/moved", post(async || Redirect::temporary("/target")))
        .route("/gone", post(async || StatusCode::GONE));
    let (cluster, site) = tokio::join!(cluster(), Site::serve(router));
    submit(&cluster, expired("moved", json!({"url": site.url("/moved")}))).await;
    submit(&cluster, expired("gone", json!({"url": site.url("/gone")}))).await;
    submit(&cluster, expired("unwanted", json!({"url": site.url("/target"), "events": ["job.succeeded"]}))).await;
    assert!(webhook_when(&cluster, "moved", "PENDING", 2).await["lastError"].to_string().contains("redirects"));
    assert_eq!(webhook_when(&cluster, "gone", "FAILED", 1).await["attempts"], 1);
    webhook_when(&cluster, "unwanted", "SKIPPED", 0).await;
    cluster.post("/v1/jobs/unwanted/redeliver", json!({})).await.error("invalid_request");
    submit(&cluster, expired("tls", json!({"url": site.url("/target").replace("http:", "https:")}))).await;
    assert!(webhook_when(&cluster, "tls", "PENDING", 1).await["lastError"].is_string());
    assert_eq!(site.hits("/target"), 0);
}

#[tokio::test]
async fn a_receiver_at_a_private_address_gets_no_connection() {
    let plan = Plan { workers: 0, ..Plan::default() }.flag("allow-private-network", "false");
    let (cluster, site) = tokio::join!(plan.start(), Site::pages(&[("/hook", "")]));
    let refusal = cluster.post("/v1/jobs", expired("a", json!({"url": site.url("/hook")}))).await;
    assert!(refusal.error("invalid_request").contains("--allow-private-network"));
    for (id, url) in [("address", site.url("/hook?token=hunter2")), ("name", site.cross_url("/hook?token=hunter2"))] {
        publish(&cluster, "default", expired(id, json!({"url": url}))).await;
        let error = webhook_when(&cluster, id, "FAILED", 1).await["lastError"].to_string();
        assert!(error.contains("--allow-private-network") && !error.contains("hunter2"), "{error}");
    }
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn receivers_that_never_answer_hold_up_no_other() {
    let (cluster, hung, portal) = tokio::join!(cluster(), Portal::start(), Portal::start());
    // More than a dispatcher tries at once: at many paths of one origin, and at one path beside the healthy one.
    for n in 0..1200 {
        let url = if n % 6 == 0 { portal.url("/held/one") } else { hung.url(&format!("/held/{n}")) };
        let job = expired(&format!("n{n}"), json!({"url": url, "secret": SECRET}));
        cluster.client(0).nats.publish("drover.jobs.default.submit", job.to_string().into()).await.unwrap();
    }
    job_when(&cluster, "n1199", |job| job["status"] == "FAILED").await;
    submit(&cluster, expired("healthy", portal.webhook("healthy"))).await;
    portal.hooked("healthy").await;
    for id in ["n1194", "n1199"] {
        assert_eq!(job(&cluster, id).await["webhook"]["attempts"], 0, "it overtook the backlog");
    }
    assert!(hung.connections() < 1000 && portal.connections() < 200);
}

#[tokio::test]
async fn the_command_line_prints_the_secret_that_signs_for_the_running_fleet() {
    let (fleet, portal) = tokio::join!(Fleet::start(&["--workers", "1"]), Portal::start());
    let (_, printed) = Program::drover(&["webhook-secret"]).env("XDG_STATE_HOME", fleet.state_home()).finish().await;
    submit(&fleet, expired("a", json!({"url": portal.url("/hook/a")}))).await;
    assert_eq!(verified(&portal.wait_for("/hook/a").await, &printed.stdout()[0])["data"]["id"], "a");
}
