//! One tour of everything that the documents describe. What is added to them must be added here.

use drover_schemas::{Endpoint, EventType};
use drover_testkit::{Fleet, Signal, Site, axum::routing::get, eventually, procfs, within};
use futures::StreamExt;
use serde_json::{Value, json};

use crate::witness::{Door, Witness};

const PAGE: &str = "<title>Shop</title><input id=a><a href=/orders>Orders</a>\
    <script>document.cookie = 'seen=yes'; localStorage.cart = 'tea'; console.log('hello')</script>";

struct Tour {
    fleet: Fleet,
    site: Site,
    witness: Witness,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

#[tokio::test]
async fn every_route_subject_event_and_webhook_is_as_the_documents_say() {
    let orders = get(([("content-disposition", "attachment; filename=orders.csv")], "12\n"));
    let site = Site::serve(Site::html(&[("/", PAGE), ("/hook", "")]).route("/orders", orders));
    let (fleet, site) = tokio::join!(Fleet::start(&[]), site);
    let mut events = fleet.nats.subscribe("drover.events.default.>").await.unwrap();
    let mut tour = Tour { witness: Witness::new(&fleet), fleet, site };
    // `bulk` is also the end of a route.
    for (door, name) in [(Door::Http, "bulk"), (Door::Nats, "second")] {
        tour.session(door, name).await;
        tour.workspace(door, name).await;
        tour.logins(door, name).await;
        tour.jobs(door, name).await;
        tour.workers(door).await;
    }
    tour.streams_and_pages().await;
    tour.unattended_work().await;
    tour.recovery().await;

    let Tour { site, mut witness, fleet: _fleet } = tour;
    let mut awaited = EventType::ALL.to_vec();
    while !awaited.is_empty() {
        let message = within(&format!("the events {awaited:?}"), events.next()).await.unwrap();
        let event: Value = serde_json::from_slice(&message.payload).unwrap();
        witness.event(&message.subject, &event);
        awaited.retain(|kind| event["type"] != kind.name());
    }
    for kind in EventType::ALL.iter().filter(|kind| kind.reaches_webhooks()) {
        let is_it = |body: &[u8]| serde_json::from_slice::<Value>(body).is_ok_and(|it| it["type"] == kind.name());
        witness.webhook(&site.wait_until(kind.name(), |all| all.iter().find(|it| is_it(&it.body)).cloned()).await);
    }
    assert_eq!(witness.unseen(), json!([]), "this test has seen no reply to these");
}

impl Tour {
    fn webhook(&self) -> Value {
        json!({"url": self.site.url("/hook")})
    }

    fn goto(&self) -> Value {
        json!({"action": "goto", "url": self.site.url("/")})
    }

    async fn session(&mut self, door: Door, name: &str) {
        let create = json!({
            "name": name, "shell": true, "timeout": 3600, "confirmActions": ["cursor"], "webhook": self.webhook(),
            "env": {"A": "b"}, "userMetadata": {"order": 7}, "headers": {"*": {"x-shop": "tea"}},
        });
        let actions = json!([self.goto(), {"action": "elements"}, {"action": "cursor"}]);
        let (batch, witness) = (json!({"actions": actions, "webhook": self.webhook()}), &mut self.witness);
        witness.ok(door, "session.create", "", create).await;
        let held = witness.ok(door, "session.{id}.actions", name, batch).await;
        for (command, body) in [
            ("confirm", json!({"confirmationId": held["results"][2]["data"]["confirmationId"], "approve": true})),
            ("update", json!({"viewport": {"width": 400, "height": 300}, "confirmActions": []})),
            ("computer", json!({"action": "left_click", "coordinate": [300, 200]})),
            ("extend", json!({"seconds": 5})),
            ("interrupt", json!({"tag": "none"})),
            ("handover", json!({"reason": "Sign in"})),
            ("get", json!({})),
            ("handback", json!({})),
            ("live", json!({})),
            ("rotate-urls", json!({})),
            ("move", json!({})),
            ("pause", json!({})),
            ("events", json!({"limit": 100, "after": 0})),
        ] {
            witness.ok(door, &format!("session.{{id}}.{command}"), name, body).await;
        }
        let fork = witness.ok(door, "session.{id}.fork", name, json!({})).await;
        witness.ok(door, "session.{id}.release", text(&fork["id"]), json!({})).await;
        witness.ok(door, "session.{id}.resume", name, json!({})).await;
        witness.ok(door, "session.bulk", "", json!({"action": "resume", "ids": [name, "nobody"]})).await;
        witness.ok(door, "session.list", "", json!({"limit": 2, "status": "RUNNING,COMPLETED"})).await;
        witness.command(door, "session.{id}.get", "nobody", json!({})).await.error("not_found");
    }

    async fn workspace(&mut self, door: Door, name: &str) {
        let download = json!([{"action": "click", "selector": "a"}, {"action": "wait", "download": true}]);
        for (command, body) in [
            ("actions", json!({"actions": download})),
            ("exec", json!({"command": "echo a; echo b >&2"})),
            ("files.write", json!({"path": "a.txt", "data": "dGVh"})),
            ("files.read", json!({"path": "a.txt"})),
            ("files.list", json!({})),
            ("files.wait", json!({"pattern": "downloads/*.csv", "timeoutMs": 100_000})),
            ("files.delete", json!({"path": "a.txt"})),
            ("cookies.export", json!({})),
        ] {
            self.witness.ok(door, &format!("session.{{id}}.{command}"), name, body).await;
        }
    }

    async fn logins(&mut self, door: Door, name: &str) {
        let witness = &mut self.witness;
        witness.ok(door, "context.create", "", json!({"name": name, "fromSession": name})).await;
        witness.ok(door, "context.list", "", json!({"limit": 5})).await;
        witness.ok(door, "context.{id}.get", name, json!({})).await;
        let state = witness.ok(door, "context.{id}.export", name, json!({})).await["storageState"].take();
        witness.ok(door, "context.{id}.update", name, json!({"storageState": state})).await;
        witness.ok(door, "context.{id}.delete", name, json!({})).await;
    }

    async fn ended(&self, job: &str) {
        let path = format!("/v1/jobs/{job}");
        eventually("a job to end", async || self.fleet.get(&path).await.body["endedAt"].as_str().map(drop)).await;
    }

    async fn jobs(&mut self, door: Door, name: &str) {
        let (failing, slow, hook) = (&format!("{name}:failing"), &format!("{name}:slow"), self.webhook());
        let actions = json!([
            {"action": "click", "selector": "a"}, {"action": "wait", "download": true},
            {"action": "evaluate", "expression": "throw 1"},
        ]);
        let job = json!({"id": failing, "sessionId": name, "actions": actions, "webhook": hook});
        self.witness.ok(door, "job.submit", "", job).await;
        self.ended(failing).await;
        let witness = &mut self.witness;
        let failed = witness.ok(door, "job.{id}.redeliver", failing, json!({})).await;
        witness.get(Endpoint::Screenshot.path(), text(&failed["error"]["screenshot"])).await;
        witness.get(Endpoint::SignedFile.path(), text(&failed["files"][0]["url"])).await;
        let job = json!({"id": slow, "sessionId": name, "actions": [{"action": "wait", "ms": 600_000, "timeoutMs": 700_000}], "webhook": hook});
        witness.ok(door, "job.submit", "", job).await;
        witness.ok(door, "job.{id}.get", slow, json!({})).await;
        witness.ok(door, "job.{id}.cancel", slow, json!({})).await;
        witness.ok(door, "job.list", "", json!({"status": "FAILED,CANCELLED"})).await;
        witness.ok(door, "webhook.secret", "", json!({})).await;
        self.ended(slow).await;
        self.fleet.session(name).ok("pause").await;
    }

    async fn workers(&mut self, door: Door) {
        let id = self.witness.ok(door, "worker.list", "", json!({})).await["data"][0]["id"].take();
        for subject in ["worker.{id}.drain", "worker.{id}.undrain"] {
            self.witness.ok(door, subject, text(&id), json!({})).await;
        }
    }

    async fn streams_and_pages(&mut self) {
        let (fleet, witness) = (&self.fleet, &mut self.witness);
        let exec = json!({"command": "echo a; echo b >&2; head -c 2000000 /dev/zero >large", "stream": true});
        witness.ok(Door::Http, "session.{id}.exec", "bulk", exec).await;
        let file = witness.ok(Door::Nats, "session.{id}.files.read", "bulk", json!({"path": "large"})).await;
        witness.get(Endpoint::SignedFile.path(), text(&file["ref"]["url"])).await;
        let large = json!({"actions": [{"action": "evaluate", "expression": "'a'.repeat(2e6)"}]});
        let value = witness.ok(Door::Nats, "session.{id}.actions", "bulk", large).await["results"][0]["value"].take();
        witness.check("Reference.json", "", &value);
        witness.get(Endpoint::Reference.path(), text(&value["ref"]["url"])).await;

        let session = fleet.session("bulk").get().await;
        witness.open_socket(Endpoint::Cdp.path(), text(&session["connectUrl"])).await;
        witness.open_socket(Endpoint::View.path(), text(&session["liveUrl"])).await;
        witness.get(Endpoint::View.path(), text(&session["liveUrl"])).await;
        // The log's stream ends with its session.
        fleet.session("bulk").ok("release").await;
        use Endpoint::{AsyncApi, Console, EventStream, Health, Key, Metrics, OpenApi, Ready, Schema};
        for endpoint in [EventStream, Key, Console, OpenApi, AsyncApi, Schema, Health, Ready, Metrics] {
            let path = endpoint.path().replace("{id}", text(&session["id"])).replace("{name}", "Job.json");
            witness.get(endpoint.path(), &format!("{}{path}", fleet.http_url)).await;
        }
    }

    async fn unattended_work(&mut self) {
        let job =
            json!({"id": "published", "sessionId": "second", "actions": [self.goto()], "webhook": self.webhook()});
        self.witness.message("drover.jobs.{namespace}.submit", &job);
        for (subject, body) in [
            ("drover.v1.default.session.second.get", json!({})),
            ("drover.v1.default.session.nobody.actions", json!({"actions": []})),
            ("drover.jobs.default.submit", job),
        ] {
            self.fleet.nats.publish(subject, body.to_string().into()).await.unwrap();
        }
        self.ended("published").await;
    }

    async fn recovery(&self) {
        let session = self.fleet.session("second");
        session.ok("resume").await;
        procfs::signal(session.worker_pid().await, Signal::KILL);
    }
}
