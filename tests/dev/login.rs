//! The main job, through a stock NATS client, on each kind of store.

use drover_testkit::axum::http::HeaderMap;
use drover_testkit::axum::http::header::{COOKIE, SET_COOKIE};
use drover_testkit::axum::response::{Html, Redirect};
use drover_testkit::axum::routing::{get, post};
use drover_testkit::{Fleet, Program, S3Server, Site, async_nats};
use serde_json::{Value, json};

async fn members_site() -> Site {
    let form = "<form method=post action=/session><input id=user name=user><input id=password name=password type=password>\
                <button>Sign in</button></form>";
    let account = async |headers: HeaderMap| match headers.get(COOKIE) {
        Some(cookie) if cookie == "member=ada" => Html("<h1>Welcome, Ada</h1><input id=street><input id=town>"),
        _ => Html("<h1>Who are you?</h1>"),
    };
    let sign_in = async || ([(SET_COOKIE, "member=ada; HttpOnly")], Redirect::to("/account"));
    Site::serve(Site::html(&[("/login", form)]).route("/session", post(sign_in)).route("/account", get(account))).await
}

async fn log_in_pause_and_move(fleet: &Fleet) {
    let site = members_site().await;
    let text = |name: &str| fleet.access[name].as_str().unwrap().to_owned();
    let options =
        async_nats::ConnectOptions::with_token(text("natsToken")).request_timeout(Some(drover_testkit::PATIENCE));
    let nats = options.connect(text("natsUrl")).await.unwrap();
    let send = async |command: &str, body: Value| {
        let subject = format!("drover.v1.{}.session.{command}", text("namespace"));
        let reply: Value =
            serde_json::from_slice(&nats.request(subject, body.to_string().into()).await.unwrap().payload).unwrap();
        assert!(reply["error"].is_null(), "{command}: {reply}");
        reply
    };
    let act = async |actions: Value| {
        let reply = send("ada.actions", json!({"actions": actions})).await;
        let last = reply["results"].as_array().unwrap().last().unwrap();
        assert_eq!(last["ok"], true, "{reply}");
        last["value"].clone()
    };

    send("create", json!({"name": "ada"})).await;
    let page = act(json!([
        {"action": "goto", "url": site.url("/login")},
        {"action": "fill", "selector": "#user", "value": "ada"},
        {"action": "fill", "selector": "#password", "value": "wool"},
        {"action": "click", "selector": "text=Sign in"},
        {"action": "content", "format": "markdown"},
    ]))
    .await;
    assert!(page["content"].as_str().unwrap().starts_with("# Welcome, Ada"), "{page}");
    assert_eq!(site.wait_for("/session").await.param("password").unwrap(), "wool");

    assert_eq!(send("ada.pause", json!({})).await["status"], "PAUSED");
    act(json!([{"action": "fill", "selector": "#street", "value": "Green Lane"}])).await;
    let before = send("ada.get", json!({})).await;
    assert_eq!(before["status"], "RUNNING");

    let moved = send("ada.move", json!({})).await;
    assert!(moved["session"]["workerId"].is_string());
    assert_ne!(moved["session"]["workerId"], before["workerId"]);
    for timing in ["captureMs", "acquireMs", "restoreMs", "totalMs"] {
        assert!(moved["timings"][timing].is_number(), "{moved}");
    }
    let expression = "[document.querySelector('h1').textContent, street.value, town.value]";
    assert_eq!(
        act(json!([{"action": "evaluate", "expression": expression}])).await,
        json!(["Welcome, Ada", "Green Lane", ""])
    );
    assert_eq!(site.hits("/session"), 1);
}

async fn on_s3(s3: &S3Server) {
    let with_credentials = |dev| s3.env().iter().fold(dev, |dev: Program, (name, value)| dev.env(name, value));
    let flags = ["--store", &s3.store(), "--s3-endpoint", &s3.endpoint()];
    let fleet = Fleet::start_with(|dev| with_credentials(dev).args(flags)).await;
    log_in_pause_and_move(&fleet).await;
    assert_eq!(
        std::fs::read_dir(fleet.dir().join("store")).into_iter().flatten().count(),
        0,
        "snapshots went to the folder"
    );
}

#[tokio::test]
async fn a_login_and_a_half_filled_form_survive_a_pause_and_a_move() {
    log_in_pause_and_move(&Fleet::start(&["--warm", "1"]).await).await;
}

/// CI names a Garage as well.
#[tokio::test]
async fn they_survive_on_s3() {
    on_s3(&S3Server::start().await).await;
    if let Some(garage) = S3Server::garage().await {
        on_s3(&garage).await;
    }
}
