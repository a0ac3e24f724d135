//! `/metrics`, on both roles.

use std::collections::BTreeMap;

use drover_testkit::axum::{Router, http::StatusCode, routing::post};
use drover_testkit::{Cluster, Node, Plan, Reply, Site, eventually};
use serde_json::json;

pub struct Scrape {
    text: String,
    series: BTreeMap<String, f64>,
}

impl Scrape {
    /// With no key.
    pub async fn of(cluster: &Cluster, node: &Node) -> Self {
        let reply = Reply::of(cluster.http.get(node.url() + "/metrics")).await;
        assert!(reply.headers["content-type"].starts_with("application/openmetrics-text"));
        let text = String::from_utf8(reply.bytes.to_vec()).expect("text");
        let samples = text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
        let series = samples.map(|(name, value)| (name.to_owned(), value.parse().expect("a number"))).collect();
        Self { text, series }
    }

    pub fn get(&self, series: &str) -> Option<f64> {
        self.series.get(&format!("drover_{series}")).copied()
    }

    /// The first that shows all of `wanted`.
    async fn showing(cluster: &Cluster, node: &Node, wanted: &[(&str, u32)]) -> Self {
        eventually(&format!("{wanted:?}"), || async {
            let scrape = Self::of(cluster, node).await;
            wanted.iter().all(|(series, value)| scrape.get(series) == Some((*value).into())).then_some(scrape)
        })
        .await
    }
}

#[tokio::test]
async fn the_fleets_gauges_follow_its_sessions_jobs_and_webhooks() {
    let cluster = Plan { workers: 1, ..Plan::default() }.flag("capacity", "2").start().await;
    let (dispatcher, worker) = (&cluster.dispatchers[0], &cluster.workers[0]);
    let (running, paused) = (r#"sessions{status="RUNNING"}"#, r#"sessions{status="PAUSED"}"#);
    Scrape::showing(&cluster, dispatcher, &[("slots", 2), ("slots_free", 2), (running, 0), ("jobs_queued", 0)]).await;

    let first = cluster.create(json!({"name": "a-tenants-name"})).await;
    first.over_nats().evaluate("1").await;
    first.fails(json!({"action": "evaluate", "expression": "absent"}), "evaluation_failed").await;
    Scrape::showing(&cluster, dispatcher, &[("slots_free", 1), (running, 1)]).await;
    let of_worker = Scrape::of(&cluster, worker).await;
    for (series, value) in [
        ("worker_sessions", 1.),
        ("worker_slots_free", 1.),
        (r#"action_duration_seconds_count{action="evaluate"}"#, 2.),
        (r#"action_errors_total{code="evaluation_failed"}"#, 1.),
    ] {
        assert_eq!(of_worker.get(series), Some(value), "{series}");
    }
    assert!(of_worker.get("commit_duration_seconds_count") >= Some(2.));

    // With nowhere to run, jobs stay queued.
    cluster.post(&format!("/v1/workers/{}/drain", worker.id()), json!({})).await.ok();
    Scrape::showing(&cluster, dispatcher, &[(running, 0), (paused, 1), ("slots", 0), ("slots_free", 0)]).await;
    let receiver = Site::serve(Router::new().route("/", post(async || StatusCode::BAD_GATEWAY))).await;
    for id in ["one", "two"] {
        let job = json!({"id": id, "actions": [{"action": "tabs"}], "webhook": {"url": receiver.url("/")}});
        cluster.post("/v1/jobs", job).await.ok();
    }
    eventually("the queue to age", || async {
        let scrape = Scrape::showing(&cluster, dispatcher, &[("jobs_queued", 2)]).await;
        scrape.get("jobs_oldest_queued_age_seconds").filter(|age| (0.01..600.).contains(age))
    })
    .await;
    for id in ["one", "two"] {
        cluster.delete(&format!("/v1/jobs/{id}")).await.ok();
    }
    let empty = [("jobs_queued", 0), ("jobs_oldest_queued_age_seconds", 0), ("events_pending", 0)];
    Scrape::showing(&cluster, dispatcher, &[&empty[..], &[("webhooks_pending", 2)]].concat()).await;

    cluster.command("session.a-made-up-command", json!({})).await.error("not_found");
    let last = Scrape::of(&cluster, dispatcher).await;
    for series in [
        r#"command_duration_seconds_count{command="session.{id}.actions",door="nats"}"#,
        r#"command_duration_seconds_count{command="session.{id}.actions",door="http"}"#,
        r#"command_duration_seconds_count{command="unknown",door="nats"}"#,
        r#"command_errors_total{code="not_found"}"#,
    ] {
        assert_eq!(last.get(series), Some(1.), "{series}");
    }
    let manual = include_str!("../../docs/monitoring.md");
    for text in [last.text, of_worker.text] {
        for private in ["a-tenants-name", "a-made-up-command", &first.id, "default", "127.0.0.1"] {
            assert!(!text.contains(private), "{private}");
        }
        for name in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
            assert!(manual.contains(&format!("`{name}")), "the manual lacks {name}");
        }
    }
}

#[tokio::test]
async fn a_takeover_is_counted_and_a_delivered_webhook_leaves_the_backlog() {
    let cluster = Plan::default().flag("lease-ttl", "2").start().await;
    let receiver = Site::serve(Router::new().route("/", post(async || "ok"))).await;
    let session = cluster.create(json!({"webhook": {"url": receiver.url("/")}})).await;
    let owner = cluster.owner(&session).await;
    let other = cluster.workers.iter().find(|worker| worker.id() != owner.id()).unwrap();
    owner.kill().await;
    session.evaluate("1").await;
    let scrape = Scrape::of(&cluster, other).await;
    for series in ["takeovers_total", r#"restore_duration_seconds_count{reason="recovery"}"#] {
        assert!(scrape.get(series) >= Some(1.), "{series}");
    }
    session.ok("release").await;
    receiver.wait_for("/").await;
    let settled = [(r#"sessions{status="COMPLETED"}"#, 1), ("events_pending", 0), ("webhooks_pending", 0)];
    let scrape = Scrape::showing(&cluster, &cluster.dispatchers[0], &settled).await;
    assert!(scrape.get(r#"webhook_tries_total{outcome="delivered"}"#) >= Some(1.));
}
