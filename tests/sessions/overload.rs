use drover_testkit::{Fleet, Session, Site};
use futures::{StreamExt, stream::FuturesUnordered};
use serde_json::{Value, json};

/// A batch that tells the site that it runs, and then runs until it is interrupted.
async fn endless(session: &Session, site: &Site) -> Value {
    let wait = json!({"action": "wait", "selector": "#never", "timeoutMs": 100_000});
    session.command("actions", json!({"actions": [{"action": "goto", "url": site.url("/")}, wait]})).await.ok()
}

#[tokio::test]
async fn a_full_queue_is_busy_and_a_release_gets_through_it() {
    let fleet = Fleet::start(&["--workers", "1", "--max-queue", "3"]).await;
    let (session, site) = (fleet.create(json!({})).await, Site::pages(&[("/", "<p>hello")]).await);
    let meanwhile = async {
        site.wait_for("/").await;
        let one = json!({"action": "evaluate", "expression": "1"});
        let mut waiting: FuturesUnordered<_> = (0..5).map(|_| session.command("actions", one.clone())).collect();
        for _ in 0..2 {
            assert!(waiting.next().await.unwrap().error("busy").contains("limit of 3"));
        }
        session.ok("release").await;
        waiting.map(|reply| reply.error("session_ended")).count().await
    };
    let (interrupted, refused) = tokio::join!(endless(&session, &site), meanwhile);
    assert_eq!(interrupted["results"].as_array().unwrap().last().unwrap()["code"], "interrupted");
    assert_eq!(refused, 3);
}

#[tokio::test]
async fn a_batch_that_expires_in_the_queue_never_starts_and_a_pause_interrupts() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let (session, site) = (fleet.create(json!({})).await, Site::pages(&[("/", "<p>hello")]).await);
    let meanwhile = async {
        site.wait_for("/").await;
        let late = json!({"actions": [{"action": "goto", "url": site.url("/late")}], "timeoutMs": 200});
        assert!(session.command("actions", late).await.error("busy").contains("timeoutMs"));
        session.ok("pause").await
    };
    let (interrupted, paused) = tokio::join!(endless(&session, &site), meanwhile);
    assert_eq!((&interrupted["results"][1]["code"], &paused["status"]), (&json!("interrupted"), &json!("PAUSED")));
    assert_eq!(session.evaluate("location.pathname").await, "/");
    assert_eq!(site.hits("/late"), 0);
}

#[tokio::test]
async fn a_namespaces_limit_counts_creates_and_resumes() {
    let fleet = Fleet::start(&["--max-running", "1"]).await;
    let first = fleet.create(json!({})).await;
    fleet.post("/v1/sessions", json!({})).await.error("concurrency_limit");
    fleet.nats_request("drover.v1.other.session.create", &[], "").await.ok();
    first.ok("move").await;
    first.ok("pause").await;
    let second = fleet.create(json!({})).await;
    first.command("resume", json!({})).await.error("concurrency_limit");
    second.ok("release").await;
    assert_eq!(first.ok("resume").await["status"], "RUNNING");
}

#[tokio::test]
async fn batches_of_one_session_run_one_at_a_time() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let session = fleet.create(json!({})).await;
    let batch = json!([
        {"action": "evaluate", "expression": "window.read = window.count ?? 0"},
        {"action": "evaluate", "expression": "window.count = window.read + 1"},
    ]);
    let doors = [session.over_nats(), session];
    futures::future::join_all((0..40).map(|i| doors[i % 2].run(batch.clone()))).await;
    assert_eq!(doors[0].evaluate("count").await, 40);
}
