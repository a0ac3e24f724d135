//! Traces, as a collector receives them.

use drover_testkit::axum::{Router, routing::post};
use drover_testkit::{Method, Plan, Reply, Site, eventually};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::json;

const CALLER: &str = "00f067aa0ba902b7";

pub struct Collector(Site);

impl Collector {
    pub async fn start() -> Self {
        Self(Site::serve(Router::new().route("/v1/traces", post(async || ()))).await)
    }

    pub fn url(&self) -> String {
        self.0.origin()
    }

    pub fn spans(&self) -> Vec<Span> {
        let posts = self.0.requests().into_iter().map(|post| ExportTraceServiceRequest::decode(post.body));
        let resources = posts.flat_map(|post| post.expect("OTLP").resource_spans);
        resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
    }

    /// The names on the way from the caller's span to each of a trace's, with `!` and its code after one that failed.
    fn paths(&self, trace: u128) -> Vec<String> {
        let spans = Vec::from_iter(self.spans().into_iter().filter(|span| span.trace_id == trace.to_be_bytes()));
        let (mut paths, mut parents) = (Vec::new(), vec![(hex::decode(CALLER).expect("hex"), String::new())]);
        while let Some((parent, path)) = parents.pop() {
            for span in spans.iter().filter(|span| span.parent_span_id == parent) {
                let failure = span.status.iter().find(|status| status.code == 2);
                let failure = failure.map(|status| format!("!{}", status.message)).unwrap_or_default();
                paths.push(format!("{path}/{}{failure}", span.name));
                parents.push((span.span_id.clone(), format!("{path}/{}", span.name)));
            }
        }
        paths
    }
}

fn traceparent(trace: u128, sampled: bool) -> String {
    format!("00-{trace:032x}-{CALLER}-0{}", u8::from(sampled))
}

#[tokio::test]
async fn a_trace_follows_a_command_from_its_caller_to_its_commit() {
    let collector = Collector::start().await;
    let cluster = Plan::default().flag("otlp-endpoint", &collector.url()).start().await;
    let http = async |parent: String, path: &str, body| {
        Reply::of(cluster.request(Method::POST, path).header("traceparent", parent).json(&body)).await
    };
    let batch = json!({"actions": [{"action": "tabs"}, {"action": "evaluate", "expression": "absent"}]});
    let job = |id| json!({"id": id, "sessionId": "s", "actions": [{"action": "tabs"}]});

    http(traceparent(1, true), "/v1/sessions", json!({"name": "s"})).await.ok();
    http(traceparent(2, true), "/v1/sessions/s/actions", batch.clone()).await.ok();
    http(traceparent(3, true), "/v1/sessions/s/move", json!({})).await.ok();
    http(traceparent(4, false), "/v1/sessions/s/pause", json!({})).await.ok();
    let headers = [("Traceparent", &*traceparent(5, true))];
    cluster.nats_request("drover.v1.default.session.s.actions", &headers, batch.to_string()).await.ok();
    http(traceparent(6, true), "/v1/sessions/absent/pause", json!({})).await.error("not_found");
    http(traceparent(7, true), "/v1/jobs", job("submitted")).await.ok();
    let headers = [("traceparent", &*traceparent(8, true))];
    cluster.nats_request("drover.jobs.default.submit", &headers, job("published").to_string()).await;
    http("no trace at all".into(), "/v1/sessions/s/extend", json!({"seconds": 1})).await.ok();
    eventually("the jobs to end", || async {
        (cluster.get("/v1/jobs/published").await.body["status"] == "SUCCEEDED").then_some(())
    })
    .await;
    // A process sends its last spans as it exits.
    for node in cluster.dispatchers.iter().chain(&cluster.workers) {
        node.signal(drover_testkit::Signal::INT);
        assert!(node.exited().await.success());
    }

    for (trace, path) in [
        (1, "/session.create/worker.create"),
        (2, "/session.{id}.actions/worker.run/batch/tabs"),
        (2, "/session.{id}.actions/worker.run/batch/evaluate!evaluation_failed"),
        (2, "/session.{id}.actions/worker.run/batch/save/upload"),
        (2, "/session.{id}.actions/worker.run/batch/commit"),
        (3, "/session.{id}.move/worker.run/worker.receive/restore"),
        (5, "/session.{id}.actions/worker.adopt"),
        (5, "/session.{id}.actions/worker.run/restore"),
        (5, "/session.{id}.actions/worker.run/batch/commit"),
        (6, "/session.{id}.pause!not_found"),
        (7, "/job.submit/job/worker.run/batch/tabs"),
        (8, "/job/worker.run/batch/tabs"),
    ] {
        let paths = collector.paths(trace);
        assert!(paths.iter().any(|seen| seen == path), "{path} is not among {paths:#?}");
    }
    let spans = collector.spans();
    assert!(!spans.iter().any(|span| span.trace_id == 4_u128.to_be_bytes()));
    assert!(spans.iter().any(|span| span.name == "session.{id}.extend" && span.parent_span_id.is_empty()));
    assert!(!spans.iter().any(|span| span.name == "session"));
}
