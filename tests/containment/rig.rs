use drover_testkit::axum::{self, Router, extract::RawQuery, response::Redirect, routing::any};
use drover_testkit::{Client, Reply, Session, Signal, Site, eventually, procfs};
use serde_json::{Value, json};

/// Fixed pages, `/redirect?URL`, a worker of any kind at `/worker.js` that fetches what it is sent, and anything else as
/// an empty page that any site may read.
pub fn routes(pages: &[(&str, &str)]) -> Router {
    let redirect = async |RawQuery(to): RawQuery| ([("access-control-allow-origin", "*")], Redirect::to(&to.unwrap()));
    Site::html(pages)
        .route("/redirect", any(redirect))
        .route("/worker.js", any(async || ([("content-type", "text/javascript")], include_str!("pages/worker.js"))))
        .fallback(async || ([("access-control-allow-origin", "*")], axum::response::Html("<title>Empty</title><body>")))
}

/// Gives the page `workers`, with which it can fetch from a dedicated, a shared and a service worker.
pub const WORKERS: &str = include_str!("pages/workers.js");

pub async fn update(client: &Client, session: &Session, settings: Value) -> Reply {
    client.patch(&format!("/v1/sessions/{}", session.id), settings).await
}

/// The results of a batch, whether or not its actions succeed.
pub async fn batch(session: &Session, body: Value) -> Vec<Value> {
    session.command("actions", body).await.ok()["results"].as_array().unwrap().clone()
}

/// Each result's code, or `ok`.
pub fn codes(results: &[Value]) -> Vec<&str> {
    results.iter().map(|result| result["code"].as_str().unwrap_or("ok")).collect()
}

pub fn click(selector: &str) -> Value {
    json!({"action": "click", "selector": selector})
}

pub fn evaluate(expression: &str) -> Value {
    json!({"action": "evaluate", "expression": expression})
}

/// Kills the session's worker, and waits until another has it.
pub async fn crash(session: &Session) {
    let before = session.get().await["recoveries"].take();
    procfs::signal(session.worker_pid().await, Signal::KILL);
    eventually("the takeover", || async { (session.get().await["recoveries"] != before).then_some(()) }).await;
}
