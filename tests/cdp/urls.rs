use drover_testkit::{Fleet, Method, Reply};
use serde_json::{Value, json};

use crate::socket::{Socket, connect_url, refusal};

#[tokio::test]
async fn every_session_in_a_reply_has_its_urls_under_the_public_url() {
    let fleet = Fleet::start(&["--public-url", "https://browsers.test/drover/"]).await;
    let create = || Reply::of(fleet.request(Method::POST, "/v1/sessions").header("idempotency-key", "once"));
    let created = create().await.ok();
    assert_eq!(create().await.ok(), created);
    let id = created["id"].as_str().unwrap();
    let session = fleet.session(id);
    for (index, shown) in [
        created.clone(),
        session.over_nats().get().await,
        session.over_nats().ok("live").await,
        fleet.get(&format!("/v1/sessions/{id}/live")).await.ok(),
        fleet.get("/v1/sessions").await.ok()["data"][0].take(),
        session.ok("move").await["session"].take(),
        session.ok("pause").await,
    ]
    .iter()
    .enumerate()
    {
        assert_eq!(shown["connectUrl"], created["connectUrl"], "reply {index}");
        let (live, connect) = (shown["liveUrl"].as_str().unwrap(), shown["connectUrl"].as_str().unwrap());
        assert!(live.starts_with(&format!("https://browsers.test/drover/v1/sessions/{id}/view?")), "{live}");
        assert!(connect.starts_with(&format!("wss://browsers.test/drover/v1/sessions/{id}/cdp?")), "{connect}");
    }
    assert_eq!(session.ok("release").await["liveUrl"], Value::Null);
    fleet.get(&format!("/v1/sessions/{id}/live")).await.error("session_ended");

    let shell_only = fleet.create(json!({"browser": false, "shell": true})).await;
    assert_eq!(shell_only.get().await["connectUrl"], Value::Null);
    for command in ["live", "handover"] {
        shell_only.over_nats().command(command, json!({})).await.error("browser_disabled");
    }
}

#[tokio::test]
async fn a_wrong_or_rotated_url_is_refused_and_resumes_nothing() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let (session, other) = tokio::join!(fleet.create(json!({})), fleet.create(json!({})));
    let record = session.get().await;
    let (url, live) = (record["connectUrl"].as_str().unwrap(), record["liveUrl"].as_str().unwrap());
    let mut client = Socket::on_page(url).await;
    session.ok("rotate-urls").await;
    assert_eq!(client.close_code().await, 4006);
    session.ok("pause").await;
    let before_the_second = connect_url(&session).await;
    let rotated = session.ok("rotate-urls").await;
    let (fresh, fresh_live) = (rotated["connectUrl"].as_str().unwrap(), rotated["liveUrl"].as_str().unwrap());

    for wrong in [
        url,
        &before_the_second,
        &url.replace("default.0.", "default.2."),
        &fresh.replace(&session.id, &other.id),
        &fresh[..fresh.len() - 1],
        fresh.split('?').next().unwrap(),
        &fresh_live.replace("/view", "/cdp").replacen("http", "ws", 1),
    ] {
        assert_eq!(refusal(wrong).await, (401, "unauthorized".into()), "{wrong}");
    }
    assert_eq!(Reply::of(fleet.http.get(live)).await.status, Some(401));
    Reply::of(fleet.http.get(fresh.replacen("ws", "http", 1))).await.error("invalid_request");
    assert_eq!(session.get().await["status"], "PAUSED");
    assert_eq!(Socket::on_page(fresh).await.evaluate("1").await, 1);

    let worker = session.worker().await["url"].as_str().unwrap().replacen("http", "ws", 1);
    assert_eq!(refusal(&format!("{worker}/cdp?rotations=2")).await, (401, "unauthorized".into()));
}
