//! A supplier's portal whose answers a test can hold back, and shorthands for jobs and events.

use std::{collections::HashSet, convert::Infallible, ops::Deref};

use drover_testkit::{
    Client, Request, Site,
    async_nats::jetstream,
    axum::{
        body::Body,
        extract::{Path, State},
        response::Html,
        routing::any,
    },
    eventually, within,
};
use futures::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

pub const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
pub const INVOICE_BYTES: usize = 8192;

type Opened = watch::Receiver<HashSet<String>>;

/// `/held/NAME` answers, and the download `/invoice/NAME` finishes, once NAME is opened. `/hook/NAME` takes webhooks.
pub struct Portal {
    site: Site,
    opened: watch::Sender<HashSet<String>>,
}

impl Portal {
    pub async fn start() -> Self {
        async fn opened(State(mut opened): State<Opened>, Path(name): Path<String>) {
            let _ = opened.wait_for(|names| names.contains(&name) || names.contains("*")).await;
        }
        let invoice = async |state, name| {
            let half = || Ok::<_, Infallible>(vec![b'i'; INVOICE_BYTES / 2]);
            let rest = async move {
                opened(state, name).await;
                half()
            };
            let headers = [("content-type", "application/zip"), ("content-disposition", "attachment; filename=a.zip")];
            (headers, Body::from_stream(stream::iter([half()]).chain(stream::once(rest))))
        };
        let held = async |state, name| {
            opened(state, name).await;
            Html("held")
        };
        let (sender, receiver) = watch::channel(HashSet::new());
        let router = Site::html(&[("/page", "<title>Portal</title><input id=a>"), ("/hook/{name}", "")])
            .route("/held/{name}", any(held).with_state(receiver.clone()))
            .route("/invoice/{name}", any(invoice).with_state(receiver));
        Self { site: Site::serve(router).await, opened: sender }
    }

    /// `*` opens all.
    pub fn open(&self, name: &str) {
        self.opened.send_modify(|names| names.extend([name.into()]));
    }

    pub fn goto(&self, path: &str) -> Value {
        json!({"action": "goto", "url": self.url(path), "timeoutMs": 600_000})
    }

    /// A job that runs until its id is opened.
    pub fn held_job(&self, id: &str, fields: Value) -> Value {
        with(json!({"id": id, "actions": [self.goto(&format!("/held/{id}"))]}), fields)
    }

    pub async fn reached(&self, id: &str) {
        self.wait_for(&format!("/held/{id}")).await;
    }

    /// The held jobs that have started, in order.
    pub fn started(&self) -> Vec<String> {
        self.requests().iter().filter_map(|request| Some(request.path.strip_prefix("/held/")?.to_owned())).collect()
    }

    pub fn webhook(&self, name: &str) -> Value {
        json!({"url": self.url(&format!("/hook/{name}")), "secret": SECRET})
    }

    /// The first event that the webhook got.
    pub async fn hooked(&self, name: &str) -> Value {
        verified(&self.wait_for(&format!("/hook/{name}")).await, SECRET)
    }
}

impl Deref for Portal {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

pub fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().expect("an object").extend(fields.as_object().expect("an object").clone());
    object
}

pub fn evaluate(expression: &str) -> Value {
    json!([{"action": "evaluate", "expression": expression}])
}

/// A webhook's event, once the reference library has accepted its signature.
pub fn verified(request: &Request, secret: &str) -> Value {
    let verifier = standardwebhooks::Webhook::new(secret).expect("a secret");
    verifier.verify(&request.body, &request.headers).expect("a good signature");
    let event: Value = serde_json::from_slice(&request.body).expect("JSON");
    assert_eq!(request.header("webhook-id"), event["id"].as_str());
    event
}

pub async fn submit(client: &Client, job: Value) -> Value {
    client.post("/v1/jobs", job).await.ok()
}

/// Returns once JetStream has stored it.
pub async fn publish(client: &Client, namespace: &str, job: impl ToString) {
    let jetstream = jetstream::ContextBuilder::new().timeout(drover_testkit::PATIENCE).build(client.nats.clone());
    let sent = jetstream.publish(format!("drover.jobs.{namespace}.submit"), job.to_string().into()).await;
    sent.expect("a connection").await.expect("the stream stores the job");
}

pub async fn job(client: &Client, id: &str) -> Value {
    client.get(&format!("/v1/jobs/{id}")).await.body
}

pub async fn job_when(client: &Client, id: &str, ready: impl Fn(&Value) -> bool) -> Value {
    eventually(&format!("job {id}"), async || Some(job(client, id).await).filter(&ready)).await
}

/// Waits for the job's end, which must be with `status`.
pub async fn ended(client: &Client, id: &str, status: &str) -> Value {
    let job = job_when(client, id, |job| job["endedAt"].is_string()).await;
    assert_eq!(job["status"], status, "{job:#}");
    job
}

/// A field of each of a list's entries.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().expect("a list").iter().map(|entry| entry[field].clone()).collect()
}

pub async fn fetch(client: &Client, url: &Value) -> drover_testkit::Reply {
    drover_testkit::Reply::of(client.http.get(url.as_str().expect("a URL"))).await
}

/// The events of the namespace `default`, each once.
pub struct Events(std::pin::Pin<Box<dyn Stream<Item = Value>>>);

impl Events {
    /// Reads the stream from its start.
    pub async fn of(client: &Client) -> Self {
        let config = jetstream::consumer::pull::Config {
            filter_subject: "drover.events.default.>".into(),
            ack_policy: jetstream::consumer::AckPolicy::None,
            inactive_threshold: drover_testkit::PATIENCE,
            ..Default::default()
        };
        let jetstream = jetstream::ContextBuilder::new().timeout(drover_testkit::PATIENCE).build(client.nats.clone());
        let consumer = jetstream.create_consumer_on_stream(config, "DROVER_EVENTS").await.expect("the stream");
        Self(Box::pin(consumer.messages().await.expect("a consumer").filter_map(async |message| {
            let message = message.ok()?;
            let event: Value = serde_json::from_slice(&message.payload).expect("JSON");
            assert_eq!(message.subject.strip_prefix("drover.events.default."), event["type"].as_str());
            Some(event)
        })))
    }

    pub async fn next(&mut self) -> Value {
        within("an event", self.0.next()).await.expect("an open stream")
    }

    /// The `data` of the next event of this type.
    pub async fn next_of(&mut self, kind: &str) -> Value {
        loop {
            let mut event = self.next().await;
            if event["type"] == kind {
                return event["data"].take();
            }
        }
    }
}
