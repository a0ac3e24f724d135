//! The programs in `examples/`. `two-factor.js` needs a person, whom `tests/agents` plays.

use drover_testkit::{Fleet, Program, Site, eventually};
use serde_json::json;

use crate::{checkout, output, python};

const PAGE: &str = "<title>Tea shop</title><h1>Oolong</h1>";

fn for_fleet(fleet: &Fleet, example: Program) -> Program {
    let variables =
        [("DROVER_URL", "httpUrl"), ("DROVER_API_KEY", "apiKey"), ("NATS_URL", "natsUrl"), ("NATS_TOKEN", "natsToken")];
    let example = example.env("no_proxy", "*").env("NO_PROXY", "*");
    variables.iter().fold(example, |example, (name, field)| example.env(name, fleet.access[field].as_str().unwrap()))
}

#[tokio::test]
async fn each_client_reads_a_page_reports_a_failure_and_leaves_no_session() {
    let (fleet, site) = tokio::join!(Fleet::start(&[]), Site::pages(&[("/", PAGE)]));
    let (folder, closed) = (tempfile::tempdir().unwrap(), drover_testkit::Port::reserve());
    let example = |runner: Program, file: &str, url: &str| {
        for_fleet(&fleet, runner.args([checkout(&format!("examples/{file}"))]).args([url]).dir(folder.path()))
    };
    let [bash, node] = ["bash", "node"].map(|name| Program::new(name, name));
    let clients = [
        (bash, "curl.sh", "# Oolong"),
        (python(), "nats_session.py", "PAUSED\nStill on: Tea shop"),
        (node.clone(), "nats-job.js", "SUCCEEDED: Tea shop"),
    ];
    for (runner, file, expected) in clients {
        let said = output(example(runner.clone(), file, &site.url("/"))).await;
        assert!(said.contains(expected), "{file}: {said}");
        let (status, failed) = example(runner, file, &format!("http://{}", closed.address())).finish().await;
        assert!(!status.success() && failed.logs().contains("navigation_failed"), "{file}");
    }
    assert!(std::fs::read(folder.path().join("page.png")).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(output(example(node, "playwright.js", &site.url("/"))).await, "Tea shop: written before the move");
    assert_eq!(fleet.get("/v1/sessions?status=RUNNING").await.ok()["total"], 0);
}

#[tokio::test]
async fn the_receiver_handles_a_signed_event_once_and_no_other() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let secret = fleet.get("/v1/webhook-secret").await.ok()["secret"].take();
    let receiver = python().args([checkout("examples/webhook_receiver.py")]).args(["0"]);
    let receiver = receiver.env("WEBHOOK_SECRET", secret.as_str().unwrap()).ready_on("Listening on").start().await;
    let url = receiver.stdout()[0].replace("Listening on ", "");

    let submit = async |id: &str, webhook| {
        let expired = json!({"id": id, "actions": [], "expiresAt": "2020-01-01T00:00:00Z", "webhook": webhook});
        assert_eq!(fleet.post("/v1/jobs", expired).await.body["id"], id);
    };
    let webhook_has = async |id: &str, field: &str, text: &str| {
        let has = || async {
            fleet.get(&format!("/v1/jobs/{id}")).await.body["webhook"][field].as_str()?.contains(text).then_some(())
        };
        eventually(&format!("the webhook of {id} to say {text}"), has).await
    };
    submit("stranger", json!({"url": url, "secret": "whsec_YW5vdGhlciBzZWNyZXQsIG9mIDMyIGJ5dGVzIG9yIHNv"})).await;
    webhook_has("stranger", "lastError", "400").await;
    assert_eq!(fleet.http.post(&url).body("{}").send().await.unwrap().status(), 400);
    submit("first", json!({"url": url})).await;
    webhook_has("first", "status", "DELIVERED").await;
    assert_eq!(fleet.post("/v1/jobs/first/redeliver", json!({})).await.body["id"], "first");
    webhook_has("first", "status", "DELIVERED").await;
    submit("last", json!({"url": url})).await;
    receiver.wait_for_log("job.failed last").await;
    assert_eq!(receiver.stdout()[1..], ["job.failed first", "job.failed last"]);
}
