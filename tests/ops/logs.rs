//! JSON logs: what they carry, and what they must not.

use drover_testkit::{Cluster, Plan, Port, Reply, S3Server, Server, Site, eventually};
use serde_json::{Value, json};

use crate::traces::Collector;

/// Part of every secret that the test itself makes up.
const PLANTED: &str = "hunter2";

#[tokio::test]
async fn the_fullest_logs_and_traces_carry_ids_and_no_secret() {
    let (s3, collector, closed) = (S3Server::start().await, Collector::start().await, Port::reserve());
    let site = Site::pages(&[("/", "<input id=p><script>document.cookie = 'a=hunter2'</script>")]).await;
    let plan = Plan { workers: 1, links: true, ..Plan::default() }.on_s3(&s3).flag("otlp-endpoint", &collector.url());
    let plan = plan.flag("model-url", &site.url("/model")).flag("model", "m").flag("model-key", PLANTED);
    let cluster = plan.flag("log", "trace").flag("log-format", "json").start().await;
    let (dispatcher, worker) = (&cluster.dispatchers[0], &cluster.workers[0]);

    let closed = closed.address();
    let session = cluster
        .create(json!({
            "shell": true,
            "env": {"TOKEN": PLANTED},
            "headers": {"*": {"authorization": PLANTED}},
            "webhook": {"url": site.url("/hook/hunter2?key=hunter2"), "secret": "whsec_hunter2hunter2hunter2hunter2hunt"},
        }))
        .await;
    let actions = json!({"actions": [
        {"action": "goto", "url": site.url("/?token=hunter2")},
        {"action": "fill", "selector": "#p", "value": PLANTED},
        {"action": "step", "instruction": "type hunter2"},
        {"action": "evaluate", "expression": "throw new Error('hunter2')"},
    ], "continueOnError": true});
    let request = session.command("actions", actions).await.headers["x-request-id"].clone();
    session.command("exec", json!({"command": "echo hunter2"})).await.ok();
    session.command("actions", json!({"action": PLANTED})).await.error("invalid_request");
    let proxy = json!({"server": format!("http://{closed}"), "username": "ada", "password": PLANTED});
    cluster.patch(&format!("/v1/sessions/{}", session.id), json!({"proxy": proxy})).await.ok();
    session.fails(json!({"action": "goto", "url": site.url("/?token=hunter2")}), "navigation_failed").await;
    let outside = cluster.post("/v1/sessions", json!({"cdpUrl": format!("ws://{closed}/hunter2?key=hunter2")})).await;
    assert!(outside.code().is_some());
    let live_url = session.get().await["liveUrl"].as_str().unwrap().to_owned();
    cluster.http.get(&live_url).send().await.unwrap();
    cluster.http.get(dispatcher.url() + "/v1/sessions").bearer_auth(PLANTED).send().await.unwrap();
    session.ok("pause").await;

    // Failed connections are where a server's URL is most likely to be quoted.
    for node in [dispatcher, worker] {
        node.links().for_each(|link| link.cut());
        Reply::of(cluster.http.get(node.url() + "/readyz")).await;
        node.wait_for_log("a probe failed").await;
        node.wait_for_log("disconnected").await;
        node.links().for_each(|link| link.heal());
    }

    for (node, message) in [(dispatcher, "a command succeeded"), (worker, "a request is answered")] {
        let line = eventually(message, || async {
            let logs = node.logs();
            let mut lines = logs.lines().map(|line| serde_json::from_str::<Value>(line).expect(line));
            lines.find(|line| line["message"] == message && line["request"] == request)
        })
        .await;
        assert_eq!((&line["session"], &line["level"]), (&json!(session.id), &json!("DEBUG")), "{line}");
        assert_eq!(line["trace"].as_str().map(str::len), Some(32), "{line}");
        node.terminate().await;
    }
    for message in ["SIGTERM", "worker is draining", "worker has stopped", "dispatcher has stopped"] {
        assert!(cluster.logs().contains(message), "{message}");
    }
    for flag in ["--store=s3://", "--bogus"] {
        let (_, failed) = cluster.program(&["dispatcher", "--listen=127.0.0.1:0", "--log=off", flag]).finish().await;
        assert_eq!(serde_json::from_str::<Value>(&failed.logs()).expect(flag)["level"], "ERROR");
    }
    let (logs, traces) = (cluster.logs(), format!("{:?}", collector.spans()));
    assert!(traces.contains("evaluation_failed"));
    let signature = live_url.rsplit(['/', '=', '.', '#']).next().unwrap();
    let keys = [Cluster::API_KEY, Cluster::ENCRYPTION_KEY, S3Server::ACCESS_KEY, S3Server::SECRET_KEY];
    for secret in [PLANTED, Server::SECRET, signature].into_iter().chain(keys) {
        assert_eq!(logs.lines().find(|line| line.contains(secret)), None);
        assert!(!traces.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn a_process_that_cannot_start_does_not_quote_its_credentials() {
    let (cluster, closed) = (Plan { dispatchers: 0, workers: 0, ..Plan::default() }.start().await, Port::reserve());
    let (closed, nats, redis) = (closed.address(), cluster.nats.address(), cluster.redis.address());
    for (flag, url) in [
        ("--nats", format!("nats://ada:hunter2@{closed}")),
        ("--nats", format!("nats://hunter2@{nats}")),
        ("--nats", format!("nuts://hunter2@{nats}")),
        ("--redis", format!("redis://:hunter2@{closed}")),
        ("--redis", format!("redis://:hunter2@{redis}")),
        ("--redis", format!("radish://:hunter2@{redis}")),
        ("--store", "s3://ada:hunter2@bucket".into()),
        ("--otlp-endpoint", format!("http://ada:hunter2@{closed}")),
    ] {
        let (status, process) =
            cluster.program(&["dispatcher", "--listen=127.0.0.1:0", "--log=trace", flag, &url]).finish().await;
        let logs = process.logs();
        assert!(!status.success() && logs.contains(flag) && !logs.contains(PLANTED), "{url}: {logs}");
    }
}
