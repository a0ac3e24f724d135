//! `/healthz` and `/readyz`, while servers come and go.

use drover_testkit::{Cluster, Node, Plan, Reply, S3Server, eventually};
use serde_json::json;

use crate::metrics::Scrape;

/// Waits until `/readyz` says `text`, and gives its status.
async fn says(cluster: &Cluster, node: &Node, text: &str) -> Option<u16> {
    assert_eq!(Reply::of(cluster.http.get(node.url() + "/healthz")).await.status, Some(200));
    eventually(&format!("{} to say `{text}`", node.name()), || async {
        let reply = Reply::of(cluster.http.get(node.url() + "/readyz")).await;
        let said = String::from_utf8_lossy(&reply.bytes);
        assert!(!said.contains("127.0.0.1"), "{said}");
        assert!(reply.status == Some(200) || reply.code() == Some("unavailable"), "{said}");
        said.contains(text).then_some(reply.status)
    })
    .await
}

#[tokio::test]
async fn a_process_is_ready_only_while_it_can_do_its_work() {
    let mut s3 = S3Server::start().await;
    let mut cluster = Plan { workers: 1, links: true, ..Plan::default() }.on_s3(&s3).start().await;
    let (dispatcher, worker) = (&cluster.dispatchers[0], &cluster.workers[0]);
    for node in [dispatcher, worker] {
        assert_eq!(says(&cluster, node, "ok\n").await, Some(200));
        for (link, name) in [(node.nats_link(), "NATS"), (node.redis_link(), "Redis")] {
            link.cut();
            assert_eq!(says(&cluster, node, name).await, Some(503));
            let scrape = Scrape::of(&cluster, node).await;
            assert_eq!(scrape.get(&format!(r#"server_up{{server="{}"}}"#, name.to_lowercase())), Some(0.));
            assert!(name == "NATS" || scrape.get("jobs_queued").is_none());
            link.heal();
            says(&cluster, node, "ok\n").await;
        }
    }

    let drain = format!("/v1/workers/{}/drain", worker.id());
    eventually("the drain", || async { cluster.post(&drain, json!({})).await.code().is_none().then_some(()) }).await;
    assert_eq!(says(&cluster, worker, "draining").await, Some(503));

    [dispatcher, worker].iter().for_each(|node| node.s3_link().cut());
    assert_eq!(says(&cluster, worker, "the store").await, Some(503));
    eventually("the dispatcher to miss the store", || async {
        (Scrape::of(&cluster, dispatcher).await.get(r#"server_up{server="store"}"#) == Some(0.)).then_some(())
    })
    .await;
    assert_eq!(says(&cluster, dispatcher, "ok\n").await, Some(200));

    let lost = cluster.program(&["dispatcher", "--listen", "127.0.0.1:0", "--store", "s3://no-such-bucket"]);
    let (status, lost) = lost.finish().await;
    assert!(!status.success() && lost.logs().contains("NoSuchBucket"));

    s3.stop().await;
    cluster.add_dispatcher().await;
    assert_eq!(says(&cluster, &cluster.dispatchers[1], "the store").await, Some(503));
}
