//! A page whose button tells its site, and then writes a number to a cookie, localStorage, IndexedDB and a file.

use std::sync::atomic::{AtomicU64, Ordering};

use drover_testkit::{
    Client, Method, Plan, Reply, Session, Site,
    axum::{
        Router,
        response::Html,
        routing::{get, post},
    },
    eventually,
};
use serde_json::{Value, json};

pub async fn site() -> Site {
    static LOADS: AtomicU64 = AtomicU64::new(1);
    let page =
        async || Html(include_str!("counter.html").replace("LOAD", &LOADS.fetch_add(1, Ordering::SeqCst).to_string()));
    Site::serve(Router::new().route("/", get(page)).route("/ping", get(async || "")).route("/click", post(async || "")))
        .await
}

/// Two workers, with leases short enough to wait for.
pub fn plan() -> Plan {
    Plan { workers: 2, ..Plan::default() }.flag("lease-ttl", "2")
}

pub async fn open(fleet: &Client, site: &Site, client: usize) -> Session {
    let session = fleet.create(json!({"timeout": 86_400})).await;
    session.goto(&site.url(&format!("/?client={client}"))).await;
    session
}

pub fn write(n: u64) -> Vec<Value> {
    vec![
        json!({"action": "fill", "selector": "#n", "value": n.to_string()}),
        json!({"action": "click", "selector": "#write"}),
        json!({"action": "wait", "download": true}),
    ]
}

/// A write, and then a `wait` action with the given fields.
pub fn write_and_wait(n: u64, mut wait: Value) -> Vec<Value> {
    wait["action"] = "wait".into();
    [write(n), vec![wait]].concat()
}

/// The last action's value has, for each kind of storage, the numbers in it. Of the files, only `files` are looked for.
pub fn read(files: &[u64]) -> Vec<Value> {
    let mut actions = vec![json!({"action": "evaluate", "expression": "window.files = []"})];
    for n in files {
        actions.push(json!({"action": "upload", "selector": "#file", "path": format!("downloads/{n}.txt")}));
        let keep = "document.getElementById('file').files[0].text().then(text => files.push(Number(text)))";
        actions.push(json!({"action": "evaluate", "expression": keep}));
    }
    actions.push(json!({"action": "evaluate", "expression": "read().then(stores => ({...stores, files}))"}));
    actions
}

/// Asserts that every kind of storage holds exactly `numbers`.
pub async fn assert_holds(session: &Session, numbers: &[u64]) {
    let results = session.run(read(numbers).into()).await;
    let expected = json!({"cookie": numbers, "localStorage": numbers, "indexedDB": numbers, "files": numbers});
    assert_eq!(results[results.len() - 1]["value"], expected);
}

pub fn clicks(site: &Site, n: u64) -> usize {
    site.requests()
        .iter()
        .filter(|request| request.path == "/click" && request.param("n") == Some(n.to_string()))
        .count()
}

pub async fn keyed(fleet: &Client, session: &Session, command: &str, key: &str, body: &Value) -> Reply {
    let path = format!("/v1/sessions/{}/{command}", session.id);
    Reply::of(fleet.request(Method::POST, &path).header("Idempotency-Key", key).json(body)).await
}

/// Waits until the session's record is as `wanted`, without sending it a command.
pub async fn until(session: &Session, wanted: impl Fn(&Value) -> bool) -> Value {
    eventually("a change in the session's record", async || Some(session.get().await).filter(&wanted)).await
}
