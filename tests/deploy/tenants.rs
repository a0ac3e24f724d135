//! Two tenants of `deploy/nats`: `default`, and `shop`, added as the manual says.

use drover_testkit::{
    Client, Process,
    async_nats::{self, RequestErrorKind, Subscriber, jetstream},
    eventually, within,
};
use futures::StreamExt;
use serde_json::{Value, json};

use crate::stack::Stack;

struct Tenants {
    default: Client,
    shop: Client,
    _running: ((Process, Process), Process, Process),
    stack: Stack,
}

impl Tenants {
    async fn start() -> Self {
        let mut stack = Stack::new().await;
        std::fs::copy(stack.etc("nats/tenants/default.conf"), stack.etc("nats/tenants/shop.conf")).unwrap();
        stack.edit("nats/tenants/shop.conf", |text| text.replace("default", "shop").replace("DEFAULT", "SHOP"));
        let include = "include \"tenants/default.conf\"";
        stack
            .edit("nats/nats.conf", |text| text.replace(include, &format!("{include}\ninclude \"tenants/shop.conf\"")));
        stack.secrets.insert("NATS_SHOP_PASSWORD".into(), "shops-own".into());

        let (nats, redis) =
            tokio::join!(stack.nats().env("NATS_SHOP_PASSWORD", "shops-own").start(), stack.start_redis());
        let roles = stack.start_roles(false).await;
        let default = stack.client().await;
        let shop = Client { nats: stack.connect("shop").await, ..default.clone() };
        Self { default, shop, _running: (roles, nats, redis), stack }
    }
}

/// A job that ends at once, with no browser.
fn job(id: &str) -> String {
    json!({"id": id, "actions": [], "expiresAt": "2020-01-01T00:00:00Z"}).to_string()
}

/// Subscribes, and returns once the server knows.
async fn listen(client: &async_nats::Client, subject: &'static str) -> Subscriber {
    let subscriber = client.subscribe(subject).await.unwrap();
    client.request("nobody", "".into()).await.unwrap_err();
    subscriber
}

/// Every message, as its subject and its text, up to the event that ends the job `last`.
async fn heard_until(subscriber: &mut Subscriber, last: &str) -> Vec<(String, String)> {
    let mut heard = Vec::new();
    loop {
        let message = within("an event", subscriber.next()).await.unwrap();
        heard.push((message.subject.to_string(), String::from_utf8_lossy(&message.payload).into_owned()));
        let event: Value = serde_json::from_slice(&message.payload).unwrap_or_default();
        if event["type"] == "job.failed" && event["data"]["id"] == last {
            return heard;
        }
    }
}

#[tokio::test]
async fn a_tenant_can_neither_see_nor_command_another() {
    let Tenants { default, shop, stack, _running } = &Tenants::start().await;
    // NATS says that nobody listens only if nobody in the account does, so the requests below come first.
    let session = default.command("session.create", json!({"name": "private"})).await.ok();
    for subject in [
        "drover.v1.default.session.list",
        "drover.v1.default.session.private.release",
        "drover.v1.*.session.list",
        "drover.jobs.default.submit",
        "drover.events.default.job.succeeded",
        "drover-admin.v1.worker.list",
        &format!("drover-int.v1.worker.{}", session["workerId"].as_str().unwrap()),
    ] {
        let refusal = shop.try_nats_request(subject, &[], "").await.err();
        assert_eq!(refusal.map(|error| error.kind()), Some(RequestErrorKind::NoResponders), "{subject}");
    }
    for name in ["private", session["id"].as_str().unwrap()] {
        shop.nats_request(&format!("drover.v1.shop.session.{name}.release"), &[], "").await.error("not_found");
    }
    for api in ["STREAM.INFO.DROVER_EVENTS", "STREAM.PURGE.DROVER_EVENTS", "STREAM.DELETE.DROVER_JOBS"] {
        let reply = shop.nats_request(&format!("$JS.API.{api}"), &[], "").await;
        assert_eq!(reply.body["error"]["description"], "stream not found", "{api}");
    }

    let fleet = stack.connect("fleet").await;
    let mut inside = listen(&fleet, "*.*.default.>").await;
    let mut inbox = listen(&default.nats, "_INBOX.waiting").await;
    let mut events = listen(&default.nats, "drover.events.>").await;
    let mut everything = shop.nats.subscribe(">").await.unwrap();

    // Both a dispatcher and JetStream send an answer to whichever subject the sender names.
    for reply in [
        "drover.v1.default.session.private.release",
        "drover.jobs.default.submit",
        "drover.events.default.job.succeeded",
        "_INBOX.waiting",
        "$JS.API.STREAM.PURGE.DROVER_EVENTS",
    ] {
        for (subject, body) in [("drover.v1.shop.session.list", String::new()), ("drover.jobs.shop.submit", job("a"))] {
            shop.nats.publish_with_reply(subject, reply, body.into()).await.unwrap();
            // The answer goes to that subject of its own account.
            within("the answer", async { while everything.next().await.unwrap().subject.as_str() != reply {} }).await;
        }
    }

    default.command("session.private.get", json!({})).await.ok();
    default.nats_request("drover.jobs.default.submit", &[], job("private-job")).await.ok();
    let told = heard_until(&mut events, "private-job").await;
    let own = ["drover.events.default.session.created", "drover.events.default.job.failed"];
    assert!(told.iter().all(|(subject, text)| own.contains(&&**subject) && text.contains("private")), "{told:?}");
    let inside = heard_until(&mut inside, "private-job").await;
    assert!(inside.iter().all(|(_, text)| text.contains("private") || text == "{}"), "{inside:?}");
    default.nats.publish("_INBOX.waiting", "its own".into()).await.unwrap();
    assert_eq!(within("a message", inbox.next()).await.unwrap().payload, "its own");

    shop.nats_request("drover.jobs.shop.submit", &[], job("last")).await.ok();
    let overheard = heard_until(&mut everything, "last").await;
    assert!(overheard.iter().all(|(subject, text)| !format!("{subject}{text}").contains("private")), "{overheard:?}");

    assert_eq!(default.command("session.private.get", json!({})).await.ok()["status"], "RUNNING");
    assert_eq!(default.command("job.list", json!({})).await.ok()["total"], 1);
    let kept = jetstream::new(fleet).get_stream("DROVER_EVENTS").await.unwrap();
    assert_eq!(kept.cached_info().state.first_sequence, 1, "nothing was purged");
    assert!(async_nats::connect(stack.address(4222)).await.is_err(), "nobody gets in without a password");
}

#[tokio::test]
async fn a_tenant_can_keep_its_events_and_an_operator_can_list_workers() {
    let Tenants { default, shop, stack, _running } = &Tenants::start().await;
    let own = json!({"name": "EVENTS", "subjects": ["drover.events.>"]}).to_string();
    assert_eq!(shop.nats_request("$JS.API.STREAM.CREATE.EVENTS", &[], own).await.body["did_create"], true);
    default.nats_request("drover.jobs.default.submit", &[], job("theirs")).await.ok();
    // With no reply subject, the outcome is an event.
    shop.nats.publish("drover.v1.shop.session.list", "".into()).await.unwrap();
    let first = eventually("an event to be kept", || async {
        let reply = shop.nats_request("$JS.API.STREAM.MSG.GET.EVENTS", &[], r#"{"seq": 1}"#).await;
        reply.body["message"]["subject"].as_str().map(str::to_owned)
    });
    assert_eq!(first.await, "drover.events.shop.command.completed");

    let operator = Client { nats: stack.connect("operator").await, ..default.clone() };
    assert_eq!(operator.nats_request("drover-admin.v1.worker.list", &[], "").await.ok()["data"][0]["capacity"], 8);
}
